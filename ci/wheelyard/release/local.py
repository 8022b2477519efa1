"""A store in a folder."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from wheelyard.release.store import ABSENT, Changed, Store, Stored, changed_on_the_way
from wheelyard.system.files import PARTIAL_SUFFIX, locked, sha256_of


class LocalStore:
    """A file's hash serves as its generation."""

    is_remote = False
    pause = 0.01

    def __init__(self, root: Path) -> None:
        self.root = root
        self.uri = str(root)

    def stat(self, name: str) -> Stored | None:
        try:
            digest = sha256_of(self.root / name)
            return Stored((self.root / name).stat().st_size, digest, digest)
        except FileNotFoundError:
            return None

    def read(self, name: str) -> tuple[bytes | None, str]:
        try:
            data = (self.root / name).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None, ABSENT
        return data, hashlib.sha256(data).hexdigest()

    def write(self, name: str, data: bytes, generation: str) -> None:
        self._put(name, [data], hashlib.sha256(data).hexdigest(), generation)

    def upload(
        self, name: str, path: Path, sha256: str, generation: str, advance: Callable[[int], None]
    ) -> None:
        def chunks() -> Iterator[bytes]:
            with path.open("rb") as stream:
                while chunk := stream.read(2**20):
                    advance(len(chunk))
                    yield chunk

        self._put(name, chunks(), sha256, generation)

    def copy(
        self, name: str, source: Store, source_name: str, sha256: str, generation: str
    ) -> bool:
        if isinstance(source, LocalStore):
            self.upload(name, source.root / source_name, sha256, generation, lambda _: None)
        return isinstance(source, LocalStore)

    def download(self, name: str, path: Path) -> None:
        shutil.copyfile(self.root / name, path)

    def files(self, folder: str) -> Iterator[tuple[str, float]]:
        for here, _, names in os.walk(self.root / folder):
            for path in (Path(here, name) for name in sorted(names)):
                if path.suffix != PARTIAL_SUFFIX:
                    with suppress(FileNotFoundError):
                        yield str(path.relative_to(self.root)), path.stat().st_mtime

    def folders(self, folder: str) -> list[str]:
        return sorted(path.name for path in (self.root / folder).glob("*") if path.is_dir())

    def delete(self, name: str) -> None:
        if not self.root.is_dir():
            return
        with locked(self.root):
            (self.root / name).unlink(missing_ok=True)
            with suppress(OSError):
                for parent in Path(name).parents[:-1]:
                    (self.root / parent).rmdir()

    def _put(self, name: str, chunks: Iterable[bytes], sha256: str, generation: str) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        scratch = self.root / f".{os.urandom(8).hex()}{PARTIAL_SUFFIX}"
        try:
            digest = hashlib.sha256()
            with scratch.open("wb") as stream:
                for chunk in chunks:
                    digest.update(chunk)
                    stream.write(chunk)
                stream.flush()
                os.fsync(stream.fileno())
            if digest.hexdigest() != sha256:
                raise changed_on_the_way(Path(name).name)
            with locked(self.root):
                found = self.stat(name)
                if (found.generation if found else ABSENT) != generation:
                    raise Changed
                (self.root / name).parent.mkdir(parents=True, exist_ok=True)
                scratch.replace(self.root / name)
        finally:
            scratch.unlink(missing_ok=True)
