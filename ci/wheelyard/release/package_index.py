"""PyPI and other indexes: reading the simple API, and uploading through twine."""

import hashlib
import io
import logging
import os
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

import requests
from lxml import html
from packaging.utils import canonicalize_name
from twine import auth, utils
from twine.exceptions import TwineException
from twine.package import PackageFile
from twine.repository import Repository

from wheelyard.config.settings import Settings
from wheelyard.errors import InfraError, UsageError, WorkError
from wheelyard.record.run import Artifact
from wheelyard.release import refusals
from wheelyard.release.store import SECOND_BUILD
from wheelyard.system import masking, process

_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.5"
_ATTEMPTS = 6
_LONGEST_WAIT_SECONDS = 300
# A token from trusted publishing lasts 15 minutes.
_CREDENTIAL_LIFE_SECONDS = 600
# twine's warnings would otherwise reach stderr unmasked.
logging.getLogger("twine").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Listed:
    url: str
    sha256: str
    size: int


class _Deadline(requests.adapters.HTTPAdapter):
    """twine's own POST would wait for ever."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self._seconds = seconds

    def send(
        self, request: requests.PreparedRequest, *args: Any, **options: Any
    ) -> requests.Response:
        return super().send(request, *args, **{**options, "timeout": self._seconds})


def indexes_of(settings: Settings) -> list["PackageIndex"]:
    found = []
    if settings.pypi_enable:
        config = _twine_config(settings.pypi_upload_url)
        found.append(PackageIndex(config, settings.pypi_index_url, "", settings))
    for entry in settings.extra_indexes:
        name, _, urls = entry.partition("=")
        upload, _, simple = urls.partition(",")
        found.append(PackageIndex(_twine_config(upload), simple, f"_{name.upper()}", settings))
    return found


def _twine_config(url: str) -> utils.RepositoryConfig:
    section = url if url == "testpypi" else os.environ.get("TWINE_REPOSITORY", "pypi")
    explicit = None if url == "testpypi" else url or os.environ.get("TWINE_REPOSITORY_URL")
    try:
        return utils.get_repository_from_config(utils.DEFAULT_CONFIG_FILE, section, explicit)
    except TwineException as error:
        raise UsageError(
            f"twine cannot find the index: {error}", "Set WY_PYPI_UPLOAD_URL."
        ) from None


def simple_url_for(upload_url: str) -> str:
    parts = urlsplit(upload_url)
    host = (
        parts.netloc.removeprefix("upload.")
        if upload_url == utils.DEFAULT_REPOSITORY
        else parts.netloc
    )
    path = parts.path.rstrip("/").removesuffix("/legacy")
    return f"{parts.scheme}://{host}{path}/simple/"


class PackageIndex:
    def __init__(
        self, config: utils.RepositoryConfig, simple_url: str, suffix: str, settings: Settings
    ) -> None:
        """`suffix` ends the names of its credential variables, so that no other index gets them."""
        self.url = str(config["repository"])
        self.quota = None if suffix else settings.pypi_quota
        self._config, self._suffix, self._settings = config, suffix, settings
        self._simple_url = (simple_url or simple_url_for(self.url)).rstrip("/") + "/"
        self._credentials, self._credentials_expire = ("", ""), 0.0
        self._session = requests.Session()
        self._session.verify = os.environ.get("TWINE_CERT") or True

    def credentials(self) -> tuple[str, str]:
        if time.monotonic() >= self._credentials_expire:
            names = (f"TWINE_USERNAME{self._suffix}", f"TWINE_PASSWORD{self._suffix}")
            user, password = (os.environ.get(name) or None for name in names)
            if password and not user and not self._config.get("username"):
                user = auth.TOKEN_USERNAME
            resolver = auth.Private(self._config, auth.CredentialInput(user, password))
            try:
                self._credentials = resolver.username or "", resolver.password or ""
            except TwineException as error:
                raise WorkError(
                    f"there are no credentials for {self.url}: {error}",
                    f"Set {names[1]}, or set up trusted publishing (on GitHub: id-token: write).",
                ) from None
            except requests.RequestException as error:
                raise InfraError(f"trusted publishing failed for {self.url}: {error}") from None
            masking.learn(self._credentials[1])
            self._credentials_expire = time.monotonic() + _CREDENTIAL_LIFE_SECONDS
        return self._credentials

    def listing(self, project: str) -> dict[str, Listed]:
        if not (response := self._get(f"{self._simple_url}{canonicalize_name(project)}/")):
            return {}
        try:
            if "json" in response.headers.get("Content-Type", ""):
                return {
                    each["filename"]: Listed(
                        urljoin(response.url, each["url"]),
                        each["hashes"].get("sha256", ""),
                        each.get("size", 0),
                    )
                    for each in response.json()["files"]
                }
        except (ValueError, KeyError, TypeError) as error:
            raise InfraError(f"{response.url} is not a valid simple API page: {error!r}") from None
        return dict(_links(response))

    def has(self, listed: Listed, artifact: Artifact) -> bool:
        if listed.sha256:
            return listed.sha256.lower() == artifact.sha256
        digest = hashlib.sha256()
        response = self._get(listed.url, download=True)
        for chunk in response.iter_content(2**20) if response else ():
            digest.update(chunk)
        return digest.hexdigest() == artifact.sha256

    def upload(self, path: Path, artifact: Artifact) -> None:
        try:
            package = PackageFile.from_filename(str(path), None)
        except TwineException as error:
            raise WorkError(f"twine cannot read {path.name}: {error}") from None
        for attempt in range(_ATTEMPTS):
            response = None
            try:
                response = self._post(package)
                status, text = response.status_code, f"{response.reason} {_text_of(response)}"
            except requests.RequestException as error:
                status, text = 0, str(error)
            if 200 <= status < 300:
                return
            duplicate = status == 409 or "already exist" in text.lower()
            if status and status < 500 and status not in (408, 429) and not duplicate:
                break
            # The upload may have landed all the same, and the listing can lag behind it.
            self._wait(attempt, response)
            if listed := self.listing(artifact.project).get(artifact.name):
                if self.has(listed, artifact):
                    return
                raise WorkError(f"{self.url} has {artifact.name} with other bytes", SECOND_BUILD)
        message = f"{self.url} did not take {artifact.name}: {status or ''} {text[:500]}"
        if status and status < 500 and status not in (408, 429):
            raise WorkError(
                message, refusals.explain(status, "already exists" if status == 409 else text)
            )
        raise InfraError(message, refusals.explain(status, text) if "new projects" in text else "")

    def _post(self, package: PackageFile) -> requests.Response:
        repository = Repository(self.url, *self.credentials(), disable_progress_bar=True)
        repository.set_certificate_authority(os.environ.get("TWINE_CERT"))
        for scheme in ("http://", "https://"):
            repository.session.mount(scheme, _Deadline(self._settings.network_timeout))
        try:
            with redirect_stdout(io.StringIO()):
                return repository.upload(package, max_redirects=1)
        finally:
            repository.close()

    def _get(self, url: str, *, download: bool = False) -> requests.Response | None:
        """None if the index does not have it."""
        credentials, problem = None, ""
        for attempt in range(_ATTEMPTS):
            try:
                response = self._session.get(
                    url,
                    headers={"Accept": "*/*" if download else _ACCEPT, "Cache-Control": "no-cache"},
                    auth=credentials,
                    timeout=self._settings.network_timeout,
                    allow_redirects=download,
                    stream=download,
                )
            except requests.RequestException as error:
                problem = str(error)
                self._wait(attempt, None)
                continue
            status, host = response.status_code, urlsplit(url).hostname
            problem = f"{status} {response.reason}"
            if response.is_redirect:
                url = urljoin(url, response.headers["Location"])
                # A private index sends the projects that it lacks on to PyPI.
                if urlsplit(url).hostname != host:
                    return None
            elif status in (200, 404):
                return response if status == 200 else None
            elif status in (401, 403) and not credentials and host == urlsplit(self.url).hostname:
                credentials = self.credentials()
            elif status in (408, 429) or status >= 500:
                self._wait(attempt, response)
            else:
                raise WorkError(
                    f"{url} answered {problem}", "Check the index URL and the credentials."
                )
        raise InfraError(f"cannot read {url}: {problem}", "Run the same command again.")

    def _wait(self, attempt: int, response: requests.Response | None) -> None:
        asked = response.headers.get("Retry-After", "") if response is not None else ""
        seconds = int(asked) if asked.isdigit() else self._settings.retry_pause * 2**attempt
        process.pause(min(seconds, _LONGEST_WAIT_SECONDS))


def _links(response: requests.Response) -> Iterator[tuple[str, Listed]]:
    for href in (
        link.get("href", "") for link in html.fromstring(b"<p>" + response.content).iter("a")
    ):
        parts = urlsplit(urljoin(response.url, href))
        algorithm, _, digest = parts.fragment.partition("=")
        listed = Listed(parts._replace(fragment="").geturl(), digest * (algorithm == "sha256"), 0)
        yield unquote(PurePosixPath(parts.path).name), listed


def _text_of(response: requests.Response) -> str:
    return " ".join(html.fromstring(b"<p>" + response.content).text_content().split())
