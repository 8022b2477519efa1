"""What the cache folder holds, and keeping it within its size."""

import fcntl
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wheelyard.system import process
from wheelyard.system.files import remove_tree
from wheelyard.toolchain.install import guard_of, try_lock

_SECONDS_BETWEEN_TRIMS = 3600
# Only names of wheelyard's own making, since the folder may hold a user's files too.
_KINDS = (
    ("toolchains", "toolchains", r".+-[0-9a-f]{10}"),
    ("downloads", "downloads", r"[0-9a-f]{64}|repodata|packages"),
    ("Cython's output", "ccache/cython", r"[0-9a-f]{64}"),
    *(
        row
        for side in ("host", "containers")
        for row in (
            ("environments", f"{side}/envs", r"[0-9a-f]{16}(-[0-9a-f]{64}\.tar)?"),
            ("Python packages", side, r"uv(-\w+)?"),
            ("Bazel downloads", f"{side}/kept", "bazel"),
            ("Rust downloads", f"{side}/kept", "cargo"),
        )
    ),
)


@dataclass(frozen=True)
class Entry:
    kind: str
    path: Path
    size: int
    last_used: float


def entries(cache: Path) -> list[Entry]:
    """Those that were used longest ago come first."""
    found = []
    for kind, path in _paths(cache):
        with suppress(FileNotFoundError):
            guard = _guard(path)
            used = (guard if guard and guard.exists() else path).stat().st_mtime
            found.append(Entry(kind, path, size_of(path), used))
    return sorted(found, key=lambda entry: entry.last_used)


def size_of(path: Path) -> int:
    return int(process.run(["du", "-sk", path], capture=True).text.partition("\t")[0] or 0) * 1024


def trim(cache: Path, limit: int) -> list[Entry]:
    """Returns what it removed. What a run is using stays."""
    present = entries(cache)
    excess = sum(entry.size for entry in present) - limit
    removed = []
    for entry in present:
        if excess > 0 and _remove(entry.path):
            removed.append(entry)
            excess -= entry.size
    return removed


def trim_now_and_then(cache: Path, limit: int | None) -> None:
    stamp = cache / ".trimmed"
    if limit is None or not cache.is_dir():
        return
    if not stamp.exists() or time.time() - stamp.stat().st_mtime > _SECONDS_BETWEEN_TRIMS:
        stamp.touch()
        trim(cache, limit)


def _paths(cache: Path) -> Iterator[tuple[str, Path]]:
    for kind, folder, pattern in _KINDS:
        for path in (cache / folder).glob("*"):
            guard = _guard(path)
            if re.fullmatch(pattern, path.name) and (not guard or guard.exists()):
                yield kind, path


def _guard(path: Path) -> Path | None:
    """The file that its users hold a lock on."""
    if path.name.partition("-")[0] == "uv":
        return path / ".lock"
    if path.name == "cargo":
        return path / ".package-cache-mutate"
    return guard_of(path) if path.parent.name == "toolchains" else None


def _remove(path: Path) -> bool:
    if not (guard := _guard(path)):
        remove_tree(path)
        return True
    with guard.open("a") as held:
        if not try_lock(held, fcntl.LOCK_EX):
            return False
        # The guard stays, as another run may be waiting on it.
        for each in set(path.iterdir()) - {guard} if guard.parent == path else [path]:
            remove_tree(each)
        os.utime(guard)
    return True
