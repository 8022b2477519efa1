"""Where packages come from. Each file is one source."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

UNSOLVABLE = 2
"""The installer's exit status when a source lacks what was asked for."""

Package = dict[str, Any]
"""An entry of a lock."""
Mirrors = Mapping[str, str]


class Unsolvable(Exception):
    pass


class Source(Protocol):
    def solve(self, want: Any, mirrors: Mirrors, downloads: Path) -> list[Package]: ...

    def url_of(self, package: Package, mirrors: Mirrors) -> str: ...

    def unpack(self, archives: Sequence[tuple[Package, Path]], prefix: Path) -> None: ...


def source_named(name: str) -> Source:
    return import_module(f".{name}", __package__)
