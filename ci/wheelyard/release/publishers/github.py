"""GitHub's releases. A new one stays a draft until it has every file, as immutable ones need."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

from msgspec import Struct

from wheelyard.config.settings import NetworkSettings
from wheelyard.errors import UsageError, WorkError
from wheelyard.record.run import Artifact
from wheelyard.release.publishers._forge_client import ForgeClient

_OURS = "<!-- wheelyard -->"
_ADVICE = "Set GITHUB_TOKEN to a token that may write the repository's contents (contents: write)."


class _Release(Struct):
    id: int
    tag_name: str
    upload_url: str
    draft: bool
    body: str | None = None
    immutable: bool = False


class _Asset(Struct):
    id: int
    name: str
    state: str
    label: str | None = None
    digest: str | None = None


class GitHubRelease:
    largest = 2 * 2**30 - 1

    def __init__(self, repository: str, network: NetworkSettings) -> None:
        if not (repository := repository or os.environ.get("GITHUB_REPOSITORY", "")):
            raise UsageError(
                "WY_RELEASE_ASSETS names no repository, and this is not a job on GitHub",
                "Write it as github:OWNER/REPOSITORY.",
            )
        root = (os.environ.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/")
        self.url, self._api = f"github:{repository}", f"{root}/repos/{repository}"
        self._network = network
        self._found: dict[str, _Release] = {}

    @cached_property
    def _client(self) -> ForgeClient:
        if not (token := os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN")):
            raise WorkError(f"there are no credentials for {self.url}", _ADVICE)
        headers = {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"}
        return ForgeClient(headers, self._network, _ADVICE)

    def has_tag(self, tag: str) -> bool:
        url = f"{self._api}/git/ref/tags/{quote(tag)}"
        return self._client.find(url, dict[str, Any]) is not None

    def is_closed(self, tag: str) -> bool:
        return bool((release := self._release(tag)) and release.immutable and not release.draft)

    def hashes(self, tag: str, artifacts: Sequence[Artifact]) -> dict[str, str]:
        assets = self._assets(release) if (release := self._release(tag)) else {}
        return {
            each.name: (asset.digest or "").removeprefix("sha256:")
            or self._client.sha256(f"{self._api}/releases/assets/{asset.id}")
            for each in artifacts
            if (asset := assets.get(each.name)) and asset.state == "uploaded"
        }

    def add(self, tag: str, path: Path, artifact: Artifact, *, is_prerelease: bool) -> None:
        if not (release := self._release(tag)):
            draft = {"tag_name": tag, "name": tag, "body": _OURS, "draft": True}
            release = self._found[tag] = self._client.send(
                "POST",
                f"{self._api}/releases",
                _Release,
                json=draft | {"prerelease": is_prerelease},
            )
        elif (half := self._assets(release).get(artifact.name)) and half.state != "uploaded":
            # An upload that failed has left its name behind.
            self._client.send("DELETE", f"{self._api}/releases/assets/{half.id}", dict[str, Any])
        with path.open("rb") as stream:
            self._client.send(
                "POST",
                release.upload_url.partition("{")[0],
                _Asset,
                # GitHub changes some characters of a name, and keeps a label as it is.
                params={"name": artifact.name, "label": artifact.name},
                headers={"Content-Type": "application/octet-stream"},
                data=stream if artifact.size else b"",
            )

    def finish(self, tag: str) -> None:
        """A draft that a person has made is theirs to publish."""
        if (release := self._release(tag)) and release.draft and _OURS in (release.body or ""):
            # With "legacy", a fix for an old series does not become the latest release.
            published = {"draft": False, "tag_name": tag, "make_latest": "legacy"}
            self._client.send(
                "PATCH", f"{self._api}/releases/{release.id}", _Release, json=published
            )

    def _release(self, tag: str) -> _Release | None:
        if tag not in self._found:
            found = self._client.find(f"{self._api}/releases/tags/{quote(tag)}", _Release)
            # Drafts are found only in the list.
            every = self._client.every(f"{self._api}/releases", list[_Release])
            if found := found or next((each for each in every if each.tag_name == tag), None):
                self._found[tag] = found
        return self._found.get(tag)

    def _assets(self, release: _Release) -> dict[str, _Asset]:
        assets = list(self._client.every(f"{self._api}/releases/{release.id}/assets", list[_Asset]))
        return {each.label or "": each for each in assets} | {each.name: each for each in assets}
