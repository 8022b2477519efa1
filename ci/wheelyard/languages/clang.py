"""clang for C and C++, where WY_COMPILER asks. It keeps gcc's sysroot and C++ runtime."""

from pathlib import Path

from wheelyard.languages import Options, Wish, c
from wheelyard.targets.cpus import Cpu
from wheelyard.targets.platform import Platform
from wheelyard.toolchain.component import Component, FromConda, Role
from wheelyard.toolchain.contribution import Contribution
from wheelyard.toolchain.layout import Toolchain

_VERSION = "21"
_NOT_NEEDED = ("compiler-rt*", "*_linux-*", "tzdata")


def components(wish: Wish) -> dict[Role, Component]:
    return {"clang": shipped(wish.platform, wish.host)[0]}


def shipped(platform: Platform, host: Cpu) -> list[Component]:
    want = FromConda(host.conda, (f"clang-{_VERSION}", f"lld {_VERSION}.*"), without=_NOT_NEEDED)
    return [Component(f"clang-on-{host.name}", (want,), "clang", layer="lent")]


def contribution(toolchain: Toolchain, options: Options) -> Contribution:
    if not (prefix := toolchain.parts.get("clang")) or not (stem := toolchain.compiler.stem):
        return Contribution()
    first = [
        "--start-no-unused-arguments",
        f"--target={toolchain.compiler.triplet}",
        f"--gcc-toolchain={stem.parent.parent}",
        f"--gcc-triple={stem.name}",
        # Only lld reads the objects of clang's link-time optimisation.
        "-fuse-ld=lld",
        *(
            flag
            for flag in c.first_flags(toolchain)
            if flag not in (*c.FOR_GCCS_PREPROCESSOR, *toolchain.compiler.libc_flags)
        ),
        "--end-no-unused-arguments",
    ]
    programs: dict[str, Path | str] = {"ld.lld": prefix / "bin/ld.lld"}
    for name, alias in (("clang", "cc"), ("clang++", "c++")):
        wrapper = c.wrapper(prefix / "bin" / name, toolchain, options, first)
        programs[name] = programs[alias] = wrapper
    variables: dict[str, str] = {}
    for suffix, chain in (("", toolchain), ("_FOR_BUILD", toolchain.for_build_machine())):
        variables |= {f"CC{suffix}": f"{chain.bin}/clang", f"CXX{suffix}": f"{chain.bin}/clang++"}
    return Contribution(programs, variables=variables)
