"""The HTML of the pages: PEP 503, with PEP 592's yanks and PEP 658's metadata files."""

import re
from collections.abc import Iterable, Iterator
from html import escape
from urllib.parse import quote

from wheelyard.release.pages.catalogue import Catalogue, Project

_MARK = '<meta name="generator" content="wheelyard index 1">'
# 0.1.0 drops this line when it changes the flat page, which shows that it has been there.
_VERSION = '<meta name="pypi:repository-version" content="1.0">'
_REVISION = re.compile(rb'data-project="([^"]*)" data-revision="(\d{1,18})"')


def is_ours(page: bytes | None) -> bool:
    """Or free: a bucket's console makes an empty object for a folder."""
    return not page or _MARK.encode() in page


def is_from_a_catalogue(page: bytes | None) -> bool:
    return _VERSION.encode() in (page or b"")


def revisions_in(page: bytes | None) -> dict[str, int]:
    found = _REVISION.findall(page or b"")
    return {name.decode(errors="replace"): int(revision) for name, revision in found}


def project_page(name: str, project: Project) -> bytes:
    heading = f"<h1 {_revision(name, project)}>Links for {escape(name)}</h1>"
    return _page(f"Links for {name}", [heading, *_links(project, "")])


def project_list(catalogue: Catalogue) -> bytes:
    links = (f'<a href="{quote(n)}/">{escape(n)}</a><br>' for n in sorted(catalogue.projects))
    return _page("Simple index", links)


def flat_page(catalogue: Catalogue) -> bytes:
    """A static server shows it for the root, so it is the list of projects too."""
    projects = sorted(catalogue.projects.items())
    lines = [f'<a href="{quote(n)}/" {_revision(n, p)}>{escape(n)}</a><br>' for n, p in projects]
    lines += (line for name, each in projects for line in _links(each, f"{quote(name)}/"))
    return _page("Wheels", lines)


def _revision(name: str, project: Project) -> str:
    return f'data-project="{escape(name)}" data-revision="{project.revision}"'


def _page(title: str, lines: Iterable[str]) -> bytes:
    head = ("<!DOCTYPE html>", '<html lang="en">', '<meta charset="utf-8">', _MARK, _VERSION)
    return "\n".join([*head, f"<title>{escape(title)}</title>", *lines, "</html>\n"]).encode()


def _links(project: Project, start: str) -> Iterator[str]:
    for version, entries in project.versions.items():
        folder = start + quote(version)
        for each in entries:
            attributes = f'href="{folder}/{quote(each.name)}#sha256={escape(each.sha256)}"'
            if python := _one_line(each.requires_python):
                attributes += f' data-requires-python="{python}"'
            if digest := escape(each.metadata_sha256):
                # PEP 714 renamed the attribute, and older installers know only the first name.
                attributes += f' data-dist-info-metadata="sha256={digest}"'
                attributes += f' data-core-metadata="sha256={digest}"'
            if each.yanked is not None:
                attributes += f' data-yanked="{_one_line(each.yanked)}"'
            note = "(built, not run) " if each.not_run else ""
            yield f"{note}<a {attributes}>{escape(each.name)}</a><br>"


def _one_line(text: str) -> str:
    return escape(" ".join(text.split()))
