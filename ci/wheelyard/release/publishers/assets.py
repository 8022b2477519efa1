"""A forge's release as a destination: every file of a tagged set becomes one of its assets."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol, TypeVar

from packaging.version import Version

from wheelyard.config.settings import GateSettings, ReleaseSettings
from wheelyard.errors import WorkError
from wheelyard.record.run import Artifact
from wheelyard.release.publishers.github import GitHubRelease
from wheelyard.release.publishers.gitlab import GitLabRelease
from wheelyard.release.publishers.publisher import Survey
from wheelyard.release.shipment import Release, Shipment
from wheelyard.release.store import SECOND_BUILD
from wheelyard.source.versions import tags_naming
from wheelyard.system import terminal
from wheelyard.system.retry import retrying
from wheelyard.system.units import format_size

Result = TypeVar("Result")


class ForgeRelease(Protocol):
    """Each call may raise Transient, and may then be made again."""

    url: str
    largest: int

    def has_tag(self, tag: str) -> bool: ...

    def is_closed(self, tag: str) -> bool:
        """Whether its release takes no more files."""

    def hashes(self, tag: str, artifacts: Sequence[Artifact]) -> dict[str, str]:
        """The SHA-256 of each of these names that the release has."""

    def add(self, tag: str, path: Path, artifact: Artifact, *, is_prerelease: bool) -> None:
        """Makes the release too, if there is none."""

    def finish(self, tag: str) -> None: ...


def assets_of(settings: ReleaseSettings) -> list["Assets"]:
    kinds: dict[str, Callable[[str, ReleaseSettings], ForgeRelease]] = {
        "github": GitHubRelease,
        "gitlab": GitLabRelease,
    }
    entries = (each.partition(":") for each in dict.fromkeys(settings.release_assets))
    return [Assets(kinds[name](repository, settings), settings) for name, _, repository in entries]


class Assets:
    is_in_a_hurry = False

    def __init__(self, forge: ForgeRelease, settings: ReleaseSettings) -> None:
        self.url, self._forge, self._pause = forge.url, forge, settings.retry_pause
        self._tag, self._is_prerelease = "", False

    def survey(self, releases: Sequence[Release], gate: GateSettings) -> Survey:
        if any(Version(each.version).is_devrelease for each in releases):
            terminal.say(f"{self.url} gets nothing: a nightly has no tag")
            return Survey(0, (), ())
        tags = [
            (tag, each)
            for each in reversed(releases)
            for tag in tags_naming(each.project, each.version, each.commit_tags)
        ]
        # Files that were built elsewhere come with no commit, and so with no tags.
        tag, named = tags[0] if tags else (f"v{Version(releases[-1].version).public}", releases[-1])
        self._tag, self._is_prerelease = tag, Version(named.version).is_prerelease
        if not self._patiently(lambda: self._forge.has_tag(tag)):
            raise WorkError(
                f"{self.url} has no tag {tag}, or does not show it to this token",
                "Push the tag. Release assets go only to a tag that is there.",
            )
        artifacts = list({a.name: a for each in releases for a in each.artifacts}.values())
        there = self._patiently(lambda: self._forge.hashes(tag, artifacts))
        problems = [self._clash(a) for a in artifacts if there.get(a.name, a.sha256) != a.sha256]
        waiting = [each for each in artifacts if each.name not in there]
        problems += (
            f"{each.name} is over {format_size(self._forge.largest)}, the limit of {self.url}."
            for each in waiting
            if each.size > self._forge.largest
        )
        is_closed = self._patiently(lambda: self._forge.is_closed(tag))
        if waiting and is_closed:
            problems.append(
                f"{self.url} has published {tag} as immutable, and takes no more files for it.\n"
                "Leave the next release as a draft until its files are up, or make none."
            )
        return Survey(len(artifacts), [each.name for each in waiting], problems)

    def sign_in(self) -> None:
        """The survey has used the token already."""

    def upload(self, path: Path, file: Shipment) -> None:
        artifact = file.artifact

        def attempt() -> None:
            # An upload whose reply was lost may have been taken all the same.
            there = self._forge.hashes(self._tag, [artifact]).get(artifact.name)
            if there is None:
                self._forge.add(self._tag, path, artifact, is_prerelease=self._is_prerelease)
            elif there != artifact.sha256:
                raise WorkError(self._clash(artifact))

        self._patiently(attempt)

    def finish(self) -> None:
        if self._tag:
            self._patiently(lambda: self._forge.finish(self._tag))

    def _clash(self, artifact: Artifact) -> str:
        return f"{self.url} has {artifact.name} with other bytes.\n{SECOND_BUILD}"

    def _patiently(self, attempt: Callable[[], Result]) -> Result:
        return retrying(attempt, pause=self._pause)
