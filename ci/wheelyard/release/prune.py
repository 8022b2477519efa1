"""Removes old nightlies, and old staging."""

import re
import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import dropwhile

from packaging.version import Version

from wheelyard.release import manifest as manifests
from wheelyard.release import mirror, withdrawal
from wheelyard.release.destinations import Destinations
from wheelyard.release.manifest import Manifest
from wheelyard.release.pages import index
from wheelyard.release.preflight import refuse
from wheelyard.release.store import Store, in_parallel
from wheelyard.release.stored_versions import versions_in
from wheelyard.wheel.name import WheelName

_STAGED = re.compile(
    r"([^/]+/[^/]+/[^/]+)/(files/[0-9a-f]{64}/[^/]+|receipts/[^/]+\.json|sealed\.json)"
)
_DATE = re.compile(r"20\d{6}")
# The parts of a local label that name a commit, a day or a build, as in +g1a2b3c4.d20260102.
_CHANGES_NIGHTLY = re.compile(
    r"(g|git|h|hg|sha|r|rev)?[0-9a-f]{7,}|g(?!cc\d\d?$)[0-9a-f]{3,}|r\d+|dirty"
)


def _variant_of(version: str) -> tuple[str, ...]:
    """What is left of the local label without them: `cu124`, `rocm6.1`."""
    parts = (Version(version).local or "").split(".")
    lasting = (each for each in parts if each and not _CHANGES_NIGHTLY.fullmatch(each))
    # A number is a count of commits, unless it continues a name.
    return tuple(dropwhile(str.isdecimal, lasting))


def _night_of(version: Version) -> str:
    """A date is one night, whatever versions and variants it saw."""
    date = _DATE.match(str(version.dev))
    return date[0] if date else version.public


def choose(
    nightlies: Iterable[Manifest], keep: int, mirrored: Sequence[str]
) -> dict[Manifest, list[str]]:
    """The names to delete from each version."""
    doomed = {}
    covered: set[object] = set()
    ages: dict[str, int] = {}
    for manifest in sorted(nightlies, key=lambda m: Version(m.version), reverse=True):
        age = ages.setdefault(_night_of(Version(manifest.version)), len(ages))
        is_mirrored = any(mirror.is_same_version(manifest.version, each) for each in mirrored)
        platforms = {
            name: {(tag, _variant_of(artifact.version)) for tag in WheelName.parse(name).tags}
            for name, artifact in manifest.artifacts.items()
            if artifact.kind == "wheel"
        }
        is_old = age >= keep and not is_mirrored
        # A platform whose builds have been failing keeps the last wheel that it got.
        names = [n for n in manifest.artifacts if is_old and platforms.get(n, set()) <= covered]
        names += manifest.withdrawing
        if names or (is_old and not manifest.files):
            doomed[manifest] = names
        covered.update(*platforms.values())
    return doomed


def old_nightlies(destinations: Destinations, project: str, keep: int) -> dict[Manifest, list[str]]:
    final = destinations.final
    folders = [
        f"{project}/{name}"
        for name in final.folders(project)
        if any(v.is_devrelease for v in versions_in([name]))
    ]
    found = zip(
        folders, in_parallel(lambda folder: manifests.read(final, folder), folders), strict=True
    )
    nightlies = [manifest for folder, manifest in found if manifest and manifest.folder == folder]
    mirrors = (manifests.read(destinations.latest, f"{project}/{name}") for name in mirror.FOLDERS)
    return choose(nightlies, keep, [each.version for each in mirrors if each])


def paths_of(doomed: Mapping[Manifest, Sequence[str]]) -> list[str]:
    return [f"{manifest.folder}/{name}" for manifest, names in doomed.items() for name in names]


def delete_nightlies(store: Store, doomed: Mapping[Manifest, Sequence[str]]) -> None:
    refuse(list(index.strangers(store, ())))
    store.clear_leftovers()
    withdrawal.withdraw(store, {manifest.folder: names for manifest, names in doomed.items()})


def old_staging(store: Store, project: str, seconds: float) -> list[str]:
    """Whole sets to which nothing has been written for that long. Receipts come first."""
    sets: dict[str, dict[str, float]] = {}
    for name, written in store.files(project):
        if (found := _STAGED.fullmatch(name)) and versions_in([name.split("/")[1]]):
            sets.setdefault(found[1], {})[name] = written
    old = (files for files in sets.values() if max(files.values()) < time.time() - seconds)
    return sorted(
        (name for files in old for name in files), key=lambda n: ("/receipts/" not in n, n)
    )


def delete_staged(store: Store, names: Sequence[str]) -> None:
    store.clear_leftovers()
    in_parallel(store.delete, names)
