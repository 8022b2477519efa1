"""`stage --from`: stages the output folders of all a plan's jobs, and believes only the plan."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from wheelyard.config.request import Request
from wheelyard.config.settings import STAGING_NAMES
from wheelyard.errors import UsageError
from wheelyard.jobs.passed_files import require_finished
from wheelyard.jobs.staging import stage_record
from wheelyard.jobs.stored_settings import recorded_config
from wheelyard.record.output import RECORD
from wheelyard.record.plan import Plan
from wheelyard.record.run import RunRecord
from wheelyard.release import preflight
from wheelyard.system import documents


def stage_folders(request: Request, plan: Plan, top: Path, *, dry_run: bool) -> list[str]:
    records = {folder: documents.load(folder / RECORD, RunRecord) for folder in _outputs(top)}
    if not records:
        raise UsageError(
            f"there is no {RECORD} in or below {top}", "Name the jobs' output folders."
        )
    problems: list[str] = []
    for folder, record in records.items():
        require_finished(record, folder / RECORD)
        problems += (f"{folder} {problem}" for problem in _not_of(plan, record, folder))
    claims = Counter(target.id for record in records.values() for target in record.targets)
    problems += (f"{n} jobs say that they built {name}." for name, n in claims.items() if n > 1)
    preflight.refuse(problems)
    # Where files go is for the plan to say. A record's settings are not read.
    settings = recorded_config(request, plan.settings, STAGING_NAMES).settings
    return [
        line
        for folder, record in records.items()
        for line in stage_record(record, settings, request.output, dry_run=dry_run, files=folder)
    ]


def _outputs(top: Path) -> Iterator[Path]:
    for folder, below, files in os.walk(top):
        below.sort()
        if RECORD in files:
            below.clear()
            yield Path(folder).resolve()


def _not_of(plan: Plan, record: RunRecord, folder: Path) -> Iterator[str]:
    said = record.job, record.project, record.version, record.source.identity
    if said != (planned := (plan.job, plan.project, plan.version, plan.source.identity)):
        yield f"is from {' '.join(said)}, and the plan is for {' '.join(planned)}."
    known = {each.id for each in plan.targets}
    for target in record.targets:
        if target.id not in known:
            yield f"holds {target.id}, which is not in the plan."
        for artifact in target.artifacts:
            path = folder / artifact.path
            if path.name != artifact.name or not path.resolve().is_relative_to(folder):
                yield f"names {artifact.path}, which is not a file of its own."
