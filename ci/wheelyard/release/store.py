"""The interface of a store, and the safe writes that are built on it."""

import random
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from wheelyard.config.settings import NetworkSettings
from wheelyard.errors import InfraError, WorkError
from wheelyard.record.run import Artifact
from wheelyard.system import process, terminal
from wheelyard.system.files import sha256_of

ABSENT = ""
"""The generation of a name that nothing has."""
DELETE = b""
"""What a change returns to `update` to have the document removed."""
SECOND_BUILD = (
    "Published files are never replaced. To ship a second build of this version, set "
    "WY_BUILD_NUMBER=1 (or the next number), and WY_SDIST=0 if the sdist is already out."
)
_PARALLEL_WRITES = 4
_UPDATE_ATTEMPTS = 30

Item = TypeVar("Item")
Result = TypeVar("Result")


class Changed(Exception):
    """The name no longer has the generation that the write expected."""


@dataclass(frozen=True)
class Stored:
    size: int
    generation: str
    sha256: str
    """Empty for an object that wheelyard did not write."""


@dataclass(frozen=True)
class Serving:
    """What readers are told about an object."""

    content_type: str
    cache_seconds: int | None = None
    """None leaves it to the service. A name that gets new content needs a short life."""

    @property
    def cache_control(self) -> str:
        return "" if self.cache_seconds is None else f"max-age={self.cache_seconds}"


_SHORT_LIFE_SECONDS = 30
FIXED_FILE = Serving("application/octet-stream")
CHANGING_FILE = Serving("application/octet-stream", _SHORT_LIFE_SECONDS)
DOCUMENT = Serving("application/json", _SHORT_LIFE_SECONDS)
PAGE = Serving("text/html; charset=utf-8", _SHORT_LIFE_SECONDS)


class Store(Protocol):
    """Every write is whole or nothing, and happens only if the name still has `generation`."""

    uri: str
    pause: float

    @property
    def address(self) -> str:
        """The URL at which installers find the root, if they are allowed in."""

    def slash_name(self, folder: str) -> str | None:
        """The object that a bucket serves at the folder's URL, where it looks for no index.html.

        It can be read, written and deleted, but `files` leaves it out.
        """

    def stat(self, name: str) -> Stored | None: ...

    def read(self, name: str) -> tuple[bytes | None, str]:
        """A small document and its generation."""

    def write(self, name: str, data: bytes, generation: str, serving: Serving) -> None:
        """Writes a small document."""

    def upload(
        self,
        name: str,
        path: Path,
        sha256: str,
        generation: str,
        serving: Serving,
        advance: Callable[[int], None],
    ) -> None: ...

    def copy(
        self,
        name: str,
        source: "Store",
        source_name: str,
        sha256: str,
        generation: str,
        serving: Serving,
    ) -> bool:
        """False if the two stores are not in one service."""

    def download(self, name: str, path: Path) -> None: ...

    def files(self, folder: str) -> Iterator[tuple[str, float]]:
        """Each name at any depth below `folder`, with the time that it was written."""

    def folders(self, folder: str) -> list[str]:
        """The last part of the name of each folder directly inside."""

    def delete(self, name: str, generation: str | None = None) -> None:
        """A name that is already gone is no error. With None, whatever it holds is deleted."""

    def clear_leftovers(self) -> None:
        """Removes what killed writers have left half written, and nothing of a live one's."""


class StoreKind(Protocol):
    """A store's class."""

    @property
    def scheme(self) -> str: ...

    @property
    def credentials(self) -> tuple[str, ...]:
        """The variables that grant access, which project code must never see."""

    def __call__(self, uri: str, network: NetworkSettings) -> Store: ...


@dataclass(frozen=True)
class StoredFile:
    store: Store
    name: str


def changed_on_the_way(what: object) -> WorkError:
    return WorkError(
        f"{what} no longer has the SHA-256 that was checked", "Build and stage it again."
    )


def holds(store: Store, name: str, found: Stored, artifact: Artifact) -> bool:
    if found.sha256 or found.size != artifact.size:
        return (found.sha256, found.size) == (artifact.sha256, artifact.size)
    with tempfile.TemporaryDirectory() as folder:
        store.download(name, Path(folder, "file"))
        return sha256_of(Path(folder, "file")) == artifact.sha256


def fetch(source: StoredFile | Path, artifact: Artifact, folder: Path) -> Path:
    """A local file with the artifact's name and hash."""
    path = source if isinstance(source, Path) else folder / artifact.name
    if isinstance(source, StoredFile):
        source.store.download(source.name, path)
    if sha256_of(path) != artifact.sha256:
        raise changed_on_the_way(artifact.name)
    return path


def transfer(
    store: Store,
    name: str,
    source: StoredFile | Path,
    artifact: Artifact,
    generation: str,
    serving: Serving,
) -> None:
    with terminal.activity(f"writing {artifact.name}", artifact.size) as advance:
        if isinstance(source, Path):
            store.upload(name, source, artifact.sha256, generation, serving, advance)
        elif not store.copy(name, source.store, source.name, artifact.sha256, generation, serving):
            with tempfile.TemporaryDirectory() as folder:
                path = fetch(source, artifact, Path(folder))
                store.upload(name, path, artifact.sha256, generation, serving, advance)


def create(store: Store, name: str, source: StoredFile | Path, artifact: Artifact) -> None:
    """The same bytes again are a no-op, and other bytes are refused."""
    if not (found := store.stat(name)):
        try:
            transfer(store, name, source, artifact, ABSENT, FIXED_FILE)
            return
        except Changed:
            # Either another writer won, or our own write landed and its reply was lost.
            found = store.stat(name)
    if not found or not holds(store, name, found, artifact):
        raise WorkError(f"{store.uri}/{name} already exists with other bytes", SECOND_BUILD)


def update(
    store: Store, name: str, change: Callable[[bytes | None], bytes | None], serving: Serving
) -> None:
    """Applies `change` to a document, again if another writer got there first. None leaves it."""
    for attempt in range(_UPDATE_ATTEMPTS):
        old, generation = store.read(name)
        if (new := change(old)) is None or new == (old or DELETE):
            return
        try:
            if new == DELETE:
                store.delete(name, generation)
            else:
                store.write(name, new, generation, serving)
            return
        except Changed:
            process.pause(store.pause * random.uniform(0, min(attempt + 1, 5)))
    raise InfraError(f"{store.uri}/{name} keeps changing under us", "Run the command again.")


def in_parallel(action: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    with ThreadPoolExecutor(_PARALLEL_WRITES) as pool:
        return list(pool.map(action, items))
