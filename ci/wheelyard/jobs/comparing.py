"""Shows, before any promotion, how a run's wheels differ from the last release."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from packaging.version import Version

from wheelyard.config.settings import Settings
from wheelyard.errors import WheelyardError
from wheelyard.jobs.definitions import Job, find_job
from wheelyard.jobs.packages.targets import whole_matrix
from wheelyard.jobs.session import Session
from wheelyard.record.comparison import Comparison
from wheelyard.record.run import Artifact, RunRecord
from wheelyard.release import comparison, preflight
from wheelyard.release.comparison.differences import Elsewhere
from wheelyard.release.comparison.last import Choice
from wheelyard.release.comparison.slots import Slot, Wheel
from wheelyard.release.destinations import Destinations
from wheelyard.source.versions import nightly_name
from wheelyard.system import terminal
from wheelyard.targets.identifiers import is_platform_of
from wheelyard.targets.places import places_of
from wheelyard.targets.target import Target
from wheelyard.wheel.name import WheelName


def rehearse(session: Session, record: RunRecord) -> None:
    """Refuses what a real promotion would. It only reads the real destinations."""
    record.comparisons = _compared(session, record, session.job, is_preview=False)
    preflight.refuse(list(comparison.problems(record.comparisons)))


def preview(session: Session, record: RunRecord) -> None:
    """For a pull request's comment. It fails nothing."""
    for name in ("release", "nightly"):
        job = find_job(session.location.root, name)
        record.comparisons = record.comparisons or _compared(session, record, job, is_preview=True)
    for problem in comparison.problems(record.comparisons):
        terminal.warn(f"a release would be refused: {problem}")


def _compared(
    session: Session, record: RunRecord, job: Job, *, is_preview: bool
) -> list[Comparison]:
    try:
        return list(_comparisons(session, record, job, is_preview=is_preview))
    except WheelyardError as error:
        # A job that builds has no credentials. The promotion compares for itself.
        terminal.warn(f"cannot compare with the last release: {error.message}")
        return []


def _comparisons(
    session: Session, record: RunRecord, job: Job, *, is_preview: bool
) -> Iterator[Comparison]:
    projects: dict[str, tuple[Target, dict[str, Artifact]]] = {}
    for entry in record.targets:
        for wheel in (each for each in entry.artifacts if each.kind == "wheel"):
            projects.setdefault(wheel.project, (entry.target, {}))[1][wheel.name] = wheel
    layers = session.request.layers(session.location.root, job.envs)
    for project, (target, found) in projects.items():
        wheels, settings = list(found.values()), layers.resolve(target).settings
        choice = Choice.below(wheels[0].version)
        if is_preview:
            choice = Choice(Version(wheels[0].version), settings.nightly, is_preview=True)
            pattern = settings.nightly_name if settings.nightly else ""
            is_main = project == next(p for p in projects if projects[p][0] == target)
            project = nightly_name(pattern, project, is_main=is_main)
        matrix = [t for t in whole_matrix(job, layers, target) if t.package == target.package]
        destinations = Destinations(hurried(settings), session.request.output)
        yield from comparison.compare(
            project, wheels, destinations, choice, _promised(job, matrix, wheels)
        )


def hurried(settings: Settings) -> Settings:
    """For a look at the destinations that a build can do without."""
    return replace(
        settings,
        retry_pause=settings.retry_pause / 20,
        network_timeout=min(settings.network_timeout, 15),
    )


def _promised(job: Job, matrix: Sequence[Target], built: Sequence[Artifact]) -> Elsewhere:
    """A run may be a part of the job, so what is gone is told from the job's whole matrix."""
    names = [WheelName.parse(each.name) for each in built]

    def serves(target: Target, slot: Slot, old: WheelName) -> bool:
        if target.raw:
            is_there = any(is_platform_of(target.raw, tag) for tag in old.platforms)
        else:
            is_there = slot.place in places_of(target.platform, target.arch)
        ours, theirs = target.interpreter, slot.python
        is_stable = ours.has_stable_abi and theirs.has_stable_abi and ours <= theirs
        return is_there and (
            ours == theirs
            or any(each.abi == "none" or (each.is_abi3 and is_stable) for each in (old, *names))
        )

    def is_promised(slot: Slot, old: Wheel) -> bool:
        if not (job.matrix.python or job.matrix.identifiers):
            return True
        expected = (replace(old.name, version=each.version) for each in names[:1])
        return any(serves(target, slot, old.name) for target in matrix) or any(
            fnmatchcase(str(name), pattern) for name in expected for pattern in job.expect
        )

    return is_promised
