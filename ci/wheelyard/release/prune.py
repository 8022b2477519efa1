"""Removes old nightlies, and old staging."""

import re
import time
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace
from packaging.version import Version

from wheelyard.release import index_page, mirror
from wheelyard.release import manifest as manifests
from wheelyard.release.destinations import Destinations, versions_in
from wheelyard.release.manifest import Manifest
from wheelyard.release.store import Store, in_parallel, update
from wheelyard.system import documents
from wheelyard.wheel.name import WheelName

_STAGED = re.compile(
    r"([^/]+/[^/]+/[^/]+)/(files/[0-9a-f]{64}/[^/]+|receipts/[^/]+\.json|sealed\.json)"
)


def choose(
    nightlies: Iterable[Manifest], keep: int, mirrored: Sequence[str]
) -> dict[Manifest, list[str]]:
    """The names to delete from each version."""
    doomed = {}
    covered: set[object] = set()
    for age, manifest in enumerate(
        sorted(nightlies, key=lambda m: Version(m.version), reverse=True)
    ):
        platforms = {
            name: {(tag, Version(artifact.version).local) for tag in WheelName.parse(name).tags}
            for name, artifact in manifest.artifacts.items()
            if artifact.kind == "wheel"
        }
        if age >= keep and manifest.version not in mirrored:
            # A platform whose builds have been failing keeps the last wheel that it got.
            names = [name for name in manifest.artifacts if platforms.get(name, set()) <= covered]
            if names or not manifest.files:
                doomed[manifest] = names
        covered.update(*platforms.values())
    return doomed


def old_nightlies(destinations: Destinations, project: str, keep: int) -> dict[Manifest, list[str]]:
    final = destinations.final
    folders = [
        f"{project}/{name}"
        for name in final.folders(project)
        if any(v.is_devrelease for v in versions_in([name]))
    ]
    found = zip(
        folders, in_parallel(lambda folder: manifests.read(final, folder), folders), strict=True
    )
    nightlies = [manifest for folder, manifest in found if manifest and manifest.folder == folder]
    mirrors = (manifests.read(destinations.latest, f"{project}/{name}") for name in mirror.FOLDERS)
    return choose(nightlies, keep, [each.version for each in mirrors if each])


def paths_of(doomed: Mapping[Manifest, Sequence[str]]) -> list[str]:
    return [f"{manifest.folder}/{name}" for manifest, names in doomed.items() for name in names]


def delete_nightlies(store: Store, doomed: Mapping[Manifest, Sequence[str]]) -> None:
    """Links first and manifests last, so that a rerun still knows what to delete."""
    if not doomed:
        return
    index_page.change(store, remove=set(paths_of(doomed)))
    in_parallel(store.delete, paths_of(doomed))

    def shrink(manifest: Manifest) -> None:
        left = manifest

        def without(data: bytes | None) -> bytes | None:
            nonlocal left
            current = manifest if data is None else manifests.parse(data, store, manifest.folder)
            left = replace(
                current,
                files=tuple(f for f in current.files if f.artifact.name not in doomed[manifest]),
            )
            return documents.encode(left) if left.files else None

        update(store, name := f"{manifest.folder}/{manifests.NAME}", without)
        if not left.files:
            store.delete(name)

    in_parallel(shrink, doomed)


def old_staging(store: Store, project: str, seconds: float) -> list[str]:
    """Whole areas to which nothing has been written for that long. Receipts come first."""
    areas: dict[str, dict[str, float]] = {}
    for name, written in store.files(project):
        if found := _STAGED.fullmatch(name):
            areas.setdefault(found[1], {})[name] = written
    old = (area for area in areas.values() if max(area.values()) < time.time() - seconds)
    return sorted((name for area in old for name in area), key=lambda n: ("/receipts/" not in n, n))
