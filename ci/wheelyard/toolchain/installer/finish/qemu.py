"""QEMU lays its sysroot over the real root, so only the libraries stay in it."""

from pathlib import Path

from . import remove


def finish(prefix: Path) -> None:
    (sysroot,) = prefix.glob("*-conda-linux-*/sysroot")
    remove(sysroot, "etc", "sbin", "usr")
    (prefix / "root").symlink_to(sysroot.relative_to(prefix))
