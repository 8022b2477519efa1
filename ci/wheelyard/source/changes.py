"""Uncommitted work as a record holds it: a patch of tracked files, and hashes of the others."""

import base64
import hashlib
import os
import re
import stat
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote, unquote

from wheelyard.record.origin import LocalFile
from wheelyard.source.survey import Repository
from wheelyard.system import git
from wheelyard.system.files import sha256_of
from wheelyard.system.masking import known_secrets

MAX_DIFF_BYTES, MAX_LOCAL_FILES = 4 * 2**20, 100_000
_MAX_PATCHED_BYTES = 16 * 2**20


def describe(tree: Path, name: str) -> LocalFile | None:
    """None for what is neither a file nor a link."""
    path = tree / name
    recorded = re.sub("[%\udc80-\udcff]", lambda found: quote(os.fsencode(found[0])), name)
    if path.is_symlink():
        target = os.fsencode(os.readlink(path))
        return LocalFile(recorded, hashlib.sha256(target).hexdigest(), "link")
    if not path.is_file():
        return None
    is_program = path.stat().st_mode & stat.S_IXUSR
    return LocalFile(recorded, sha256_of(path), "program" if is_program else "file")


def real_name(file: LocalFile) -> str:
    return unquote(file.name, errors="surrogateescape")


def summarise(repositories: Sequence[Repository], tree: Path) -> tuple[str, tuple[LocalFile, ...]]:
    """A hash of all the changes, and the files whose content is kept out of the patch."""
    changed = sorted(each.prefix + name for each in repositories for name in each.changed)
    real = {each.prefix + n for each in repositories for n in each.not_behind_links(each.changed)}
    files = {name: describe(tree, name) if name in real else None for name in changed}
    facts = [
        f"{name}\0{file and file.sha256}\0{file and file.kind}" for name, file in files.items()
    ]
    facts += [f"{each.prefix}\0{each.head}" for each in repositories if each.is_moved]
    private = sorted(each.prefix + name for each in repositories for name in _private(each))
    local = tuple(file for name in private[:MAX_LOCAL_FILES] if (file := files[name]))
    return hashlib.sha256(git.listed(facts)).hexdigest(), local


def recordable_patch(repositories: Sequence[Repository], tree: Path) -> str | None:
    """In base64. None if the changes are too large for a record, or hold a secret."""
    patched = [(each, _patched(each, tree)) for each in repositories if each.head]
    paths = (tree / each.prefix / name for each, names in patched for name in names)
    if (
        not repositories[0].head
        or sum(len(_private(each)) for each in repositories) > MAX_LOCAL_FILES
        or sum(path.lstat().st_size for path in paths if os.path.lexists(path)) > _MAX_PATCHED_BYTES
    ):
        return None
    patch = b"".join(_patch(each, tree / each.prefix, names) for each, names in patched if names)
    if len(patch) > MAX_DIFF_BYTES or any(os.fsencode(each) in patch for each in known_secrets()):
        return None
    return base64.b64encode(patch).decode()


def _private(repository: Repository) -> frozenset[str]:
    # People hide an edit from git because it holds a password.
    return repository.untracked | repository.hidden


def _patched(repository: Repository, tree: Path) -> list[str]:
    folder = tree / repository.prefix
    gone = {name for name in repository.hidden if not os.path.lexists(folder / name)}
    shown = repository.edited - _private(repository) - set(repository.submodules)
    return sorted(shown | gone)


def _patch(repository: Repository, folder: Path, names: Sequence[str]) -> bytes:
    scratch = folder / ".git/patch-index"
    env = {**git.isolated(), "GIT_INDEX_FILE": str(scratch)}
    git.raw(folder, "read-tree", repository.base, env=env)
    present = {name for name in repository.not_behind_links(names) if describe(folder, name)}
    for flags, group in (
        (["--force-remove"], [name for name in names if name not in present]),
        (["--add", "--replace"], sorted(present)),
    ):
        git.raw(folder, "update-index", *flags, "-z", "--stdin", stdin=git.listed(group), env=env)
    options = (f"--src-prefix=a/{repository.prefix}", f"--dst-prefix=b/{repository.prefix}")
    patch = git.raw(
        folder, "diff-index", "--cached", "--binary", *options, repository.base, env=env
    )
    scratch.unlink()
    return patch
