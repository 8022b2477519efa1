"""Reads what an index already has.

Some indexes let an upload replace a file, so a listing that is not found must not pass for an
empty one. A project counts as absent only where the index's own list of projects is found.
"""

import hashlib
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import IO
from urllib.parse import urljoin, urlsplit

import pypi_simple
import requests
from lxml import html
from packaging.utils import canonicalize_name

from wheelyard.config.settings import NetworkSettings
from wheelyard.errors import InfraError, WorkError
from wheelyard.record.run import Artifact
from wheelyard.release.publishers import remote_zip
from wheelyard.system import http
from wheelyard.system.retry import Transient, is_transient, retry_after, retrying

_MAX_REDIRECTS = 10
_START_OF_ROOT = 64 * 2**10
_AGAIN = "Run the same command again."

Login = tuple[str, str]


class _Refused(WorkError):
    """The index will not show the page."""


@dataclass(frozen=True)
class Listed:
    url: str
    sha256: str
    size: int
    requires_python: str = ""
    yanked: bool = False
    uploaded: datetime | None = None


@dataclass
class SimpleApi:
    urls: Sequence[str]
    """Where it may be. Once it is found, only that place."""
    network: NetworkSettings
    verify: str | bool
    login_for: Callable[[str, bool], Login | None]
    """Takes a URL, and whether that has asked for one. If it has not, none is looked up."""
    new_projects: Collection[str] = ()
    """Those that the user says are absent, for an index that has no list of projects."""
    is_found: bool = False

    def listing(self, project: str) -> dict[str, Listed]:
        name = canonicalize_name(project)
        for root in (each.rstrip("/") + "/" for each in self.urls):
            files = retrying(partial(self._files, root, name), pause=self.network.retry_pause)
            if (
                files is not None
                or self.is_found
                or retrying(partial(self._lists_projects, root), pause=self.network.retry_pause)
            ):
                self.urls, self.is_found = [root], True
                return files or {}
        if name in map(canonicalize_name, self.new_projects):
            return {}
        raise WorkError(
            f"there is no listing of {name}, or of any project, at {' or '.join(self.urls)}, "
            "so an upload might replace a published file",
            "Give the URL that pip uses, in WY_PYPI_INDEX_URL or after a comma in "
            "WY_EXTRA_INDEXES. If that is the one, and this is the project's first upload there, "
            f"add --set WY_NEW_ON_INDEX={name} this once.",
        )

    def has(self, listed: Listed, artifact: Artifact) -> bool:
        digest = listed.sha256.lower() or retrying(
            partial(self._sha256, listed.url), pause=self.network.retry_pause
        )
        return digest == artifact.sha256

    def zip_listing(self, url: str) -> remote_zip.ZipListing:
        def fetch(part: str, copy: IO[bytes]) -> remote_zip.Part | None:
            with self._session(url, "*/*") as session:
                session.headers.update({"Range": part, "Accept-Encoding": "identity"})
                response = self._get(session, url, is_file=True)
                return remote_zip.save(response, copy) if response else None

        pause = self.network.retry_pause
        return remote_zip.zip_listing(lambda *asked: retrying(partial(fetch, *asked), pause=pause))

    def _files(self, root: str, name: str) -> dict[str, Listed] | None:
        with self._session(url := f"{root}{name}/", pypi_simple.ACCEPT_JSON_PREFERRED) as session:
            if not (response := self._get(session, url, is_file=False)):
                return None
            text = response.text
        try:
            with warnings.catch_warnings(action="ignore"):
                page = pypi_simple.ProjectPage.from_response(response, name)
        except (ValueError, pypi_simple.UnsupportedRepoVersionError) as error:
            raise InfraError(f"{response.url} is not a valid simple API page: {error}") from None
        files = {
            each.filename: Listed(
                each.url,
                each.digests.get("sha256", ""),
                each.size or 0,
                each.requires_python or "",
                each.is_yanked,
                each.upload_time,
            )
            for each in page.packages
            if each.package_type
        }
        # A login form, or a site that answers every address with its front page, is no listing.
        is_listing = files or page.repository_version or "links for" in text.lower()
        return files if is_listing else None

    def _lists_projects(self, root: str) -> bool:
        """Only the start is read, as a mirror of PyPI lists many megabytes of them."""
        with self._session(root, pypi_simple.ACCEPT_JSON_PREFERRED) as session:
            try:
                response = self._get(session, root, is_file=False)
            except _Refused:
                return False
            if not response or response.url.rstrip("/") != root.rstrip("/"):
                return False
            with response:
                start = next(response.iter_content(_START_OF_ROOT), b"")
        if "json" in response.headers.get("Content-Type", ""):
            return b'"projects"' in start
        page = html.fromstring(b"<html>" + start + b"<p></html>")
        if links := [(each.get("href", ""), each.text_content()) for each in page.iter("a")]:
            names = ((href.rstrip("/").rpartition("/")[2], text.strip()) for href, text in links)
            named = sum(canonicalize_name(last) == canonicalize_name(text) for last, text in names)
            return 2 * named > len(links) and not page.xpath("//form|//script")
        return b"pypi:repository-version" in start or "simple" in page.text_content().lower()

    def _sha256(self, url: str) -> str:
        digest = hashlib.sha256()
        with self._session(url, "*/*") as session:
            response = self._get(session, url, is_file=True)
            for chunk in response.iter_content(2**20) if response else ():
                digest.update(chunk)
        return digest.hexdigest()

    @contextmanager
    def _session(self, url: str, accept: str) -> Iterator[requests.Session]:
        with http.session(self.network.network_timeout) as session:
            session.verify = self.verify
            session.headers.update({"Accept": accept, "Cache-Control": "no-cache"})
            try:
                yield session
            except requests.RequestException as error:
                raise Transient(f"cannot read {url}: {error}", _AGAIN) from None

    def _get(
        self, session: requests.Session, url: str, *, is_file: bool
    ) -> requests.Response | None:
        """None if the index does not have it."""
        was_missing = False
        for _ in range(_MAX_REDIRECTS):
            response = session.get(url, allow_redirects=is_file, stream=True)
            if (status := response.status_code) in (200, 206):
                return response
            response.close()
            problem = f"{url} answered {status} {response.reason}"
            if response.is_redirect:
                url = urljoin(url, response.headers["Location"])
                # A private index sends the projects that it lacks on to PyPI.
                if urlsplit(url).hostname != urlsplit(response.url).hostname:
                    return None
            elif is_transient(status):
                raise Transient(problem, _AGAIN, after=retry_after(response.headers))
            elif (
                # A 404 may be how it hides a private project from strangers.
                status in (401, 403, 404)
                and not session.auth
                and (login := self.login_for(url, status != 404))
            ):
                session.auth, was_missing = login, status == 404
            elif status == 404 or was_missing:
                return None
            else:
                raise _Refused(problem, "Check the index URL and the credentials.")
        raise InfraError(f"{url} redirects without end", "Check the index URL.")
