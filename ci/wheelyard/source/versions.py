"""Nightly versions, and what tags say about releases."""

import re
from collections.abc import Iterable, Sequence

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version


def nightly_name(pattern: str, name: str, *, is_main: bool = True) -> str:
    """`{name}-nightly` renames every wheel. A plain name is only for the project's own."""
    if "{name}" in pattern:
        return name and pattern.replace("{name}", name)
    return pattern if pattern and is_main else name


def nightly_version(source: Version, date: str, bump: str, released: Iterable[Version]) -> Version:
    base = _without_dev(source)
    if bump in ("patch", "minor"):
        base = _next_release(base, bump)
    elif bump == "auto":
        # A candidate for this release counts too: a dev version of the release sorts below it.
        passed = [
            each
            for each in released
            if not each.is_devrelease
            and Version(each.base_version) == Version(base.base_version)
            and each > Version(f"{base}.dev{date}")
        ]
        if passed:
            base = _successor(max(passed))
    return Version(f"{base}.dev{date}")


def _without_dev(version: Version) -> Version:
    pre = f"{version.pre[0]}{version.pre[1]}" if version.pre else ""
    post = f".post{version.post}" if version.post is not None else ""
    return Version(
        _spelled(version, (*version.release, 0, 0)[: max(3, len(version.release))]) + pre + post
    )


def _successor(version: Version) -> Version:
    if not version.pre:
        return _next_release(version, "patch")
    return _without_dev(Version(f"{version.base_version}{version.pre[0]}{version.pre[1] + 1}"))


def _next_release(version: Version, part: str) -> Version:
    if part == "minor":
        return Version(_spelled(version, (version.major, version.minor + 1, 0)))
    return Version(_spelled(version, (version.major, version.minor, version.micro + 1)))


def _spelled(version: Version, release: tuple[int, ...]) -> str:
    return (f"{version.epoch}!" if version.epoch else "") + ".".join(map(str, release))


def tag_versions(tags: Iterable[str], project: str) -> set[Version]:
    """Reads v1.3.0, 1.3.0, release-1.3.0 and PROJECT-1.3.0, but not another project's tags."""
    own = {"", "release", "releases", "rel", "version", canonicalize_name(project)}
    versions = set()
    for tag in tags:
        for found in re.finditer(r"(?:^|[-_/@])[vV]?(?=\d)", tag):
            if canonicalize_name(tag[: found.start()]) in own:
                try:
                    versions.add(Version(tag[found.end() :]))
                except InvalidVersion:
                    continue
    return versions


def tags_naming(project: str, version: str, tags: Sequence[str]) -> list[str]:
    """A tag counts if it ends in the version, as in v1.3.0 or REL_1_3_0."""
    public = Version(version).public
    spelled = re.compile(
        r"(?<![\d.])(?<!\d[_-])" + "[._-]".join(map(re.escape, public.split("."))) + "$"
    )
    named = {Version(version), Version(public)}
    return [tag for tag in tags if named & tag_versions([tag], project) or spelled.search(tag)]
