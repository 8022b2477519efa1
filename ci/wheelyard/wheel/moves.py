"""Makes requirements follow a package that a run gives another name or version."""

from collections.abc import Iterable
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version


@dataclass(frozen=True)
class Move:
    old_name: str
    name: str
    version: str = ""
    """Empty if the package keeps its own."""
    old_versions: tuple[str, ...] = ()
    is_nightly: bool = False
    """Installers pass over a nightly unless it is pinned, so a bare name gets a pin too."""

    def applied_to(self, requirement: Requirement) -> str:
        moved = Requirement(str(requirement))
        moved.name = self.name
        if self.version and (moved.specifier or self.is_nightly) and self._is_meant(moved):
            moved.specifier = SpecifierSet(f"=={Version(self.version).public}")
        return str(moved)

    def _is_meant(self, requirement: Requirement) -> bool:
        """A pin that is wrong in the source stays wrong, and the check of the set refuses it."""
        versions = [Version(each) for each in (self.version, *self.old_versions) if each]
        return any(
            requirement.specifier.contains(spelling, prereleases=True)
            for each in versions
            for spelling in (each, each.base_version)
        )


def parsed(text: str) -> Requirement | None:
    """None for a path, an option or a mistake, which is for others to judge."""
    try:
        return Requirement(text)
    except InvalidRequirement:
        return None


def name_in(text: str) -> str:
    """The normalised name that a requirement asks for, or ""."""
    return canonicalize_name(found.name) if (found := parsed(text)) else ""


def follow(text: str, moves: Iterable[Move]) -> str:
    if (requirement := parsed(text)) and not requirement.url:
        name = canonicalize_name(requirement.name)
        for move in moves:
            is_moved = move.version or move.name != move.old_name
            if is_moved and name in map(canonicalize_name, (move.old_name, move.name)):
                return move.applied_to(requirement)
    return text
