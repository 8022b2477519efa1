"""The interface of a destination that is not a store."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from wheelyard.config.settings import GateSettings
from wheelyard.release.shipment import Release, Shipment


@dataclass(frozen=True)
class Survey:
    total: int
    """How many of the set's files belong there."""
    waiting: Sequence[str]
    """The names of those that it lacks, in the order in which they must go."""
    problems: Sequence[str]


class Publisher(Protocol):
    url: str

    @property
    def is_in_a_hurry(self) -> bool:
        """Its credentials soon expire and cannot be renewed, so it goes before the store."""

    def survey(self, releases: Sequence[Release], gate: GateSettings) -> Survey:
        """Only reads. A WorkError, as for missing credentials, is one more problem."""

    def sign_in(self) -> None:
        """Called once everything else has passed, before the first write."""

    def upload(self, path: Path, file: Shipment) -> None:
        """The same bytes again are no error, and other bytes under the name are."""

    def finish(self) -> None:
        """Called once it has every file, in a rerun too."""
