"""A run's publish step, and what it can refuse before an hour of building."""

from pathlib import Path

from wheelyard.config.settings import Config
from wheelyard.errors import WorkError
from wheelyard.jobs.passed_files import passed_files
from wheelyard.jobs.promoting import promote_plan
from wheelyard.jobs.staging import planned_releases, stage_record
from wheelyard.record.origin import Origin
from wheelyard.record.output import PLAN
from wheelyard.record.plan import Plan
from wheelyard.record.recorder import Recorder
from wheelyard.release import preflight
from wheelyard.release.destinations import Destinations
from wheelyard.release.promote import rehearse
from wheelyard.release.shipment import Shipment
from wheelyard.source.gaps import require_whole
from wheelyard.system import terminal
from wheelyard.system.units import some_of


def require_publishable(origin: Origin, config: Config, output: Path) -> None:
    """What shows before the version is known."""
    destinations = Destinations(config.settings, output)
    places = [config.settings.staging_uri, *destinations.public_places]
    destinations.require_allowed(places, dirty=origin.dirty)
    require_whole(origin)
    if config.settings.release and origin.commit and not origin.commit_tags:
        raise WorkError(
            "the commit has no tag, and a real release needs one",
            "Tag it with the version, as in `git tag v1.3.0`. In CI, fetch the tags too.",
        )


def require_tag(plan: Plan, config: Config) -> None:
    preflight.refuse(_tag_problems(plan, config))


def warn_if_unpublishable(plan: Plan, config: Config) -> None:
    """A plan may be made only to be looked at, so it is not refused."""
    if "publish" in plan.steps:
        dirty = ["the tree is dirty."] if plan.source.dirty else []
        for problem in (*dirty, *plan.source.gaps, *_tag_problems(plan, config)):
            terminal.warn(f"this plan cannot be promoted: {problem}")


def _tag_problems(plan: Plan, config: Config) -> list[str]:
    if not (config.settings.release and plan.source.commit and plan.version):
        return []
    return list(preflight.missing_tag(plan.project, plan.version, plan.source.commit_tags))


def publish_run(plan: Plan, recorder: Recorder, config: Config, *, upload: bool) -> None:
    record, output, settings = recorder.record, recorder.output, config.settings
    if upload:
        stage_record(record, settings, output)
        record.release = promote_plan(plan, settings, output, output / PLAN)
        return
    origin = record.source
    files = {(a.name, a.sha256): a for target in record.targets for a in passed_files(target)}
    dirty = origin.dirty or bool(origin.gaps)
    shipments = [Shipment(a, output / a.path, origin.commit, dirty) for a in files.values()]
    releases = planned_releases(plan, shipments, settings)
    outcome = rehearse(releases, Destinations(settings, output), settings)
    record.release = [*outcome.lines, "This was a rehearsal: nothing left the output folder."]
    record.release += [f"A real promotion also needs {each} to be staged." for each in plan.expect]
    if others := [each.id for each in plan.targets if each.handoff]:
        record.release.append(f"A real promotion also needs cibuildwheel's {some_of(others)}.")
    if _tag_problems(plan, config):
        record.release.append("A real release also needs its tag at this commit.")
    outcome.require_complete("run the job again")
