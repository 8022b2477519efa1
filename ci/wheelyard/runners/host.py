"""Runs commands on this machine, with no root, compiler or container engine."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelyard.runners.base import Command
from wheelyard.system import process


def callers_path() -> str:
    return os.environ.get("PATH", os.defpath)


@dataclass(frozen=True)
class HostRunner:
    stand_ins: Mapping[str, str]
    """What takes the place of each folder on the caller's PATH. One that an env adds stays."""

    def run(self, command: Command, sink: process.Sink) -> process.Completed:
        return process.run(
            command.argv,
            cwd=command.cwd,
            env=self._environment(command),
            timeout=command.timeout,
            capture=command.capture,
            sink=sink,
        )

    def attach(self, command: Command) -> int:
        return process.run_attached(command.argv, cwd=command.cwd, env=self._environment(command))

    def _environment(self, command: Command) -> dict[str, str]:
        rest = (command.env.get("PATH") or callers_path()).split(os.pathsep)
        path = [*map(str, command.path), *(self.stand_ins.get(each, each) for each in rest)]
        return {
            "HOME": str(Path.home()),
            **command.env,
            "PATH": os.pathsep.join(dict.fromkeys(path)),
        }
