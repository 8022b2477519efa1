"""What an index's listing shows that it would refuse."""

import time
from collections.abc import Iterator, Mapping, Sequence

from packaging.version import Version

from wheelyard.record.run import Artifact
from wheelyard.release.publishers.simple_api import Listed, SimpleApi
from wheelyard.release.store import SECOND_BUILD
from wheelyard.release.stored_versions import version_of_file
from wheelyard.system import terminal
from wheelyard.system.units import format_size

_QUOTA_WARNING_RELEASES = 14
_DAYS_OPEN = 14
_SECONDS_IN_A_DAY = 86_400

Listing = Mapping[str, Listed]


def clashes(
    url: str, simple: SimpleApi, listing: Listing, artifacts: Sequence[Artifact]
) -> Iterator[str]:
    names = {listed.sha256: name for name, listed in listing.items()}
    for artifact in artifacts:
        if listed := listing.get(artifact.name):
            if not simple.has(listed, artifact):
                yield f"{url} has {artifact.name} with other bytes.\n{SECOND_BUILD}"
        elif twin := names.get(artifact.sha256):
            yield f"{url} has the bytes of {artifact.name} under the name {twin}."


def closed_versions(url: str, listing: Listing, new: Sequence[Artifact]) -> Iterator[str]:
    versions = {Version(each.version) for each in new}
    closed = time.time() - _DAYS_OPEN * _SECONDS_IN_A_DAY
    for name, listed in listing.items():
        if (
            listed.uploaded
            and listed.uploaded.timestamp() < closed
            and (version := version_of_file(name)) in versions
        ):
            yield (
                f"{url} has had {new[0].project} {version} since {listed.uploaded:%Y-%m-%d}, "
                f"and PyPI adds no files to a release older than {_DAYS_OPEN} days.\n"
                "Publish a new version, such as a .post1. "
                "For an index without this rule, set WY_PYPI_RULES=0."
            )
            return


def over_quota(url: str, listing: Listing, new: Sequence[Artifact], quota: int) -> Iterator[str]:
    adding = sum(each.size for each in new)
    left = quota - sum(listed.size for listed in listing.values()) - adding
    advice = "Delete old nightlies there, or ask for more room and raise WY_PYPI_QUOTA."
    if left < 0:
        over = f"{format_size(-left)} over the project's quota for {new[0].project}"
        yield f"{url} would be {over}.\n{advice}"
        return
    forecast = (
        f"{url}: {format_size(left)} of the quota of {new[0].project} will be left, "
        f"room for {left // adding:,} more like this"
    )
    if left // adding < _QUOTA_WARNING_RELEASES:
        terminal.warn(f"{forecast}. {advice}")
    else:
        terminal.say(forecast)
