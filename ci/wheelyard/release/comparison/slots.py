"""Who can install a release: for each place and Python, the wheel that reaches furthest back."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from wheelyard.record.run import Artifact
from wheelyard.source.project import admits
from wheelyard.targets.interpreters import PYTHONS, Interpreter
from wheelyard.targets.places import Floor, floors_of
from wheelyard.targets.target import Target
from wheelyard.wheel.name import WheelName


@dataclass(frozen=True, eq=False)
class Wheel:
    name: WheelName
    size: Callable[[], int | None]
    modules: Callable[[], Collection[str] | None]
    """Like `size`, this may take requests to find, and is None if nothing can tell."""
    requires_python: str = ""

    @property
    def label(self) -> str:
        return Version(self.name.version).local or ""


def wheel_of(artifact: Artifact) -> Wheel:
    name = WheelName.parse(artifact.name)
    return Wheel(name, lambda: artifact.size, lambda: artifact.modules, artifact.requires_python)


class Slot(NamedTuple):
    place: str
    python: Interpreter


class Served(NamedTuple):
    floor: Floor
    wheel: Wheel


def pythons_among(wheels: Iterable[Wheel]) -> set[Interpreter]:
    """Those that exist today, and any other that a wheel was built for."""
    known = set(map(Interpreter.parse, PYTHONS))
    return known.union(*(_built_for(each.name) for each in wheels))


def slots_of(wheels: Sequence[Wheel], pythons: Collection[Interpreter]) -> dict[Slot, Served]:
    slots: dict[Slot, Served] = {}
    # Of two that reach equally far, installers take the more specific, and then the later build.
    for wheel in sorted(wheels, key=_preference):
        floors = [each for tag in wheel.name.platforms for each in floors_of(tag).items()]
        for python in _served(wheel, pythons):
            for place, floor in floors:
                if (slot := Slot(place, python)) not in slots or floor <= slots[slot].floor:
                    slots[slot] = Served(floor, wheel)
    return slots


def _preference(wheel: Wheel) -> tuple[object, ...]:
    name = wheel.name
    return not name.serves_several_pythons, parse_wheel_filename(str(name))[2], str(name)


def _served(wheel: Wheel, pythons: Collection[Interpreter]) -> list[Interpreter]:
    name = wheel.name
    if name.serves_several_pythons:
        fitting = {each for each in pythons if name.runs_on(Target(each.name, ""))}
    else:
        fitting = _built_for(name)
    return [each for each in fitting if admits(wheel.requires_python, each.version)]


def _built_for(name: WheelName) -> set[Interpreter]:
    tags = () if name.serves_several_pythons else name.tags
    return {
        Interpreter("cpython" if found[1] == "cp" else "pypy", int(found[2]), tag.abi[-1] == "t")
        for tag in tags
        if (found := re.fullmatch(r"(cp|pp)3([1-9]\d?)", tag.interpreter))
    }
