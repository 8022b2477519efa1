"""Makes the sdist, and lets a release's wheels be built from it."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

from wheelyard.builders import side_files
from wheelyard.builders.backend import Build
from wheelyard.config.settings import Settings
from wheelyard.errors import WorkError
from wheelyard.jobs.task import Bench, Made, Task, workspace_for
from wheelyard.source.snapshot import Snapshot
from wheelyard.source.write_pins import move_pins
from wheelyard.system.files import write_whole
from wheelyard.system.units import some_of
from wheelyard.wheel.dirty_mark import mark_sdist
from wheelyard.workspace.workspace import Workspace

_WAY_OUT = "If the project's sdist cannot serve, as with Bazel, set WY_FROM_SDIST=0."


def builds_from_sdist(settings: Settings) -> bool:
    declared = settings.from_sdist
    return settings.release and settings.sdist if declared is None else declared


def build(bench: Bench, made: Made) -> Made:
    task = bench.task
    sdist = _make(task, bench.workspace)
    if task.is_dirty:
        mark_sdist(sdist, task.session.snapshot.origin.epoch)
    made = Made(file=sdist, owner=task.id)
    task.offered.set_result(made)
    return made


def comes_from_its_task(bench: Bench, made: Made) -> bool:
    return is_still_needed(bench, made) and bench.task.sdist_task is not None


def wait_for(bench: Bench, made: Made) -> Made:
    assert bench.task.sdist_task
    if not (sdist := bench.task.sdist_task.offered.result().file):
        raise WorkError("the wheel is built from the sdist, which could not be made", _WAY_OUT)
    return replace(made, sdist=sdist)


def is_still_needed(bench: Bench, made: Made) -> bool:
    return bench.task.from_sdist and not made.sdist and not made.file


def make_for_wheel(bench: Bench, made: Made) -> Made:
    """In a workspace of its own, so that the wheel's build finds nothing that this one left."""
    with workspace_for(bench.task, bench.log, f"{bench.task.id}-sdist") as workspace:
        try:
            return replace(
                made, sdist=_make(bench.task, replace(workspace, siblings=made.siblings))
            )
        except WorkError as error:
            raise WorkError(f"cannot make the sdist to build from: {error}", _WAY_OUT) from None


@contextmanager
def source_of_wheel(task: Task, sdist: Path | None) -> Iterator[Snapshot]:
    """The checkout's snapshot, or the sdist's. A failure inside then says what the sdist lacks."""
    snapshot = task.session.snapshot
    if not sdist:
        yield snapshot
        return
    with tempfile.TemporaryDirectory(dir=task.session.machine.folder) as folder:
        unpacked = snapshot.of_sdist(sdist, Path(folder))
        _lend_constraints(task, unpacked.project)
        try:
            yield unpacked
        except WorkError as error:
            words = set(re.findall(r"[\w+-]+(?:\.[\w+-]+)*", error.message))
            left_out = _files_in(snapshot.project) - _files_in(unpacked.project)
            suspects = sorted(name for name in left_out if PurePosixPath(name).name in words)
            lacks = f", which lacks {some_of(suspects, 5)}" if suspects else ""
            raise WorkError(
                f"{error}\nThe wheel was built from {sdist.name}{lacks}.",
                "Put all that the build needs in the sdist (for setuptools, with MANIFEST.in). "
                + _WAY_OUT,
            ) from None


def _make(task: Task, workspace: Workspace) -> Path:
    snapshot = task.session.snapshot
    build = Build(workspace, snapshot, task.forced_version, task.plan.source_version)
    move_pins(build.project, [each.move for each in workspace.siblings])
    made = build.make("sdist")
    return side_files.normalise_sdist(made, task.results, snapshot.origin.epoch)


def _lend_constraints(task: Task, root: Path) -> None:
    """They belong to this pipeline, and nobody who installs the sdist needs them."""
    name = task.config.settings.build_constraints
    source, copy = task.session.snapshot.project / name, (root / name).resolve()
    if source.is_file() and copy.is_relative_to(root) and not copy.exists():
        write_whole(copy, source.read_bytes())


def _files_in(root: Path) -> set[str]:
    found: set[str] = set()
    for folder, children, files in os.walk(root):
        children[:] = [name for name in children if name != ".git"]
        found.update(os.path.relpath(os.path.join(folder, name), root) for name in files)
    return found
