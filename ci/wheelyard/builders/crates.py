"""Notes which crates a build compiled, gives a replay the same ones, and bounds their cache."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wheelyard.languages import rust
from wheelyard.system.masking import mask
from wheelyard.workspace.workspace import Workspace

_HASH = "[0-9a-f]" * 64
_LOCK = "Cargo.lock"
_FILE = "file:"
"""Starts the purpose under which the lines of a lock file are recorded."""


@contextmanager
def recording(workspace: Workspace) -> Iterator[None]:
    """Around a build. A Cargo.lock that it makes or changes is recorded whole."""
    if "rust" not in workspace.toolchain.parts:
        yield
        return
    source = workspace.folder / "src"
    before = _locks(source)
    for purpose, lines in workspace.pins.requirements.items():
        name = Path(purpose.removeprefix(_FILE))
        is_inside = not name.is_absolute() and ".." not in name.parts
        if purpose.startswith(_FILE) and name.name == _LOCK and is_inside:
            workspace.write(source / name, "".join(f"{line}\n" for line in lines).encode())
    try:
        yield
    finally:
        if crates := {f"{name}@{version}" for _, name, version in _compiled(workspace)}:
            workspace.used["crates"] = sorted(crates)
        for path, text in _locks(source).items():
            if before.get(path) != text:
                workspace.used[f"{_FILE}{path}"] = mask(text).splitlines()
        if hits_and_misses(workspace)[1]:
            cache = workspace.caches.compiler
            trim(cache.compiler_cache_dir / rust.COMPILED, cache.compiler_cache_size)


def trim(cache: Path, limit: int) -> None:
    """Drops the crates that were used longest ago. Another run may be doing the same."""
    entries = []
    for path in cache.glob(f"{_HASH}/{_HASH}"):
        with suppress(FileNotFoundError):
            entries.append((path.stat(), path))
    for about, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        if (limit := limit - about.st_size) < 0:
            path.unlink(missing_ok=True)


def hits_and_misses(workspace: Workspace) -> tuple[int, int]:
    outcomes = [outcome for outcome, _, _ in _compiled(workspace)]
    return outcomes.count("hit"), outcomes.count("miss")


def _compiled(workspace: Workspace) -> list[list[str]]:
    log = workspace.produced(workspace.folder / rust.LOG)
    lines = log.read_text("utf-8", "replace").splitlines() if log.is_file() else ()
    return [words for line in lines if len(words := line.split()) == 3]


def _locks(source: Path) -> dict[Path, str]:
    found = {}
    for folder, children, files in os.walk(source):
        if "CACHEDIR.TAG" in files or Path(folder).name == ".git":
            children.clear()
        elif _LOCK in files and not (path := Path(folder, _LOCK)).is_symlink():
            found[path.relative_to(source)] = path.read_text("utf-8", "replace")
    return found
