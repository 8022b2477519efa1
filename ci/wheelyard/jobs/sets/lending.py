"""The steps that bring a task its siblings' wheels."""

from dataclasses import replace

from wheelyard.jobs.packages.serving import servers
from wheelyard.jobs.task import Bench, Made, Task
from wheelyard.record.package import Package
from wheelyard.record.run import TaskKind
from wheelyard.wheel.metadata import wheel_metadata
from wheelyard.wheel.moves import Move, name_in
from wheelyard.wheel.name import WheelName
from wheelyard.workspace.siblings import Sibling

_NOT_YET = "its wheel is not built yet. Name it under `requires` in [build-system]"


def none_yet(task: Task) -> tuple[Sibling, ...]:
    why_not = "code checks run before any wheel" if task.kind is TaskKind.LINT else _NOT_YET
    return tuple(Sibling(_move(task, each), None, why_not) for each in task.plan.packages)


def builds_on_some(bench: Bench, made: Made) -> bool:
    return not made.file and bool(_own(bench.task).build_needs if made.siblings else ())


def for_build(bench: Bench, made: Made) -> Made:
    """Waits for the build requirements, and for what those need to be installed."""
    task = bench.task
    own = _own(task)
    earlier = [each for each in task.plan.packages if each.stage < own.stage]
    lent = {each.folder: [s] for each, s in zip(task.plan.packages, made.siblings, strict=True)}
    waiting = [each for each in earlier if each.folder in own.build_needs]
    for package in waiting:
        lent[package.folder] = _wheels_of(task, package)
        needed = {name for sibling in lent[package.folder] for name in _requires(sibling)}
        waiting += [p for p in earlier if p not in waiting and name_in(p.project) in needed]
    return replace(made, siblings=tuple(each for some in lent.values() for each in some))


def are_wanted(bench: Bench, made: Made) -> bool:
    return bool(made.file and made.siblings)


def for_checks(bench: Bench, made: Made) -> Made:
    """Tests may need any of them, even one that needs this package and starts later."""
    task = bench.task
    task.leave_queue()
    others = (each for each in task.plan.packages if each != _own(task))
    return replace(made, siblings=tuple(s for each in others for s in _wheels_of(task, each)))


def _wheels_of(task: Task, package: Package) -> list[Sibling]:
    move, planned = _move(task, package), next(p for p in task.plan.targets if p.id == task.id)
    if not (server := servers(task.plan, planned).get(package.folder)):
        return [Sibling(move, None, f"it is not built for {task.id}")]
    made = task.run[server.id].offered.result()
    lent = [
        Sibling(part.move, part.file)
        for part in made.parts
        if part.file and part.move and WheelName.parse(part.file.name).runs_on(task.config.target)
    ]
    if not any(name_in(move.name) in each.names for each in lent):
        why_not = f"it is not built for {task.id}" if made.file else f"{server.id} made no wheel"
        lent.append(Sibling(move, None, why_not))
    return lent


def _requires(sibling: Sibling) -> set[str]:
    texts = wheel_metadata(sibling.wheel).get("requires_dist", ()) if sibling.wheel else ()
    return {name_in(text) for text in texts}


def _own(task: Task) -> Package:
    return next(each for each in task.plan.packages if each.folder == task.config.target.package)


def _move(task: Task, package: Package) -> Move:
    version = package.version if package.moved_from else ""
    is_nightly = task.config.settings.nightly
    return Move(package.name, package.project, version, package.moved_from, is_nightly)
