"""catalogue.json: what the pages need to know of every manifest in a store.

With it a promotion reads only its own manifests, however many the store holds. It holds nothing
that they do not, and is made again from them if it is lost or damaged.
"""

from collections.abc import Collection, Mapping

import msgspec
from msgspec import Struct

from wheelyard.errors import UsageError
from wheelyard.release import manifest as manifests
from wheelyard.release.store import DOCUMENT, Store, in_parallel, update
from wheelyard.release.stored_versions import versions_in
from wheelyard.system import documents, terminal

NAME = "catalogue.json"

Folders = Mapping[str, Collection[str]]
"""The names of version folders, by project."""


class Entry(Struct, frozen=True, array_like=True):
    name: str
    sha256: str
    requires_python: str
    metadata_sha256: str
    yanked: str | None
    not_run: bool


class Project(Struct, frozen=True):
    revision: int = 0
    """Counts the changes. Pages show it, so a writer who saw an older one loses its race."""
    versions: dict[str, tuple[Entry, ...]] = {}


class Catalogue(Struct, frozen=True):
    format: int = documents.FORMAT
    projects: dict[str, Project] = {}
    """The last to change comes last, so the pages of a set can be written in its order."""


def read(store: Store) -> Catalogue:
    return _parse(store.read(NAME)[0]) or Catalogue()


def refresh(
    store: Store, changed: Folders, listed: Folders, *, whole: bool, insist: bool
) -> Catalogue:
    """Reads the `changed` manifests, and those on which it and `listed` disagree, or all.

    With `insist`, the changed projects get a new revision even if they look the same.
    """
    result = Catalogue()

    def refreshed(data: bytes | None) -> bytes:
        nonlocal result
        stored = _parse(data)
        projects = dict(stored.projects) if stored else {}
        is_whole = whole or not stored
        names = sorted({*store.folders(""), *projects} - changed.keys()) if is_whole else []
        for name in (*names, *changed):
            old = projects.get(name, Project())
            folders = store.folders(name) if is_whole else listed.get(name, old.versions)
            present, known = {v for v in folders if versions_in([v])}, set(old.versions)
            own = set(changed.get(name, ()))
            stale = sorted(own | (present | known if is_whole else present ^ known))
            found = in_parallel(lambda path: _entries(store, path), [f"{name}/{v}" for v in stale])
            versions = {
                version: entries
                for version, entries in (
                    old.versions | dict(zip(stale, found, strict=True))
                ).items()
                # A folder with nothing to list is remembered, or it would be read every time.
                if entries or (version in present and version not in own)
            }
            is_new = versions != old.versions and (name in projects or any(versions.values()))
            if is_new or (insist and own):
                projects.pop(name, None)
                projects[name] = Project(old.revision + 1, dict(sorted(versions.items())))
        result = Catalogue(documents.FORMAT, projects)
        return msgspec.json.encode(result) + b"\n"

    update(store, NAME, refreshed, DOCUMENT)
    return result


def _parse(data: bytes | None) -> Catalogue | None:
    try:
        found = documents.decode(data or b"", Catalogue, NAME)
        for name in found.projects:
            manifests.require_plain_name(name, NAME)
    except UsageError:
        return None
    return found


def _entries(store: Store, folder: str) -> tuple[Entry, ...]:
    try:
        manifest = manifests.read(store, folder)
    except documents.NewerFormat:
        raise
    except UsageError as error:
        terminal.warn(f"{error.message}\nIts files are left out of the pages.")
        return ()
    return tuple(
        Entry(a.name, a.sha256, a.requires_python, each.metadata_sha256, each.yanked, a.not_run)
        for each in (manifest.files if manifest else ())
        # pip would take any other archive for an sdist.
        if (a := each.artifact).kind != "other"
    )
