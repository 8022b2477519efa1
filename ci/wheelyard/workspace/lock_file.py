"""wheelyard.lock: the project's own record of the packages that are otherwise solved each day."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import msgspec

from wheelyard.errors import UsageError
from wheelyard.record.lock import Lock
from wheelyard.system import documents
from wheelyard.system.files import write_whole
from wheelyard.toolchain.component import Component
from wheelyard.workspace.pins import Pins

NAME = "wheelyard.lock"


class Entry(msgspec.Struct, frozen=True):
    component: str
    wanted: str
    """What was solved, in words. Any change to it needs a new solution."""
    lock: Lock


class LockFile(msgspec.Struct, frozen=True):
    format: int
    entries: tuple[Entry, ...]


Key = tuple[str, str]


def key_of(component: Component) -> Key:
    def words(value: object) -> str:
        return (
            " ".join(sorted(map(words, value))) if isinstance(value, list | tuple) else str(value)
        )

    fields = (msgspec.structs.asdict(want).items() for want in component.wants)
    return component.name, "; ".join(f"{k}: {words(v)}" for each in fields for k, v in each if v)


def read(project: Path) -> dict[Key, Lock] | None:
    """None if the project has no lock file."""
    if not (path := project / NAME).exists():
        return None
    return {(e.component, e.wanted): e.lock for e in documents.load(path, LockFile).entries}


def write(project: Path, locks: Mapping[Key, Lock]) -> None:
    entries = tuple(Entry(*key, locks[key]) for key in sorted(locks))
    write_whole(project / NAME, documents.encode(LockFile(documents.FORMAT, entries)))


def pinned(project: Path, components: Iterable[Component], pins: Pins) -> Pins:
    """What a replay holds fixed wins. A lock file that lacks a component is out of date."""
    wanted = [each for each in components if each.name not in pins.locks]
    if not wanted or (locks := read(project)) is None:
        return pins
    for key in map(key_of, wanted):
        if key not in locks:
            raise UsageError(
                f"{NAME} has no solution for {key[1]}",
                "Run `wheelyard lock` with the same options, and commit the file.",
            )
    return replace(pins, locks={**pins.locks, **{c.name: locks[key_of(c)] for c in wanted}})
