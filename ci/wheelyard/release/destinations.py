"""Where a release goes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from wheelyard.config.settings import Settings
from wheelyard.errors import WorkError
from wheelyard.release.local import LocalStore
from wheelyard.release.store import Store

if TYPE_CHECKING:
    from wheelyard.release.package_index import PackageIndex


def open_store(uri: str, settings: Settings) -> Store:
    if not uri.startswith("gs://"):
        return LocalStore(Path(uri))
    from wheelyard.release.gcs import GcsStore

    return GcsStore(uri, settings.network_timeout, settings.retry_pause)


@dataclass(frozen=True)
class Destinations:
    settings: Settings
    output: Path

    def rehearsal(self) -> "Destinations":
        """The same release, kept inside the output folder whatever the envs say."""
        local = replace(
            self.settings,
            staging_uri=str(self.output / "store/staging"),
            final_uri=str(self.output / "store/final"),
            latest_uri="",
            pypi_enable=False,
            extra_indexes=(),
        )
        return Destinations(local, self.output)

    @cached_property
    def staging(self) -> Store:
        return open_store(self.settings.staging_uri, self.settings)

    @cached_property
    def final(self) -> Store:
        return open_store(self.settings.final_uri, self.settings)

    @cached_property
    def latest(self) -> Store:
        return (
            open_store(self.settings.latest_uri, self.settings)
            if self.settings.latest_uri
            else self.final
        )

    @cached_property
    def indexes(self) -> list["PackageIndex"]:
        if not self.settings.has_index:
            return []
        from wheelyard.release.package_index import indexes_of

        return indexes_of(self.settings)

    @property
    def public_places(self) -> list[str]:
        """Those that a promotion writes to."""
        stores = filter(None, (self.settings.final_uri, self.settings.latest_uri))
        return [*stores, *(index.url for index in self.indexes)]

    def require_allowed(self, places: Iterable[str], *, dirty: bool = False) -> None:
        for place in places:
            if self.settings.no_upload and not Path(place).is_relative_to(self.output):
                raise WorkError(
                    f"uploads are turned off, so nothing goes to {place}",
                    "Drop the no_upload env, or set WY_NO_UPLOAD=0.",
                )
            if dirty and "://" in place:
                raise WorkError(
                    f"nothing that was built from a dirty tree goes to {place}",
                    "Untracked files may be private. Commit or ignore them and build again. "
                    "A folder that is not in git counts as dirty.",
                )

    def released(self, project: str) -> Iterator[Version]:
        """Indexes come first: they can be read without credentials."""
        for index in self.indexes:
            yield from filter(None, map(version_of_file, index.listing(project)))
        yield from versions_in(self.final.folders(canonicalize_name(project)))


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
