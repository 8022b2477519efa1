"""What the cache folder holds, and keeping it within its size."""

import fcntl
import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wheelyard.system import process
from wheelyard.system.files import remove_tree, write_whole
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
    fingerprint: str
    """Empty for all but a toolchain that is whole."""


def entries(cache: Path, known: Mapping[str, int] = {}) -> list[Entry]:
    """Those that were used longest ago come first. `known` has sizes by toolchain's fingerprint."""
    kinds = {path: kind for kind, path in _paths(cache)}
    # Read first, so that a size taken during an install never stands for the whole toolchain.
    marks = {path: _recorded_fingerprint(path) for path in kinds}
    sizes = {path: known[mark] for path, mark in marks.items() if mark in known}
    sizes |= _sizes(kinds.keys() - sizes.keys())
    found = []
    for path, kind in kinds.items():
        with suppress(FileNotFoundError):
            guard = _guard(path)
            used = (guard if guard and guard.exists() else path).stat().st_mtime
            found.append(Entry(kind, path, sizes.get(path, 0), used, marks[path]))
    return sorted(found, key=lambda entry: entry.last_used)


def size_of(path: Path) -> int:
    return _sizes([path]).get(path, 0)


def trim(cache: Path, limit: int) -> list[Entry]:
    """Returns what it removed. What a run is using stays."""
    return _remove_oldest(entries(cache), limit)


def trim_now_and_then(cache: Path, limit: int | None) -> None:
    """Its stamp keeps the toolchains' sizes, as measuring them again would take seconds."""
    stamp = cache / ".trimmed"
    if limit is None or not cache.is_dir():
        return
    if stamp.exists() and time.time() - stamp.stat().st_mtime <= _SECONDS_BETWEEN_TRIMS:
        return
    stamp.touch()
    known = re.findall(rb"(?m)^(\w+) (\d+)$", stamp.read_bytes())
    present = entries(cache, {mark.decode(): int(size) for mark, size in known})
    _remove_oldest(present, limit)
    lines = (f"{each.fingerprint} {each.size}\n" for each in present if each.fingerprint)
    write_whole(stamp, "".join(lines).encode())


def _remove_oldest(present: Sequence[Entry], limit: int) -> list[Entry]:
    excess = sum(entry.size for entry in present) - limit
    removed = []
    for entry in present:
        if excess > 0 and _remove(entry.path):
            removed.append(entry)
            excess -= entry.size
    return removed


def _sizes(paths: Iterable[Path]) -> dict[Path, int]:
    names = b"".join(os.fsencode(path) + b"\0" for path in sorted(paths))
    done = process.run(["du", "-sk0", "--files0-from=-"], stdin=names, capture=True)
    rows = (row.split(b"\t", 1) for row in done.stdout.split(b"\0")[:-1])
    return {Path(os.fsdecode(name)): int(size) * 1024 for size, name in rows}


def _recorded_fingerprint(path: Path) -> str:
    return guard_of(path).read_text("ascii", "replace") if path.parent.name == "toolchains" else ""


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
