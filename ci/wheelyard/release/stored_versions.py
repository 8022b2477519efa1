"""Versions, read from the names of folders and files."""

from collections.abc import Iterable

from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version


def versions_in(names: Iterable[str]) -> list[Version]:
    versions = []
    for name in names:
        try:
            versions.append(Version(name))
        except ValueError:
            continue
    return versions


def version_of_file(name: str) -> Version | None:
    try:
        return (
            parse_wheel_filename(name)[1]
            if name.endswith(".whl")
            else parse_sdist_filename(name)[1]
        )
    except ValueError:
        return None
