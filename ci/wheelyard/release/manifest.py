"""manifest.json: the files of one version, or of a mirror."""

from collections.abc import Iterable

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from wheelyard.errors import UsageError, WorkError
from wheelyard.record.run import Artifact
from wheelyard.release.store import SECOND_BUILD, Store
from wheelyard.system import documents

NAME = "manifest.json"


class Published(Struct, frozen=True):
    artifact: Artifact
    commit: str = ""
    dirty: bool = False
    """It was built with changes that the commit lacks."""
    published_as: str | UnsetType = UNSET
    """In a mirror that variants share: the version whose folder holds the original."""


class Manifest(Struct, frozen=True):
    format: int
    project: str
    """Normalised, as the folder is named."""
    version: str
    files: tuple[Published, ...] = ()
    retired: tuple[str, ...] = ()
    """In a mirror: the version before's other artifacts, whose names need not hold a version."""

    @property
    def folder(self) -> str:
        return f"{self.project}/{self.version}"

    @property
    def artifacts(self) -> dict[str, Artifact]:
        return {each.artifact.name: each.artifact for each in self.files}

    def version_of(self, file: Published) -> str:
        return self.version if file.published_as is UNSET else file.published_as

    def adding(self, files: Iterable[Published]) -> "Manifest":
        merged = {each.artifact.name: each for each in self.files}
        for each in files:
            if merged.setdefault(each.artifact.name, each).artifact.sha256 != each.artifact.sha256:
                raise WorkError(
                    f"{each.artifact.name} is already out with other bytes", SECOND_BUILD
                )
        return replace(self, files=tuple(merged[name] for name in sorted(merged)))


def require_plain_name(name: str, where: str) -> None:
    """Names from a stored document become paths, which must stay in their folder."""
    if not name or name in (".", "..", NAME) or "/" in name or not name.isprintable():
        raise UsageError(f"{where}: {name!r} cannot be the name of a released file")


def require_plain_names(manifest: Manifest, where: str) -> None:
    versions = (manifest.version, *map(manifest.version_of, manifest.files))
    for name in (manifest.project, *versions, *manifest.artifacts, *manifest.retired):
        require_plain_name(name, where)


def parse(data: bytes, store: Store, folder: str) -> Manifest:
    where = f"{store.uri}/{folder}/{NAME}"
    manifest = documents.decode(data, Manifest, where)
    require_plain_names(manifest, where)
    return manifest


def read(store: Store, folder: str) -> Manifest | None:
    data, _ = store.read(f"{folder}/{NAME}")
    return None if data is None else parse(data, store, folder)
