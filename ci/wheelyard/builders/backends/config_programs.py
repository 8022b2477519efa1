"""Programs that say how to use a library: pkg-config, and a package's own `*-config`."""

import shlex
from collections.abc import Collection
from pathlib import Path

from wheelyard.toolchain.contribution import Contribution
from wheelyard.toolchain.layout import Toolchain
from wheelyard.toolchain.package_map import CONFIG_PROGRAM

MISSES = "pkg-config-misses"
"""In the work folder: the arguments of each call that failed, since many scripts ask in silence."""

_PKG_CONFIG = """#!/bin/sh
{real} "$@" && exit
status=$?
printf '%s\\n' "$*" >>{misses}
{real} --print-errors "$@" 2>&1 | sed -n "s/^Package '\\([^']*\\)', required by.*/\\1/p" >>{misses}
exit $status
"""
# Answers lead through the work folder, whose path has no spaces and is the same on every machine.
_CONFIG = """#!/usr/bin/env bash
said=$({command} "$@")
status=$? installed={installed} linked={linked}
[[ -z $said ]] || printf '%s\\n' "${{said//"$installed"/"$linked"}}"
exit $status
"""


def contribution(toolchain: Toolchain, requirements: Collection[str]) -> Contribution:
    programs: dict[str, Path | str] = {
        program.name: _config_script(program, prefix, toolchain)
        for prefix in reversed(toolchain.library_prefixes)
        for program in sorted(prefix.glob("bin/*config*"))
        if CONFIG_PROGRAM.fullmatch(program.name)
    }
    if toolchain.compiler.stem:
        real, misses = _quoted(toolchain.tools / "bin/pkg-config.bin", toolchain.work / MISSES)
        programs["pkg-config"] = _PKG_CONFIG.format(real=real, misses=misses)
    return Contribution(programs)


def _config_script(program: Path, prefix: Path, toolchain: Toolchain) -> str:
    """The emulator runs a script as it is, and a compiled program as the target's."""
    command = " ".join(_quoted(*filter(None, (toolchain.emulator, program))))
    real = next((each for each, link in toolchain.links.items() if link == prefix), prefix)
    installed, linked = _quoted(real, prefix)
    return _CONFIG.format(command=command, installed=installed, linked=linked)


def _quoted(*paths: Path) -> list[str]:
    return [shlex.quote(str(path)) for path in paths]
