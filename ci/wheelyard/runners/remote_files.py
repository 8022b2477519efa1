"""Keeps a work folder alike on both sides, for an engine that cannot see this machine's files."""

import io
import os
import shutil
import stat
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from wheelyard.errors import InfraError
from wheelyard.runners.engine import Engine
from wheelyard.system import process
from wheelyard.system.files import link_on_the_way, remove_tree

_TRANSFER_SECONDS = 3600
_BATCH_BYTES = 64 * 2**20
# A folder's time says nothing that the names in it do not.
_LIST = r"""find "$0" -mindepth 1 -type d -printf '%P\0d %m\0' -o -printf '%P\0%y %s %C@\0'"""
# Build tools leave read-only folders.
_REMOVE = r"""cd "$0" || exit
find . -type d ! -perm -700 -exec chmod u+rwx {} \; </dev/null
xargs -0 rm -rf --"""

Listing = dict[str, str]
"""Each name below the folder, with a text that changes when its file does."""


class RemoteFolder:
    def __init__(self, engine: Engine, container: str, folder: Path) -> None:
        self._engine, self._container, self._folder = engine, container, folder
        self._here: Listing = {}
        self._there: Listing = {}

    def push(self) -> None:
        now = _listing(self._folder)
        changed, gone = _difference(self._here, now)
        if gone:
            self._exec(_REMOVE, _nul_ended(gone))
        for batch in _batches({name: (self._folder / name).lstat().st_size for name in changed}):
            self._exec('tar -xp --no-same-owner -f - -C "$0"', _packed(self._folder, batch))
        self._here, self._there = now, self._list_there()

    def pull(self) -> None:
        now = self._list_there()
        changed, gone = _difference(self._there, now)
        for name in gone:
            if not link_on_the_way(self._folder, (path := self._inside(name)).parent):
                _remove(path)
        sizes = {name: 0 if now[name][0] == "d" else int(now[name].split()[1]) for name in changed}
        pack = 'tar -c --format=posix --hard-dereference --no-recursion -f - -C "$0" --null -T -'
        for batch in _batches(
            {name: size for name, size in sizes.items() if now[name][0] in "dfl"}
        ):
            # Status 1 is for a file that a process left behind is still writing.
            names = _nul_ended(f"./{name}" for name in batch)
            self._unpack(self._exec(f"{pack} --ignore-failed-read || [ $? = 1 ]", names))
        self._here, self._there = _listing(self._folder), now

    def _list_there(self) -> Listing:
        words = [os.fsdecode(word) for word in self._exec(_LIST).split(b"\0")[:-1]]
        return dict(zip(words[::2], words[1::2], strict=True))

    def _inside(self, name: str) -> Path:
        if (path := Path(name)).is_absolute() or ".." in path.parts or not path.parts:
            raise InfraError(f"the container named a file outside its work folder: {name!r}")
        return self._folder / path

    def _unpack(self, data: bytes) -> None:
        """Links are kept as they are, as a venv needs, but nothing is written through one."""
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
            for member in archive:
                path = self._inside(member.name)
                if link_on_the_way(self._folder, path.parent):
                    raise InfraError(f"the container named a file behind a link: {member.name!r}")
                if path.is_symlink() or not (member.isdir() and path.is_dir()):
                    _remove(path)
                if member.issym():
                    path.symlink_to(member.linkname)
                elif member.isdir():
                    path.mkdir(exist_ok=True)
                    path.chmod(member.mode & 0o777 | 0o700)
                elif member.isreg() and (content := archive.extractfile(member)):
                    with path.open("xb") as stream:
                        shutil.copyfileobj(content, stream)
                    path.chmod(member.mode & 0o777)
                    os.utime(path, (member.mtime, member.mtime))

    def _exec(self, script: str, stdin: bytes = b"") -> bytes:
        return execute(self._engine, self._container, script, self._folder, stdin=stdin)


def execute(
    engine: Engine,
    container: str,
    script: str,
    *args: str | Path,
    stdin: bytes = b"",
    user: str = "",
) -> bytes:
    argv = [engine.program, "exec", "--interactive", *(["--user", user] if user else []), container]
    done = process.run(
        [*argv, "bash", "-c", script, *args], stdin=stdin, capture=True, timeout=_TRANSFER_SECONDS
    )
    if not done.ok:
        raise InfraError(
            f"cannot copy files to or from the container {container}:\n{done.last_lines(5)}",
            "The engine does not share this machine's files, so the image needs GNU tar and find.",
        )
    return done.stdout


def lend(engine: Engine, container: str, path: Path) -> None:
    """Copies a file or a folder to the same path, where only root can change it."""
    names = [str(path), *(str(path / name) for name in _listing(path))]
    for batch in _batches({name: Path(name).lstat().st_size for name in names}):
        data = _packed(Path("/"), [name.lstrip("/") for name in batch], readable=True)
        unpack = "umask 022 && tar -xp --no-same-owner -f - -C /"
        execute(engine, container, unpack, stdin=data, user="0")


def _listing(folder: Path) -> Listing:
    def walk(below: str) -> Iterator[tuple[str, str]]:
        for entry in os.scandir(folder / below):
            name, found = os.path.join(below, entry.name), entry.stat(follow_symlinks=False)
            if stat.S_ISDIR(found.st_mode):
                yield name, f"d {found.st_mode}"
                yield from walk(name)
            else:
                yield name, f"f {found.st_size} {found.st_ctime_ns} {found.st_ino}"

    return dict(walk("")) if folder.is_dir() else {}


def _difference(before: Listing, now: Listing) -> tuple[list[str], list[str]]:
    """What to copy, each folder before its files, and what to remove first."""
    changed = sorted(name for name, mark in now.items() if before.get(name) != mark)
    return changed, [name for name, mark in before.items() if now.get(name, " ")[0] != mark[0]]


def _batches(sizes: Mapping[str, int]) -> Iterator[list[str]]:
    """Each is held in memory."""
    batch, total = [], 0
    for name, size in sizes.items():
        batch.append(name)
        if (total := total + size) >= _BATCH_BYTES:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def _packed(folder: Path, names: Iterable[str], *, readable: bool = False) -> bytes:
    def for_everyone(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.mode = 0o755 if member.mode & 0o100 else 0o644
        return member

    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as archive:
        for name in names:
            archive.add(
                folder / name, name, recursive=False, filter=for_everyone if readable else None
            )
    return data.getvalue()


def _nul_ended(names: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(name) + b"\0" for name in names)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        remove_tree(path)
    elif os.path.lexists(path):
        path.unlink()
