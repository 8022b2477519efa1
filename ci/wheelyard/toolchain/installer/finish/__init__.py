"""Finishing steps. Each file or folder is one, and is part of its components' keys."""

import shutil
from pathlib import Path


def rewrite(path: Path, content: bytes) -> None:
    """A new file, since the old one may be a hard link to another."""
    path.unlink(missing_ok=True)
    path.write_bytes(content)


def remove(folder: Path, *patterns: str) -> None:
    for path in [path for pattern in patterns for path in folder.glob(pattern)]:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
