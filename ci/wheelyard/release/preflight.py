"""Everything that could stop a promotion, found before its first write."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelyard.config.settings import GateSettings
from wheelyard.errors import WorkError
from wheelyard.gate import rules, sets, size
from wheelyard.record.run import Artifact
from wheelyard.release import manifest as manifests
from wheelyard.release import mirror
from wheelyard.release.destinations import Destinations
from wheelyard.release.pages import flat
from wheelyard.release.shipment import Release, Shipment
from wheelyard.release.store import SECOND_BUILD, Store, StoredFile, holds, in_parallel
from wheelyard.release.stored_versions import version_of_file
from wheelyard.source.versions import tag_versions
from wheelyard.system import terminal
from wheelyard.system.units import format_size

if TYPE_CHECKING:
    from wheelyard.release.publishers.package_index import PackageIndex
    from wheelyard.release.publishers.simple_api import Listed

_QUOTA_WARNING_RELEASES = 14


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


def missing_tag(project: str, version: str, tags: Sequence[str]) -> Iterator[str]:
    """For a real release. A tag counts if it ends in the version, as in v1.3.0 or REL_1_3_0."""
    public = Version(version).public
    spelled = re.compile(
        r"(?<![\d.])(?<!\d[_-])" + "[._-]".join(map(re.escape, public.split("."))) + "$"
    )
    named = {Version(version), Version(public)} & tag_versions(tags, project)
    if not named and not any(map(spelled.search, tags)):
        yield (
            f"the commit has no tag for {public}, and a real release needs one.\n"
            f"Run `git tag v{public}` and start again. In CI, fetch the tags too."
        )


def check(
    release: Release, destinations: Destinations, gate: GateSettings
) -> Mapping["PackageIndex", Mapping[str, "Listed"]]:
    """Returns what each index already has."""
    destinations.require_allowed(
        destinations.public_places, dirty=any(f.dirty for f in release.files)
    )
    refuse([*_final_problems(release, destinations), *set_problems(release, destinations, gate)])
    problems = list(_staging_problems(release))
    if not destinations.holds_only_rehearsals(destinations.final):
        problems += _store_problems(release, destinations.final, gate)
    if not destinations.holds_only_rehearsals(latest := destinations.latest):
        problems += (
            f"{latest.uri}/{name} was not written by wheelyard. Move it away."
            for name in mirror.strangers(destinations.final, latest, release.manifest)
        )
    stored = destinations.stored_versions(release.project)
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
        listing = listings[index] = index.simple.listing(release.project)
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


def _final_problems(release: Release, destinations: Destinations) -> list[str]:
    if not release.is_final:
        return []
    facts = release.project, release.version, release.commit_tags
    # An sdist, or a file built elsewhere, comes with no commit to tag.
    needs_tag = not destinations.is_rehearsal and any(each.commit for each in release.files)
    return list(version_problems(*facts)) or list(missing_tag(*facts) if needs_tag else ())


def set_problems(release: Release, destinations: Destinations, gate: GateSettings) -> Iterator[str]:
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
        if destinations.settings.has_index and gate.pypi_rules is not False:
            yield from (f"{name}: {fault}" for fault in artifact.pypi_faults)
    yield from _disagreements(release.artifacts, gate, ())


def _disagreements(
    new: Sequence[Artifact], gate: GateSettings, old: Sequence[Artifact]
) -> Iterator[str]:
    for finding in rules.errors(sets.set_findings(new, gate.waive, old)):
        yield f"{finding.file}: [{finding.rule}] {finding.message}\n{finding.fix}"


def _staging_problems(release: Release) -> Iterator[str]:
    def problem(shipment: Shipment) -> str:
        artifact, source = shipment.artifact, shipment.source
        if isinstance(source, StoredFile):
            staged = source.store.stat(source.name)
            if not staged or not holds(source.store, source.name, staged, artifact):
                return (
                    f"{artifact.name} is missing or damaged in {source.store.uri}. Stage it again."
                )
        return ""

    return filter(None, in_parallel(problem, release.files))


def _store_problems(release: Release, final: Store, gate: GateSettings) -> Iterator[str]:
    flat.require_ours(final, final.read(flat.NAME)[0])
    manifest = manifests.read(final, release.folder)
    published = manifest.artifacts if manifest else {}

    def problem(artifact: Artifact) -> str:
        name = f"{release.folder}/{artifact.name}"
        found = final.stat(name)
        if published.get(artifact.name, artifact).sha256 != artifact.sha256 or (
            found and not holds(final, name, found, artifact)
        ):
            return f"{final.uri}/{name} already exists with other bytes.\n{SECOND_BUILD}"
        return ""

    yield from filter(None, in_parallel(problem, release.artifacts))
    names = {artifact.name for artifact in release.artifacts}
    others = [artifact for name, artifact in published.items() if name not in names]
    yield from _disagreements(release.artifacts, gate, others)


def _index_problems(
    release: Release, index: "PackageIndex", listing: Mapping[str, "Listed"]
) -> Iterator[str]:
    names = {listed.sha256: name for name, listed in listing.items()}
    adding = 0
    for artifact in (each.artifact for each in release.for_indexes):
        if listed := listing.get(artifact.name):
            if not index.simple.has(listed, artifact):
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
