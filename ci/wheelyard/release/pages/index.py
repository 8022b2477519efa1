"""Keeps a store's pages true to its manifests.

index.html             every project and every file: the flat page, for --find-links
<project>/index.html   one project's files, for --index-url
<project>/             in a bucket, the same again, and at the root the list of projects

Each document is read before what it is made from, and then written on condition that it has not
changed. So nobody can put back a link that someone else has since taken out.
"""

from collections.abc import Iterable, Iterator

from wheelyard.errors import WorkError
from wheelyard.release.pages import catalogue, markup
from wheelyard.release.pages.catalogue import Folders, Project
from wheelyard.release.store import DELETE, PAGE, Store, in_parallel, update
from wheelyard.system import terminal

FLAT = "index.html"
_ADVICE = "Move it away, or give WY_FINAL_URI a folder of its own."


def strangers(store: Store, projects: Iterable[str]) -> Iterator[str]:
    """A problem for each page that is needed, and whose name has someone else's content."""
    names = [FLAT, *(name for project in projects for name in _names(store, project))]
    for name, (page, _) in zip(names, in_parallel(store.read, names), strict=True):
        if not markup.is_ours(page):
            yield f"{_not_ours(store, name)}.\n{_ADVICE}"


def refresh(
    store: Store, changed: Folders, listed: Folders | None = None, *, insist: bool = False
) -> None:
    """Call it after changing manifests. `insist` is for one who will delete what they listed."""

    def flat(page: bytes | None) -> bytes:
        if not markup.is_ours(page):
            raise WorkError(_not_ours(store, FLAT), _ADVICE)
        whole = not markup.is_from_a_catalogue(page)
        current = catalogue.refresh(store, changed, listed or {}, whole=whole, insist=insist)
        shown = markup.revisions_in(page)
        for name, project in current.projects.items():
            # Another project's page is behind if its promotion is under way, or was killed.
            if name in changed or shown.get(name) != project.revision:
                _write_project(store, name, project)
        if (root := store.slash_name("")) is not None:
            listing = markup.project_list(current)
            update(store, root, lambda old: listing if markup.is_ours(old) else None, PAGE)
        return markup.flat_page(current)

    update(store, FLAT, flat, PAGE)


def remove(store: Store) -> None:
    """For a store that has been emptied."""
    projects = catalogue.read(store).projects
    for name in (FLAT, *(name for project in projects for name in _names(store, project))):
        update(store, name, lambda page: DELETE if markup.is_ours(page) else None, PAGE)
    store.delete(catalogue.NAME)


def _names(store: Store, project: str) -> list[str]:
    return list(filter(None, (f"{project}/{FLAT}", store.slash_name(project))))


def _not_ours(store: Store, name: str) -> str:
    return f"{store.uri}/{name} was not written by this version of wheelyard"


def _write_project(store: Store, name: str, project: Project) -> None:
    ours = markup.project_page(name, project)

    def write(page_name: str) -> None:
        def rendered(page: bytes | None) -> bytes | None:
            if not markup.is_ours(page):
                terminal.warn(f"{_not_ours(store, page_name)}, so it is left as it is")
                return None
            if markup.revisions_in(page).get(name, 0) > project.revision:
                return markup.project_page(name, catalogue.read(store).projects.get(name, project))
            return ours

        update(store, page_name, rendered, PAGE)

    in_parallel(write, _names(store, name))
