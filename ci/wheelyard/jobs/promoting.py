"""`promote` and `publish`: decides what a whole set is, and hands it to the release steps."""

import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import structs

from wheelyard.config import values
from wheelyard.config.layers import is_default
from wheelyard.config.request import Request
from wheelyard.config.settings import RELEASE_NAMES, Settings
from wheelyard.errors import UsageError
from wheelyard.jobs import expected
from wheelyard.jobs.given.vetting import vet
from wheelyard.jobs.staging import planned_releases, staged_set
from wheelyard.jobs.stored_settings import recorded_config
from wheelyard.record.plan import Plan
from wheelyard.record.run import RunRecord
from wheelyard.release import preflight
from wheelyard.release.destinations import Destinations
from wheelyard.release.promote import promote
from wheelyard.release.shipment import Shipment, releases_of
from wheelyard.release.staging import GIVEN_FILE, Receipt, StagedSet
from wheelyard.system import documents


def promote_file(request: Request, plan_file: Path, *, dry_run: bool) -> list[str]:
    plan = documents.load(plan_file, Plan)
    config = recorded_config(request, plan.settings, RELEASE_NAMES)
    limit = config.values["WY_MAX_WHEEL_SIZE"]
    new_limit = not is_default(limit) and limit != plan.settings.get("WY_MAX_WHEEL_SIZE")
    return promote_plan(
        plan, config.settings, request.output, plan_file, dry_run=dry_run, new_limit=new_limit
    )


def promote_plan(
    plan: Plan,
    settings: Settings,
    output: Path,
    plan_file: Path,
    *,
    dry_run: bool = False,
    new_limit: bool = False,
) -> list[str]:
    """`new_limit` holds every file to today's WY_MAX_WHEEL_SIZE, in place of its target's."""
    if "publish" not in plan.steps:
        raise UsageError(
            f"the plan is for {plan.job}, which publishes nothing",
            "Plan a job with the publish step.",
        )
    destinations = Destinations(settings, output)
    destinations.require_allowed(destinations.public_places, dirty=plan.source.dirty)
    staged = staged_set(settings, output, plan.project, plan.version, plan.source)
    limit = {"size_limit": settings.max_wheel_size} if new_limit else {}
    shipments = {
        (a.name, a.sha256): Shipment(
            structs.replace(a, **limit),
            staged.stored(a),
            receipt.commit,
            receipt.dirty,
            receipt.metadata.get(a.name, b""),
        )
        for receipt in _whole_set(plan, staged, settings)
        for a in receipt.artifacts
    }
    releases = planned_releases(plan, list(shipments.values()), settings)
    outcome = promote(releases, destinations, settings, staged=staged, dry_run=dry_run)
    outcome.require_complete(
        f"wheelyard promote --plan {shlex.quote(str(plan_file))} (with the same options)"
    )
    return outcome.lines


def _whole_set(plan: Plan, staged: StagedSet, settings: Settings) -> list[Receipt]:
    found, planned = staged.receipts(), [each.id for each in plan.targets]
    receipts = [
        r for name, r in sorted(found.items()) if name in planned or name.startswith(GIVEN_FILE)
    ]
    names = [artifact.name for receipt in receipts for artifact in receipt.artifacts]
    missing = {name: "Rerun its job with this plan." for name in planned if name not in found}
    for pattern in plan.expect:
        if not any(fnmatchcase(name, pattern) for name in names):
            missing[pattern] = "Add it with `wheelyard stage FILE... --plan`."
    where = f"{staged.store.uri}/{staged.folder}"
    preflight.refuse([f"{name} is missing from {where}. {fix}" for name, fix in missing.items()])
    own_command = bool(settings.build_command)
    preflight.refuse(list(expected.unexpected(plan, receipts, own_command=own_command)))
    return receipts


def publish_files(
    request: Request, paths: Sequence[Path], *, dry_run: bool, with_install: bool
) -> list[str]:
    vetted = vet(request, paths, None, with_install=with_install, dry_run=dry_run)
    settings = vetted.config.settings
    releases = releases_of(
        vetted.shipments,
        planned={},
        commit_tags=sorted({tag for record in vetted.records for tag in record.source.commit_tags}),
        is_final=settings.release or any(map(_is_a_release, vetted.records)),
    )
    outcome = promote(releases, Destinations(settings, request.output), settings, dry_run=dry_run)
    outcome.require_complete("run the same command again")
    return outcome.lines


def _is_a_release(record: RunRecord) -> bool:
    asked = (target.settings.get("WY_RELEASE") for target in record.targets)
    return any(each and not each.is_withheld and values.flag(each.value) for each in asked)
