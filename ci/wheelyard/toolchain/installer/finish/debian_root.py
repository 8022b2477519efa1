"""The libraries that a target's programs run on. QEMU lays this folder over the real root."""

from pathlib import Path

from . import remove


def finish(prefix: Path) -> None:
    remove(prefix, "etc", "var", "usr/bin", "usr/sbin", "usr/share", "wheelyard")
    for folder in prefix.glob("usr/lib*"):
        if not (prefix / folder.name).exists():
            (prefix / folder.name).symlink_to(f"usr/{folder.name}")
