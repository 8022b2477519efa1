"""Runs commands on this machine, with no root, compiler or container engine."""

import os
from pathlib import Path

from wheelyard.runners.base import Command
from wheelyard.system import process


class HostRunner:
    def run(self, command: Command, sink: process.Sink) -> process.Completed:
        return process.run(
            command.argv,
            cwd=command.cwd,
            env=_environment(command),
            timeout=command.timeout,
            capture=command.capture,
            sink=sink,
        )

    def attach(self, command: Command) -> int:
        return process.run_attached(command.argv, cwd=command.cwd, env=_environment(command))


def _environment(command: Command) -> dict[str, str]:
    rest = command.env.get("PATH") or os.environ.get("PATH", os.defpath)
    return {
        "HOME": str(Path.home()),
        **command.env,
        "PATH": ":".join([*map(str, command.path), rest]),
    }
