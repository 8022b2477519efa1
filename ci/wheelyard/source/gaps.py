"""What a checkout lacks of its commit, although git calls it clean."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from wheelyard.errors import WorkError
from wheelyard.record.origin import Origin
from wheelyard.source.survey import Repository
from wheelyard.source.version_tools import version_comes_from_git
from wheelyard.system import git
from wheelyard.system.units import some_of
from wheelyard.wheel.dirty_mark import SDIST_MEMBER

_LFS_POINTER = re.compile(rb"version \S+\r?\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\r?\nsize [1-9]")
_MAX_POINTER_BYTES = 1024
_VERSION_TAGS = ("--match=*[0-9].[0-9]*", "--match=v[0-9]*", "--match=[0-9]*")


def require_whole(origin: Origin) -> None:
    if origin.gaps:
        listed = "\n".join(f"- {gap}" for gap in origin.gaps)
        raise WorkError(f"the source is not the whole commit, so nothing is published:\n{listed}")


def missing_files(repositories: Sequence[Repository]) -> Iterator[str]:
    present = {each.prefix for each in repositories if each.head}
    empty = [
        each.prefix + name
        for each in repositories
        for name in each.submodules
        if f"{each.prefix}{name}/" not in present and name not in each.left_out
    ]
    if empty:
        yield (
            f"a submodule is not checked out: {_some(empty)}. "
            "Run `git submodule update --init --recursive --checkout`."
        )
    if sparse := [each.prefix + name for each in repositories for name in each.left_out]:
        yield (
            f"a sparse checkout (or skip-worktree) leaves out {_some(sparse)}. "
            "Run `git sparse-checkout disable`."
        )
    if pointers := [each.prefix + name for each in repositories for name in _lfs_pointers(each)]:
        yield (
            f"Git LFS pointers stand in for {_some(pointers)}. "
            "Run `git lfs pull`, or give actions/checkout `lfs: true`."
        )


def missing_history(project: Path) -> Iterator[str]:
    if _history_is_cut(project) and version_comes_from_git(project):
        yield (
            "the version comes from git tags, and this shallow clone does not reach back to the "
            "last one. Run `git fetch --unshallow --tags`, or give actions/checkout "
            "`fetch-depth: 0`."
        )


def of_dirty_sdist(root: Path) -> Iterator[str]:
    if (root / SDIST_MEMBER).exists():
        yield "the sdist was built from a dirty tree. Commit the changes, and build it again."


def lfs_digest(pointer: bytes) -> str:
    """The SHA-256 of the file that a pointer stands for, or "" if this is no pointer."""
    return found[1].decode() if (found := _LFS_POINTER.match(pointer)) else ""


def _some(names: list[str]) -> str:
    return some_of([name.encode(errors="replace").decode() for name in sorted(names)])


def _lfs_pointers(repository: Repository) -> Iterator[str]:
    for name in git.names(repository.root, "ls-files", "-z", ":(attr:filter=lfs)"):
        path = repository.root / name
        is_small = path.is_file() and path.stat().st_size < _MAX_POINTER_BYTES
        if is_small and lfs_digest(path.read_bytes()):
            yield name


def _history_is_cut(folder: Path) -> bool:
    """Whether any commit is missing between HEAD and the nearest tag that names a version."""
    if not (shallow := git.own_path(folder, "shallow")).is_file():
        return False
    tag = git.attempt(folder, "describe", "--tags", "--abbrev=0", *_VERSION_TAGS).text
    since = git.text(folder, "rev-list", "HEAD", *([f"^refs/tags/{tag}"] if tag else []))
    ends = set(shallow.read_text().split()).intersection(since.split())
    # A clone that is just deep enough lists the first commit of all as an end.
    headers = (git.raw(folder, "cat-file", "commit", end).partition(b"\n\n")[0] for end in ends)
    return any(b"\nparent " in header for header in headers)
