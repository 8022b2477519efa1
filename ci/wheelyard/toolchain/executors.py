"""How this machine runs the target's programs."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from wheelyard.errors import InfraError
from wheelyard.targets.cpus import Cpu

SHIM = "libwheelyard-exec.so"
START_BYTES = 4096


class NoInterpreter(InfraError):
    """There is no Python for the target to run a wheel with."""


@dataclass(frozen=True)
class Direct:
    """The kernel runs them as they are."""


@dataclass(frozen=True)
class _Indirect:
    cpu: Cpu
    root: Path
    """Holds the target's loader and C library."""
    loader: str
    """As the target's programs name it."""
    libraries: tuple[Path, ...]
    """The first holds the shim, by which the target's programs start one another."""

    @property
    def mark(self) -> str:
        """What tells the target's programs from this machine's, if their CPU does not."""
        return ""

    @property
    def library_mark(self) -> str:
        """The same for its libraries, which name a C library that is called like the loader."""
        return self.mark.rpartition("/ld-")[2]

    def runs(self, start: bytes) -> bool:
        """Whether a file with these first START_BYTES is a program of the target's."""
        is_for_cpu = start.startswith(b"\x7fELF") and start[18:20] == self.cpu.elf_machine_bytes
        return is_for_cpu and self.mark.encode() in start

    def script(self) -> str:
        """`emulate [-0 ARGV0] PROGRAM ARGS...` runs a program of the target or of this machine."""
        machine = self.cpu.elf_machine_bytes.hex(" ")
        marked = f'[[ $(head -c {START_BYTES} -- "$program" | tr -d "\\0") == *{self.mark}* ]]'
        return f"""#!/usr/bin/env bash
name=$1
[[ $1 != -0 ]] || {{ name=$2; shift 2; }}
program=$(type -P -- "$1") || program=$1
shift
loader={shlex.quote(f"{self.root}{self.loader}")}
[[ $program != {self.loader} ]] || program=$loader
# e_machine of an ELF header.
[[ $(od -An -tx1 -j18 -N2 -- "$program" 2>/dev/null) == " {machine}" ]] || exec "$program" "$@"
{f'{marked} || exec "$program" "$@"' if self.mark else ""}
export WY_EMULATOR=$0 _WHEELYARD_PROGRAM=$program
[[ ! ${{_WHEELYARD_PRELOAD-}} ]] || unset LD_PRELOAD
libraries=${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}{shlex.quote(":".join(map(str, self.libraries)))}
exec {self._starter()} "$name" "$program" "$@"
"""

    def _starter(self) -> str:
        """Bash words, which the program's name, its file and its arguments follow."""
        raise NotImplementedError


@dataclass(frozen=True)
class Qemu(_Indirect):
    program: Path
    options: tuple[str, ...] = ()

    def _starter(self) -> str:
        qemu = shlex.join(map(str, (self.program, *self.options, "-L", self.root)))
        return f'env LD_LIBRARY_PATH="$libraries" {qemu} -E LD_PRELOAD={SHIM} -0'


@dataclass(frozen=True)
class Loader(_Indirect):
    """The CPU runs them, through the loader of their own C library."""

    host: Cpu

    @property
    def mark(self) -> str:
        return self.loader if self.cpu == self.host else ""

    def _starter(self) -> str:
        # So that `uname` gives the narrower CPU.
        setarch = "" if self.cpu == self.host else f"setarch {self.cpu.name} "
        return f'{setarch}"$loader" --library-path "$libraries" --preload {SHIM} --argv0'


Executor = Direct | Qemu | Loader


def launcher_script(emulator: Path, program: Path) -> str:
    """Stands in for a program of the target, so that this machine's own programs can start it."""
    quoted = shlex.quote(str(emulator)), shlex.quote(str(program))
    return '#!/bin/sh\nexec {} -0 "$0" {} "$@"\n'.format(*quoted)
