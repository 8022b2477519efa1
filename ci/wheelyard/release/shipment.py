"""A release, the files that it ships, and the order in which a set of releases goes out."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelyard.record.run import Artifact
from wheelyard.release.manifest import Manifest, Published
from wheelyard.release.store import StoredFile
from wheelyard.system import documents
from wheelyard.wheel.archive import Archive
from wheelyard.wheel.metadata import dist_info_of


@dataclass(frozen=True)
class Shipment:
    artifact: Artifact
    source: StoredFile | Path
    commit: str = ""
    dirty: bool = False
    metadata: bytes = b""
    """A wheel's METADATA, once it has been read."""
    attestation: bytes = b""

    @property
    def published(self) -> Published:
        return Published(
            replace(self.artifact, path=""),
            self.commit,
            self.dirty,
            metadata_sha256=sha256(self.metadata).hexdigest() if self.metadata else "",
            attested=bool(self.attestation),
        )


@dataclass(frozen=True)
class Release:
    """One version of one project."""

    project: str
    version: str
    files: Sequence[Shipment]
    commit_tags: Sequence[str] = ()
    is_final: bool = False
    """The work of a release job, which keeps the source's version and needs its tag."""

    @property
    def name(self) -> str:
        return canonicalize_name(self.project)

    @property
    def folder(self) -> str:
        return f"{self.name}/{self.version}"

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
        empty = Manifest(documents.FORMAT, self.name, self.version)
        return empty.adding(each.published for each in self.files)

    def needs(self, *, always: bool = False, extras: bool = True) -> set[str]:
        """The projects that it requires: all, those outside extras, or those with no marker."""
        return {
            str(canonicalize_name(each.name))
            for each in self._requirements
            if not each.marker or (not always and (extras or "extra" not in str(each.marker)))
        } - {self.name}

    @cached_property
    def _requirements(self) -> list[Requirement]:
        parsed = []
        for text in {text for each in self.artifacts for text in each.requires_dist}:
            with suppress(InvalidRequirement):
                parsed.append(Requirement(text))
        return parsed


def metadata_in(wheel: Path) -> bytes:
    with Archive(wheel) as archive:
        return archive.read(f"{dist_info_of(archive)}/METADATA")


def releases_of(
    shipments: Iterable[Shipment],
    planned: Mapping[str, str],
    commit_tags: Sequence[str] = (),
    is_final: bool = False,
) -> list[Release]:
    """One for each project. `planned` has the versions that are known from elsewhere."""
    groups: dict[str, list[Shipment]] = {}
    for each in shipments:
        groups.setdefault(canonicalize_name(each.artifact.project), []).append(each)
    versions: dict[str, str] = {canonicalize_name(name): v for name, v in planned.items()}
    releases = []
    for name, files in groups.items():
        version = versions.get(name) or version_of(files)
        releases.append(Release(files[0].artifact.project, version, files, commit_tags, is_final))
    return in_order(releases)


def version_of(files: Sequence[Shipment]) -> str:
    first, *others = (Version(each.artifact.version) for each in files)
    return str(first) if all(each == first for each in others) else first.public


def in_order(releases: Iterable[Release]) -> list[Release]:
    """What is needed comes before what needs it. A cycle is broken at an extra, if it has one."""
    waiting = {each.name: each for each in releases}
    ordered = []

    def needed_by(name: str, *, extras: bool) -> set[str]:
        found: set[str] = set()
        unseen = {name}
        while unseen:
            more = waiting[unseen.pop()].needs(extras=extras) & waiting.keys()
            unseen |= more - found
            found |= more
        return found - {name}

    while waiting:
        first = min(
            waiting,
            key=lambda n: (len(needed_by(n, extras=False)), len(needed_by(n, extras=True)), n),
        )
        ordered.append(waiting.pop(first))
    return ordered
