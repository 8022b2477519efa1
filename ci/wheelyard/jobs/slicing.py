"""Packs a plan's targets into CI jobs."""

from collections.abc import Hashable, Sequence

from msgspec import structs

from wheelyard.config.settings import Config
from wheelyard.jobs.session import Session
from wheelyard.jobs.sharing import expects_shared_wheel
from wheelyard.record.plan import CiNeeds, Planned


def planned(task_id: str, config: Config) -> Planned:
    settings = config.settings
    needs = CiNeeds(settings.runs_on, settings.ci_image, settings.ci_services)
    made = Planned.of(task_id, config.target)
    return made if needs == CiNeeds() else structs.replace(made, needs=needs)


def packed(
    session: Session, configs: Sequence[Config], targets: Sequence[Planned]
) -> list[tuple[str, ...]]:
    """The Pythons of one platform share a job, and so its set-up and its compiled objects."""
    units: dict[Hashable, list[Planned]] = {}
    for config, each in zip(configs, targets, strict=True):
        # Pythons that may share a wheel must be built by one job, whatever else they ask for.
        together = (each.target.without_python, bool(each.handoff))
        units.setdefault(together if expects_shared_wheel(session, config) else each.id, []).append(
            each
        )
    limits = {c.target.id: c.settings.targets_per_job or len(configs) for c in configs}
    jobs: dict[Hashable, list[list[str]]] = {}
    for unit in units.values():
        needs = next((each.needs for each in unit if each.needs), None)
        alike = jobs.setdefault((unit[0].target.without_python, bool(unit[0].handoff), needs), [[]])
        ids = [each.id for each in unit]
        if alike[-1] and len(joined := alike[-1] + ids) > min(limits[name] for name in joined):
            alike.append([])
        alike[-1] += ids
    return [tuple(ids) for alike in jobs.values() for ids in alike]
