"""File operations that leave nothing half done."""

import fcntl
import hashlib
import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wheelyard.errors import WorkError

PARTIAL_SUFFIX = ".partial"


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def is_plain(path: Path) -> bool:
    """Whether build tools can take it without quoting."""
    return bool(re.fullmatch(r"[\w./@+-]+", str(path), re.ASCII))


def short_hash(*parts: str) -> str:
    return hashlib.sha256(os.fsencode("\0".join(parts))).hexdigest()[:16]


def link_on_the_way(root: Path, path: Path) -> Path | None:
    """The link among `path` and its folders below `root`, if there is one."""
    below = (each for each in (path, *path.parents) if root in each.parents)
    return next((each for each in below if each.is_symlink()), None)


def require_no_link(root: Path, path: Path) -> Path:
    """For writing in a folder where project code has run, and may have planted a link."""
    if link := link_on_the_way(root, path):
        raise WorkError(
            f"{link} is a link, and wheelyard does not write through it", "Remove the link."
        )
    return path


def scratch_in(folder: Path) -> Path:
    return folder / f".{os.urandom(8).hex()}{PARTIAL_SUFFIX}"


def remove_scratch(folder: Path) -> None:
    """Clears what a killed writer left. The caller must hold the folder's lock."""
    for path in folder.glob(f".{'[0-9a-f]' * 16}{PARTIAL_SUFFIX}"):
        path.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch file that takes the place of `path` once the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = scratch_in(path.parent)
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_whole(path: Path, data: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(data)


def write_script(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(os.fsencode(text))
        scratch.chmod(0o755)


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Holds a lock on a file or folder. The kernel frees it if this process is killed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    flags = os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW
    descriptor = os.open(path, flags, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


def remove_tree(path: Path) -> None:
    """Like `rm -rf`, but also through the read-only folders that build tools leave."""
    if os.path.islink(path) or not os.path.isdir(path):
        with suppress(OSError):
            path.unlink()
        return
    shutil.rmtree(path, ignore_errors=True)
    if not path.exists():
        return
    with suppress(OSError):
        path.chmod(stat.S_IRWXU)
    for folder, children, _ in os.walk(path):
        for child in (Path(folder, name) for name in children):
            if not child.is_symlink():
                with suppress(OSError):
                    child.chmod(stat.S_IRWXU)
    shutil.rmtree(path, ignore_errors=True)
