"""Gives Debian's build tools the layout of conda-forge's."""

from pathlib import Path

from .detached import detach

_OTHER_NAMES = {"gmake": "make", "pkg-config.bin": "pkgconf"}


def finish(prefix: Path, multiarch: str) -> None:
    detach(prefix, (prefix / "usr/bin").iterdir(), multiarch)
    (prefix / "bin").symlink_to("usr/bin")
    for alias, name in _OTHER_NAMES.items():
        if not (path := prefix / "bin" / alias).exists():
            path.symlink_to(name)
