"""The commands that install what was just promoted, from the store and from nowhere else."""

import shlex
from collections.abc import Sequence
from urllib.parse import urlsplit

from wheelyard.release.shipment import Release, version_of


def install_lines(releases: Sequence[Release], url: str) -> list[str]:
    releases = [each for each in releases if each.for_indexes]
    if not releases:
        return []
    chosen = _entry_points(releases)
    pins = [f"{each.name}=={version_of(each.for_indexes)}" for each in chosen]
    address = urlsplit(url)
    is_plain = address.scheme == "http" and address.hostname not in ("localhost", "127.0.0.1")
    source = ["--index-url", url, *(["--trusted-host", address.netloc] if is_plain else [])]
    needs = {name for each in chosen for name in each.needs(extras=False)}
    if needs <= {each.name for each in chosen}:
        pip = shlex.join(["pip", "install", *source, *pins])
    else:
        # With --extra-index-url, pip would be free to take a namesake from the other index.
        ours = shlex.join(["pip", "install", "--no-deps", *source, *pins])
        pip = f"{ours} && {shlex.join(['pip', 'install', *pins])}"
    return [
        "To install:",
        f"  {pip}",
        f"  {shlex.join(['uv', 'pip', 'install', '--index', url, *pins])}",
    ]


def _entry_points(releases: Sequence[Release]) -> list[Release]:
    """Those that no other needs, and what they need everywhere: uv wants pre-releases named."""
    needed = {name for each in releases for name in each.needs()}
    names = {each.name for each in releases} - needed or {releases[-1].name}
    for each in reversed(releases):
        if each.name in names:
            names |= each.needs(always=True)
    return [each for each in reversed(releases) if each.name in names]
