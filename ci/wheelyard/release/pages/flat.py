"""The store's index.html: one flat page of links, for `pip --find-links`.

The page is its own list of entries. Changing it takes one read and one conditional write, however
many versions the store holds.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from html import escape
from urllib.parse import quote, unquote

from wheelyard.errors import WorkError
from wheelyard.release import manifest as manifests
from wheelyard.release.manifest import Manifest
from wheelyard.release.store import PAGE, Store, update
from wheelyard.release.stored_versions import versions_in

NAME = "index.html"
_MARK = '<meta name="generator" content="wheelyard index 1">'
_HEAD = (
    f'<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n{_MARK}\n<title>Wheels</title>\n'
)
_LINK = re.compile(r'<a href="([^"#]+)#.*</a><br>')


def require_ours(store: Store, page: bytes | None) -> None:
    if page is not None and _MARK.encode() not in page:
        raise WorkError(
            f"{store.uri}/{NAME} was not written by this version of wheelyard",
            "Move it away, or give WY_FINAL_URI a folder of its own.",
        )


def link(store: Store, manifest: Manifest) -> None:
    _change(store, dict(_entries(manifest)), ())


def unlink(store: Store, names: Collection[str]) -> None:
    if names:
        _change(store, {}, names)


def _change(store: Store, added: Mapping[str, str], remove: Collection[str]) -> None:
    def changed(page: bytes | None) -> bytes | None:
        require_ours(store, page)
        if page is None and not added:
            return None
        if page is None:
            entries = dict(entry for each in _all_manifests(store) for entry in _entries(each))
        else:
            text = page.decode(errors="replace")
            entries = {unquote(found[1]): found[0] for found in _LINK.finditer(text)}
        entries |= added
        lines = (f"{entries[path]}\n" for path in sorted(entries) if path not in remove)
        return f"{_HEAD}{''.join(lines)}</html>\n".encode()

    update(store, NAME, changed, PAGE)


def _entries(manifest: Manifest) -> Iterable[tuple[str, str]]:
    for name, artifact in manifest.artifacts.items():
        # pip would take any other archive for an sdist.
        if artifact.kind != "other":
            path = f"{manifest.folder}/{name}"
            python = escape(" ".join(artifact.requires_python.split()))
            requires = f' data-requires-python="{python}"' if python else ""
            yield (
                path,
                f'<a href="{quote(path)}#sha256={escape(artifact.sha256)}"{requires}>'
                f"{escape(name)}</a><br>",
            )


def _all_manifests(store: Store) -> Iterable[Manifest]:
    """For a new store, or one whose page was deleted."""
    for project in store.folders(""):
        for version in store.folders(project):
            if versions_in([version]) and (found := manifests.read(store, f"{project}/{version}")):
                yield found
