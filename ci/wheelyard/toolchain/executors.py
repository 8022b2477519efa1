"""How this machine runs the target's programs."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from wheelyard.targets.cpus import Cpu


@dataclass(frozen=True)
class Direct:
    """The kernel runs them as they are."""


@dataclass(frozen=True)
class Qemu:
    program: Path
    cpu: Cpu
    root: Path
    """Holds the target's loader and C library."""
    libraries: tuple[Path, ...]

    def script(self) -> str:
        """`emulate [-0 ARGV0] PROGRAM ARGS...` runs a program of the target or of this machine."""
        machine = self.cpu.elf_machine_bytes.hex(" ")
        libraries = shlex.quote(":".join(map(str, self.libraries)))
        return f"""#!/usr/bin/env bash
name=$1
[[ $1 != -0 ]] || {{ name=$2; shift 2; }}
program=$(type -P -- "$1") || program=$1
shift
# e_machine of an ELF header.
[[ $(od -An -tx1 -j18 -N2 -- "$program" 2>/dev/null) == " {machine}" ]] || exec "$program" "$@"
export WY_EMULATOR=$0
export LD_LIBRARY_PATH=${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}{libraries}
exec {shlex.join(map(str, (self.program, "-L", self.root)))} \\
  -E LD_PRELOAD=libwheelyard-exec.so -0 "$name" "$program" "$@"
"""


Executor = Direct | Qemu


def launcher_script(emulator: Path, program: Path) -> str:
    """Stands in for a program of the target, so that this machine's own programs can start it."""
    quoted = shlex.quote(str(emulator)), shlex.quote(str(program))
    return '#!/bin/sh\nexec {} -0 "$0" {} "$@"\n'.format(*quoted)
