"""A release, and the files that it ships."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace
from packaging.utils import canonicalize_name

from wheelyard.record.run import Artifact
from wheelyard.release.manifest import Manifest, Published
from wheelyard.release.store import StoredFile
from wheelyard.system import documents


@dataclass(frozen=True)
class Shipment:
    artifact: Artifact
    source: StoredFile | Path
    commit: str = ""
    dirty: bool = False


@dataclass(frozen=True)
class Release:
    project: str
    version: str
    files: Sequence[Shipment]
    commit_tags: Sequence[str] = ()
    is_final: bool = False
    """The work of a release job, which keeps the source's version and needs its tag."""

    @property
    def folder(self) -> str:
        return f"{canonicalize_name(self.project)}/{self.version}"

    @property
    def artifacts(self) -> list[Artifact]:
        return [each.artifact for each in self.files]

    @property
    def for_indexes(self) -> list[Shipment]:
        """The sdist goes last, or pip would compile it for users whose wheel is not up yet."""
        wanted = (each for each in self.files if each.artifact.kind != "other")
        return sorted(wanted, key=lambda each: (each.artifact.kind == "sdist", each.artifact.name))

    @property
    def manifest(self) -> Manifest:
        empty = Manifest(documents.FORMAT, canonicalize_name(self.project), self.version)
        return empty.adding(
            Published(replace(each.artifact, path=""), each.commit, each.dirty)
            for each in self.files
        )
