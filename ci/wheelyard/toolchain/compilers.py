"""The programs and variables through which a build reaches the toolchain."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from wheelyard.config.settings import Settings
from wheelyard.system.files import write_script
from wheelyard.toolchain.layout import Toolchain

_BODY = Path(__file__).with_name("compiler.sh")
_BINUTILS = (
    *("addr2line", "ar", "as", "c++filt", "cpp", "gcc-ar", "gcc-nm", "gcc-ranlib", "gcov", "ld"),
    *("nm", "objcopy", "objdump", "ranlib", "readelf", "size", "strings", "strip"),
)
_TOOLS = ("ccache", "cmake", "ctest", "make", "gmake", "ninja", "patchelf")


def link_tools(toolchain: Toolchain) -> None:
    """Only these go on PATH. The prefixes also hold curl-config and the like, which mislead."""
    tools = toolchain.prefix("tools") / "bin"
    programs = {name: tools / name for name in _TOOLS}
    if not toolchain.foreign_image:
        # Its wrapper script would add the machine's own search path.
        programs["pkg-config"] = tools / "pkg-config.bin"
        compilers = toolchain.prefix("compiler") / "bin"
        programs |= {name: compilers / f"{toolchain.triplet}-{name}" for name in _BINUTILS}
    for name, program in programs.items():
        (toolchain.bin / name).symlink_to(program)
    bats = shlex.quote(str(tools / "bats"))
    write_script(toolchain.bin / "bats", f'#!/bin/sh\nexec {bats} "$@"\n')
    # A venv's own come first. Without these, PATH would lead on to the user's own Python.
    for name in ("pip", "pip3", f"pip{toolchain.target.version}"):
        write_script(toolchain.bin / name, '#!/bin/sh\nexec uv pip "$@"\n')
    for name in ("pytest", "py.test"):
        advice = "error: pytest is not in this venv. Add it to WY_TEST_REQUIRES."
        write_script(toolchain.bin / name, f"#!/bin/sh\necho '{advice}' >&2\nexit 127\n")


def write_compilers(
    toolchain: Toolchain,
    settings: Settings,
    shared: Path,
    moves: Mapping[Path, Path],
    header_listing: str,
) -> None:
    """`shared` is the run's folder of locks and job slots. `moves` redirects path arguments."""
    work = toolchain.work
    # ccache's direct mode cannot see that a new header now shadows one further down the path.
    # This argument sends it to the preprocessor whenever the set of files has changed.
    marker = work / f"headers-{header_listing}"
    marker.mkdir(exist_ok=True)
    locks = shared / f"compiling-{toolchain.target.arch}"
    locks.mkdir(exist_ok=True)
    # Flags given first can be overridden. Setting CFLAGS would otherwise drop optimisation.
    always = ["-O2", "-ffunction-sections", "-fdata-sections", f"-ffile-prefix-map={work}=/build"]
    last = [f"-I{marker}", "-g" if settings.debug_symbols else "-g0"]
    link = ["-Wl,--gc-sections", "-Wl,--build-id" if settings.debug_symbols else "-s"]
    if not toolchain.foreign_image:
        always += ["-no-canonical-prefixes", "-fno-canonical-system-headers"]
        always += [f"--sysroot={toolchain.sysroot}"]
        link += [f"-L{toolchain.linked('compiler')}/wheelyard/lib"]
        link += ["-Wl,--exclude-libs,libstdc++.a:libgcc.a"]
    if toolchain.target.arch == "aarch64":
        link += ["-Wl,-z,max-page-size=65536"]
    for prefix in toolchain.library_prefixes:
        always += ["-isystem", f"{prefix}/include"]
    for folder in toolchain.library_folders:
        link += [f"-L{folder}", f"-Wl,-rpath-link,{folder}"]
    variables: dict[str, str | Path | Sequence[str]] = {
        "ccache": toolchain.prefix("tools") / "bin/ccache",
        "cache": settings.cache_dir,
        "locks": locks,
        "slots": shared / "slots",
        "own": "" if toolchain.foreign_image else "1",
        "moves": [str(path) for move in moves.items() for path in move],
        "always": always,
        "compile_last": last,
        "link_first": link,
    }
    header = "".join(f"{name}={_in_bash(value)}\n" for name, value in variables.items())
    for real, names in (("gcc", ("gcc", "cc")), ("g++", ("g++", "c++"))):
        if toolchain.foreign_image:
            program = f'$(PATH=${{PATH//"{toolchain.bin}:"}} type -P {real})'
        else:
            program = _in_bash(toolchain.linked("compiler") / f"bin/{toolchain.triplet}-{real}")
        text = f"#!/usr/bin/env bash\nshopt -s extglob\nreal={program}\n{header}"
        for name in names:
            write_script(toolchain.bin / name, text + _BODY.read_text("utf-8"))


def _in_bash(value: str | Path | Sequence[str]) -> str:
    return shlex.quote(str(value)) if isinstance(value, str | Path) else f"({shlex.join(value)})"


def compiler_variables(toolchain: Toolchain, jobs: int) -> dict[str, str]:
    search = [f"{folder}/pkgconfig" for folder in toolchain.library_folders]
    search += [f"{prefix}/share/pkgconfig" for prefix in toolchain.library_prefixes]
    variables = {
        "CC": f"{toolchain.bin}/gcc",
        "CXX": f"{toolchain.bin}/g++",
        "CMAKE_BUILD_PARALLEL_LEVEL": str(jobs),
        "WY_JOBS": str(jobs),
        "WY_PREFIX": str(toolchain.user_prefix),
        "WY_PYTHON_INCLUDE": str(toolchain.python_include),
        "WY_EXT_SUFFIX": toolchain.extension_suffix,
    }
    if toolchain.foreign_image:
        prefixes = ":".join(map(str, toolchain.library_prefixes))
        return variables | {"PKG_CONFIG_PATH": ":".join(search), "CMAKE_PREFIX_PATH": prefixes}
    # The cache's path may have spaces, which a Makefile would not quote.
    include = toolchain.python_include.relative_to(toolchain.prefix("python"))
    variables["WY_PYTHON_INCLUDE"] = str(toolchain.linked("python") / include)
    variables |= {name.upper(): f"{toolchain.bin}/{name}" for name in ("ar", "ranlib", "strip")}
    return variables | {
        "PKG_CONFIG": f"{toolchain.bin}/pkg-config",
        "PKG_CONFIG_LIBDIR": ":".join(search),
        "CMAKE_TOOLCHAIN_FILE": f"{toolchain.work}/toolchain.cmake",
    }
