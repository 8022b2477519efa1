"""What a replay holds fixed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from wheelyard.record.lock import Lock


@dataclass(frozen=True)
class Pins:
    locks: Mapping[str, Lock] = field(default_factory=dict)
    """By component name."""
    requirements: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Exact versions, by purpose."""


UNPINNED = Pins()
