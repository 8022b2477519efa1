"""Everything that could stop a promotion, found before its first write."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelyard.config.settings import Settings
from wheelyard.errors import WorkError
from wheelyard.gate import rules, sets, size
from wheelyard.record.run import Artifact
from wheelyard.release import index_page
from wheelyard.release import manifest as manifests
from wheelyard.release.destinations import Destinations, version_of_file, versions_in
from wheelyard.release.store import SECOND_BUILD, Held, holds, in_parallel
from wheelyard.source.versions import tag_versions
from wheelyard.system import terminal
from wheelyard.system.units import format_size

if TYPE_CHECKING:
    from wheelyard.release.package_index import Listed, PackageIndex

_QUOTA_WARNING_RELEASES = 14


@dataclass(frozen=True)
class Shipment:
    artifact: Artifact
    source: Held | Path
    commit: str = ""
    dirty: bool = False


@dataclass(frozen=True)
class Release:
    project: str
    version: str
    files: Sequence[Shipment]
    commit_tags: Sequence[str] = ()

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


def refuse(problems: Sequence[str]) -> None:
    if problems:
        listed = "\n".join("- " + each.replace("\n", "\n  ") for each in dict.fromkeys(problems))
        raise WorkError(f"the release is refused, and nothing was written:\n{listed}")


def version_problems(project: str, version: str, tags: Sequence[str]) -> Iterator[str]:
    """For the `release` job."""
    if Version(version).is_devrelease:
        yield f"{version} is a dev version. Tag the commit, or run the nightly job."
    elif (tagged := tag_versions(tags, project)) and Version(version) not in tagged:
        yield f"the version is {version}, but the commit is tagged {', '.join(tags)}."


def check(
    release: Release, destinations: Destinations
) -> Mapping["PackageIndex", Mapping[str, "Listed"]]:
    """Returns what each index already has."""
    settings = destinations.settings
    destinations.require_allowed(
        destinations.public_places, dirty=any(f.dirty for f in release.files)
    )
    refuse(list(set_problems(release, settings)))
    problems = list(_store_problems(release, destinations))
    stored = versions_in(destinations.final.folders(canonicalize_name(release.project)))
    released = dict.fromkeys(stored, destinations.final.uri)
    problems += [
        f"{destinations.final.uri} has this version as {each}. Spell it that way."
        for each in stored
        if each == Version(release.version) and str(each) != str(Version(release.version))
    ]
    listings = {}
    for index in destinations.indexes:
        try:
            index.credentials()
        except WorkError as error:
            problems.append(str(error))
            continue
        listing = listings[index] = index.listing(release.project)
        problems += _index_problems(release, index, listing)
        released |= dict.fromkeys(filter(None, map(version_of_file, listing)), index.url)
    version = Version(release.version)
    newest = max((each for each in released if not each.is_devrelease), default=version)
    if version.is_devrelease and newest > version:
        problems.append(
            f"the nightly {version} sorts below {newest} at {released[newest]}, "
            "so pip would ignore it.\n"
            "Raise the project's version, or set WY_NIGHTLY_BUMP to patch or minor."
        )
    refuse(problems)
    return listings


def set_problems(release: Release, settings: Settings) -> Iterator[str]:
    if settings.release:
        yield from version_problems(release.project, release.version, release.commit_tags)
    if len(commits := sorted({each.commit for each in release.files if each.commit})) > 1:
        yield f"the files come from different commits: {', '.join(c[:12] for c in commits)}."
    hashes: dict[str, str] = {}
    for artifact in release.artifacts:
        name, version = artifact.name, Version(artifact.version)
        if canonicalize_name(artifact.project) != canonicalize_name(release.project):
            yield f"{name} belongs to {artifact.project}, not to {release.project}."
        elif Version(release.version) not in (version, Version(version.public)):
            yield f"{name} has version {version}, not {release.version}."
        if hashes.setdefault(name, artifact.sha256) != artifact.sha256:
            yield f"there are two different files named {name}."
        limit = artifact.size_limit
        if artifact.kind != "other" and limit is not None and artifact.size > limit:
            yield f"{name}: {size.over(artifact.size, limit)}. See WY_MAX_WHEEL_SIZE."
        if settings.has_index and settings.pypi_rules is not False:
            yield from (f"{name}: {fault}" for fault in artifact.pypi_faults)
    yield from _disagreements(release.artifacts, settings, ())


def _disagreements(
    new: Sequence[Artifact], settings: Settings, old: Sequence[Artifact]
) -> Iterator[str]:
    for finding in rules.errors(sets.set_findings(new, settings.waive, old)):
        yield f"{finding.file}: [{finding.rule}] {finding.message}\n{finding.fix}"


def _store_problems(release: Release, destinations: Destinations) -> Iterator[str]:
    final = destinations.final
    index_page.require_ours(final, final.read(index_page.NAME)[0])
    manifest = manifests.read(final, release.folder)
    published = manifest.artifacts if manifest else {}

    def problem(shipment: Shipment) -> str:
        artifact, source = shipment.artifact, shipment.source
        name = f"{release.folder}/{artifact.name}"
        found = final.stat(name)
        if published.get(artifact.name, artifact).sha256 != artifact.sha256 or (
            found and not holds(final, name, found, artifact)
        ):
            return f"{final.uri}/{name} already exists with other bytes.\n{SECOND_BUILD}"
        if isinstance(source, Held):
            staged = source.store.stat(source.name)
            if not staged or not holds(source.store, source.name, staged, artifact):
                return (
                    f"{artifact.name} is missing or damaged in {source.store.uri}. Stage it again."
                )
        return ""

    yield from filter(None, in_parallel(problem, release.files))
    names = {artifact.name for artifact in release.artifacts}
    others = [artifact for name, artifact in published.items() if name not in names]
    yield from _disagreements(release.artifacts, destinations.settings, others)


def _index_problems(
    release: Release, index: "PackageIndex", listing: Mapping[str, "Listed"]
) -> Iterator[str]:
    names = {listed.sha256: name for name, listed in listing.items()}
    adding = 0
    for artifact in (each.artifact for each in release.for_indexes):
        if listed := listing.get(artifact.name):
            if not index.has(listed, artifact):
                yield f"{index.url} has {artifact.name} with other bytes.\n{SECOND_BUILD}"
        elif twin := names.get(artifact.sha256):
            yield f"{index.url} has the bytes of {artifact.name} under the name {twin}."
        else:
            adding += artifact.size
    if index.quota is None or not adding:
        return
    left = index.quota - sum(listed.size for listed in listing.values()) - adding
    advice = "Delete old nightlies there, or ask for more room and raise WY_PYPI_QUOTA."
    if left < 0:
        yield f"{index.url} would be {format_size(-left)} over the project's quota.\n{advice}"
    else:
        forecast = (
            f"{index.url}: {format_size(left)} of the quota will be left, "
            f"room for {left // adding:,} more like this"
        )
        if left // adding < _QUOTA_WARNING_RELEASES:
            terminal.warn(f"{forecast}. {advice}")
        else:
            terminal.say(forecast)
