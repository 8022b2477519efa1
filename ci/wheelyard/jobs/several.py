"""Checks and tests the wheels of one target with each other."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from wheelyard.gate.static import Inspection
from wheelyard.jobs.task import Bench, Made
from wheelyard.wheel import layout
from wheelyard.wheel.archive import Archive
from wheelyard.workspace.siblings import Sibling
from wheelyard.workspace.workspace import Workspace


def together(bench: Bench, made: Made) -> Bench:
    """Adds the target's own wheels to the siblings that its requirements can reach."""
    if not (made.more or made.siblings):
        return bench
    own = [Sibling(part.move, part.file) for part in made.parts if part.move]
    others = [s for s in made.siblings if all(s.names.isdisjoint(each.names) for each in own)]
    return bench.among([*own, *others])


@contextmanager
def for_further_wheel(workspace: Workspace, name: str) -> Iterator[Workspace]:
    """The project's own checks are for its main wheel. Each wheel's pins are kept apart."""
    settings = replace(workspace.settings, check_extras=(), check_imports=(), check_bats=())
    purpose, pins = f"check {name}", workspace.pins
    pinned = {"check": pins.requirements[purpose]} if purpose in pins.requirements else {}
    own = replace(
        workspace,
        config=replace(workspace.config, settings=settings),
        pins=replace(pins, requirements=pinned),
        used={},
    )
    try:
        yield own
    finally:
        if "check" in own.used:
            workspace.used[purpose] = own.used["check"]


def for_tests(bench: Bench, made: Made) -> tuple[Workspace, Inspection]:
    """The tests run once, with every wheel installed, and import none of them from the source."""
    assert made.inspection
    workspace, settings = together(bench, made).workspace, bench.settings
    if not workspace.siblings:
        return workspace, made.inspection
    further = [part.move.name for part in made.more if part.move]
    settings = replace(settings, test_requires=(*settings.test_requires, *further))
    top_level = list(made.inspection.top_level)
    for wheel in filter(None, (each.wheel for each in workspace.siblings)):
        with Archive(wheel) as archive:
            top_level += layout.top_level(archive.by_name)
    return (
        replace(workspace, config=replace(workspace.config, settings=settings)),
        replace(made.inspection, top_level=top_level),
    )
