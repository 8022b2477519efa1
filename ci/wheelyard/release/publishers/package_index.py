"""PyPI and other indexes, through twine."""

import io
import logging
import os
import time
from contextlib import redirect_stdout
from pathlib import Path
from urllib.parse import urlsplit

import requests
from lxml import html
from twine import auth, utils
from twine.exceptions import TwineException
from twine.package import PackageFile
from twine.repository import Repository

from wheelyard.config.settings import ReleaseSettings
from wheelyard.errors import InfraError, UsageError, WorkError
from wheelyard.record.run import Artifact
from wheelyard.release.publishers import refusals
from wheelyard.release.publishers.simple_api import SimpleApi
from wheelyard.release.store import SECOND_BUILD
from wheelyard.system import http, masking
from wheelyard.system.retry import Transient, is_transient, retry_after, retrying

_REQUESTS_TO_MINT = 3
# A token from trusted publishing lasts 15 minutes.
_CREDENTIAL_LIFE_SECONDS = 600
# twine's warnings would otherwise reach stderr unmasked.
logging.getLogger("twine").addHandler(logging.NullHandler())


class _NameTaken(Transient):
    """Perhaps by our own upload: the listing can lag behind it."""


def indexes_of(settings: ReleaseSettings) -> list["PackageIndex"]:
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
        self,
        config: utils.RepositoryConfig,
        simple_url: str,
        suffix: str,
        settings: ReleaseSettings,
    ) -> None:
        """`suffix` ends the names of its credential variables, so that no other index gets them."""
        self.url = str(config["repository"])
        self.quota = None if suffix else settings.pypi_quota
        self._config, self._suffix, self._settings = config, suffix, settings
        self._credentials, self._credentials_expire = ("", ""), 0.0
        self.simple = SimpleApi(
            simple_url or simple_url_for(self.url),
            settings,
            os.environ.get("TWINE_CERT") or True,
            self._credentials_for,
        )

    def credentials(self) -> tuple[str, str]:
        if time.monotonic() >= self._credentials_expire:
            names = (f"TWINE_USERNAME{self._suffix}", f"TWINE_PASSWORD{self._suffix}")
            user, password = (os.environ.get(name) or None for name in names)
            if password and not user and not self._config.get("username"):
                user = auth.TOKEN_USERNAME
            resolver = auth.Private(self._config, auth.CredentialInput(user, password))
            try:
                # Trusted publishing makes its requests in sessions of twine's own.
                self._credentials = http.interruptible(
                    lambda: (resolver.username or "", resolver.password or ""),
                    _REQUESTS_TO_MINT * self._settings.network_timeout,
                )
            except TwineException as error:
                raise WorkError(
                    f"there are no credentials for {self.url}: {error}",
                    f"Set {names[1]}, or set up trusted publishing (on GitHub: id-token: write).",
                ) from None
            except (requests.RequestException, TimeoutError) as error:
                raise InfraError(f"trusted publishing failed for {self.url}: {error}") from None
            masking.learn(self._credentials[1])
            self._credentials_expire = time.monotonic() + _CREDENTIAL_LIFE_SECONDS
        return self._credentials

    def _credentials_for(self, url: str) -> tuple[str, str] | None:
        is_ours = urlsplit(url).hostname == urlsplit(self.url).hostname
        return self.credentials() if is_ours else None

    def upload(self, path: Path, artifact: Artifact) -> None:
        try:
            package = PackageFile.from_filename(str(path), None)
        except TwineException as error:
            raise WorkError(f"twine cannot read {path.name}: {error}") from None
        tried = False

        def attempt() -> None:
            nonlocal tried
            if not (tried and self._has_landed(artifact)):
                tried = True
                self._send(package, artifact)

        try:
            retrying(attempt, pause=self._settings.retry_pause)
        except Transient as error:
            if not self._has_landed(artifact):
                if isinstance(error, _NameTaken):
                    raise WorkError(error.message, error.hint) from None
                raise

    def _has_landed(self, artifact: Artifact) -> bool:
        """An upload whose reply was an error, or was lost, may have been taken all the same."""
        try:
            listed = self.simple.listing(artifact.project).get(artifact.name)
            if listed and not self.simple.has(listed, artifact):
                raise WorkError(f"{self.url} has {artifact.name} with other bytes", SECOND_BUILD)
        except Transient as error:
            # The listing has had its own attempts.
            raise InfraError(error.message, error.hint) from None
        return bool(listed)

    def _send(self, package: PackageFile, artifact: Artifact) -> None:
        refused = f"{self.url} did not take {artifact.name}"
        try:
            response = self._post(package)
        except requests.RequestException as error:
            raise Transient(f"{refused}: {error}") from None
        if 200 <= (status := response.status_code) < 300:
            return
        text = f"{response.reason} {_text_of(response)}"
        message = f"{refused}: {status} {text[:500]}"
        if is_transient(status):
            raise Transient(message, refusals.meaning_of(text), after=retry_after(response.headers))
        if status == 409 or "already exist" in text.lower():
            raise _NameTaken(message, refusals.meaning_of("already exists"))
        raise WorkError(message, refusals.explain(status, text))

    def _post(self, package: PackageFile) -> requests.Response:
        repository = Repository(self.url, *self.credentials(), disable_progress_bar=True)
        repository.set_certificate_authority(os.environ.get("TWINE_CERT"))
        http.with_deadline(repository.session, self._settings.network_timeout)
        try:
            with redirect_stdout(io.StringIO()):
                return repository.upload(package, max_redirects=1)
        finally:
            repository.close()


def _text_of(response: requests.Response) -> str:
    return " ".join(html.fromstring(b"<p>" + response.content).text_content().split())
