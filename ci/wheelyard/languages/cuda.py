"""CUDA: conda-forge's nvcc and runtime, with our gcc as the host compiler."""

from pathlib import Path

from wheelyard.languages import Options, Unsupported, Wish, _signs, c
from wheelyard.system.files import short_hash
from wheelyard.targets.cpus import CPUS, Cpu
from wheelyard.targets.platform import Platform
from wheelyard.targets.target import DEFAULT_PLATFORM
from wheelyard.toolchain.component import Component, FromConda, Role
from wheelyard.toolchain.contribution import Contribution
from wheelyard.toolchain.layout import Toolchain

_LOCKED = "12.9"
_WRAPPER = Path(__file__).with_name("cuda_compiler.sh")
_TOOLS = ("ptxas", "nvlink", "fatbinary", "bin2c")
_FOR_THE_TARGET = ("nvcc-dev", "cudart-dev", "cudart-static", "driver-dev")


def uses(wish: Wish) -> bool:
    return wish.settings.cuda_version != "auto" or (
        not _signs.is_the_machines(wish, "nvcc") and _signs.is_declared(wish, "cuda")
    )


def components(wish: Wish) -> dict[Role, Component]:
    if wish.platform.family != DEFAULT_PLATFORM or not wish.platform.cpu.cuda:
        ours = " and ".join(each.name for each in CPUS.values() if each.cuda)
        raise Unsupported(
            f"WY_LANGUAGES: there is no CUDA for {wish.platform.tag}",
            f"It is there for {DEFAULT_PLATFORM} on {ours}. Exclude this target from the variant.",
        )
    version = wish.settings.cuda_version.replace("auto", _LOCKED)
    return {"cuda": _component(version, wish.platform.cpu, wish.host)}


def shipped(platform: Platform, host: Cpu) -> list[Component]:
    return [_component(_LOCKED, platform.cpu, host)]


def _component(version: str, cpu: Cpu, host: Cpu) -> Component:
    specs = ("cuda-nvcc-impl", *(f"cuda-{name}_{cpu.conda}" for name in _FOR_THE_TARGET))
    want = FromConda(host.conda, (f"cuda-version={version}", *specs), "2.28")
    return Component(f"cuda-{version}-{cpu.name}-on-{host.name}", (want,), layer="lent")


def contribution(toolchain: Toolchain, options: Options) -> Contribution:
    if not (prefix := toolchain.prefix_of("cuda")):
        return Contribution()
    linked, work, name = toolchain.parts["cuda"], toolchain.work, toolchain.platform.cpu.cuda
    first = ["-target-dir", name] if toolchain.compiler != toolchain.build_compiler else []
    if toolchain.native:
        # Where conda-forge puts the headers of cuBLAS and the like.
        first += ["-isystem", f"{toolchain.native}/targets/{name}/include"]
    host_flags = (*c.first_flags(toolchain), *toolchain.compiler.last_flags)
    host_flags += (str(options.debug_symbols), str(options.for_this_cpu))
    identity = (each.replace(str(work), "") for each in host_flags)
    variables: dict[str, str | Path | list[str]] = {
        "real": linked / "bin/nvcc",
        "first": first,
        "ccache": toolchain.tools / "bin/ccache",
        "identity": short_hash(prefix.name, c.cache_identity(toolchain), *identity),
        "bin": toolchain.bin,
        "slots": options.shared / "slots",
    }
    programs: dict[str, Path | str] = {name: linked / "bin" / name for name in _TOOLS}
    programs["nvcc"] = c.script(variables, _WRAPPER)
    # Laid out as NVIDIA's own installer would, which is what build scripts look for.
    target, home = linked / "targets" / name, work / "cuda"
    links = {f"cuda/bin/{name}": toolchain.bin / name for name in programs}
    links |= {"cuda/include": target / "include", "cuda/lib64": target / "lib"}
    links["cuda/nvvm"] = linked / "nvvm"
    return Contribution(
        programs,
        links=links,
        variables={
            **dict.fromkeys(("CUDA_HOME", "CUDA_PATH"), str(home)),
            "CUDACXX": f"{toolchain.bin}/nvcc",
        },
    )
