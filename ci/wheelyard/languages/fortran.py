"""Fortran: conda-forge's gfortran, on the C compiler's sysroot."""

from pathlib import Path

from wheelyard.languages import Options, Unsupported, Wish, _signs, c
from wheelyard.targets.cpus import CPUS, Cpu
from wheelyard.targets.platform import Platform
from wheelyard.targets.target import DEFAULT_PLATFORM
from wheelyard.toolchain.component import Component, FromConda, Role
from wheelyard.toolchain.contribution import Contribution
from wheelyard.toolchain.layout import Toolchain

_VERSION = "15"
_NOT_NEEDED = ("sysroot_*", "kernel-headers_*", "libstdcxx-devel_*", "libsanitizer", "tzdata")


def uses(wish: Wish) -> bool:
    return not _signs.is_the_machines(wish, "gfortran") and _signs.is_declared(wish, "fortran")


def components(wish: Wish) -> dict[Role, Component]:
    if wish.platform.family != DEFAULT_PLATFORM or not wish.platform.cpu.conda:
        ours = " and ".join(each.name for each in CPUS.values() if each.conda)
        raise Unsupported(
            f"WY_LANGUAGES: there is no Fortran compiler for {wish.platform.tag}",
            f"It is there for {DEFAULT_PLATFORM} on {ours}. Leave others to cibuildwheel.",
        )
    return {"fortran": shipped(wish.platform, wish.host)[0]}


def shipped(platform: Platform, host: Cpu) -> list[Component]:
    cpu = platform.cpu
    specs = tuple(f"{name}_impl_{cpu.conda}={_VERSION}" for name in ("gfortran", "gcc"))
    want = FromConda(host.conda, specs, without=_NOT_NEEDED)
    return [Component(f"gfortran-{cpu.name}-on-{host.name}", (want,), "gfortran", layer="lent")]


def contribution(toolchain: Toolchain, options: Options) -> Contribution:
    if not (prefix := toolchain.parts.get("fortran")):
        return Contribution()
    real = prefix / "bin" / f"{toolchain.compiler.triplet}-gfortran"
    first = [flag for flag in c.first_flags(toolchain) if flag not in c.FOR_GCCS_PREPROCESSOR]
    wrapper = c.wrapper(real, toolchain, options, first, is_cached=False)
    programs: dict[str, Path | str] = dict.fromkeys(("gfortran", "f95"), wrapper)
    variables = dict.fromkeys(("FC", "F77", "F90"), f"{toolchain.bin}/gfortran")
    return Contribution(programs, variables=variables)
