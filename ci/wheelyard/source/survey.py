"""Asks git how a checkout differs from its commit. Nothing is copied."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelyard.errors import UsageError
from wheelyard.system import git

# Set otherwise, each of these lets git pass over an edit.
_WATCHFUL = {
    "core.trustCtime": "true",
    "core.checkStat": "default",
    "core.ignoreStat": "false",
    "core.symlinks": "true",
}


@dataclass(frozen=True)
class Repository:
    """The checkout, or one of its submodules. Names start from `root`."""

    root: Path
    prefix: str
    """The way from the checkout's top: empty, or with a closing slash."""
    head: str
    base: str
    """The commit that a replay starts from: HEAD, or the one that the parent records."""
    is_moved: bool
    """Whether the parent records another commit than HEAD, or none."""
    tracked: Mapping[str, tuple[str, str]]
    edited: frozenset[str]
    """Tracked files that differ from `base`, or are gone."""
    hidden: frozenset[str]
    """The same, where `git status` does not show it."""
    untracked: frozenset[str]
    left_out: frozenset[str]
    """By a sparse checkout."""
    submodules: tuple[str, ...]

    @property
    def changed(self) -> frozenset[str]:
        return self.edited | self.hidden | self.untracked

    @property
    def is_dirty(self) -> bool:
        return bool(self.changed) or self.is_moved or not self.head

    def not_behind_links(self, names: Iterable[str]) -> set[str]:
        """Beneath a folder that has become a link lie other files than those that git means."""
        parents = {name: os.path.dirname(name) for name in names}
        places = {parent: self.root / parent for parent in set(parents.values())}
        real = {parent for parent, path in places.items() if os.path.realpath(path) == str(path)}
        return {name for name, parent in parents.items() if parent in real}


def survey(top: Path, is_private: Callable[[Path], bool]) -> list[Repository]:
    """The checkout, and then each submodule that is there."""
    return list(_with_submodules(top, "", None, is_private))


def _with_submodules(
    root: Path, prefix: str, recorded: str | None, is_private: Callable[[Path], bool]
) -> Iterator[Repository]:
    yield (found := _survey_one(root, prefix, recorded, is_private))
    for name in found.submodules:
        if (root / name / ".git").exists():
            commit = git.attempt(root, "rev-parse", "--verify", "-q", f"{found.base}:{name}").text
            yield from _with_submodules(root / name, f"{prefix}{name}/", commit, is_private)


def _survey_one(
    root: Path, prefix: str, recorded: str | None, is_private: Callable[[Path], bool]
) -> Repository:
    head = git.commit_of(root) or ""
    index = git.index(root)
    edited, untracked = _status(root)
    if head != (git.commit_of(root) or ""):
        raise UsageError(f"HEAD moved while {root} was read", "Run the command again.")
    is_moved = recorded is not None and recorded != head
    base = (git.commit_of(root, recorded) or head) if recorded and is_moved else head
    if head and base != head:
        edited.update(git.names(root, "diff-tree", "-r", "-z", "--name-only", base, head))
    left_out = {name for name in index.skipped if not os.path.lexists(root / name)}
    unwatched = {name: index.entries[name] for name in index.unwatched - left_out}
    return Repository(
        root=root,
        prefix=prefix,
        head=head,
        base=base,
        is_moved=is_moved,
        tracked=index.entries,
        edited=frozenset(edited),
        hidden=_differing(root, unwatched) if unwatched else frozenset(),
        # A name that ends in a slash is somebody else's repository.
        untracked=frozenset(
            name for name in untracked if not name.endswith("/") and not is_private(root / name)
        ),
        left_out=frozenset(left_out),
        submodules=tuple(
            name for name, (mode, _) in index.entries.items() if mode == git.SUBMODULE
        ),
    )


def _status(root: Path) -> tuple[set[str], set[str]]:
    """What is edited, and what is untracked."""
    lines = git.names(
        *(root, "status", "--porcelain", "-z", "--no-renames"),
        *("--untracked-files=all", "--ignore-submodules=dirty"),
        env=git.configured(_WATCHFUL),
    )
    # " A" is left by `git add --intent-to-add`, which has given git no content.
    untracked = {line[3:] for line in lines if line[:2] in ("??", " A")}
    return {line[3:] for line in lines if line[:2] not in ("??", " A")}, untracked


def _differing(root: Path, entries: Mapping[str, tuple[str, str]]) -> frozenset[str]:
    """Compares contents, through a scratch index that has no flags and no remembered times."""
    plain = {"core.sparseCheckout": "false", "core.splitIndex": "false"}
    with tempfile.TemporaryDirectory(prefix="wheelyard-index-") as scratch:
        env = {**git.configured(_WATCHFUL | plain), "GIT_INDEX_FILE": f"{scratch}/index"}
        git.add_entries(root, entries, env)
        git.raw(root, "update-index", "-q", "--refresh", env=env)
        flags = ("-z", "--name-only", "--ignore-submodules=all")
        return frozenset(git.names(root, "diff-files", *flags, env=env))
