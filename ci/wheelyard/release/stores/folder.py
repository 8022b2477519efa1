"""A store in a folder."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from wheelyard.config.settings import NetworkSettings
from wheelyard.errors import WorkError
from wheelyard.release.store import ABSENT, Changed, Serving, Store, Stored, changed_on_the_way
from wheelyard.system import process
from wheelyard.system.files import PARTIAL_SUFFIX, link_on_the_way, locked, scratch_in, sha256_of

_SCRATCH_PATTERN = f".{'[0-9a-f]' * 16}{PARTIAL_SUFFIX}"


class FolderStore:
    """A file's hash serves as its generation. How a file is served is up to the web server."""

    scheme = ""
    credentials: tuple[str, ...] = ()
    pause = 0.01

    def __init__(self, uri: str, network: NetworkSettings) -> None:
        self.uri, self._root = uri, Path(uri)

    @property
    def address(self) -> str:
        return self._root.absolute().as_uri()

    def slash_name(self, folder: str) -> str | None:
        return None

    def stat(self, name: str) -> Stored | None:
        path = self._path(name)
        try:
            digest = sha256_of(path)
            return Stored(path.stat().st_size, digest, digest)
        except FileNotFoundError:
            return None

    def read(self, name: str) -> tuple[bytes | None, str]:
        try:
            data = self._path(name).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None, ABSENT
        return data, hashlib.sha256(data).hexdigest()

    def write(self, name: str, data: bytes, generation: str, serving: Serving) -> None:
        self._put(name, [data], hashlib.sha256(data).hexdigest(), generation)

    def upload(
        self,
        name: str,
        path: Path,
        sha256: str,
        generation: str,
        serving: Serving,
        advance: Callable[[int], None],
    ) -> None:
        def chunks() -> Iterator[bytes]:
            with path.open("rb") as stream:
                while chunk := stream.read(2**20):
                    process.pause(0)
                    advance(len(chunk))
                    yield chunk

        self._put(name, chunks(), sha256, generation)

    def copy(
        self,
        name: str,
        source: Store,
        source_name: str,
        sha256: str,
        generation: str,
        serving: Serving,
    ) -> bool:
        if isinstance(source, FolderStore):
            self.upload(
                name, source._path(source_name), sha256, generation, serving, lambda _: None
            )
        return isinstance(source, FolderStore)

    def download(self, name: str, path: Path) -> None:
        shutil.copyfile(self._path(name), path)

    def files(self, folder: str) -> Iterator[tuple[str, float]]:
        for here, _, names in os.walk(self._path(folder)):
            for path in (Path(here, name) for name in sorted(names)):
                if not path.match(_SCRATCH_PATTERN) and not path.is_symlink():
                    with suppress(FileNotFoundError):
                        yield str(path.relative_to(self._root)), path.stat().st_mtime

    def folders(self, folder: str) -> list[str]:
        inside = self._path(folder).glob("*")
        return sorted(path.name for path in inside if path.is_dir() and not path.is_symlink())

    def delete(self, name: str, generation: str | None = None) -> None:
        if not self._root.is_dir():
            return
        with locked(self._path("")):
            if generation and (found := self.stat(name)) and found.generation != generation:
                raise Changed
            self._path(name).unlink(missing_ok=True)
            with suppress(OSError):
                for parent in Path(name).parents[:-1]:
                    (self._root / parent).rmdir()

    def clear_leftovers(self) -> None:
        if not self._root.is_dir():
            return
        with locked(self._path("")):
            for path in self._root.glob(_SCRATCH_PATTERN):
                if path.is_file() and not path.is_symlink():
                    with suppress(OSError), path.open("rb") as stream:
                        fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
                        path.unlink()

    def _path(self, name: str) -> Path:
        """The settings have resolved the user's own links, so any that is left was planted."""
        path = self._root / name
        if link := link_on_the_way(Path(path.anchor), path):
            raise WorkError(
                f"{link} is a link, and wheelyard follows none in a store",
                "Remove it. To keep a store elsewhere, name that folder in the settings.",
            )
        return path

    def _put(self, name: str, chunks: Iterable[bytes], sha256: str, generation: str) -> None:
        with self._scratch() as stream:
            digest = hashlib.sha256()
            for chunk in chunks:
                digest.update(chunk)
                stream.write(chunk)
            stream.flush()
            os.fsync(stream.fileno())
            if digest.hexdigest() != sha256:
                raise changed_on_the_way(Path(name).name)
            with locked(self._root):
                found = self.stat(name)
                if (found.generation if found else ABSENT) != generation:
                    raise Changed
                path = self._path(name)
                path.parent.mkdir(parents=True, exist_ok=True)
                os.replace(stream.name, path)

    @contextmanager
    def _scratch(self) -> Iterator[BinaryIO]:
        """Locked while its writer lives, which tells it from what a killed one has left."""
        self._path("").mkdir(parents=True, exist_ok=True)
        path = scratch_in(self._root)
        with ExitStack() as stack:
            stack.callback(path.unlink, missing_ok=True)
            with locked(self._root):
                stream = stack.enter_context(path.open("xb"))
                fcntl.flock(stream, fcntl.LOCK_EX)
            yield stream


STORE = FolderStore
