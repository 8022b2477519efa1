"""PyPI and other indexes, through twine."""

import io
import json
import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from urllib.parse import urlsplit

import requests
from lxml import html
from packaging.utils import canonicalize_name
from twine import auth, utils
from twine.exceptions import TwineException
from twine.package import PackageFile
from twine.repository import Repository

from wheelyard.config.settings import GateSettings, ReleaseSettings
from wheelyard.errors import InfraError, UsageError, WorkError
from wheelyard.record.run import Artifact
from wheelyard.release.publishers import index_rules, refusals
from wheelyard.release.publishers.publisher import Survey
from wheelyard.release.publishers.simple_api import Listed, Login, SimpleApi
from wheelyard.release.publishers.trusted import TrustedPublishing
from wheelyard.release.shipment import Release, Shipment
from wheelyard.release.store import SECOND_BUILD
from wheelyard.system import http, masking
from wheelyard.system.retry import Transient, is_transient, retry_after, retrying

_TO_BE_MINTED = "(to be minted)"
# twine's warnings would otherwise reach stderr unmasked.
logging.getLogger("twine").addHandler(logging.NullHandler())


class _NameTaken(Transient):
    """Perhaps by our own upload: the listing can lag behind it."""


class _Resolver(auth.Private):
    """Says where twine would turn to trusted publishing, which it would start on at once."""

    def make_trusted_publishing_token(self) -> str:
        return _TO_BE_MINTED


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
    path = parts.path.rstrip("/").removesuffix("/legacy").removesuffix("/upload")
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
        self.trusted: TrustedPublishing | None = None
        """Set by the survey, if that is how we get in."""
        self._config, self._suffix, self._settings = config, suffix, settings
        self._is_pypi = _Resolver(config, auth.CredentialInput()).is_pypi()
        self._login: Login | None = None
        self._listings: dict[str, Mapping[str, Listed]] = {}
        usual = simple_url_for(self.url)
        devpi = [] if self._is_pypi else [usual.removesuffix("simple/") + "+simple/"]
        self.simple = SimpleApi(
            [simple_url] if simple_url else [usual, *devpi],
            settings,
            os.environ.get("TWINE_CERT") or True,
            self._login_for,
            settings.new_on_index,
            is_found=self._is_pypi and not simple_url,
        )

    @property
    def is_in_a_hurry(self) -> bool:
        return bool(self.trusted and self.trusted.is_single_use)

    def listing(self, project: str) -> Mapping[str, Listed]:
        """As it was when it was first asked for."""
        if (name := canonicalize_name(project)) not in self._listings:
            self._listings[name] = self.simple.listing(name)
        return self._listings[name]

    def survey(self, releases: Sequence[Release], gate: GateSettings) -> Survey:
        if self._given_login()[1] == _TO_BE_MINTED:
            try:
                self.trusted = TrustedPublishing(self.url, self._settings)
            except WorkError as error:
                raise self._no_credentials(error.message, error.hint) from None
        quota = None if self._suffix else self._settings.pypi_quota
        closes = self._is_pypi or (not self._suffix and gate.pypi_rules is not False)
        total, waiting, problems = 0, list[str](), list[str]()
        for release in releases:
            listing = self.listing(release.project)
            artifacts = [each.artifact for each in release.for_indexes]
            new = [each for each in artifacts if each.name not in listing]
            total += len(artifacts)
            waiting += (each.name for each in new)
            problems += index_rules.clashes(self.url, self.simple, listing, artifacts)
            if new and closes:
                problems += index_rules.closed_versions(self.url, listing, new)
            if new and quota is not None:
                problems += index_rules.over_quota(self.url, listing, new, quota)
        return Survey(total, waiting, problems)

    def sign_in(self) -> None:
        self._credentials()

    def finish(self) -> None:
        """An index shows each file as soon as it has it."""

    def _credentials(self) -> Login:
        return (auth.TOKEN_USERNAME, self.trusted.token()) if self.trusted else self._given_login()

    def _given_login(self) -> Login:
        if not self._login:
            names = (f"TWINE_USERNAME{self._suffix}", f"TWINE_PASSWORD{self._suffix}")
            user, password = (os.environ.get(name) or None for name in names)
            if password and not user and not self._config.get("username"):
                user = auth.TOKEN_USERNAME
            resolver = _Resolver(self._config, auth.CredentialInput(user, password))
            try:
                # A keyring's backend may make requests of its own.
                self._login = http.interruptible(
                    lambda: (resolver.username or "", resolver.password or ""),
                    self._settings.network_timeout,
                )
            except TwineException as error:
                raise self._no_credentials(str(error)) from None
            except TimeoutError as error:
                raise InfraError(f"the keyring failed for {self.url}: {error}") from None
            masking.learn(self._login[1])
        return self._login

    def _no_credentials(self, why: str, advice: str = "") -> WorkError:
        trusted = f", or set up trusted publishing. {advice}" if advice else "."
        return WorkError(
            f"there are no credentials for {self.url}: {why}",
            f"Set TWINE_PASSWORD{self._suffix}{trusted}",
        )

    def _login_for(self, url: str, is_asked_for: bool) -> Login | None:
        if self._is_pypi or urlsplit(url).hostname != urlsplit(self.url).hostname:
            return None
        return self._given_login() if is_asked_for else self._login

    def upload(self, path: Path, file: Shipment) -> None:
        artifact = file.artifact
        try:
            package = PackageFile.from_filename(str(path), None)
        except TwineException as error:
            raise WorkError(f"twine cannot read {path.name}: {error}") from None
        # PyPI refuses an attestation from anyone but a trusted publisher.
        if self.trusted and file.attestation:
            package.attestations = [json.loads(file.attestation)]
        # Another index may let us replace a file that has come since the survey.
        look_first = not self._is_pypi

        def attempt() -> None:
            nonlocal look_first
            if not (look_first and self._has_landed(artifact)):
                look_first = True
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
        if status == 403 and self.is_in_a_hurry and "invalid" in text.lower():
            raise WorkError(message, "The job's one token lasts 15 minutes. Retry the job.")
        raise WorkError(message, refusals.explain(status, text))

    def _post(self, package: PackageFile) -> requests.Response:
        repository = Repository(self.url, *self._credentials(), disable_progress_bar=True)
        repository.set_certificate_authority(os.environ.get("TWINE_CERT"))
        http.with_deadline(repository.session, self._settings.network_timeout)
        try:
            with redirect_stdout(io.StringIO()):
                return repository.upload(package, max_redirects=1)
        finally:
            repository.close()


def _text_of(response: requests.Response) -> str:
    return " ".join(html.fromstring(b"<p>" + response.content).text_content().split())
