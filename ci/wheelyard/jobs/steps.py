"""The steps of one target, in order."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from wheelyard.builders import side_files
from wheelyard.builders.backend import Build
from wheelyard.builders.repair import repair
from wheelyard.config.settings import Config, Settings
from wheelyard.errors import WorkError
from wheelyard.gate import install, rules, static
from wheelyard.gate.static import Inspection
from wheelyard.jobs import testing
from wheelyard.jobs.output import Recorder, TargetLog
from wheelyard.jobs.plan import expects_abi3
from wheelyard.jobs.session import Session
from wheelyard.record.plan import Plan
from wheelyard.source import project as projects
from wheelyard.system import terminal
from wheelyard.toolchain import ccache
from wheelyard.wheel.metadata import wheel_metadata
from wheelyard.wheel.name import WheelName
from wheelyard.wheel.stamp import Stamp, stamp
from wheelyard.workspace.pins import UNPINNED, Pins
from wheelyard.workspace.workspace import Workspace, open_workspace

_MAX_RECORDED_MEMBERS = 30_000


@dataclass(frozen=True)
class Built:
    owner: str
    wheel: Path


@dataclass
class Work:
    """One entry of the plan, while it runs."""

    session: Session
    plan: Plan
    recorder: Recorder
    config: Config
    id: str
    pins: Pins = UNPINNED
    older: Sequence["Work"] = ()
    """This run's older Pythons for the same platform, whose wheel may be abi3."""
    collects_artifacts: bool = False
    lint_files: list[str] | None = None
    """Those that the replayed run checked."""
    built: Future[Built | None] = field(default_factory=Future)
    inspection: Inspection | None = None
    other_files: list[Path] = field(default_factory=list)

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


def build_wheel(work: Work, log: TargetLog) -> None:
    with workspace_for(work, log) as workspace:
        built = _shared_wheel(work) if expects_abi3(work.session, work.config) else None
        if not built:
            if not (built := _build(work, workspace, log)):
                return
            if WheelName.parse(built.wheel.name).is_abi3:
                built = _shared_wheel(work) or built
        work.built.set_result(built)
        if built.owner != work.id:
            log.entry.shares_wheel_of = built.owner
            log.write(f"{built.wheel.name} from {built.owner} serves this Python too\n")
        with work.session.machine.cores, log.step("check"):
            wheel = _check(work, workspace, built.wheel, log)
        if "test" in work.plan.steps and work.config.settings.test_command:
            testing.test_step(workspace, work.session.snapshot, wheel, work.recorder.output, log)


def build_sdist(work: Work, log: TargetLog) -> None:
    snapshot = work.session.snapshot
    with workspace_for(work, log) as workspace:
        with log.step("build"):
            made = Build(workspace, snapshot, work.forced_version).make("sdist")
            sdist = side_files.normalise_sdist(made, work.results, snapshot.origin.epoch)
        with log.step("check"):
            work.inspection = static.inspect(sdist, work.config.settings)
            _judge(work, work.inspection, log)


@contextmanager
def workspace_for(work: Work, log: TargetLog) -> Iterator[Workspace]:
    entry = log.entry
    with ExitStack() as stack:
        with log.step("toolchain"):
            workspace = stack.enter_context(
                open_workspace(
                    work.session.machine,
                    work.config,
                    log.write,
                    work.id,
                    work.pins,
                    work.session.peers,
                )
            )
            entry.requirements = workspace.used
            entry.toolchain = {each.name: each.key for each in workspace.components.values()}
            work.recorder.record.locks.update(
                {each.key: each.lock for each in workspace.components.values()}
            )
            if workspace.image:
                entry.image, entry.image_id = workspace.image.name, workspace.image.id
        yield workspace


def _shared_wheel(work: Work) -> Built | None:
    for built in (each.built.result() for each in work.older):
        if built and WheelName.parse(built.wheel.name).runs_on(work.config.target):
            return built
    return None


def _build(work: Work, workspace: Workspace, log: TargetLog) -> Built | None:
    settings, snapshot = work.config.settings, work.session.snapshot
    with log.step("build"):
        build = Build(workspace, snapshot, work.forced_version)
        try:
            wheel = build.make("wheel")
        finally:
            log.entry.cache_hits, log.entry.cache_misses = ccache.hits_and_misses(
                workspace.toolchain
            )
        if work.collects_artifacts:
            work.other_files += side_files.collect_declared(workspace, build.project, work.results)
        metadata = wheel_metadata(wheel)
    if not projects.Identity(requires_python=metadata.get("requires_python", "")).admits(
        work.config.target
    ):
        log.entry.reason = f"the project requires Python {metadata['requires_python']}"
        terminal.say(f"{work.id}: passed over, as {log.entry.reason}")
        return None
    with log.step("repair"):
        repaired = repair(workspace, wheel)
    with log.step("stamp"):
        change = Stamp(
            name=settings.nightly_name if settings.nightly else "",
            version=_version(work.forced_version, WheelName.parse(wheel.name).version, settings),
            build=settings.build_number,
            tag=repaired.tag,
            epoch=snapshot.origin.epoch,
            replacements=repaired.replacements,
        )
        final = stamp(repaired.wheel, work.results, change)
        work.other_files += side_files.pack_debug_files(
            workspace, final, repaired.debug_files, snapshot.origin.epoch
        )
    return Built(work.id, final)


def _version(forced: str, built: str, settings: Settings) -> str:
    if not settings.local_version:
        return forced
    return f"{(forced or built).partition('+')[0]}+{settings.local_version}"


def _check(work: Work, workspace: Workspace, wheel: Path, log: TargetLog) -> Inspection:
    settings = work.config.settings
    found = work.inspection = static.inspect(wheel, settings)
    if len(found.hashes) <= _MAX_RECORDED_MEMBERS:
        log.entry.members = {
            name: digest[7:19] for name, (digest, _) in found.hashes.items() if digest
        }
    if found.is_installable:
        project = (
            work.session.snapshot.copy_to(workspace.folder / "checked")
            if settings.check_bats
            else None
        )
        found.faults += install.install_faults(workspace, found, project)
    _judge(work, found, log)
    return found


def _judge(work: Work, found: Inspection, log: TargetLog) -> None:
    settings = work.config.settings
    findings = found.findings(
        settings, static.pypi_mode(settings, publishing="publish" in work.plan.steps)
    )
    log.entry.findings = findings
    if failures := rules.errors(findings):
        raise WorkError(f"{found.path.name} fails the gate:\n{rules.describe(failures)}")
    if findings:
        log.write(rules.describe(findings) + "\n")
