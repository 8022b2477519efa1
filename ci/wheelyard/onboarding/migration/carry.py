"""From a repository's cibuildwheel set-up to targets, envs and notes."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelyard.onboarding.existing.calls import Call
from wheelyard.onboarding.migration import selection
from wheelyard.onboarding.migration.env_files import lay_out
from wheelyard.onboarding.migration.scripts import Places
from wheelyard.onboarding.migration.selection import Wheel
from wheelyard.onboarding.migration.translation import floor_of, translate
from wheelyard.onboarding.notes import Note, Weight
from wheelyard.system.units import some_of
from wheelyard.targets.target import Target


@dataclass(frozen=True)
class Carried:
    targets: list[Target]
    envs: dict[str, list[str]]
    notes: list[Note]


def carry_over(calls: Sequence[Call], top: Path, project: Path) -> Carried | None:
    """None for a project that does not use cibuildwheel."""
    ours = selection.release_calls(list(calls), top, project)
    if not ours and not selection.has_settings(project):
        return None
    found = selection.select(ours, top, project)
    notes, wheels = found.notes, dict[Target, Wheel]()
    for wheel in found.wheels:
        first = wheels.setdefault(wheel.target, wheel)
        if floor_of(wheel) != floor_of(first):
            wheels[wheel.target] = min(first, wheel, key=floor_of)
            advice = "some wheels were built on two. One, for the older floor, now serves both."
            notes.append(Note(Weight.MINOR, "manylinux images", advice))
    lines = {
        target: translate(wheel, Places(top, wheel.start, project), notes)
        for target, wheel in wheels.items()
    }
    notes += _about_the_jobs([wheel.call for wheel in wheels.values()], top)
    return Carried(list(wheels), lay_out(lines), notes)


def _about_the_jobs(calls: Sequence[Call], top: Path) -> Iterator[Note]:
    for where in dict.fromkeys(call.where for call in calls if call.where):
        own = [call for call in calls if call.where == where]
        if scripts := dict.fromkeys(name for call in own for name in call.set_up):
            advice = (
                f"other steps run {some_of(list(scripts))}. If the wheels need that, move it to "
                "WY_BEFORE_BUILD, or to cibuildwheel's before-all or repair-wheel-command."
            )
            yield Note(Weight.CHANGES_WHEELS, where, advice)
        if not os.path.isdir(top / own[0].folder / own[0].package):
            advice = (
                "it builds from an sdist. If files are generated before that is made, "
                "generate them in WY_BEFORE_BUILD."
            )
            yield Note(Weight.CHANGES_WHEELS, where, advice)
