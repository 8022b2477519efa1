"""Publishes a checked release. Every step can be repeated, so a rerun finishes what was begun."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.version import Version

from wheelyard.config.settings import GateSettings
from wheelyard.errors import WheelyardError
from wheelyard.release import manifest as manifests
from wheelyard.release import mirror, preflight, rehearsal, withdrawal
from wheelyard.release.destinations import Destinations
from wheelyard.release.manifest import Manifest
from wheelyard.release.pages import flat
from wheelyard.release.shipment import Release
from wheelyard.release.staging import StagedSet
from wheelyard.release.store import DOCUMENT, Store, create, fetch, in_parallel, update
from wheelyard.system import documents, terminal
from wheelyard.system.units import counted

if TYPE_CHECKING:
    from wheelyard.release.publishers.package_index import PackageIndex
    from wheelyard.release.publishers.simple_api import Listed


@dataclass
class Outcome:
    lines: list[str] = field(default_factory=list)
    """What is where."""
    errors: list[WheelyardError] = field(default_factory=list)

    def require_complete(self, resume: str) -> None:
        if self.errors:
            worst = min(self.errors, key=lambda error: error.status)
            message = "\n".join(
                [*map(str, self.errors), "the release is not complete:", *self.lines]
            )
            raise type(worst)(message, f"To resume, with nothing sent twice: {resume}")


def promote(
    release: Release,
    destinations: Destinations,
    gate: GateSettings,
    *,
    staged: StagedSet | None = None,
    dry_run: bool = False,
) -> Outcome:
    listings = preflight.check(release, destinations, gate)
    outcome = Outcome()
    if dry_run:
        outcome.lines += [
            f"would write {destinations.final.uri}/{release.folder}/{a.name}"
            for a in release.artifacts
        ]
        for index, listing in listings.items():
            names = (each.artifact.name for each in release.for_indexes)
            outcome.lines += [
                f"would upload {name} to {index.url}" for name in names if name not in listing
            ]
        return outcome
    if staged:
        staged.seal(release.artifacts)
    steps: list[Callable[[], None]] = [partial(_to_store, release, destinations, outcome)]
    steps += [partial(_to_index, release, *each, outcome) for each in listings.items()]
    for step in steps:
        try:
            step()
        except WheelyardError as error:
            outcome.errors.append(error)
    return outcome


def rehearse(release: Release, real: Destinations, gate: GateSettings) -> Outcome:
    destinations = real.rehearsal()
    preflight.refuse(list(preflight.set_problems(release, destinations, gate)))
    rehearsal.begin(destinations.final, release.manifest)
    return promote(release, destinations, gate)


def _to_store(release: Release, destinations: Destinations, outcome: Outcome) -> None:
    final, latest = destinations.final, destinations.latest
    state = "INCOMPLETE, and not in the index"
    try:
        if not destinations.is_rehearsal:
            destinations.end_rehearsals()
        for store in dict.fromkeys((final, latest)):
            store.clear_leftovers()
        manifest = _write_version(release, final)
        state = f"{counted(len(release.files), 'file')}, listed in {final.uri}/{flat.NAME}"
    finally:
        outcome.lines.append(f"{final.uri}/{release.folder}/: {state}")
    state = "NOT UPDATED"
    try:
        state = mirror.advance(final, latest, manifest)
        state += "" if mirror.is_same_version(state, release.version) else ", which stays"
    finally:
        outcome.lines.append(f"{latest.uri}/{mirror.folder_for(manifest)}/: {state}")


def _write_version(release: Release, final: Store) -> Manifest:
    """Files, then the manifest, then the links to them: no reader can meet a dead one."""
    folder, ours = release.folder, release.manifest
    manifest = ours

    def merged(data: bytes | None) -> bytes:
        nonlocal manifest
        manifest = ours if data is None else manifests.parse(data, final, folder).adding(ours.files)
        return documents.encode(manifest)

    in_parallel(
        lambda f: create(final, f"{folder}/{f.artifact.name}", f.source, f.artifact), release.files
    )
    update(final, f"{folder}/{manifests.NAME}", merged, DOCUMENT)
    flat.link(final, manifest)
    # Only nightlies are pruned, and that may have happened to this one just now.
    is_nightly = Version(release.version).is_devrelease
    if is_nightly and manifest.artifacts.keys() - withdrawal.names_in(final, folder):
        withdrawal.realign(final, folder, manifest)
        return _write_version(release, final)
    return manifest


def _to_index(
    release: Release, index: "PackageIndex", listing: Mapping[str, "Listed"], outcome: Outcome
) -> None:
    waiting = [each for each in release.for_indexes if each.artifact.name not in listing]
    try:
        while waiting:
            artifact = waiting[0].artifact
            terminal.say(f"uploading {artifact.name} to {index.url}")
            with (
                tempfile.TemporaryDirectory() as folder,
                terminal.activity(f"uploading {artifact.name}"),
            ):
                index.upload(fetch(waiting[0].source, artifact, Path(folder)), artifact)
            del waiting[0]
    finally:
        total = len(release.for_indexes)
        missing = (
            f"; MISSING {', '.join(each.artifact.name for each in waiting)}" if waiting else ""
        )
        outcome.lines.append(
            f"{index.url}: {total - len(waiting)} of {counted(total, 'file')}{missing}"
        )
