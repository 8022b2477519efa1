"""Publishes a checked release. Every step can be repeated, so a rerun finishes what was begun."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace
from packaging.utils import canonicalize_name

from wheelyard.errors import WheelyardError
from wheelyard.release import index_page, mirror, preflight
from wheelyard.release import manifest as manifests
from wheelyard.release.destinations import Destinations
from wheelyard.release.manifest import Manifest, Published
from wheelyard.release.preflight import Release
from wheelyard.release.staging import Area
from wheelyard.release.store import create, fetch, in_parallel, update
from wheelyard.system import documents, terminal
from wheelyard.system.units import counted

if TYPE_CHECKING:
    from wheelyard.release.package_index import Listed, PackageIndex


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
    release: Release, destinations: Destinations, *, area: Area | None = None, dry_run: bool = False
) -> Outcome:
    listings = preflight.check(release, destinations)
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
    if area:
        area.seal(release.artifacts)
    steps: list[Callable[[], None]] = [partial(_to_store, release, destinations, outcome)]
    steps += [partial(_to_index, release, *each, outcome) for each in listings.items()]
    for step in steps:
        try:
            step()
        except WheelyardError as error:
            outcome.errors.append(error)
    return outcome


def _to_store(release: Release, destinations: Destinations, outcome: Outcome) -> None:
    """Files, then the manifest, then the links to them: no reader can meet a dead one."""
    final, folder = destinations.final, release.folder
    files = [
        Published(replace(each.artifact, path=""), each.commit, each.dirty)
        for each in release.files
    ]
    manifest = Manifest(documents.FORMAT, canonicalize_name(release.project), release.version)

    def merged(data: bytes | None) -> bytes:
        nonlocal manifest
        manifest = (manifest if data is None else manifests.parse(data, final, folder)).adding(
            files
        )
        return documents.encode(manifest)

    state = "INCOMPLETE, and not in the index"
    try:
        in_parallel(
            lambda f: create(final, f"{folder}/{f.artifact.name}", f.source, f.artifact),
            release.files,
        )
        update(final, f"{folder}/{manifests.NAME}", merged)
        index_page.change(final, add=[manifest])
        state = f"{counted(len(files), 'file')}, listed in {final.uri}/{index_page.NAME}"
    finally:
        outcome.lines.append(f"{final.uri}/{folder}/: {state}")
    state = "NOT UPDATED"
    try:
        state = mirror.advance(destinations, manifest)
        state += "" if state == release.version else ", which stays"
    finally:
        outcome.lines.append(f"{destinations.latest.uri}/{mirror.folder_for(manifest)}/: {state}")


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


def withdraw_rehearsal(release: Release, destinations: Destinations) -> None:
    """Clears an earlier rehearsal of this version, in the output folder's own store."""
    store = destinations.final
    assert Path(store.uri).is_relative_to(destinations.output)
    folders = [release.folder]
    for name in mirror.FOLDERS:
        found = manifests.read(store, folder := f"{canonicalize_name(release.project)}/{name}")
        folders += [folder] if found and found.version == release.version else []
    if names := [name for folder in folders for name, _ in store.files(folder)]:
        index_page.change(store, remove=set(names))
        for name in names:
            store.delete(name)
