"""What every runner offers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from wheelyard.system.process import Argv, Completed, Sink


@dataclass(frozen=True)
class Command:
    argv: Argv
    cwd: Path
    env: Mapping[str, str]
    path: Sequence[Path]
    """Goes before the runner's own PATH."""
    timeout: float | None = None
    capture: bool = False


class Runner(Protocol):
    def run(self, command: Command, sink: Sink) -> Completed: ...

    def attach(self, command: Command) -> int:
        """Runs on the user's terminal."""
