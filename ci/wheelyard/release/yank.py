"""Yanks files (PEP 592): installers pass over them, unless a pin leaves no other choice."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from wheelyard.release import manifest as manifests
from wheelyard.release.pages import index
from wheelyard.release.store import DOCUMENT, Store, update
from wheelyard.system import documents


def set_yanked(store: Store, files: Mapping[str, Collection[str]], reason: str | None) -> None:
    """`files` has names by folder. A `reason` of None takes a yank back."""
    changed: dict[str, list[str]] = {}
    for folder, names in files.items():
        _mark(store, folder, names, reason)
        project, _, version = folder.partition("/")
        changed.setdefault(project, []).append(version)
    index.refresh(store, changed)


def _mark(store: Store, folder: str, names: Collection[str], reason: str | None) -> None:
    def marked(data: bytes | None) -> bytes | None:
        if data is None:
            return None
        manifest = manifests.parse(data, store, folder)
        files = (
            replace(f, yanked=reason) if f.artifact.name in names else f for f in manifest.files
        )
        return documents.encode(replace(manifest, files=tuple(files)))

    update(store, f"{folder}/{manifests.NAME}", marked, DOCUMENT)
