"""Each build system's view of the target, and the emulator that runs the target's programs."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from wheelyard.toolchain.layout import Toolchain


def emulator_script(toolchain: Toolchain) -> str:
    """`emulate [-0 ARGV0] PROGRAM ARGS...` runs a program of either architecture."""
    qemu, compiler = (shlex.quote(str(toolchain.prefix(r))) for r in ("emulator", "compiler"))
    return f"""#!/usr/bin/env bash
name=$1
[[ $1 != -0 ]] || {{ name=$2; shift 2; }}
program=$(type -P -- "$1") || program=$1
shift
# e_machine of an ELF header: 183 is aarch64.
[[ $(od -An -tu2 -j18 -N2 -- "$program" 2>/dev/null) == *" 183" ]] || exec "$program" "$@"
runtime=({compiler}/lib/gcc/{toolchain.triplet}/*)
export WY_EMULATOR=$0
export LD_LIBRARY_PATH=${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}{compiler}/wheelyard:$runtime
exec {qemu}/bin/qemu-execve-aarch64 -L {qemu}/{toolchain.triplet}/sysroot \\
  -E LD_PRELOAD=libwheelyard-exec.so -0 "$name" "$program" "$@"
"""


def launcher_script(emulator: Path, program: Path) -> str:
    """Stands in for an aarch64 program, so that the host's own programs can start it."""
    return (
        f'#!/bin/sh\nexec {shlex.quote(str(emulator))} -0 "$0" {shlex.quote(str(program))} "$@"\n'
    )


def cmake_toolchain(toolchain: Toolchain, environments: Sequence[Path]) -> str:
    """Native builds need it too, or CMake would find the machine's libraries."""
    roots = [*toolchain.library_prefixes, toolchain.sysroot, toolchain.work]
    roots += [toolchain.python_include, *environments]
    if toolchain.target.cross:
        roots += [toolchain.prefix("build_python") / f"include/python{toolchain.target.python}"]
    lines = [
        f"list(APPEND CMAKE_FIND_ROOT_PATH {' '.join(f'[==[{root}]==]' for root in roots)})",
        "set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)",
        *(
            f"set(CMAKE_FIND_ROOT_PATH_MODE_{kind} ONLY)"
            for kind in ("LIBRARY", "INCLUDE", "PACKAGE")
        ),
    ]
    if toolchain.target.cross:
        lines += [
            "set(CMAKE_SYSTEM_NAME Linux)",
            f"set(CMAKE_SYSTEM_PROCESSOR {toolchain.target.arch})",
            f"set(CMAKE_CROSSCOMPILING_EMULATOR {toolchain.bin}/emulate)",
        ]
    return "\n".join(lines) + "\n"


def meson_cross_file(toolchain: Toolchain) -> str:
    programs = {"c": "gcc", "cpp": "g++", "exe_wrapper": "emulate"}
    programs |= {name: name for name in ("ar", "strip", "pkg-config", "cmake")}
    binaries = "".join(f"{role} = '{toolchain.bin / name}'\n" for role, name in programs.items())
    arch = toolchain.target.arch
    return (
        f"[binaries]\n{binaries}\n[properties]\nneeds_exe_wrapper = true\n\n[host_machine]\n"
        f"system = 'linux'\ncpu_family = '{arch}'\ncpu = '{arch}'\nendian = 'little'\n"
    )


def link_sysconfig(toolchain: Toolchain) -> None:
    """Only this one module of the target's library may be on the native Python's path."""
    name = f"{toolchain.sysconfig_name}.py"
    (toolchain.work / "cross").mkdir()
    library = toolchain.prefix("python") / f"lib/python{toolchain.target.python}"
    (toolchain.work / "cross" / name).symlink_to(library / name)


def python_variables(toolchain: Toolchain) -> dict[str, str]:
    """Makes the native Python describe the target, to setuptools and to every other backend."""
    return {
        "_PYTHON_HOST_PLATFORM": f"linux-{toolchain.target.arch}",
        "_PYTHON_SYSCONFIGDATA_NAME": toolchain.sysconfig_name,
        "PYTHONPATH": str(toolchain.work / "cross"),
        "SETUPTOOLS_EXT_SUFFIX": toolchain.extension_suffix,
    }
