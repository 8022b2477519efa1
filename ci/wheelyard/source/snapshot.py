"""Takes a snapshot of a checkout, a plain folder or an sdist."""

import base64
import hashlib
import os
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from wheelyard.errors import UsageError
from wheelyard.record.origin import Origin
from wheelyard.source import checkout
from wheelyard.system import git
from wheelyard.system.files import remove_tree, sha256_of, short_hash
from wheelyard.system.masking import known_secrets

if sys.version_info >= (3, 12):
    import tarfile
else:
    # Safe extraction came in 3.11.4, and Debian 12 has 3.11.2.
    from backports import tarfile

MAX_SDIST_BYTES, MAX_SDIST_MEMBERS = 16 * 2**30, 1_000_000
MAX_DIFF_BYTES = 4 * 2**20
# Zip files cannot hold anything earlier than 1980.
_EARLIEST = 315532800
_NEVER_SOURCE = (".git", ".hg", "__pycache__", ".tox", ".nox", "*.egg-link")
_STALE_BUILD = ("lib", "lib.*", "temp.*", "bdist.*")


@dataclass(frozen=True)
class Location:
    given: Path
    root: Path
    """The project's folder. For an sdist it is a temporary one."""

    @property
    def is_sdist(self) -> bool:
        return self.given != self.root


@dataclass(frozen=True)
class Snapshot:
    origin: Origin
    tree: Path
    """The whole repository, since a project in a subfolder may use what is beside it."""
    listing: str
    """A hash of the files' names."""
    diff: str | None = ""
    all_tags: tuple[str, ...] = ()

    @property
    def project(self) -> Path:
        return self.tree / self.origin.subfolder

    def copy_to(self, folder: Path) -> Path:
        """Returns the project's folder in the fresh copy."""
        remove_tree(folder)
        shutil.copytree(self.tree, folder, symlinks=True, copy_function=_copy_or_link)
        return folder / self.origin.subfolder


def _copy_or_link(source: str, target: str) -> None:
    # Git never changes a pack, and it may be large.
    (os.link if "/.git/objects/pack/" in source else shutil.copy2)(source, target)


@contextmanager
def locate(source: Path) -> Iterator[Location]:
    source = source.resolve()
    if source.is_dir():
        yield Location(source, source)
        return
    if not source.is_file() or source.suffix == ".whl":
        raise UsageError(
            f"{source} is neither a project folder nor an sdist", "Give a folder or a .tar.gz file."
        )
    folder = Path(tempfile.mkdtemp(prefix="wheelyard-sdist-")).resolve()
    try:
        _unpack(source, folder)
        tops = list(folder.iterdir())
        yield Location(source, tops[0] if len(tops) == 1 and tops[0].is_dir() else folder)
    finally:
        remove_tree(folder)


def _unpack(sdist: Path, folder: Path) -> None:
    def require_small(count: int, size: int) -> None:
        if count > MAX_SDIST_MEMBERS or size > MAX_SDIST_BYTES:
            raise UsageError(f"{sdist.name} is over the limit of 16 GiB or 1,000,000 files")

    try:
        if sdist.suffix == ".zip":
            with zipfile.ZipFile(sdist) as zipped:
                require_small(len(zipped.filelist), sum(each.file_size for each in zipped.filelist))
                zipped.extractall(folder)
            return
        with tarfile.open(sdist) as archive:
            size = 0
            for count, member in enumerate(archive, 1):
                size += member.size
                require_small(count, size)
                archive.extract(member, folder, filter="data")
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, KeyError) as error:
        raise UsageError(
            f"cannot unpack {sdist}: {str(error).splitlines()[0]}",
            "It must be a whole .tar.gz or .zip file whose members stay inside it.",
        ) from None


def take_snapshot(location: Location, folder: Path, ignored: Collection[Path]) -> Snapshot:
    """`ignored` holds the files and folders of wheelyard's own that may lie in the checkout."""
    root = location.root
    credentials = os.environ.get("GOOGLE_APPLICATION_CREDENTIALS")
    # `wheelyard plan > plan.json` must not make the tree dirty.
    redirected = [Path(f"/proc/self/fd/{n}").resolve() for n in (1, 2)]
    left_out = {*ignored, *redirected, *([Path(credentials).resolve()] if credentials else [])}
    left_out = {path for path in left_out if not root.is_relative_to(path)}

    def is_private(path: Path) -> bool:
        return fnmatchcase(path.name, "gha-creds-*.json") or not left_out.isdisjoint(
            (path, *path.parents)
        )

    folder.mkdir(parents=True)
    top = None if location.is_sdist else git.top_level(root)
    if top and (top == root or git.raw(root, "ls-files")):
        copied = checkout.copy_checkout(top, folder, is_private)
        origin = Origin(
            kind="git",
            path=str(root),
            epoch=_epoch(copied.time),
            subfolder="/".join(root.relative_to(top).parts),
            commit=copied.commit,
            sha256=hashlib.sha256(copied.patch).hexdigest() if copied.dirty else "",
            dirty=copied.dirty,
            tags=copied.tags,
            commit_tags=copied.commit_tags,
        )
        all_tags = tuple(git.text(top, "tag", "--list").split())
        return Snapshot(origin, folder, short_hash(*copied.files), _recordable(copied), all_tags)
    files = [n for n in _walk(root, location.is_sdist) if not is_private(root / n)]
    for name in files:
        checkout.copy_file(root / name, folder / name)
    if location.is_sdist:
        newest = max((int((root / name).lstat().st_mtime) for name in files), default=0)
        newest = 0 if location.given.suffix == ".zip" else newest
        origin = Origin(
            "sdist", str(location.given), _epoch(newest), sha256=sha256_of(location.given)
        )
        return Snapshot(origin, folder, short_hash(*files))
    # Nothing tells a plain folder's private files from its public ones, so it counts as dirty.
    return Snapshot(
        Origin("folder", str(root), _epoch(0), dirty=True), folder, short_hash(*files), None
    )


def _epoch(own: int) -> int:
    given = os.environ.get("SOURCE_DATE_EPOCH", "")
    return max(int(given) if given.isdigit() else own, _EARLIEST)


def _recordable(copied: checkout.Copied) -> str | None:
    has_secret = any(os.fsencode(secret) in copied.patch for secret in known_secrets())
    if (
        not copied.commit
        or not copied.patch_is_whole
        or len(copied.patch) > MAX_DIFF_BYTES
        or has_secret
    ):
        return None
    return base64.b64encode(copied.patch).decode()


def _walk(root: Path, everything: bool) -> list[str]:
    found = []
    for folder, children, files in os.walk(root):
        here = Path(folder)
        if not everything:
            children[:] = [name for name in children if _is_source_folder(here / name, root)]
        links = [name for name in children if (here / name).is_symlink()]
        names = [name for name in (*files, *links) if name != ".git"]
        found += [str((here / name).relative_to(root)) for name in names]
    return sorted(found)


def _is_source_folder(folder: Path, root: Path) -> bool:
    # setuptools would take what an earlier build left for up to date.
    names = _NEVER_SOURCE + (_STALE_BUILD if folder.parent == root / "build" else ())
    marked = any((folder / mark).exists() for mark in ("pyvenv.cfg", "CACHEDIR.TAG", ".wheelyard"))
    return not marked and not any(fnmatchcase(folder.name, name) for name in names)
