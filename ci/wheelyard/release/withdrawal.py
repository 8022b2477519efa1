"""Takes files out of a store.

Manifests mark them first, then the pages drop them, then they are deleted, and then the marks go.
A promotion lists no file that is marked, so no link can come back while its file is being deleted.
"""

from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace

from wheelyard.release import manifest as manifests
from wheelyard.release.pages import index
from wheelyard.release.store import DELETE, DOCUMENT, Store, in_parallel, update
from wheelyard.release.stored_versions import versions_in
from wheelyard.system import documents


def withdraw(store: Store, doomed: Mapping[str, Collection[str]]) -> None:
    """`doomed` has file names by folder. After a kill, the marks show what is left to do."""
    in_parallel(lambda each: _mark(store, *each, is_done=False), doomed.items())
    changed: dict[str, list[str]] = {}
    for project, _, version in (folder.partition("/") for folder in doomed):
        # A mirror's copies have no links.
        if versions_in([version]):
            changed.setdefault(project, []).append(version)
    if changed:
        index.refresh(store, changed, insist=True)
    delete_with_sidecars(store, (f"{at}/{name}" for at, names in doomed.items() for name in names))
    in_parallel(lambda each: _mark(store, *each, is_done=True), doomed.items())


def delete_with_sidecars(store: Store, paths: Iterable[str]) -> None:
    def delete(path: str) -> None:
        for suffix in (manifests.ATTESTATION, manifests.METADATA, ""):
            store.delete(path + suffix)

    in_parallel(delete, paths)


def _mark(store: Store, folder: str, names: Collection[str], *, is_done: bool) -> None:
    def marked(data: bytes | None) -> bytes | None:
        if data is None:
            return None
        manifest = manifests.parse(data, store, folder)
        files = tuple(each for each in manifest.files if each.artifact.name not in names)
        marks = set(manifest.withdrawing)
        marks = marks.difference(names) if is_done else marks.union(names)
        left = replace(manifest, files=files, withdrawing=tuple(sorted(marks)))
        return documents.encode(left) if files or marks else DELETE

    update(store, f"{folder}/{manifests.NAME}", marked, DOCUMENT)
