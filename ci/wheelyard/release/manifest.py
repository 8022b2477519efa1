"""manifest.json: the files of one version, or of a mirror."""

from collections.abc import Iterable

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from wheelyard.errors import UsageError, WorkError
from wheelyard.record.run import Artifact
from wheelyard.release.store import SECOND_BUILD, Store
from wheelyard.system import documents

NAME = "manifest.json"
METADATA, ATTESTATION = ".metadata", ".publish.attestation"
"""What follows a file's name in the names of its sidecars."""


class Published(Struct, frozen=True):
    artifact: Artifact
    commit: str = ""
    dirty: bool = False
    """It was built with changes that the commit lacks."""
    published_as: str | UnsetType = UNSET
    """In a mirror that variants share: the version whose folder holds the original."""
    metadata_sha256: str = ""
    """Of the sidecar that holds a wheel's METADATA, if it has one."""
    attested: bool = False
    yanked: str | None = None
    """The reason, which may be empty. None if the file is not yanked."""


class Manifest(Struct, frozen=True):
    format: int
    project: str
    """Normalised, as the folder is named."""
    version: str
    files: tuple[Published, ...] = ()
    retired: tuple[str, ...] = ()
    """In a mirror: the version before's other artifacts, whose names need not hold a version."""
    withdrawing: tuple[str, ...] = ()
    """Files that are being deleted. Nobody may list them again until that is done."""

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
            name = each.artifact.name
            if (out := merged.get(name, each)).artifact.sha256 != each.artifact.sha256:
                raise WorkError(f"{name} is already out with other bytes", SECOND_BUILD)
            merged[name] = replace(
                out,
                metadata_sha256=out.metadata_sha256 or each.metadata_sha256,
                attested=out.attested or each.attested,
            )
        return replace(self, files=tuple(merged[name] for name in sorted(merged)))


def require_plain_name(name: str, where: str) -> None:
    """Names from a stored document become paths, which must stay in their folder."""
    if not name or name in (".", "..", NAME) or "/" in name or not name.isprintable():
        raise UsageError(f"{where}: {name!r} cannot be the name of a released file")


def require_plain_names(manifest: Manifest, where: str) -> None:
    versions = (manifest.version, *map(manifest.version_of, manifest.files))
    files = (*manifest.artifacts, *manifest.retired, *manifest.withdrawing)
    for name in (manifest.project, *versions, *files):
        require_plain_name(name, where)


def parse(data: bytes, store: Store, folder: str) -> Manifest:
    where = f"{store.uri}/{folder}/{NAME}"
    manifest = documents.decode(data, Manifest, where)
    require_plain_names(manifest, where)
    return manifest


def read(store: Store, folder: str) -> Manifest | None:
    data, _ = store.read(f"{folder}/{NAME}")
    return None if data is None else parse(data, store, folder)
