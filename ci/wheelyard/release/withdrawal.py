"""Takes files out of a store, and keeps manifests and links true to the files that are there.

A promotion may put a file back while it is being withdrawn. So whoever changes a manifest or the
page looks at the files afterwards, and the last to finish leaves all three in agreement.
"""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from wheelyard.release import manifest as manifests
from wheelyard.release.manifest import Manifest
from wheelyard.release.pages import flat
from wheelyard.release.store import DOCUMENT, Store, in_parallel, update
from wheelyard.system import documents


def withdraw(store: Store, doomed: Mapping[str, Collection[str]]) -> None:
    """`doomed` has file names by folder. Links go first and manifests last, so a rerun finishes."""
    known = in_parallel(lambda folder: manifests.read(store, folder), doomed)
    paths = [f"{folder}/{name}" for folder, names in doomed.items() for name in names]
    flat.unlink(store, set(paths))
    in_parallel(store.delete, paths)
    for folder, manifest in zip(doomed, known, strict=True):
        if manifest:
            realign(store, folder, manifest)


def names_in(store: Store, folder: str) -> set[str]:
    """Without the manifest."""
    return {name.removeprefix(f"{folder}/") for name, _ in store.files(folder)} - {manifests.NAME}


def realign(store: Store, folder: str, known: Manifest) -> None:
    """Has the manifest and the page list those of the known files that exist, and no others."""
    settled: set[str] | None = None
    while (present := names_in(store, folder)) != settled:
        known = _list_only(store, folder, known, present)
        # A mirror's copies have no links.
        if folder == known.folder and (left := _only(known, present)).files:
            flat.link(store, left)
        settled = present


def _list_only(store: Store, folder: str, known: Manifest, present: set[str]) -> Manifest:
    """Returns all that is known, with what the stored manifest has added."""

    def listed(data: bytes | None) -> bytes | None:
        nonlocal known
        if data is not None:
            stored = manifests.parse(data, store, folder)
            known = stored.adding(_only(known, known.artifacts.keys() - stored.artifacts).files)
        flat.unlink(store, {f"{folder}/{name}" for name in known.artifacts.keys() - present})
        left = _only(known, present)
        return documents.encode(left) if left.files else None

    update(store, name := f"{folder}/{manifests.NAME}", listed, DOCUMENT)
    if not present & known.artifacts.keys():
        store.delete(name)
    return known


def _only(manifest: Manifest, names: Collection[str]) -> Manifest:
    return replace(manifest, files=tuple(f for f in manifest.files if f.artifact.name in names))
