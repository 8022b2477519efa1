"""A client for a forge's comments, which each forge's file fills in."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit

import msgspec
import requests

from wheelyard.errors import InfraError, WheelyardError
from wheelyard.system import http, retry
from wheelyard.system.masking import mask

_ATTEMPTS = 5
_TIMEOUT_SECONDS = 30
_MAX_PAGES = 1000
_TRY_LATER = "Run the report again later."

Answer = TypeVar("Answer")


class NotAllowed(WheelyardError):
    """The token may not comment, as in a run for a fork."""


class Unclear(InfraError):
    """A new comment may or may not have been made."""


@dataclass(frozen=True)
class Comment:
    id: int
    author: str
    body: str


@dataclass(frozen=True)
class CommentApi:
    root: str
    headers: dict[str, str]
    comments_url: str
    edit_url: str
    edit_method: str
    author_field: str
    login_field: str
    default_login: str = ""
    """Who a token is if it may not ask."""

    def own_login(self) -> str:
        try:
            user = _decoded(self._request("GET", f"{self.root}/user"), dict[str, Any])
            return str(user.get(self.login_field, ""))
        except NotAllowed:
            if not self.default_login:
                raise
            return self.default_login

    def comments(self) -> Iterator[Comment]:
        url = f"{self.comments_url}?per_page=100"
        for _ in range(_MAX_PAGES):
            response = self._request("GET", url)
            for each in _decoded(response, list[dict[str, Any]]):
                author = each.get(self.author_field) or {}
                yield Comment(each["id"], author.get(self.login_field, ""), each.get("body") or "")
            if page := response.headers.get("X-Next-Page"):
                url = f"{self.comments_url}?per_page=100&page={quote(page)}"
            elif not (url := response.links.get("next", {}).get("url", "")):
                return
            if urlsplit(url)[:2] != urlsplit(self.root)[:2]:
                raise InfraError(f"the next page is on another host, which gets no token: {url}")

    def create(self, body: str) -> None:
        self._request("POST", self.comments_url, {"body": body})

    def edit(self, comment: Comment, body: str) -> None:
        self._request(self.edit_method, f"{self.edit_url}/{comment.id}", {"body": body})

    def _request(self, method: str, url: str, body: Any = None) -> requests.Response:
        attempts = count()
        return retry.retrying(
            lambda: self._attempt(method, url, body, next(attempts)), pause=1, attempts=_ATTEMPTS
        )

    def _attempt(self, method: str, url: str, body: Any, attempt: int) -> requests.Response:
        # To send a POST again could make a second comment.
        lost = Unclear if method == "POST" else retry.Transient
        try:
            with http.session(_TIMEOUT_SECONDS) as client:
                response = client.request(
                    method, url, json=body, headers=self.headers, allow_redirects=False
                )
        except requests.RequestException as error:
            raise lost(f"{method} {url} failed: {error}", _TRY_LATER) from None
        if response.status_code < 300:
            return response
        problem = f"{method} {url} answered {response.status_code}: {mask(response.text)[:200]}"
        if (wait := retry.rate_limit_wait(response, attempt)) is not None:
            raise retry.Transient(problem, _TRY_LATER, after=wait)
        if response.status_code in (401, 403, 404):
            raise NotAllowed(problem)
        if retry.is_transient(response.status_code):
            raise lost(problem, _TRY_LATER)
        raise InfraError(problem, "Check the API's address and the token.")


def _decoded(response: requests.Response, kind: type[Answer]) -> Answer:
    try:
        return msgspec.json.decode(response.content, type=kind)
    except msgspec.DecodeError as error:
        raise InfraError(
            f"{response.url} did not answer as a forge does: {error}", "Check the API's address."
        ) from None
