"""The names and versions that a run gives to the wheels that it builds."""

from collections.abc import Sequence
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelyard.errors import WorkError
from wheelyard.jobs.task import Task
from wheelyard.source.project import declared_name, static_identity
from wheelyard.source.versions import nightly_name, nightly_version
from wheelyard.wheel.metadata import wheel_metadata
from wheelyard.wheel.moves import Move
from wheelyard.wheel.name import WheelName


def labelled(task: Task, forced: str, own: str) -> str:
    return with_label(task.config.settings.local_version, forced, own)


def with_label(label: str, forced: str, own: str) -> str:
    """The version to give a wheel, or "" to leave it the source's `own`."""
    version = forced or own
    return f"{version.partition('+')[0]}+{label}" if label and version else forced


def declared_version(task: Task) -> str:
    """WY_VERSION hides it in the plan, so the project's own files go first."""
    session = task.session
    declared = static_identity(session.snapshot.project, is_sdist=session.location.is_sdist)
    return declared.version or task.plan.source_version


def moves_of(task: Task, wheels: Sequence[Path], *, is_alone: bool) -> dict[Path, Move]:
    """The wheel that is named as the project comes first."""
    own = canonicalize_name(declared_name(task.session.snapshot.project))
    names = {wheel: wheel_metadata(wheel).get("name", _parsed(wheel).project) for wheel in wheels}
    is_main = {wheel: is_alone or canonicalize_name(names[wheel]) == own for wheel in wheels}
    return {
        wheel: _move(task, names[wheel], _parsed(wheel), is_main=is_main[wheel])
        for wheel in sorted(wheels, key=lambda each: (not is_main[each], _parsed(each).is_pure))
    }


def _move(task: Task, name: str, built: WheelName, *, is_main: bool) -> Move:
    settings, plan = task.config.settings, task.plan
    version = task.forced_version
    sources: tuple[str, ...] = (declared_version(task), plan.source_version, built.version)
    public = Version(built.version).public
    known = {Version(each).public for each in (plan.version, *sources[:2]) if each}
    if not is_main and public not in known:
        # It has a version of its own, which its nightly must stay above.
        sources = (built.version,)
        if settings.nightly and not settings.version:
            version = str(nightly_version(Version(public), plan.date, settings.nightly_bump, ()))
    pattern = settings.nightly_name if settings.nightly else ""
    return Move(
        name, nightly_name(pattern, name, is_main=is_main), version, sources, settings.nightly
    )


def _parsed(wheel: Path) -> WheelName:
    try:
        return WheelName.parse(wheel.name)
    except ValueError as error:
        raise WorkError(f"the build made a file that is not named as a wheel: {error}") from None
