"""Trusted publishing: a CI job's identity, exchanged for a token that lasts 15 minutes."""

import json
import os
import time
from functools import cached_property, partial
from typing import TypeVar
from urllib.parse import urljoin

import id as ambient
import msgspec
import requests
import urllib3

from wheelyard.config.settings import NetworkSettings
from wheelyard.errors import InfraError, WorkError
from wheelyard.system import http, masking
from wheelyard.system.retry import Transient, is_transient, retry_after, retrying

_RENEW_AFTER_SECONDS = 600
_AGAIN = "Run the job again."
_MEANINGS = {
    "invalid-publisher": "Add a trusted publisher for this repository, workflow and environment.",
    "invalid-reuse-token": "A job's identity works once. Retry the job, and promote once in it.",
    "invalid-token": f"The job's identity may have expired. {_AGAIN}",
}

Answer = TypeVar("Answer")


class _Audience(msgspec.Struct):
    audience: str


class _Error(msgspec.Struct):
    code: str = ""
    description: str = ""


class _Minted(msgspec.Struct):
    token: str = ""
    errors: list[_Error] = []


def identity_token(audience: str, network: NetworkSettings) -> str:
    advice = (
        "On GitHub, give the job `id-token: write`. "
        f"On GitLab, give it `id_tokens: {{{audience.upper()}_ID_TOKEN: {{aud: {audience}}}}}`."
    )

    def attempt() -> str | None:
        try:
            detect = partial(ambient.detect_credential, audience)
            return http.interruptible(detect, network.network_timeout)
        except (ambient.IdentityError, urllib3.exceptions.HTTPError, TimeoutError) as error:
            # The library has one class for a missing variable and for a request that failed.
            if isinstance(error, ambient.IdentityError) and "token request" not in str(error):
                raise WorkError(f"this job has no identity token: {error}", advice) from None
            raise Transient(f"the job's identity token did not come: {error}", _AGAIN) from None

    if not (token := retrying(attempt, pause=network.retry_pause)):
        raise WorkError("this is not a CI job that has an identity token", advice)
    masking.learn(token)
    return token


class TrustedPublishing:
    """Making one only asks for the job's identity. `token` is what the index notices."""

    def __init__(self, upload_url: str, network: NetworkSettings) -> None:
        self._url, self._network = upload_url, network
        self._audience = self._ask("audience", _Audience).audience
        self._identity = identity_token(self._audience, network)
        self._token, self._renew_at = "", 0.0

    @cached_property
    def issuer(self) -> str:
        return str(json.loads(ambient.decode_oidc_token(self._identity)[1]).get("iss", ""))

    @cached_property
    def is_single_use(self) -> bool:
        """GitLab gives a job one identity, in a variable, and an index takes each only once."""
        return self._identity in os.environ.values()

    def token(self) -> str:
        if not self._token or (time.monotonic() >= self._renew_at and not self.is_single_use):
            minted = retrying(self._mint, pause=self._network.retry_pause)
            if not minted.token:
                said = "; ".join(f"{each.code}: {each.description}" for each in minted.errors)
                meanings = (_MEANINGS[e.code] for e in minted.errors if e.code in _MEANINGS)
                raise WorkError(
                    f"{self._url} refused trusted publishing: {said}",
                    next(meanings, "Check the project's trusted publisher."),
                )
            masking.learn(minted.token)
            self._token, self._renew_at = minted.token, time.monotonic() + _RENEW_AFTER_SECONDS
        return self._token

    def _mint(self) -> _Minted:
        # Each attempt has a new identity: one whose reply was lost has used up the last.
        identity = identity_token(self._audience, self._network)
        return self._request("mint-token", _Minted, {"token": identity})

    def _ask(self, name: str, kind: type[Answer]) -> Answer:
        return retrying(partial(self._request, name, kind), pause=self._network.retry_pause)

    def _request(self, name: str, kind: type[Answer], body: dict[str, str] | None = None) -> Answer:
        url = urljoin(self._url, f"/_/oidc/{name}")
        try:
            with http.session(self._network.network_timeout) as session:
                session.verify = os.environ.get("TWINE_CERT") or True
                method = "POST" if body else "GET"
                response = session.request(method, url, json=body, allow_redirects=False)
        except requests.RequestException as error:
            raise Transient(f"trusted publishing failed at {url}: {error}", _AGAIN) from None
        problem = f"trusted publishing failed: {url} answered {response.status_code}"
        if is_transient(response.status_code):
            raise Transient(problem, _AGAIN, after=retry_after(response.headers))
        try:
            return msgspec.json.decode(response.content, type=kind)
        except msgspec.DecodeError:
            raise InfraError(f"{problem}: {response.text[:200]}", _AGAIN) from None
