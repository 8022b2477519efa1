"""Everything that could stop a promotion, found before its first write."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelyard.config.settings import GateSettings
from wheelyard.errors import WorkError
from wheelyard.gate import rules, sets, size
from wheelyard.record.run import Artifact
from wheelyard.release import comparison, mirror
from wheelyard.release import manifest as manifests
from wheelyard.release.comparison.last import Choice
from wheelyard.release.destinations import Destinations
from wheelyard.release.pages import index
from wheelyard.release.publishers.publisher import Publisher, Survey
from wheelyard.release.shipment import Release, Shipment
from wheelyard.release.store import SECOND_BUILD, Store, StoredFile, holds, in_parallel
from wheelyard.release.stored_versions import version_of_file
from wheelyard.source.versions import tag_versions, tags_naming


@dataclass(frozen=True)
class Clearance:
    surveys: Mapping[Publisher, Survey]
    attests: bool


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
    """For a real release."""
    if not tags_naming(project, version, tags):
        public = Version(version).public
        yield (
            f"the commit has no tag for {public}, and a real release needs one.\n"
            f"Run `git tag v{public}` and start again. In CI, fetch the tags too."
        )


def check(releases: Sequence[Release], destinations: Destinations, gate: GateSettings) -> Clearance:
    """The whole set passes, or none of it."""
    dirty = any(file.dirty for each in releases for file in each.files)
    destinations.require_allowed(destinations.public_places, dirty=dirty)
    refuse([*_final_problems(releases, destinations), *set_problems(releases, destinations, gate)])
    problems: list[str] = []
    surveys = {}
    for publisher in destinations.publishers:
        try:
            surveys[publisher] = publisher.survey(releases, gate)
            problems += surveys[publisher].problems
        except WorkError as error:
            problems.append(str(error))
    attests = False
    try:
        attests = _attests(destinations)
    except WorkError as error:
        problems.append(str(error))
    if not destinations.holds_only_rehearsals(final := destinations.final):
        problems += index.strangers(final, (each.name for each in releases))
        problems += _store_problems(releases, final, gate)
    # An index that could not be surveyed has no listing to compare with.
    for release in releases if surveys.keys() >= set(destinations.indexes) else ():
        problems += _release_problems(release, destinations, gate)
    refuse(problems)
    return Clearance(surveys, attests)


def _attests(destinations: Destinations) -> bool:
    if not (destinations.settings.attestations or destinations.indexes):
        return False
    from wheelyard.release import attestations

    return attestations.are_wanted(destinations.settings, destinations.indexes)


def _release_problems(
    release: Release, destinations: Destinations, gate: GateSettings
) -> Iterator[str]:
    yield from _staging_problems(release)
    final, latest, version = destinations.final, destinations.latest, Version(release.version)
    if not destinations.holds_only_rehearsals(latest):
        for name in mirror.strangers(final, latest, release.manifest):
            yield f"{latest.uri}/{name} was not written by wheelyard. Move it away."
    released = dict.fromkeys(stored := destinations.stored_versions(release.project), final.uri)
    for each in stored:
        if each == version and str(each) != str(version):
            yield f"{final.uri} has this version as {each}. Spell it that way."
    for place in destinations.indexes:
        listed = map(version_of_file, place.listing(release.project))
        released |= dict.fromkeys(filter(None, listed), place.url)
    newest = max((each for each in released if not each.is_devrelease), default=version)
    if version.is_devrelease and newest > version:
        yield (
            f"the nightly {version} of {release.name} sorts below {newest} at {released[newest]}, "
            "so pip would ignore it.\n"
            "Raise the project's version, or set WY_NIGHTLY_BUMP to patch or minor."
        )
    if not destinations.is_rehearsal:
        last = Choice.below(release.version)
        yield from comparison.problems(
            comparison.compare(release.project, release.artifacts, destinations, last)
        )


def _final_problems(releases: Sequence[Release], destinations: Destinations) -> list[str]:
    """No package of a release may have a dev version, and a tag must name one of them."""
    finals = [each for each in releases if each.is_final]
    untagged = []
    for each in finals:
        facts = each.project, each.version, each.commit_tags
        if Version(each.version).is_devrelease:
            return list(version_problems(*facts))
        # An sdist, or a file built elsewhere, comes with no commit to tag.
        needs_tag = not destinations.is_rehearsal and any(f.commit for r in finals for f in r.files)
        untagged.append(
            [*version_problems(*facts)] or [*(missing_tag(*facts) if needs_tag else ())]
        )
    return untagged[-1] if untagged and all(untagged) else []


def set_problems(
    releases: Sequence[Release], destinations: Destinations, gate: GateSettings
) -> Iterator[str]:
    files = [(release, file) for release in releases for file in release.files]
    if len(commits := sorted({file.commit for _, file in files if file.commit})) > 1:
        yield f"the files come from different commits: {', '.join(c[:12] for c in commits)}."
    hashes: dict[str, str] = {}
    for release, artifact in ((release, file.artifact) for release, file in files):
        name, version = artifact.name, Version(artifact.version)
        if canonicalize_name(artifact.project) != release.name:
            yield f"{name} belongs to {artifact.project}, not to {release.project}."
        elif Version(release.version) not in (version, Version(version.public)):
            yield f"{name} has version {version}, not {release.version}."
        if hashes.setdefault(name, artifact.sha256) != artifact.sha256:
            yield f"there are two different files named {name}."
        if name.endswith((f".whl{manifests.METADATA}", manifests.ATTESTATION)):
            yield f"{name} has a name that is kept for sidecars. Leave it out of WY_ARTIFACTS."
        limit = artifact.size_limit
        if artifact.kind != "other" and limit is not None and artifact.size > limit:
            yield f"{name}: {size.over(artifact.size, limit)}. See WY_MAX_WHEEL_SIZE."
        if destinations.settings.has_index and gate.pypi_rules is not False:
            yield from (f"{name}: {fault}" for fault in artifact.pypi_faults)
    yield from _disagreements([file.artifact for _, file in files], gate, ())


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


def _store_problems(releases: Sequence[Release], final: Store, gate: GateSettings) -> Iterator[str]:
    stored = in_parallel(lambda each: manifests.read(final, each.folder), releases)
    published = {
        f"{release.folder}/{name}": artifact
        for release, manifest in zip(releases, stored, strict=True)
        for name, artifact in (manifest.artifacts if manifest else {}).items()
    }
    ours = {f"{each.folder}/{a.name}": a for each in releases for a in each.artifacts}

    def problem(name: str) -> str:
        artifact, found = ours[name], final.stat(name)
        if published.get(name, artifact).sha256 != artifact.sha256 or (
            found and not holds(final, name, found, artifact)
        ):
            return f"{final.uri}/{name} already exists with other bytes.\n{SECOND_BUILD}"
        return ""

    yield from filter(None, in_parallel(problem, ours))
    if others := [artifact for name, artifact in published.items() if name not in ours]:
        yield from _disagreements(list(ours.values()), gate, others)
