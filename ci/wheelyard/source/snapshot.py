"""A snapshot of a checkout, a plain folder or an sdist: where it came from, and a copy to build."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from msgspec import structs

from wheelyard.errors import UsageError
from wheelyard.record.origin import Origin
from wheelyard.source import changes, gaps
from wheelyard.source.copying import copy_files, copy_repository, copy_tree
from wheelyard.source.location import Location, unpack
from wheelyard.source.location import locate as locate
from wheelyard.source.survey import Repository, survey
from wheelyard.system import git, terminal
from wheelyard.system.files import remove_tree, sha256_of, short_hash

# Zip files cannot hold anything earlier than 1980.
_EARLIEST = 315532800


@dataclass(frozen=True)
class Copy:
    tree: Path
    """The whole repository, since a project in a subfolder may use what is beside it."""
    subfolder: str
    listing: str
    diff: str | None = ""
    packs: tuple[Path, ...] = ()
    """The folders in `tree` that hold git's history."""


@dataclass(frozen=True)
class Snapshot:
    origin: Origin
    project: Path
    """Only for reading. In a lazy snapshot it is the user's own folder."""
    copy: Callable[[], Copy]
    all_tags: tuple[str, ...] = ()
    uncommitted: frozenset[str] = frozenset()
    """Names from the project's folder."""

    @property
    def listing(self) -> str:
        """A hash of the files' names."""
        return self.copy().listing

    @property
    def diff(self) -> str | None:
        return self.copy().diff

    def copy_to(self, folder: Path) -> Path:
        """Returns the project's folder in the fresh copy."""
        remove_tree(folder)
        copy_tree(self.copy().tree, folder, linked=self.copy().packs)
        return folder / self.copy().subfolder

    def of_package(self, folder: str) -> "Snapshot":
        def copy() -> Copy:
            whole = self.copy()
            return replace(whole, subfolder=str(Path(whole.subfolder, folder)))

        return replace(self, project=self.project / folder, copy=copy)

    def of_sdist(self, sdist: Path, folder: Path) -> "Snapshot":
        """The files of an sdist that was built from this snapshot, under the same origin."""
        from wheelyard.source.plain_folder import every_file

        root = unpack(sdist, folder)
        copy = Copy(root, "", short_hash(*every_file(root)), self.diff)
        return replace(self, project=root, copy=lambda: copy)


def take_snapshot(
    location: Location,
    folder: Path,
    ignored: Collection[Path],
    *,
    lazy: bool = False,
    version_is_set: bool = False,
) -> Snapshot:
    """`ignored` holds the files and folders of wheelyard's own that may lie in the checkout.

    A lazy snapshot is copied when that is first needed, and is refused if it has changed by then.
    """
    root = location.root
    is_private = _private_test(root, ignored)
    top = None if location.is_sdist else git.checkout_of(root)
    if not top:
        snapshot = _of_folder(location, folder, is_private)
        return snapshot if lazy else replace(snapshot, project=snapshot.copy().tree)
    repositories = survey(top, is_private)
    origin = _commit_origin(root, repositories, version_is_set)
    for gap in origin.gaps:
        terminal.warn(gap)
    if lazy:
        origin = _with_changes(origin, repositories, top)
        project, copy = root, cache(lambda: _copy_unchanged(origin, repositories, folder))
    else:
        repositories, made = _copy_checkout(repositories, folder, origin.subfolder)
        origin = _with_changes(origin, repositories, folder)
        project, copy = folder / origin.subfolder, cache(lambda: made)
    inside = f"{origin.subfolder}/" if origin.subfolder else ""
    changed = (each.prefix + name for each in repositories for name in each.changed)
    uncommitted = frozenset(n.removeprefix(inside) for n in changed if n.startswith(inside))
    return Snapshot(origin, project, copy, _tags(top), uncommitted)


