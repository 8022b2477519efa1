"""`latest/` and `latest-nightly/`: copies of the newest version, which only move forward.

The mirror's manifest decides. It is switched with a conditional write once the new files are in
place, and every promotion then brings the folder into line with it, whoever wrote it.
"""

from contextlib import suppress

from msgspec.structs import replace
from packaging.version import Version

from wheelyard.record.run import Artifact
from wheelyard.release import manifest as manifests
from wheelyard.release.destinations import Destinations, version_of_file
from wheelyard.release.manifest import Manifest
from wheelyard.release.store import ABSENT, Changed, Held, holds, in_parallel, transfer, update
from wheelyard.system import documents

FOLDERS = ("latest", "latest-nightly")


def folder_for(manifest: Manifest) -> str:
    return f"{manifest.project}/{FOLDERS[Version(manifest.version).is_devrelease]}"


def _rank(version: str | Version) -> tuple[bool, Version]:
    """A release candidate never displaces a release."""
    parsed = Version(str(version))
    return not parsed.is_prerelease, parsed


def advance(destinations: Destinations, ours: Manifest) -> str:
    """Returns the version that the mirror holds afterwards."""
    store, folder = destinations.latest, folder_for(ours)

    def switched(data: bytes | None) -> bytes | None:
        current = None if data is None else manifests.parse(data, store, folder)
        if current and _rank(current.version) > _rank(ours.version):
            return None
        in_parallel(
            lambda each: _place(destinations, ours, each, overwrite=False), ours.artifacts.values()
        )
        if current and current.version == ours.version:
            return documents.encode(current.adding(ours.files))
        before = current.artifacts.values() if current else ()
        return documents.encode(
            replace(ours, retired=tuple(a.name for a in before if a.kind == "other"))
        )

    update(store, f"{folder}/{manifests.NAME}", switched)
    settled = None
    while (current := manifests.read(store, folder)) and current != settled:
        settled = current if _settle(destinations, current, ours) else None
    return (settled or ours).version


def _place(
    destinations: Destinations, manifest: Manifest, artifact: Artifact, *, overwrite: bool
) -> bool:
    """False if another writer got in the way."""
    store, name = destinations.latest, f"{folder_for(manifest)}/{artifact.name}"
    found = store.stat(name)
    if found and (not overwrite or holds(store, name, found, artifact)):
        return True
    # The name has another version's file. Unless ours is still the newest, that one may be.
    if found and manifests.read(store, folder_for(manifest)) != manifest:
        return False
    with suppress(Changed):
        source = Held(destinations.final, f"{manifest.folder}/{artifact.name}")
        transfer(store, name, source, artifact, found.generation if found else ABSENT)
        return True
    return False


def _settle(destinations: Destinations, current: Manifest, ours: Manifest) -> bool:
    store, folder = destinations.latest, folder_for(current)
    placed = in_parallel(
        lambda each: _place(destinations, current, each, overwrite=True), current.artifacts.values()
    )
    present = {name.removeprefix(f"{folder}/") for name, _ in store.files(folder)}
    strays = present - current.artifacts.keys()
    older = {
        v for v in map(version_of_file, strays) if v and _rank(v.public) < _rank(current.version)
    }
    # Only what a manifest shows to be ours and older: a newer promotion may be under way.
    outdated = {*current.retired, *(ours.artifacts if ours.version != current.version else ())}
    for version in {text for each in older for text in (str(each), each.public)}:
        if found := manifests.read(destinations.final, f"{current.project}/{version}"):
            outdated |= found.artifacts.keys()
    in_parallel(store.delete, [f"{folder}/{name}" for name in sorted(strays & outdated)])
    return all(placed)
