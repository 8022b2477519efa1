"""Copies a checkout's files, and proves that those which git calls unchanged are the commit's."""

import hashlib
import io
import os
import shutil
import stat
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from wheelyard.errors import InfraError
from wheelyard.source.gaps import lfs_digest
from wheelyard.source.history import copy_history, hash_name
from wheelyard.source.survey import Repository
from wheelyard.system import git, process
from wheelyard.system.files import sha256_of

_CHUNK_BYTES = 2**20


def copy_files(source: Path, target: Path, names: Iterable[str]) -> list[str]:
    """Returns those that were there. Paths are text, as pathlib would take most of the time."""
    copied, folders = [], set()
    for name in sorted(names):
        old, new = f"{source}/{name}", f"{target}/{name}"
        try:
            found = os.lstat(old)
        except (FileNotFoundError, NotADirectoryError):
            continue
        if stat.S_ISLNK(found.st_mode) or stat.S_ISREG(found.st_mode):
            if (folder := os.path.dirname(new)) not in folders:
                os.makedirs(folder, exist_ok=True)
                folders.add(folder)
            _copy_file(old, new, found)
            copied.append(name)
    return copied


def _copy_file(source: str, target: str, found: os.stat_result) -> None:
    """Keeps the time, which decides whether generated files are remade, but not the umask."""
    if stat.S_ISLNK(found.st_mode):
        os.symlink(os.readlink(source), target)
        return
    with open(source, "rb", buffering=0) as old, open(target, "xb") as new:
        shutil.copyfileobj(old, new)
    os.chmod(target, 0o755 if found.st_mode & stat.S_IXUSR else 0o644)
    os.utime(target, ns=(found.st_mtime_ns, found.st_mtime_ns))


def copy_tree(source: Path, target: Path, linked: Collection[Path] = ()) -> None:
    """The files in the `linked` folders become hard links.

    It is by `cp`, which is three times as fast as shutil, and lets targets copy side by side.
    """
    target.mkdir(parents=True)
    entries = set(source.iterdir())
    on_the_way = entries & {step for folder in linked for step in (folder, *folder.parents)}
    how = "--link" if source in linked else "--no-preserve=links"
    names = b"\0".join(map(os.fsencode, entries - on_the_way))
    done = process.run(["xargs", "-0r", "cp", "-a", how, "-t", target, "--"], stdin=names)
    if not done.ok:
        raise InfraError(
            f"cannot copy the source:\n{done.last_lines(3)}", "Check the free disk space."
        )
    for each in on_the_way:
        copy_tree(each, target / each.name, linked)


def copy_repository(repository: Repository, tree: Path) -> tuple[Repository, list[str]]:
    """Returns the survey with any edit that it missed or that came later, and the files' names."""
    folder = tree / repository.prefix
    names = (repository.tracked.keys() | repository.untracked) - set(repository.submodules)
    present = repository.not_behind_links(names)
    files = set(copy_files(repository.root, folder, present))
    for name in repository.submodules:
        (folder / name).mkdir(parents=True, exist_ok=True)
    if repository.head:
        copy_history(repository, folder)
        trusted = names - repository.changed - repository.left_out
        missed = (trusted - files).union(_not_as_committed(repository, folder, trusted & files))
        repository = replace(repository, hidden=repository.hidden | missed)
        # What is clean stays clean here, whatever filters or a nightly's version do to it.
        git.assume_unchanged(folder, repository.tracked.keys() - repository.changed)
    return repository, [repository.prefix + name for name in files]


def _not_as_committed(
    repository: Repository, folder: Path, names: Collection[str]
) -> Iterator[str]:
    converted = []
    for name in names:
        mode, blob = repository.tracked[name]
        path = f"{folder}/{name}"
        found = os.lstat(path)
        if stat.S_ISLNK(found.st_mode) != (mode == git.LINK):
            yield name
        elif mode == git.LINK:
            if not _is_blob(blob, io.BytesIO(os.fsencode(os.readlink(path))), found.st_size):
                yield name
        else:
            # With core.fileMode off, git has not looked at this.
            if bool(found.st_mode & stat.S_IXUSR) != (mode == git.PROGRAM):
                os.chmod(path, 0o755 if mode == git.PROGRAM else 0o644)
            with open(path, "rb", buffering=0) as stream:
                if not _is_blob(blob, stream, found.st_size):
                    converted.append(name)
    if converted:
        yield from _unexplained(repository, folder, converted)


def _is_blob(blob: str, content: BinaryIO, size: int) -> bool:
    digest = hashlib.new(hash_name(blob), b"blob %d\0" % size)
    while chunk := content.read(min(size + 1, _CHUNK_BYTES)):
        digest.update(chunk)
    return digest.hexdigest() == blob


def _unexplained(repository: Repository, folder: Path, names: list[str]) -> Iterator[str]:
    """A file may differ from its blob by line endings, or by a filter that the commit declares."""
    answer = git.names(
        folder, "check-attr", "-z", "--stdin", "filter", stdin=git.listed(names), env=git.isolated()
    )
    filters = dict(zip(answer[0::3], answer[2::3], strict=True))
    plain = [name for name in names if filters[name] in ("unspecified", "unset")]
    lines = b"".join(_quoted(name) + b"\n" for name in plain)
    env = git.isolated({"core.autocrlf": "input", "core.safecrlf": "false"})
    blobs = git.raw(folder, "hash-object", "--stdin-paths", stdin=lines, env=env).decode().split()
    yield from (n for n, blob in zip(plain, blobs, strict=True) if blob != repository.tracked[n][1])
    for name in set(names).difference(plain):
        if not _is_checked_out_form(repository, name, folder / name, filters[name]):
            yield name


def _is_checked_out_form(repository: Repository, name: str, path: Path, driver: str) -> bool:
    root, blob = repository.root, repository.tracked[name][1]
    if driver == "lfs" and (digest := lfs_digest(git.raw(root, "cat-file", "blob", blob))):
        return digest == sha256_of(path)
    checked_out = git.attempt(root, "cat-file", "--filters", f"--path={name}", blob)
    return checked_out.ok and checked_out.stdout == path.read_bytes()


def _quoted(name: str) -> bytes:
    """As git reads a name on a line of its own."""
    return b'"' + b"".join(b"\\%03o" % byte for byte in os.fsencode(name)) + b'"'
