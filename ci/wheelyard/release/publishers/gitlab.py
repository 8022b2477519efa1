"""GitLab's releases. They hold only links, so the files go into the project's generic packages."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

from msgspec import Struct
from packaging.utils import canonicalize_name

from wheelyard.config.settings import NetworkSettings
from wheelyard.errors import UsageError, WorkError
from wheelyard.record.run import Artifact
from wheelyard.release.publishers._forge_client import ForgeClient
from wheelyard.release.store import SECOND_BUILD

_ADVICE = "Run it in the project's own CI job, or set GITLAB_TOKEN to a token with the api scope."


class _Link(Struct):
    name: str
    url: str


class _Assets(Struct):
    links: list[_Link] = []


class _Release(Struct):
    assets: _Assets


class GitLabRelease:
    largest = 5 * 2**30

    def __init__(self, project: str, network: NetworkSettings) -> None:
        self._is_own = not project
        if not (project := project or os.environ.get("CI_PROJECT_ID", "")):
            raise UsageError(
                "WY_RELEASE_ASSETS names no project, and this is not a job on GitLab",
                "Write it as gitlab:GROUP/PROJECT.",
            )
        root = (os.environ.get("CI_API_V4_URL") or "https://gitlab.com/api/v4").rstrip("/")
        self.url, self._api = f"gitlab:{project}", f"{root}/projects/{quote(project, safe='')}"
        self._network = network

    @cached_property
    def _client(self) -> ForgeClient:
        for variable, header in (("GITLAB_TOKEN", "PRIVATE-TOKEN"), ("CI_JOB_TOKEN", "JOB-TOKEN")):
            if token := os.environ.get(variable):
                return ForgeClient({header: token}, self._network, _ADVICE)
        raise WorkError(f"there are no credentials for {self.url}", _ADVICE)

    def has_tag(self, tag: str) -> bool:
        # Not every GitLab lets a job's token read tags.
        if self._is_own and os.environ.get("CI_COMMIT_TAG") == tag:
            return True
        url = f"{self._api}/repository/tags/{quote(tag, safe='')}"
        return self._client.find(url, dict[str, Any]) is not None

    def is_closed(self, tag: str) -> bool:
        return False

    def hashes(self, tag: str, artifacts: Sequence[Artifact]) -> dict[str, str]:
        release = self._client.find(self._release_url(tag), _Release)
        links = {each.name: each.url for each in release.assets.links} if release else {}
        found = {}
        for each in artifacts:
            url = self._file_url(each)
            if links.get(each.name, url) != url:
                raise WorkError(
                    f"{self.url} has a link named {each.name} in {tag}, to {links[each.name]}",
                    "Remove that link, or rename it.",
                )
            # A package takes a second file of one name, and then serves that in place of the first.
            stored = self._client.sha256(url)
            if stored and (each.name in links or stored != each.sha256):
                found[each.name] = stored
        return found

    def add(self, tag: str, path: Path, artifact: Artifact, *, is_prerelease: bool) -> None:
        if not (stored := self._client.sha256(url := self._file_url(artifact))):
            with path.open("rb") as stream:
                self._client.send("PUT", url, dict[str, Any], data=stream if artifact.size else b"")
        elif stored != artifact.sha256:
            raise WorkError(f"{url} has other bytes", SECOND_BUILD)
        release = self._client.find(self._release_url(tag), _Release) or self._client.send(
            "POST", f"{self._api}/releases", _Release, json={"tag_name": tag}
        )
        if all(each.name != artifact.name for each in release.assets.links):
            link = {"name": artifact.name, "url": url, "link_type": "package"}
            self._client.send("POST", f"{self._release_url(tag)}/assets/links", _Link, json=link)

    def finish(self, tag: str) -> None:
        """It has no drafts."""

    def _release_url(self, tag: str) -> str:
        return f"{self._api}/releases/{quote(tag, safe='')}"

    def _file_url(self, artifact: Artifact) -> str:
        parts = (canonicalize_name(artifact.project), artifact.version, artifact.name)
        return f"{self._api}/packages/generic/{'/'.join(map(quote, parts))}"
