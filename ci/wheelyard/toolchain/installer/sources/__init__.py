"""Where packages come from. Each file is one source."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

Package = dict[str, Any]
"""An entry of a lock."""
Mirrors = Mapping[str, Any]


class Unsolvable(Exception):
    """The source lacks what was asked for."""

    status = 2
    """The installer's exit status."""


class Withdrawn(Exception):
    """The source no longer has a file that a lock names."""

    status = 4


class Source(Protocol):
    def solve(self, want: Any, mirrors: Mirrors, downloads: Path) -> list[Package]: ...

    def fetch(self, package: Package, mirrors: Mirrors, downloads: Path) -> Path: ...

    def unpack(self, archives: Sequence[tuple[Package, Path]], prefix: Path) -> None: ...


def source_named(name: str) -> Source:
    return import_module(f".{name}", __package__)
