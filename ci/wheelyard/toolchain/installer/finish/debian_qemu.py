"""Keeps the few emulators that are used, of the dozens in Debian's package."""

from collections.abc import Sequence
from pathlib import Path

from . import remove


def finish(prefix: Path, names: Sequence[str]) -> None:
    (prefix / "bin").mkdir()
    for name in names:
        (prefix / f"usr/bin/qemu-{name}").rename(prefix / f"bin/qemu-{name}")
    remove(prefix, "usr")
