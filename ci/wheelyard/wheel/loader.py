"""Follows the dynamic loader through a wheel's binaries, as if the wheel were installed."""

import posixpath
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from wheelyard.wheel.binaries.elf import Elf
from wheelyard.wheel.layout import from_origin, place_of
from wheelyard.wheel.policy import Libc, Policy


@dataclass(frozen=True)
class Unmet:
    member: str
    library: str
    searched: Sequence[str]
    """The folders of the install in which the loader looked."""
    elsewhere: str
    """The member that has the library's name, if any has."""


@dataclass(frozen=True)
class Load:
    """What opening one binary brings into a process."""

    root: str
    members: Collection[str]
    outside: Collection[str]
    """The needed libraries that are not the wheel's."""
    unmet: Sequence[Unmet]


def every_load(binaries: Mapping[str, Elf], modules: Collection[str], policy: Policy) -> list[Load]:
    """Of each module, each program, and each library that nothing links, as one for ctypes."""
    if not policy.libc:
        return []
    loader = _Loader(binaries, policy, policy.libc)
    needed = {posixpath.basename(name) for elf in binaries.values() for name in elf.needed}
    # A zip has no links, so libfoo.so is often a copy of the libfoo.so.1 that is used.
    loads = [
        loader.load(member)
        for member, elf in binaries.items()
        if member in modules or elf.is_program or needed.isdisjoint(_names(member, elf))
    ]
    reached = {name for load in loads for m in load.members for name in _names(m, binaries[m])}
    rest = (member for member, elf in binaries.items() if reached.isdisjoint(_names(member, elf)))
    return [*loads, *map(loader.load, rest)]


def _names(member: str, elf: Elf) -> list[str]:
    return [posixpath.basename(member), *filter(None, [elf.soname])]


class _Loader:
    def __init__(self, binaries: Mapping[str, Elf], policy: Policy, libc: Libc) -> None:
        self._binaries, self._policy, self._libc = binaries, policy, libc
        self._by_place = {place_of(member): member for member in binaries}
        self._by_name = {name: m for m, elf in binaries.items() for name in _names(m, elf)}
        self._folders = {
            member: [folder for each in elf.rpaths if (folder := from_origin(member, each))]
            for member, elf in binaries.items()
        }

    def load(self, root: str) -> Load:
        """Breadth first, as the loader goes, so that a library finds what its module has loaded."""
        inherited: dict[str, list[str]] = {root: []}
        queue, satisfied, outside, unmet = [root], self._sonames(root), set(), []
        for member in queue:
            searched, passed_on = self._search_paths(member, inherited[member])
            for library in self._binaries[member].needed:
                if library in satisfied:
                    continue
                found = self._find(member, library, searched)
                if not found and not self._policy.provides(library):
                    # Going on with the misplaced file keeps one fault from causing many.
                    found = self._by_name.get(posixpath.basename(library), "")
                    unmet.append(Unmet(member, library, searched, found))
                if not found:
                    outside.add(library)
                    continue
                satisfied |= {library, *self._sonames(found)}
                if found not in inherited:
                    inherited[found] = passed_on
                    queue.append(found)
        return Load(root, frozenset(queue), outside, unmet)

    def _sonames(self, member: str) -> set[str]:
        return {self._binaries[member].soname} if self._libc.knows_sonames else set()

    def _search_paths(self, member: str, inherited: list[str]) -> tuple[list[str], list[str]]:
        """Where the member's own needs are looked for, and what its libraries inherit."""
        own = self._folders[member]
        if self._binaries[member].uses_runpath and not self._libc.inherits_runpath:
            return own, inherited
        both = list(dict.fromkeys(own + inherited))
        return both, both

    def _find(self, member: str, library: str, folders: Sequence[str]) -> str:
        if "/" in library:
            return self._by_place.get(from_origin(member, library) or "", "")
        places = (f"{folder}/{library}" for folder in folders)
        return next((self._by_place[place] for place in places if place in self._by_place), "")
