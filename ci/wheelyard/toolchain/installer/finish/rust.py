"""Drops the manual, which is most of Rust's files."""

from pathlib import Path

from . import remove


def finish(prefix: Path) -> None:
    remove(prefix, "share", "etc", "include")
