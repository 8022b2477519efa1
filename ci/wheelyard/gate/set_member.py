"""What the rules for a set of wheels are given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from wheelyard.record.run import Artifact


@dataclass(frozen=True)
class MemberOfSet:
    """A wheel, with those of its version that come before it."""

    wheel: Artifact
    earlier: Sequence[Artifact]
    siblings: Mapping[str, Sequence[Artifact]]
    """The other projects' wheels, by normalised name."""
