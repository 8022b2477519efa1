"""Where a release goes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelyard.config.settings import ReleaseSettings
from wheelyard.errors import WorkError
from wheelyard.release import rehearsal
from wheelyard.release.store import Store
from wheelyard.release.stored_versions import version_of_file, versions_in
from wheelyard.release.stores import open_store, scheme_of

if TYPE_CHECKING:
    from wheelyard.release.publishers.package_index import PackageIndex
    from wheelyard.release.publishers.publisher import Publisher


@dataclass(frozen=True)
class Destinations:
    settings: ReleaseSettings
    output: Path
    is_rehearsal: bool = False
    _folders: dict[str, list[str]] = field(default_factory=dict, init=False, compare=False)

    def rehearsal(self) -> "Destinations":
        """The same release, kept inside the output folder whatever the envs say."""
        stores = (open_store(str(each), self.settings) for each in self._rehearsal_folders())
        uri = next(store.uri for store in stores if rehearsal.is_free(store))
        local = replace(
            self.settings,
            staging_uri=uri,
            final_uri=uri,
            latest_uri="",
            pypi_enable=False,
            extra_indexes=(),
            release_assets=(),
            public_url="",
            attestations=False,
        )
        return Destinations(local, self.output, is_rehearsal=True)

    def _rehearsal_folders(self) -> Iterator[Path]:
        stores = self.output.resolve() / "store"
        yield from (stores / "final", stores / "rehearsal")
        yield from (stores / f"rehearsal-{number}" for number in count(2))

    @cached_property
    def staging(self) -> Store:
        return open_store(self.settings.staging_uri, self.settings)

    @cached_property
    def final(self) -> Store:
        return open_store(self.settings.final_uri, self.settings)

    @cached_property
    def latest(self) -> Store:
        uri = self.settings.latest_uri
        return open_store(uri, self.settings) if uri else self.final

    @cached_property
    def indexes(self) -> list["PackageIndex"]:
        if not self.settings.has_index:
            return []
        from wheelyard.release.publishers.package_index import indexes_of

        return indexes_of(self.settings)

    @cached_property
    def publishers(self) -> list["Publisher"]:
        """Every destination that is not a store."""
        if not self.settings.release_assets:
            return [*self.indexes]
        from wheelyard.release.publishers.assets import assets_of

        return [*self.indexes, *assets_of(self.settings)]

    @property
    def index_url(self) -> str:
        return (self.settings.public_url or self.final.address).rstrip("/") + "/"

    @property
    def public_places(self) -> list[str]:
        """Those that a promotion writes to."""
        stores = filter(None, (self.settings.final_uri, self.settings.latest_uri))
        return [*stores, *(each.url for each in self.publishers)]

    def require_known_stores(self) -> None:
        for uri in (self.settings.staging_uri, self.settings.final_uri, self.settings.latest_uri):
            scheme_of(uri)

    def require_allowed(self, places: Iterable[str], *, dirty: bool = False) -> None:
        self.require_known_stores()
        for place in () if self.is_rehearsal else places:
            if self.settings.no_upload and not self._is_in_output(place):
                raise WorkError(
                    f"uploads are turned off, so nothing goes to {place}",
                    "Drop the no_upload env, or set WY_NO_UPLOAD=0.",
                )
            if dirty:
                raise WorkError(
                    f"nothing that was built from a dirty tree goes to {place}",
                    "Untracked files may be private. Commit or ignore them and build again. "
                    "A folder that is not in git counts as dirty.",
                )

    def holds_only_rehearsals(self, store: Store) -> bool:
        """A real promotion takes such a store to be empty, and empties it first."""
        return (
            not self.is_rehearsal
            and self._is_in_output(store.uri)
            and rehearsal.holds_rehearsals(store)
        )

    def end_rehearsals(self) -> None:
        for store in dict.fromkeys((self.final, self.latest)):
            if self.holds_only_rehearsals(store):
                rehearsal.end_all(store)
            elif not scheme_of(store.uri):
                # Someone has put this store to real use, so what it holds is theirs now.
                store.delete(rehearsal.JOURNAL)

    def stored_folders(self, project: str) -> list[str]:
        """Listed once, as only this request grows with the store."""
        if (name := canonicalize_name(project)) not in self._folders:
            is_empty = self.holds_only_rehearsals(self.final)
            self._folders[name] = [] if is_empty else self.final.folders(name)
        return self._folders[name]

    def stored_versions(self, project: str) -> list[Version]:
        return versions_in(self.stored_folders(project))

    def released(self, project: str) -> Iterator[Version]:
        """Indexes come first: they can be read without credentials."""
        for index in self.indexes:
            yield from filter(None, map(version_of_file, index.listing(project)))
        yield from self.stored_versions(project)

    def _is_in_output(self, place: str) -> bool:
        return Path(place).is_relative_to(self.output.resolve())
