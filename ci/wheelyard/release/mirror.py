"""`latest/` and `latest-nightly/`: copies of the newest version, which only move forward.

The mirror's manifest decides. It is switched with a conditional write once the new files are in
place, and every promotion then brings the folder into line with it, whoever wrote it.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from msgspec.structs import replace
from packaging.version import Version

from wheelyard.release import manifest as manifests
from wheelyard.release.manifest import Manifest, Published
from wheelyard.release.store import (
    ABSENT,
    CHANGING_FILE,
    DOCUMENT,
    Changed,
    Store,
    StoredFile,
    holds,
    in_parallel,
    transfer,
    update,
)
from wheelyard.release.stored_versions import version_of_file
from wheelyard.system import documents

FOLDERS = ("latest", "latest-nightly")


def folder_for(manifest: Manifest) -> str:
    return f"{manifest.project}/{FOLDERS[Version(manifest.version).is_devrelease]}"


def is_same_version(one: str, other: str) -> bool:
    return _rank(one) == _rank(other)


def _rank(version: str | Version) -> tuple[bool, Version]:
    """A release candidate never displaces a release. Variants of one version rank the same."""
    parsed = Version(Version(str(version)).public)
    return not parsed.is_prerelease, parsed


def _shared(current: Manifest, ours: Manifest) -> Manifest:
    """Where two variants have a file of one name, the higher has it, whichever came first."""
    if {current.version, *map(current.version_of, current.files)} == {ours.version}:
        return current.adding(ours.files)
    files = [
        replace(each, published_as=manifest.version_of(each))
        for manifest in (current, ours)
        for each in manifest.files
    ]
    files.sort(key=lambda each: Version(current.version_of(each)))
    by_name = {each.artifact.name: each for each in files}
    return replace(
        current,
        version=Version(ours.version).public,
        files=tuple(by_name[name] for name in sorted(by_name)),
    )


def strangers(final: Store, store: Store, ours: Manifest) -> Iterator[str]:
    """Names that the mirror needs, and that hold a file which no promotion put there."""
    folder = folder_for(ours)
    present = {name.removeprefix(f"{folder}/") for name, _ in store.files(folder)}
    current = manifests.read(store, folder)
    recorded = {*current.artifacts, *current.retired} if current else set()
    for name in sorted((present - recorded) & ours.artifacts.keys()):
        # A promotion that is under way, or was killed, has it in its own manifest already.
        others = (
            manifests.read(final, f"{ours.project}/{v}")
            for v in reversed(final.folders(ours.project))
        )
        namesakes = (m.artifacts[name] for m in chain([ours], others) if m and name in m.artifacts)
        found = store.stat(path := f"{folder}/{name}")
        if found and not any(holds(store, path, found, each) for each in namesakes):
            yield path


def advance(final: Store, store: Store, ours: Manifest) -> str:
    """Returns the version that the mirror in `store` holds afterwards."""
    folder = folder_for(ours)
    # Only the files are copied. Installers, who need the rest, do not look here.
    copies = tuple(Published(each.artifact, each.commit, each.dirty) for each in ours.files)
    ours = replace(ours, files=copies, withdrawing=())

    def switched(data: bytes | None) -> bytes | None:
        current = None if data is None else manifests.parse(data, store, folder)
        if current and _rank(current.version) > _rank(ours.version):
            return None
        in_parallel(lambda each: _place(final, store, ours, each, overwrite=False), ours.files)
        if current and is_same_version(current.version, ours.version):
            return documents.encode(_shared(current, ours))
        before = current.artifacts.values() if current else ()
        return documents.encode(
            replace(ours, retired=tuple(a.name for a in before if a.kind == "other"))
        )

    update(store, f"{folder}/{manifests.NAME}", switched, DOCUMENT)
    settled = None
    while (current := manifests.read(store, folder)) and current != settled:
        settled = current if _settle(final, store, current, ours) else None
    return (settled or ours).version


def _place(
    final: Store, store: Store, manifest: Manifest, file: Published, *, overwrite: bool
) -> bool:
    """False if another writer got in the way."""
    artifact = file.artifact
    name = f"{folder_for(manifest)}/{artifact.name}"
    found = store.stat(name)
    if found and (not overwrite or holds(store, name, found, artifact)):
        return True
    # The name has another version's file. Unless ours is still the newest, that one may be.
    if found and manifests.read(store, folder_for(manifest)) != manifest:
        return False
    with suppress(Changed):
        source = StoredFile(
            final, f"{manifest.project}/{manifest.version_of(file)}/{artifact.name}"
        )
        transfer(
            store, name, source, artifact, found.generation if found else ABSENT, CHANGING_FILE
        )
        return True
    return False


def _settle(final: Store, store: Store, current: Manifest, ours: Manifest) -> bool:
    folder = folder_for(current)
    placed = in_parallel(
        lambda each: _place(final, store, current, each, overwrite=True), current.files
    )
    present = {name.removeprefix(f"{folder}/") for name, _ in store.files(folder)}
    strays = present - current.artifacts.keys()
    older = {v for v in map(version_of_file, strays) if v and _rank(v) < _rank(current.version)}
    # Only what a manifest shows to be ours and older: a newer promotion may be under way.
    outdated = {
        *current.retired,
        *(() if is_same_version(ours.version, current.version) else ours.artifacts),
    }
    for version in {text for each in older for text in (str(each), each.public)}:
        if found := manifests.read(final, f"{current.project}/{version}"):
            outdated |= found.artifacts.keys()
    in_parallel(store.delete, [f"{folder}/{name}" for name in sorted(strays & outdated)])
    return all(placed)
