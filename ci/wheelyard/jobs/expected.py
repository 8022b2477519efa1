"""Holds what jobs hand in to what the plan expects. A job ran the project's code, and may lie."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from packaging.utils import canonicalize_name, parse_sdist_filename
from packaging.version import Version

from wheelyard.record.plan import Plan, Planned
from wheelyard.record.run import Artifact, TaskKind
from wheelyard.release.staging import GIVEN_FILE, Receipt
from wheelyard.targets.target import Target
from wheelyard.wheel import fitting
from wheelyard.wheel.name import WheelName

_MAIN_FILE = {TaskKind.WHEEL: "wheel", TaskKind.SDIST: "sdist"}


def unexpected(plan: Plan, receipts: Iterable[Receipt], *, own_command: bool) -> Iterator[str]:
    """With `own_command`, a build may leave further wheels."""
    planned = {each.id: each for each in plan.targets}
    for receipt in receipts:
        if receipt.id.startswith(GIVEN_FILE):
            yield from not_listed(plan, receipt.artifacts)
        else:
            yield from _strangers(planned[receipt.id], receipt.artifacts, own_command)
        yield from filter(None, map(_misnamed, receipt.artifacts))


def not_listed(plan: Plan, given: Iterable[Artifact]) -> Iterator[str]:
    for artifact in given:
        if not any(fnmatchcase(artifact.name, pattern) for pattern in plan.expect):
            yield (
                f"the plan does not expect {artifact.name}.\n"
                "Add a pattern for it to the job's `expect` in wheelyard.yaml, and plan again."
            )


def _strangers(planned: Planned, artifacts: Iterable[Artifact], own_command: bool) -> Iterator[str]:
    wanted = _MAIN_FILE.get(planned.kind)
    files = [each for each in artifacts if each.kind != "other" or not wanted]
    own = [
        each
        for each in files
        if each.kind == wanted and (wanted == "sdist" or _fits(each, planned.target))
    ][:1]
    if wanted and not own:
        yield f"{planned.id} has handed in no {wanted} for its target."
    for each in files:
        if each not in own and not (own_command and each.kind == wanted == "wheel"):
            yield f"{planned.id} has handed in {each.name}, which the plan does not expect of it."


def _fits(artifact: Artifact, target: Target) -> bool:
    try:
        wheel = WheelName.parse(artifact.name)
    except ValueError:
        return False
    # A waiver can let a pure wheel pass, or one that is tagged for any Linux.
    is_loose = wheel.is_pure or wheel.platform == f"linux_{target.arch}"
    return fitting.is_for_python(wheel, target) and (
        is_loose or fitting.is_for_platform(wheel, target)
    )


def _misnamed(artifact: Artifact) -> str:
    """An index goes by the file's name, and the later checks by what the job said."""
    if artifact.kind == "other":
        return ""
    try:
        if artifact.kind == "wheel":
            wheel = WheelName.parse(artifact.name)
            named = canonicalize_name(wheel.project), Version(wheel.version)
        else:
            named = parse_sdist_filename(artifact.name)
        if named == (canonicalize_name(artifact.project), Version(artifact.version)):
            return ""
    except ValueError:
        pass
    return f"{artifact.name} is no {artifact.kind} of {artifact.project} {artifact.version}."
