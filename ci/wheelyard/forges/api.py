"""The comment APIs of GitHub and GitLab."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlsplit

import requests

from wheelyard.errors import InfraError, WheelyardError
from wheelyard.record.run import CiContext
from wheelyard.system import process, terminal

_ATTEMPTS = 5
_TIMEOUT_SECONDS = 30
_LONGEST_WAIT_SECONDS = 900
_MAX_PAGES = 1000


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
class Forge:
    api: str
    headers: dict[str, str]
    comments_url: str
    edit_url: str
    edit_method: str
    login_field: str
    default_login: str = ""
    """Who a token is if it may not ask."""

    def own_login(self) -> str:
        try:
            return str(self._request("GET", f"{self.api}/user").json()[self.login_field])
        except NotAllowed:
            if not self.default_login:
                raise
            return self.default_login

    def comments(self) -> Iterator[Comment]:
        url = f"{self.comments_url}?per_page=100"
        for _ in range(_MAX_PAGES):
            response = self._request("GET", url)
            for each in response.json():
                author = each.get("user") or each.get("author") or {}
                yield Comment(each["id"], author.get(self.login_field, ""), each.get("body") or "")
            if page := response.headers.get("X-Next-Page"):
                url = f"{self.comments_url}?per_page=100&page={quote(page)}"
            elif not (url := response.links.get("next", {}).get("url", "")):
                return
            if urlsplit(url)[:2] != urlsplit(self.api)[:2]:
                raise InfraError(f"the next page is on another host, which gets no token: {url}")

    def create(self, body: str) -> None:
        self._request("POST", self.comments_url, {"body": body})

    def edit(self, comment: Comment, body: str) -> None:
        self._request(self.edit_method, f"{self.edit_url}/{comment.id}", {"body": body})

    def _request(self, method: str, url: str, body: Any = None) -> requests.Response:
        for attempt in range(_ATTEMPTS):
            wait: float = 2**attempt
            try:
                response = requests.request(
                    method,
                    url,
                    json=body,
                    headers=self.headers,
                    timeout=_TIMEOUT_SECONDS,
                    allow_redirects=False,
                )
            except requests.RequestException as error:
                problem, limited = f"{method} {url} failed: {error}", None
            else:
                if response.status_code < 300:
                    return response
                problem = f"{method} {url} answered {response.status_code}: {response.text[:200]}"
                limited = rate_limit_wait(response, attempt)
                if limited is None and response.status_code in (401, 403, 404):
                    raise NotAllowed(problem)
                if limited is None and response.status_code < 500:
                    break
            if limited is not None:
                if (wait := limited) > _LONGEST_WAIT_SECONDS:
                    break
                terminal.say(f"rate limited; waiting {wait:.0f} s")
            elif method == "POST":
                raise Unclear(problem)
            process.pause(wait)
        raise InfraError(problem, "Run the report again later.")


def rate_limit_wait(response: requests.Response, attempt: int) -> float | None:
    headers = response.headers
    if response.status_code not in (403, 429):
        return None
    if headers.get("Retry-After", "").isdigit():
        return float(headers["Retry-After"])
    for prefix in ("X-RateLimit", "RateLimit"):
        if (
            headers.get(f"{prefix}-Remaining") == "0"
            and headers.get(f"{prefix}-Reset", "").isdigit()
        ):
            return max(1.0, float(headers[f"{prefix}-Reset"]) - time.time())
    if response.status_code == 429 or "rate limit" in response.text.lower():
        return 60.0 * 2.0**attempt
    return None


def forge_for(ci: CiContext) -> Forge:
    get = os.environ.get
    if ci.system == "github":
        if not (token := get("GITHUB_TOKEN") or get("GH_TOKEN")):
            raise NotAllowed("GITHUB_TOKEN is not set")
        api = get("GITHUB_API_URL", "https://api.github.com").rstrip("/")
        issues = f"{api}/repos/{get('GITHUB_REPOSITORY')}/issues"
        headers = {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"}
        comments = f"{issues}/{ci.pull_request}/comments"
        return Forge(
            api, headers, comments, f"{issues}/comments", "PATCH", "login", "github-actions[bot]"
        )
    if not (token := get("GITLAB_TOKEN")):
        raise NotAllowed("GITLAB_TOKEN is not set, and the job's own token cannot write notes")
    api = get("CI_API_V4_URL", "https://gitlab.com/api/v4").rstrip("/")
    project = get("CI_MERGE_REQUEST_PROJECT_ID") or get("CI_PROJECT_ID")
    notes = f"{api}/projects/{project}/merge_requests/{ci.pull_request}/notes"
    return Forge(api, {"PRIVATE-TOKEN": token}, notes, notes, "PUT", "username")
