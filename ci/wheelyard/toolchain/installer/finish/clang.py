"""Leaves clang with no habits of conda-forge's: its settings name a sysroot and an RPATH."""

from pathlib import Path

from . import remove


def finish(prefix: Path) -> None:
    remove(prefix, "bin/*.cfg", "include", "share")
    (real,) = prefix.glob("bin/clang-[0-9][0-9]")
    for name in ("clang", "clang++"):
        real.with_name(name).symlink_to(real.name)
