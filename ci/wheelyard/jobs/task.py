"""One entry of a plan, and what its steps hand to each other."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from wheelyard.builders.repair import Repaired
from wheelyard.config.settings import Config, Settings
from wheelyard.gate.static import Inspection
from wheelyard.jobs.session import Session
from wheelyard.record.plan import Plan
from wheelyard.record.recorder import TargetLog
from wheelyard.record.run import RunRecord, TaskKind
from wheelyard.workspace.pins import UNPINNED, Pins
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


@contextmanager
def workspace_for(task: Task, log: TargetLog, name: str) -> Iterator[Workspace]:
    session = task.session
    with open_workspace(
        session.machine, task.config, log.write, name, task.pins, session.peers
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
