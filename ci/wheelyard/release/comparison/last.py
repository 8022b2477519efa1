"""Finds the last release at each destination, and reads as little of it as will do."""

import tempfile
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.version import Version

from wheelyard.errors import UsageError
from wheelyard.record.run import Artifact
from wheelyard.release import manifest as manifests
from wheelyard.release.comparison.slots import Wheel, wheel_of
from wheelyard.release.destinations import Destinations
from wheelyard.release.store import Store
from wheelyard.release.stored_versions import version_of_file, versions_in
from wheelyard.system import terminal
from wheelyard.wheel.module_names import extension_modules
from wheelyard.wheel.name import WheelName

if TYPE_CHECKING:
    from wheelyard.release.publishers.package_index import PackageIndex
    from wheelyard.release.publishers.simple_api import Listed

_LOOKED_BACK = 10
"""How many versions may be yanked, or have no wheel, before none is compared."""


@dataclass(frozen=True)
class Choice:
    """Which version counts as the last."""

    version: Version
    is_nightly: bool
    is_preview: bool = False
    """For a pull request, whose version has often not been raised yet."""

    @staticmethod
    def below(version: str) -> "Choice":
        return Choice(Version(version), Version(version).is_devrelease)

    def ranked(self, versions: Collection[Version]) -> list[Version]:
        """A fix to an old series is held to that series. Each kind prefers its own."""
        ours = Version(self.version.public)
        if self.is_preview:
            base = Version(ours.base_version)
            older = [v for v in versions if Version(v.base_version) <= base and not self.is_nightly]
            older = older or list(versions)
        else:
            older = [each for each in versions if Version(each.public) < ours]

        def fitness(each: Version) -> tuple[object, ...]:
            kind = each.is_devrelease if self.is_nightly else not each.is_prerelease
            return kind, Version(each.public), each.local == self.version.local, each

        fitting = (each for each in older if self.is_nightly or not each.is_devrelease)
        return sorted(fitting, key=fitness, reverse=True)[:_LOOKED_BACK]


@dataclass(frozen=True)
class Last:
    version: Version
    destination: str
    wheels: Sequence[Wheel]
    is_owed_in_full: bool
    """False for a first nightly, and for files that are added to a version that is out."""


def last_releases(project: str, choice: Choice, destinations: Destinations) -> Iterator[Last]:
    final = destinations.final
    folders = {
        version: f"{project}/{name}"
        for name in destinations.stored_folders(project)
        for version in versions_in([name])
    }
    yield from _last(choice, final.uri, folders, lambda each: _stored(final, folders[each]))
    for index in destinations.indexes:
        files: dict[Version, dict[str, Listed]] = {}
        for name, listed in index.listing(project).items():
            if version := version_of_file(name):
                files.setdefault(Version(version.public), {})[name] = listed
        yield from _last(choice, index.url, files, partial(_listed, index, files))


def _last(
    choice: Choice,
    destination: str,
    versions: Collection[Version],
    wheels_of: Callable[[Version], list[Wheel]],
) -> Iterator[Last]:
    ours = Version(choice.version.public)
    is_out = not choice.is_preview and any(Version(each.public) == ours for each in versions)
    for version in choice.ranked(versions):
        if wheels := wheels_of(version):
            is_alike = version.is_devrelease == choice.is_nightly
            yield Last(version, destination, wheels, is_alike and not is_out)
            return


def _stored(store: Store, folder: str) -> list[Wheel]:
    try:
        manifest = manifests.read(store, folder)
    except UsageError as error:
        terminal.warn(f"an older version is compared with, as {error.message}")
        return []
    artifacts = (
        [each.artifact for each in manifest.files if each.yanked is None] if manifest else []
    )
    return [
        replace(wheel_of(each), modules=cache(partial(_stored_modules, store, folder, each)))
        for each in artifacts
        if each.kind == "wheel"
    ]


def _stored_modules(store: Store, folder: str, artifact: Artifact) -> Collection[str] | None:
    if artifact.modules is not None or not store.stat(name := f"{folder}/{artifact.name}"):
        return artifact.modules
    with tempfile.TemporaryDirectory() as scratch, suppress(zipfile.BadZipFile):
        store.download(name, copy := Path(scratch, "wheel"))
        with zipfile.ZipFile(copy) as archive:
            return extension_modules(archive.namelist())
    return None


def _listed(
    index: "PackageIndex", files: dict[Version, dict[str, "Listed"]], version: Version
) -> list[Wheel]:
    def wheel(name: str, listed: "Listed") -> Wheel:
        contents = cache(partial(index.simple.zip_listing, listed.url))
        return Wheel(
            WheelName.parse(name),
            size=lambda: listed.size or contents().size,
            modules=lambda: (
                None if (names := contents().names) is None else extension_modules(names)
            ),
            requires_python=listed.requires_python,
        )

    usable = (each for each in files[version].items() if not each[1].yanked)
    return [wheel(name, listed) for name, listed in usable if name.endswith(".whl")]
