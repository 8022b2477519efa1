"""The steps that make a target's wheel."""

from dataclasses import replace

from wheelyard.builders import repair as repairing
from wheelyard.builders import side_files
from wheelyard.builders.backend import Build
from wheelyard.jobs import sdists
from wheelyard.jobs.sharing import expects_shared_wheel
from wheelyard.jobs.task import Bench, Made, Task
from wheelyard.source.project import Identity
from wheelyard.system import terminal
from wheelyard.toolchain import ccache
from wheelyard.wheel import stamp as stamping
from wheelyard.wheel.metadata import wheel_metadata
from wheelyard.wheel.name import WheelName


def may_borrow(bench: Bench, made: Made) -> bool:
    return expects_shared_wheel(bench.task.session, bench.task.config)


def borrow(bench: Bench, made: Made) -> Made:
    """Takes an older Python's wheel, if it runs on this one."""
    for older in (each.offered.result() for each in bench.task.older):
        if older.file and WheelName.parse(older.file.name).runs_on(bench.task.config.target):
            return Made(file=older.file, owner=older.owner)
    return made


def build(bench: Bench, made: Made) -> Made:
    task, workspace, entry = bench.task, bench.workspace, bench.log.entry
    other_files = []
    with sdists.source_of_wheel(task, made.sdist) as snapshot:
        backend = Build(
            workspace, snapshot, _version(task, task.plan.version), task.plan.source_version
        )
        try:
            wheel = backend.make("wheel")
        finally:
            entry.cache_hits, entry.cache_misses = ccache.hits_and_misses(workspace.toolchain)
    if task.collects_artifacts:
        other_files = side_files.collect_declared(workspace, backend.project, task.results)
    required = wheel_metadata(wheel).get("requires_python", "")
    if not Identity(requires_python=required).admits(task.config.target):
        entry.reason = f"the project requires Python {required}"
        terminal.say(f"{task.id}: passed over, as {entry.reason}")
        return made
    return replace(made, built=wheel, other_files=tuple(other_files))


def repair(bench: Bench, made: Made) -> Made:
    assert made.built
    return replace(made, repaired=repairing.repair(bench.workspace, made.built))


def stamp(bench: Bench, made: Made) -> Made:
    assert made.built and made.repaired
    task, settings, repaired = bench.task, bench.settings, made.repaired
    epoch = task.session.snapshot.origin.epoch
    change = stamping.Stamp(
        name=settings.nightly_name if settings.nightly else "",
        version=_version(task, WheelName.parse(made.built.name).version),
        build=settings.build_number,
        tag=repaired.tag,
        epoch=epoch,
        replacements=repaired.replacements,
        dirty=task.is_dirty,
    )
    wheel = stamping.stamp(repaired.wheel, task.results, change)
    symbols = side_files.pack_debug_files(bench.workspace, wheel, repaired.debug_files, epoch)
    return replace(made, file=wheel, owner=task.id, other_files=(*made.other_files, *symbols))


def share(bench: Bench, made: Made) -> Made:
    """Offers the wheel to newer Pythons. One that serves several gives way to an older one's."""
    assert made.file
    task = bench.task
    if made.owner == task.id and WheelName.parse(made.file.name).serves_several_pythons:
        made = borrow(bench, made)
    task.offered.set_result(made)
    if made.file and made.owner != task.id:
        bench.log.entry.shares_wheel_of = made.owner
        bench.log.write(f"{made.file.name} from {made.owner} serves this Python too\n")
    return made


def _version(task: Task, own: str) -> str:
    """The version to give the wheel, or "" to leave it the source's `own`."""
    label, version = task.config.settings.local_version, task.forced_version or own
    return f"{version.partition('+')[0]}+{label}" if label and version else task.forced_version
