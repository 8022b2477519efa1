"""Reads what an index already has."""

import hashlib
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from urllib.parse import urljoin, urlsplit

import pypi_simple
import requests
from packaging.utils import canonicalize_name

from wheelyard.config.settings import NetworkSettings
from wheelyard.errors import InfraError, WorkError
from wheelyard.record.run import Artifact
from wheelyard.system import http
from wheelyard.system.retry import Transient, is_transient, retry_after, retrying

_MAX_REDIRECTS = 10
_AGAIN = "Run the same command again."


@dataclass(frozen=True)
class Listed:
    url: str
    sha256: str
    size: int


@dataclass(frozen=True)
class SimpleApi:
    url: str
    network: NetworkSettings
    verify: str | bool
    credentials_for: Callable[[str], tuple[str, str] | None]
    """Asked only for a URL that has refused us."""

    def listing(self, project: str) -> dict[str, Listed]:
        url = f"{self.url.rstrip('/')}/{canonicalize_name(project)}/"
        return retrying(partial(self._listing, url, project), pause=self.network.retry_pause)

    def has(self, listed: Listed, artifact: Artifact) -> bool:
        digest = listed.sha256.lower() or retrying(
            partial(self._sha256, listed.url), pause=self.network.retry_pause
        )
        return digest == artifact.sha256

    def _listing(self, url: str, project: str) -> dict[str, Listed]:
        with self._session(url, pypi_simple.ACCEPT_JSON_PREFERRED) as session:
            if not (response := self._get(session, url, is_file=False)):
                return {}
        try:
            with warnings.catch_warnings(action="ignore"):
                page = pypi_simple.ProjectPage.from_response(response, project)
        except (ValueError, pypi_simple.UnsupportedRepoVersionError) as error:
            raise InfraError(f"{response.url} is not a valid simple API page: {error}") from None
        return {
            each.filename: Listed(each.url, each.digests.get("sha256", ""), each.size or 0)
            for each in page.packages
        }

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
        for _ in range(_MAX_REDIRECTS):
            response = session.get(url, allow_redirects=is_file, stream=is_file)
            if (status := response.status_code) == 200:
                return response
            response.close()
            problem = f"{url} answered {status} {response.reason}"
            if status == 404:
                return None
            if response.is_redirect:
                url = urljoin(url, response.headers["Location"])
                # A private index sends the projects that it lacks on to PyPI.
                if urlsplit(url).hostname != urlsplit(response.url).hostname:
                    return None
            elif is_transient(status):
                raise Transient(problem, _AGAIN, after=retry_after(response.headers))
            elif status in (401, 403) and not session.auth and (own := self.credentials_for(url)):
                session.auth = own
            else:
                raise WorkError(problem, "Check the index URL and the credentials.")
        raise InfraError(f"{url} redirects without end", "Check the index URL.")
