"""Publishes a checked set. Every step can be repeated, so a rerun finishes what was begun."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from wheelyard.config.settings import GateSettings
from wheelyard.errors import InfraError, UsageError, WheelyardError, WorkError
from wheelyard.release import manifest as manifests
from wheelyard.release import mirror, preflight, rehearsal
from wheelyard.release.destinations import Destinations
from wheelyard.release.installing import install_lines
from wheelyard.release.pages import index
from wheelyard.release.preflight import Clearance
from wheelyard.release.publishers.publisher import Publisher, Survey
from wheelyard.release.shelving import shelve
from wheelyard.release.shipment import Release, Shipment, metadata_in
from wheelyard.release.staging import StagedSet
from wheelyard.release.store import fetch, in_parallel
from wheelyard.system import terminal
from wheelyard.system.units import counted


@dataclass
class Outcome:
    lines: list[str] = field(default_factory=list)
    """What is where."""
    errors: list[WheelyardError] = field(default_factory=list)

    def require_complete(self, resume: str) -> None:
        if self.errors:
            worst = min(self.errors, key=lambda error: error.status)
            kind = {each.status: each for each in (WorkError, UsageError, InfraError)}[worst.status]
            message = "\n".join(
                [*map(str, self.errors), "the release is not complete:", *self.lines]
            )
            raise kind(message, f"To resume, with nothing sent twice: {resume}")


def promote(
    releases: Sequence[Release],
    destinations: Destinations,
    gate: GateSettings,
    *,
    staged: StagedSet | None = None,
    dry_run: bool = False,
) -> Outcome:
    """`releases` are in the order of their needs, which every destination gets them in."""
    clearance = preflight.check(releases, destinations, gate)
    if dry_run:
        return Outcome(list(_intentions(releases, destinations, clearance)))
    releases = [replace(r, files=in_parallel(_with_metadata, r.files)) for r in releases]
    if clearance.attests:
        releases = _with_attestations(releases, destinations, clearance)
    _sign_in(clearance)
    if staged:
        staged.seal(artifact for each in releases for artifact in each.artifacts)
    outcome = Outcome()
    steps: list[Callable[[], None]] = [partial(_to_store, releases, destinations, outcome)]
    for publisher, survey in clearance.surveys.items():
        step = partial(_to_publisher, releases, publisher, survey, outcome)
        steps.insert(0 if publisher.is_in_a_hurry else len(steps), step)
    for each in steps:
        try:
            each()
        except WheelyardError as error:
            outcome.errors.append(error)
    if not outcome.errors:
        outcome.lines += install_lines(releases, destinations.index_url)
    return outcome


def rehearse(releases: Sequence[Release], real: Destinations, gate: GateSettings) -> Outcome:
    destinations = real.rehearsal()
    preflight.refuse(list(preflight.set_problems(releases, destinations, gate)))
    rehearsal.begin(destinations.final, [each.manifest for each in releases])
    return promote(releases, destinations, gate)


def _intentions(
    releases: Sequence[Release], destinations: Destinations, clearance: Clearance
) -> Iterator[str]:
    for each in releases:
        folder = f"{destinations.final.uri}/{each.folder}"
        yield from (f"would write {folder}/{artifact.name}" for artifact in each.artifacts)
    if clearance.attests:
        yield "would make an attestation for each wheel and sdist"
    for publisher, survey in clearance.surveys.items():
        yield from (f"would upload {name} to {publisher.url}" for name in survey.waiting)


def _with_metadata(file: Shipment) -> Shipment:
    if file.metadata or file.artifact.kind != "wheel":
        return file
    with tempfile.TemporaryDirectory() as folder:
        return replace(file, metadata=metadata_in(fetch(file.source, file.artifact, Path(folder))))


def _with_attestations(
    releases: Sequence[Release], destinations: Destinations, clearance: Clearance
) -> list[Release]:
    """Each goes into a public log for good, so a rerun signs only what it still has to send."""
    from wheelyard.release import attestations

    stored = filter(None, (manifests.read(destinations.final, each.folder) for each in releases))
    done = {file.artifact.name for manifest in stored for file in manifest.files if file.attested}
    for each in destinations.indexes:
        if each.trusted:
            done.difference_update(clearance.surveys[each].waiting)
    wanted = [f.artifact for r in releases for f in r.for_indexes if f.artifact.name not in done]
    signed = attestations.sign(wanted, destinations.settings) if wanted else {}
    return [
        replace(
            r, files=[replace(f, attestation=signed.get(f.artifact.name, b"")) for f in r.files]
        )
        for r in releases
    ]


def _sign_in(clearance: Clearance) -> None:
    """The last check, as it can use up a token, and makes a pending publisher's project."""
    for publisher, survey in clearance.surveys.items():
        try:
            if survey.waiting:
                publisher.sign_in()
        except WorkError as error:
            preflight.refuse([str(error)])


def _to_store(releases: Sequence[Release], destinations: Destinations, outcome: Outcome) -> None:
    final, latest = destinations.final, destinations.latest
    try:
        if not destinations.is_rehearsal:
            destinations.end_rehearsals()
        for store in dict.fromkeys((final, latest)):
            store.clear_leftovers()
        listed = {each.name: destinations.stored_folders(each.name) for each in releases}
        shelved = shelve(final, releases, listed)
    except WheelyardError:
        outcome.lines += (f"{final.uri}/{each.folder}/: INCOMPLETE" for each in releases)
        raise
    for release, manifest in zip(releases, shelved, strict=True):
        pruned = [each.name for each in release.artifacts if each.name in manifest.withdrawing]
        count = counted(len(release.files) - len(pruned), "file")
        outcome.lines.append(
            f"{final.uri}/{release.folder}/: {count}, listed in {final.uri}/{index.FLAT}"
        )
        if pruned:
            terminal.warn(
                f"left out, as they are being pruned: {', '.join(pruned)}\n"
                "To have them back, let `wheelyard prune` finish, or run it again. Then promote."
            )
    for manifest in (each for each in shelved if each.files):
        state = "NOT UPDATED"
        try:
            state = mirror.advance(final, latest, manifest)
            state += "" if mirror.is_same_version(state, manifest.version) else ", which stays"
        finally:
            outcome.lines.append(f"{latest.uri}/{mirror.folder_for(manifest)}/: {state}")


def _to_publisher(
    releases: Sequence[Release], publisher: Publisher, survey: Survey, outcome: Outcome
) -> None:
    """It stops at the first failure, so nothing goes out before what it needs."""
    files = {file.artifact.name: file for each in releases for file in each.files}
    waiting = list(survey.waiting)
    try:
        while waiting:
            file = files[name := waiting[0]]
            terminal.say(f"uploading {name} to {publisher.url}")
            with tempfile.TemporaryDirectory() as folder, terminal.activity(f"uploading {name}"):
                publisher.upload(fetch(file.source, file.artifact, Path(folder)), file)
            del waiting[0]
        publisher.finish()
    finally:
        done = f"{survey.total - len(waiting)} of {counted(survey.total, 'file')}"
        missing = f"; MISSING {', '.join(waiting)}" if waiting else ""
        outcome.lines.append(f"{publisher.url}: {done}{missing}")
