"""CMake, by itself or under scikit-build."""

from collections.abc import Collection

from wheelyard.toolchain.contribution import Contribution
from wheelyard.toolchain.layout import Toolchain

_FILE = "toolchain.cmake"
# CMake looks here by itself, and would find the programs that PATH hides.
_SYSTEM_PROGRAMS = "/bin /sbin /usr/bin /usr/sbin /usr/local/bin /usr/local/sbin"


def contribution(toolchain: Toolchain, requirements: Collection[str]) -> Contribution:
    """Native builds need a toolchain file too, or CMake would find the machine's libraries."""
    if not (sysroot := toolchain.compiler.sysroot):
        prefixes = ":".join(map(str, toolchain.library_prefixes))
        return Contribution(variables={"CMAKE_PREFIX_PATH": prefixes})
    pythons = (toolchain.python, toolchain.build_python)
    roots = [*toolchain.searched_prefixes, sysroot, toolchain.work]
    roots += dict.fromkeys(each.prefix / "include" / each.interpreter.folder for each in pythons)
    roots += filter(None, [toolchain.prefix_of("cuda")])
    lines = [
        f"list(APPEND CMAKE_FIND_ROOT_PATH {' '.join(f'[==[{root}]==]' for root in roots)})",
        f"list(APPEND CMAKE_SYSTEM_IGNORE_PATH {_SYSTEM_PROGRAMS})",
        "set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)",
    ]
    lines += [f"set(CMAKE_FIND_ROOT_PATH_MODE_{k} ONLY)" for k in ("LIBRARY", "INCLUDE", "PACKAGE")]
    if toolchain.compiler != toolchain.build_compiler:
        lines += [
            "set(CMAKE_SYSTEM_NAME Linux)",
            f"set(CMAKE_SYSTEM_PROCESSOR {toolchain.platform.cpu.name})",
            f"set(CMAKE_CROSSCOMPILING_EMULATOR {toolchain.emulator})",
        ]
    if (python := toolchain.python) != toolchain.build_python:
        for name in ("Python", "Python3", "PYTHON"):
            lines.append(f'set({name}_INCLUDE_DIR [==[{python.include}]==] CACHE PATH "" FORCE)')
            lines.append(f'set({name}_SOABI {python.soabi} CACHE STRING "" FORCE)')
    return Contribution(
        files={_FILE: "\n".join(lines) + "\n"},
        variables={"CMAKE_TOOLCHAIN_FILE": str(toolchain.work / _FILE)},
    )
