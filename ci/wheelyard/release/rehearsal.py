"""Keeps rehearsals and real publications apart.

A store holds either the one or the other. A rehearsal takes only a store that is empty or has its
journal, and writes there what it is about to publish. Nothing else is ever withdrawn.
"""

from collections.abc import Sequence

from msgspec import Struct

from wheelyard.release import manifest as manifests
from wheelyard.release import mirror, withdrawal
from wheelyard.release.manifest import Manifest
from wheelyard.release.pages import index
from wheelyard.release.store import DOCUMENT, Store, holds, update
from wheelyard.system import documents

JOURNAL = "rehearsal.json"


class Journal(Struct, frozen=True):
    format: int
    rehearsed: tuple[Manifest, ...] = ()


def holds_rehearsals(store: Store) -> bool:
    return store.read(JOURNAL)[0] is not None


def is_free(store: Store) -> bool:
    return holds_rehearsals(store) or not any(store.files(""))


def begin(store: Store, intended: Sequence[Manifest]) -> None:
    """Takes the place of earlier rehearsals of the same versions."""
    earlier, folders = _journal(store), {each.folder for each in intended}
    for manifest in earlier:
        if manifest.folder in folders:
            _withdraw(store, manifest)
    kept = (each for each in earlier if each.folder not in folders)
    journal = documents.encode(Journal(documents.FORMAT, (*kept, *intended)))
    update(store, JOURNAL, lambda _: journal, DOCUMENT)


def end_all(store: Store) -> None:
    """Makes room for a real publication."""
    for manifest in _journal(store):
        _withdraw(store, manifest)
    index.remove(store)
    store.delete(JOURNAL)


def _journal(store: Store) -> tuple[Manifest, ...]:
    if (data := store.read(JOURNAL)[0]) is None:
        return ()
    where = f"{store.uri}/{JOURNAL}"
    rehearsed = documents.decode(data, Journal, where).rehearsed
    for manifest in rehearsed:
        manifests.require_plain_names(manifest, where)
    return rehearsed


def _withdraw(store: Store, rehearsed: Manifest) -> None:
    folders = [rehearsed.folder]
    mirrored = manifests.read(store, mirror.folder_for(rehearsed))
    if not mirrored or mirror.is_same_version(mirrored.version, rehearsed.version):
        folders.insert(0, mirror.folder_for(rehearsed))
    for folder in folders:
        names = [
            name
            for name, artifact in rehearsed.artifacts.items()
            if not (found := store.stat(f"{folder}/{name}"))
            or holds(store, f"{folder}/{name}", found, artifact)
        ]
        withdrawal.withdraw(store, {folder: names})
