"""The staging store, where each job leaves its files for the one promotion.

<project>/<version>/<source>/files/<sha256>/<name>   never changed
<project>/<version>/<source>/receipts/<id>.json      what one target, or given file, staged
<project>/<version>/<source>/sealed.json             the files that a promotion has begun on
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from packaging.utils import canonicalize_name

from wheelyard.errors import WorkError
from wheelyard.record.run import Artifact
from wheelyard.release.manifest import require_plain_name
from wheelyard.release.shipment import metadata_in
from wheelyard.release.store import (
    DOCUMENT,
    SECOND_BUILD,
    Store,
    StoredFile,
    create,
    in_parallel,
    update,
)
from wheelyard.system import documents

GIVEN_FILE = "file-"
"""Starts the id of a receipt for a file that wheelyard did not build."""


class Receipt(Struct, frozen=True):
    format: int
    id: str
    commit: str
    dirty: bool
    artifacts: tuple[Artifact, ...]
    metadata: dict[str, bytes] = {}
    """Each wheel's METADATA, by the wheel's name, so that promotion need not download it."""


class Seal(Struct, frozen=True):
    format: int
    sha256: dict[str, str]


@dataclass(frozen=True)
class StagedSet:
    """The part of the staging store for one version of one project, from one source."""

    store: Store
    project: str
    version: str
    source: str
    build_number: str = ""

    @property
    def folder(self) -> str:
        source = "-".join(filter(None, (self.source, self.build_number)))
        for part in (self.version, source):
            require_plain_name(part, "the plan")
        return f"{canonicalize_name(self.project)}/{self.version}/{source}"

    def stored(self, artifact: Artifact) -> StoredFile:
        return StoredFile(self.store, f"{self.folder}/files/{artifact.sha256}/{artifact.name}")

    def require_unsealed(self, artifacts: Iterable[Artifact]) -> None:
        _merged(self._seal(self.store.read(f"{self.folder}/sealed.json")[0]), artifacts)

    def stage(self, receipts: Iterable[Receipt], paths: Mapping[str, Path]) -> None:
        """`paths` is by SHA-256. A receipt goes last, and replaces the job's earlier one."""
        receipts = list(receipts)
        artifacts = {
            (a.name, a.sha256): a for receipt in receipts for a in receipt.artifacts
        }.values()
        self.require_unsealed(artifacts)
        self.store.clear_leftovers()
        in_parallel(
            lambda a: create(self.store, self.stored(a).name, paths[a.sha256], a), artifacts
        )

        def write(receipt: Receipt) -> None:
            name = f"{self.folder}/receipts/{receipt.id}.json"
            wheels = (each for each in receipt.artifacts if each.kind == "wheel")
            metadata = {each.name: metadata_in(paths[each.sha256]) for each in wheels}
            data = documents.encode(replace(receipt, metadata=metadata))
            update(self.store, name, lambda _: data, DOCUMENT)

        in_parallel(write, receipts)

    def receipts(self) -> dict[str, Receipt]:
        def read(name: str) -> Receipt:
            where = f"{self.store.uri}/{name}"
            receipt = documents.decode(self.store.read(name)[0] or b"", Receipt, where)
            for artifact in receipt.artifacts:
                require_plain_name(artifact.name, where)
                require_plain_name(artifact.sha256, where)
            return receipt

        names = [name for name, _ in self.store.files(f"{self.folder}/receipts")]
        return {receipt.id: receipt for receipt in in_parallel(read, names)}

    def seal(self, artifacts: Iterable[Artifact]) -> None:
        """After this a rerun job cannot swap a file, which would leave a half release stuck."""
        artifacts = list(artifacts)
        update(
            self.store,
            f"{self.folder}/sealed.json",
            lambda data: documents.encode(_merged(self._seal(data), artifacts)),
            DOCUMENT,
        )

    def _seal(self, data: bytes | None) -> Seal:
        if data is None:
            return Seal(documents.FORMAT, {})
        return documents.decode(data, Seal, f"{self.store.uri}/{self.folder}/sealed.json")


def _merged(seal: Seal, artifacts: Iterable[Artifact]) -> Seal:
    hashes = dict(seal.sha256)
    for artifact in artifacts:
        if hashes.setdefault(artifact.name, artifact.sha256) != artifact.sha256:
            raise WorkError(
                f"{artifact.name} has already been promoted with other bytes", SECOND_BUILD
            )
    return Seal(documents.FORMAT, dict(sorted(hashes.items())))
