"""The steps that make a target's wheel, or each of them if its build command leaves several."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from wheelyard.builders import crates, side_files
from wheelyard.builders import repair as repairing
from wheelyard.builders.backend import Build
from wheelyard.errors import WorkError
from wheelyard.jobs import naming, sdists
from wheelyard.jobs.sharing import expects_shared_wheel, would_have_shared
from wheelyard.jobs.task import Bench, Made
from wheelyard.source.project import Identity
from wheelyard.system import terminal
from wheelyard.toolchain import ccache
from wheelyard.wheel import stamp as stamping
from wheelyard.wheel.metadata import wheel_metadata
from wheelyard.wheel.name import WheelName, escaped


def may_borrow(bench: Bench, made: Made) -> bool:
    return expects_shared_wheel(bench.task.session, bench.task.config)


def borrow(bench: Bench, made: Made) -> Made:
    """Takes what an older Python made, if all of it runs on this one."""
    for each in bench.task.older:
        older = each.offered.result()
        if all(_runs_here(bench, part) for part in older.parts):
            return made.with_parts([_borrowed(part) for part in older.parts])
        if older.file and would_have_shared(each.config):
            # Waiting for the rest would build the Pythons one after another.
            break
    return made


def build(bench: Bench, made: Made) -> Made:
    task, workspace, entry = bench.task, bench.workspace, bench.log.entry
    other_files = []
    with sdists.source_of_wheel(task, made.sdist) as snapshot:
        version = naming.labelled(task, task.forced_version, task.plan.version)
        backend = Build(workspace, snapshot, version, task.plan.source_version)
        try:
            with crates.recording(workspace):
                wheels = backend.wheels()
        finally:
            counts = ccache.hits_and_misses(workspace.toolchain), crates.hits_and_misses(workspace)
            entry.cache_hits, entry.cache_misses = map(sum, zip(*counts, strict=True))
    if task.collects_artifacts:
        other_files = side_files.collect_declared(workspace, backend.project, task.results)
    _require_one_of_each(wheels)
    required = {wheel: wheel_metadata(wheel).get("requires_python", "") for wheel in wheels}
    admitted = [
        w for w in wheels if Identity(requires_python=required[w]).admits(task.config.target)
    ]
    if not admitted and task.config.target.is_pure:
        raise WorkError(
            f"the project requires Python {required[wheels[0]]}, and its pure wheel was to be "
            f"tested on {task.config.target.python}",
            "Choose another with --python, or put `requires-python` under [project].",
        )
    if not admitted:
        entry.reason = f"the project requires Python {required[wheels[0]]}"
        terminal.say(f"{task.id}: passed over, as {entry.reason}")
        return made
    moves = naming.moves_of(task, admitted, is_alone=len(wheels) == 1)
    first, *rest = (Made(built=wheel, move=move) for wheel, move in moves.items())
    return made.with_parts([replace(first, other_files=tuple(other_files)), *rest])


def repair(bench: Bench, made: Made) -> Made:
    built = [part.built for part in made.parts if part.built]
    pure = [wheel for wheel in built if wheel.name.endswith("-none-any.whl")]
    if bench.task.config.target.is_pure:
        _require_pure(bench, [wheel for wheel in built if wheel not in pure])
    elif pure == built:
        # With no compiled code at all, an optional extension may have been left out.
        pure = []

    def repaired(wheel: Path) -> repairing.Repaired:
        if wheel in pure:
            return repairing.Repaired(wheel, "", {}, {})
        return repairing.repair(bench.workspace, wheel)

    return made.with_parts(
        [replace(part, repaired=repaired(w)) for part, w in zip(made.parts, built, strict=True)]
    )


def stamp(bench: Bench, made: Made) -> Made:
    task, settings = bench.task, bench.settings
    epoch = task.session.snapshot.origin.epoch
    siblings = [part.move for part in made.parts if part.move] + [s.move for s in made.siblings]

    def stamped(part: Made) -> Made:
        assert part.built and part.repaired and part.move
        move, repaired = part.move, part.repaired
        change = stamping.Stamp(
            name="" if move.name == move.old_name else move.name,
            version=naming.labelled(task, move.version, WheelName.parse(part.built.name).version),
            build=settings.build_number,
            tag=repaired.tag,
            epoch=epoch,
            replacements=repaired.replacements,
            dirty=task.is_dirty,
            siblings=siblings,
        )
        wheel = stamping.stamp(repaired.wheel, task.results, change)
        symbols = side_files.pack_debug_files(bench.workspace, wheel, repaired.debug_files, epoch)
        return replace(part, file=wheel, owner=task.id, other_files=(*part.other_files, *symbols))

    return made.with_parts([stamped(part) for part in made.parts])


def clear_build(bench: Bench, made: Made) -> Made:
    """Users will not have these folders, so a wheel that needs them must not pass."""
    workspace = bench.workspace
    for folder in (workspace.folder / "src", workspace.toolchain.build_venv):
        workspace.machine.discard(folder)
    return made


def share(bench: Bench, made: Made) -> Made:
    """Offers each wheel to newer Pythons. One that serves several gives way to an older one's."""
    task, entry = bench.task, bench.log.entry
    made = made.with_parts([_oldest_copy(bench, part) for part in made.parts])
    task.offered.set_result(made)
    for part in made.parts:
        if part.file and part.owner != task.id:
            entry.shares_wheel_of = entry.shares_wheel_of or part.owner
            bench.log.write(f"{part.file.name} from {part.owner} serves this Python too\n")
    return made


def _oldest_copy(bench: Bench, part: Made) -> Made:
    assert part.file
    name = WheelName.parse(part.file.name)
    if part.owner == bench.task.id and name.serves_several_pythons:
        for older in (one for each in bench.task.older for one in each.offered.result().parts):
            if (
                older.file
                and len(set(_projects([older.file, part.file]))) == 1
                and _runs_here(bench, older)
            ):
                return _borrowed(older)
    return part


def _runs_here(bench: Bench, part: Made) -> bool:
    return bool(part.file and WheelName.parse(part.file.name).runs_on(bench.task.config.target))


def _borrowed(part: Made) -> Made:
    return Made(file=part.file, owner=part.owner, move=part.move)


def _projects(wheels: Iterable[Path]) -> list[str]:
    return [escaped(wheel.name.partition("-")[0]) for wheel in wheels]


def _require_one_of_each(wheels: Sequence[Path]) -> None:
    projects = _projects(wheels)
    if twins := [w.name for w, p in zip(wheels, projects, strict=True) if projects.count(p) > 1]:
        raise WorkError(
            f"WY_BUILD_COMMAND left {len(twins)} wheels of one project: {', '.join(twins)}",
            "Each target yields one wheel of each project.",
        )


def _require_pure(bench: Bench, others: Sequence[Path]) -> None:
    if others:
        hint = "For a fallback without the extension, turn that off in envs/any."
        if bench.task.config.package:
            hint += " If the package is native, give it `platform` in wheelyard.yaml."
        raise WorkError(f"the platform is any, but the build made {others[0].name}", hint)