def _private_test(root: Path, ignored: Collection[Path]) -> Callable[[Path], bool]:
    credentials = os.environ.get("GOOGLE_APPLICATION_CREDENTIALS")
    # `wheelyard plan > plan.json` must not make the tree dirty.
    redirected = [Path(f"/proc/self/fd/{n}").resolve() for n in (1, 2)]
    left_out = {*ignored, *redirected, *([Path(credentials).resolve()] if credentials else [])}
    prefixes = tuple(f"{path}/" for path in left_out if not root.is_relative_to(path))
    return lambda path: (
        fnmatchcase(path.name, "gha-creds-*.json") or f"{path}/".startswith(prefixes)
    )


def _commit_origin(root: Path, repositories: Sequence[Repository], version_is_set: bool) -> Origin:
    top, commit = repositories[0].root, repositories[0].head
    subfolder = "/".join(root.relative_to(top).parts)
    if not commit:
        return Origin("git", str(root), _epoch(0), subfolder)
    time = git.text(top, "log", "-1", "--no-show-signature", "--format=%ct", commit, "--")
    return Origin(
        kind="git",
        path=str(root),
        epoch=_epoch(int(time)),
        subfolder=subfolder,
        commit=commit,
        tags=_tags(top, f"--merged={commit}"),
        commit_tags=_tags(top, f"--points-at={commit}"),
        gaps=(
            *gaps.missing_files(repositories),
            *(() if version_is_set else gaps.missing_history(root)),
        ),
    )


def _tags(top: Path, *filters: str) -> tuple[str, ...]:
    return tuple(git.text(top, "tag", "--list", *filters).split())


def _with_changes(origin: Origin, repositories: Sequence[Repository], tree: Path) -> Origin:
    if not any(each.is_dirty for each in repositories):
        return origin
    sha256, local_files = changes.summarise(repositories, tree)
    return structs.replace(origin, dirty=True, sha256=sha256, local_files=local_files)


def _copy_checkout(
    surveyed: Sequence[Repository], folder: Path, subfolder: str
) -> tuple[list[Repository], Copy]:
    folder.mkdir(parents=True)
    copied = [copy_repository(each, folder) for each in surveyed]
    repositories = [repository for repository, _ in copied]
    listing = short_hash(*sorted(name for _, names in copied for name in names))
    patch = changes.recordable_patch(repositories, folder)
    # Git never changes a pack, and it may be large.
    packs = tuple(folder / each.prefix / ".git/objects/pack" for each in repositories)
    return repositories, Copy(folder, subfolder, listing, patch, packs)


def _copy_unchanged(origin: Origin, surveyed: Sequence[Repository], folder: Path) -> Copy:
    repositories, copy = _copy_checkout(surveyed, folder, origin.subfolder)
    if _with_changes(origin, repositories, folder) != origin:
        raise UsageError(
            f"{origin.path} changed during the run, or has an edit that `git status` does not show",
            "Run the command again. `wheelyard build` names such edits in run.json.",
        )
    return copy


def _of_folder(location: Location, folder: Path, is_private: Callable[[Path], bool]) -> Snapshot:
    from wheelyard.source import plain_folder

    root, given = location.root, location.given

    @cache
    def files() -> list[str]:
        listed = plain_folder.every_file if location.is_sdist else plain_folder.source_files
        return [name for name in listed(root) if not is_private(root / name)]

    @cache
    def copy() -> Copy:
        folder.mkdir(parents=True)
        copy_files(root, folder, files())
        return Copy(folder, "", short_hash(*files()), "" if location.is_sdist else None)

    if not location.is_sdist:
        # Nothing says that a plain folder's files are all public, so it counts as dirty.
        return Snapshot(Origin("folder", str(root), _epoch(0), dirty=True), root, copy)
    times = (int((root / name).lstat().st_mtime) for name in files())
    epoch = _epoch(0 if given.suffix == ".zip" else max(times, default=0))
    found = tuple(gaps.of_dirty_sdist(root))
    origin = Origin("sdist", str(given), epoch, sha256=sha256_of(given), gaps=found)
    return Snapshot(origin, root, copy)


def _epoch(own: int) -> int:
    given = os.environ.get("SOURCE_DATE_EPOCH", "")
    return max(int(given) if given.isdigit() else own, _EARLIEST)
