"""`stamp`: works out every new wheel's name before it writes the first."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from wheelyard.errors import UsageError
from wheelyard.source.versions import nightly_version
from wheelyard.wheel.stamp import Stamp, for_tags, name_of, stamp


@dataclass(frozen=True)
class Nightly:
    date: str | None
    """None is today in UTC."""
    bump: str


def stamp_wheels(
    wheels: Sequence[Path],
    folder: Path,
    change: Stamp,
    tags: tuple[str, ...],
    nightly: Nightly | None,
) -> Iterator[Path]:
    today = datetime.datetime.now(datetime.UTC).strftime("%Y%m%d")
    wanted: dict[Path, tuple[Path, Stamp]] = {}
    for wheel in dict.fromkeys(wheels):
        old, version = name_of(wheel), change.version
        if nightly:
            source = Version(version or old.version)
            version = str(nightly_version(source, nightly.date or today, nightly.bump, ()))
        for each in for_tags(replace(change, version=version), wheel, tags):
            result = folder / str(each.applied_to(old))
            if result in wanted or (result.exists() and any(map(result.samefile, wheels))):
                raise UsageError(
                    f"{result} would replace an input, or another result",
                    "Choose another output folder. Variants of one version each need their own.",
                )
            wanted[result] = wheel, each
    for wheel, each in wanted.values():
        yield stamp(wheel, folder, each)
