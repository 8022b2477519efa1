"""One entry of a plan, and what its steps hand to each other."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from wheelyard.builders.repair import Repaired
from wheelyard.config.settings import Config, Settings
from wheelyard.gate.static import Inspection
from wheelyard.jobs.packages.serving import tested_on
from wheelyard.jobs.session import Session
from wheelyard.record.plan import Plan, Planned
from wheelyard.record.recorder import TargetLog
from wheelyard.record.run import RunRecord, TaskKind
from wheelyard.targets.target import DEFAULT_PLATFORM
from wheelyard.wheel.moves import Move
from wheelyard.workspace.pins import UNPINNED, Pins
from wheelyard.workspace.siblings import Sibling
from wheelyard.workspace.workspace import Workspace, open_workspace


@dataclass(frozen=True)
class Made:
    """What a task has so far. Each step takes one and returns the next."""

    sdist: Path | None = None
    """The one to build the wheel from."""
    built: Path | None = None
    """The backend's wheel."""
    repaired: Repaired | None = None
    file: Path | None = None
    """The finished wheel or sdist."""
    owner: str = ""
    """The task that made `file`."""
    inspection: Inspection | None = None
    other_files: tuple[Path, ...] = ()
    move: Move | None = None
    """The name and version that the run gives the wheel."""
    more: tuple["Made", ...] = ()
    """The further wheels of a build command that leaves several."""
    siblings: tuple[Sibling, ...] = ()
    """The packages of the set, each with its wheel for this target once that is there."""

    @property
    def parts(self) -> tuple["Made", ...]:
        return self, *self.more

    def with_parts(self, parts: Sequence["Made"]) -> "Made":
        return replace(parts[0], more=tuple(parts[1:]), siblings=self.siblings)


@dataclass(frozen=True)
class Task:
    session: Session
    plan: Plan
    config: Config
    id: str
    kind: TaskKind
    pins: Pins = UNPINNED
    older: Sequence["Task"] = ()
    """This run's older Pythons for the same platform, whose wheel may serve this one too."""
    from_sdist: bool = False
    sdist_task: "Task | None" = None
    """None if this run has no such task, as in one job's part of a plan."""
    collects_artifacts: bool = False
    lint_since: str = ""
    """A revision, lint.ALL_FILES, or empty for the branch that this one would merge into."""
    lint_files: Sequence[str] | None = None
    """Those that the replayed run checked."""
    run: Mapping[str, "Task"] = field(default_factory=dict, repr=False, compare=False)
    """Every task of this run, by id."""
    is_helper: bool = False
    """Another job checks and ships its wheel. It is built here too, for its siblings."""
    leave_queue: Callable[[], None] = lambda: None
    """Lets the next task start. A task that waits for a later one must call it first."""
    offered: Future[Made] = field(default_factory=Future)
    """The finished file, for the tasks that wait for it. It has none if this one failed."""

    @property
    def results(self) -> Path:
        """Files wait here until every target that shares them has passed."""
        folder = self.session.machine.folder / "results" / self.id
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    @property
    def forced_version(self) -> str:
        settings = self.config.settings
        return self.plan.version if settings.nightly or settings.version else ""

    @property
    def is_dirty(self) -> bool:
        origin = self.session.snapshot.origin
        return origin.dirty or bool(origin.gaps)


@dataclass(frozen=True)
class Bench:
    """What a step works with."""

    task: Task
    workspace: Workspace
    log: TargetLog
    record: RunRecord

    @property
    def settings(self) -> Settings:
        return self.task.config.settings

    def among(self, siblings: Sequence[Sibling]) -> "Bench":
        if not siblings:
            return self
        return replace(self, workspace=replace(self.workspace, siblings=siblings))


@contextmanager
def workspace_for(task: Task, log: TargetLog, name: str) -> Iterator[Workspace]:
    session, config = task.session, task.config
    planned = Planned.of(task.id, config.target)
    if (platform := tested_on(task.plan, planned)) not in (planned.platform, DEFAULT_PLATFORM):
        told = {"WY_PLATFORM": planned.platform, "WY_TARGET": config.target.id}
        settings = replace(config.settings, platform=platform)
        config = replace(config, settings=settings, exports={**config.exports, **told})
    is_wheel = task.kind is TaskKind.WHEEL
    with open_workspace(
        session.machine,
        config,
        log.write,
        name,
        task.pins,
        session.peers,
        runs_wheels=is_wheel,
        builds=task.kind is not TaskKind.LINT,
    ) as workspace:
        yield workspace


@contextmanager
def open_bench(task: Task, log: TargetLog, record: RunRecord) -> Iterator[Bench]:
    entry = log.entry
    with ExitStack() as stack:
        with log.step("toolchain"):
            workspace = stack.enter_context(workspace_for(task, log, task.id))
            entry.toolchain = {each.name: each.key for each in workspace.components.values()}
            record.locks.update({each.key: each.lock for each in workspace.components.values()})
            if workspace.image:
                entry.image, entry.image_id = workspace.image.name, workspace.image.id
        try:
            yield Bench(task, workspace, log, record)
        finally:
            entry.requirements = dict(workspace.used)
