"""Requests to a forge's API. Each is tried once: its caller knows what is safe to repeat."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeVar
from urllib.parse import urljoin

import msgspec
import requests

from wheelyard.config.settings import NetworkSettings
from wheelyard.errors import InfraError, WorkError
from wheelyard.system import http, retry

_PAGE_SIZE = 100
_AGAIN = "Run the same command again."

Answer = TypeVar("Answer")


class NotFound(WorkError):
    """Or hidden from this token."""


@dataclass(frozen=True)
class ForgeClient:
    headers: Mapping[str, str]
    network: NetworkSettings
    advice: str
    """What a token that is refused may lack."""

    def send(self, method: str, url: str, kind: type[Answer], **options: Any) -> Answer:
        with self._response(method, url, **options) as response:
            try:
                return msgspec.json.decode(response.content or b"{}", type=kind)
            except msgspec.DecodeError as error:
                raise InfraError(
                    f"{url} did not answer as a forge does: {error}", "Check the API's address."
                ) from None

    def find(self, url: str, kind: type[Answer]) -> Answer | None:
        try:
            return self.send("GET", url, kind)
        except NotFound:
            return None

    def every(self, url: str, kind: type[list[Answer]]) -> Iterator[Answer]:
        for number in count(1):
            page = self.send("GET", url, kind, params={"per_page": _PAGE_SIZE, "page": number})
            yield from page
            if len(page) < _PAGE_SIZE:
                return

    def sha256(self, url: str) -> str:
        """Empty if there is no such file."""
        digest, wanted = hashlib.sha256(), {"Accept": "application/octet-stream"}
        try:
            with self._response("GET", url, headers=wanted, stream=True) as response:
                for chunk in response.iter_content(2**20):
                    digest.update(chunk)
        except NotFound:
            return ""
        return digest.hexdigest()

    @contextmanager
    def _response(
        self, method: str, url: str, headers: Mapping[str, str] = {}, **options: Any
    ) -> Iterator[requests.Response]:
        try:
            with http.session(self.network.network_timeout) as session:
                response = session.request(
                    method,
                    url,
                    headers={**self.headers, **headers},
                    allow_redirects=False,
                    **options,
                )
                if response.is_redirect and options.get("stream"):
                    # Files lie on another host, which must not get the token.
                    response = session.get(urljoin(url, response.headers["Location"]), stream=True)
                self._require_success(f"{method} {url}", response)
                yield response
        except requests.RequestException as error:
            raise retry.Transient(f"{method} {url} failed: {error}", _AGAIN) from None

    def _require_success(self, what: str, response: requests.Response) -> None:
        if (status := response.status_code) < 300:
            return
        problem = f"{what} answered {status}: {response.text[:200]}"
        wait = retry.rate_limit_wait(response, 0)
        if wait is not None or retry.is_transient(status):
            raise retry.Transient(problem, _AGAIN, after=wait)
        hint = "The repository may have moved: name it anew." if status < 400 else self.advice
        raise (NotFound if status == 404 else WorkError)(problem, hint)
