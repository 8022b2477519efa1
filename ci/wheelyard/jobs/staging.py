"""`stage`: decides what may go into the staging store."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import structs

from wheelyard.config.request import Request
from wheelyard.config.settings import BUILD_NAMES, STAGING_NAMES, Settings
from wheelyard.errors import UsageError, WorkError
from wheelyard.jobs import expected
from wheelyard.jobs.given.vetting import vet
from wheelyard.jobs.passed_files import passed_files, require_finished
from wheelyard.jobs.stored_settings import recorded_config, recorded_layers
from wheelyard.record.origin import Origin
from wheelyard.record.output import RECORD
from wheelyard.record.plan import Plan
from wheelyard.record.run import Artifact, RunRecord, TaskKind
from wheelyard.release import preflight
from wheelyard.release.destinations import Destinations
from wheelyard.release.shipment import Release, Shipment, releases_of
from wheelyard.release.staging import GIVEN_FILE, Receipt, StagedSet
from wheelyard.source.gaps import require_whole
from wheelyard.system import documents, git, terminal
from wheelyard.system.files import sha256_of


def staged_set(
    settings: Settings,
    output: Path,
    project: str,
    version: str,
    origin: Origin,
    *,
    dirty: bool = False,
) -> StagedSet:
    """Refuses a source that is not a whole, clean commit. `dirty` speaks for given files."""
    destinations = Destinations(settings, output)
    destinations.require_allowed([settings.staging_uri], dirty=dirty or origin.dirty)
    require_whole(origin)
    return StagedSet(destinations.staging, project, version, origin.identity, settings.build_number)


def planned_releases(
    plan: Plan, shipments: Sequence[Shipment], settings: Settings
) -> list[Release]:
    """A build command, which any package may have, can leave projects that no plan names."""
    facts = plan.source.commit_tags, settings.release
    if not (plan.packages or settings.build_command):
        return [Release(plan.project, plan.version, shipments, *facts)]
    versions = {each.project: each.version for each in plan.packages}
    return releases_of(shipments, {plan.project: plan.version} | versions, *facts)


def stage_output(request: Request, *, dry_run: bool) -> list[str]:
    if not (path := request.output / RECORD).exists():
        raise UsageError(
            f"there is no {path}", "Build first, name the output folder with -o, or name files."
        )
    record = documents.load(path, RunRecord)
    require_finished(record, path)
    values = next((target.settings for target in record.targets if target.artifacts), {})
    config = recorded_config(request, values, STAGING_NAMES)
    return stage_record(record, config.settings, request.output, dry_run=dry_run)


def stage_record(
    record: RunRecord,
    settings: Settings,
    output: Path,
    *,
    dry_run: bool = False,
    files: Path | None = None,
) -> list[str]:
    """Trusts the record's results for files that still have its hashes. No project code runs.

    `files` is the record's folder, where that is not `output`.
    """
    receipts, paths = [], {}
    failed = {
        a.sha256 for target in record.targets if target.status != "passed" for a in target.artifacts
    }
    for target in record.targets:
        if target.kind is TaskKind.LINT and target.status in ("passed", "skipped"):
            # It has no files. Its receipt tells the promotion that it did not fail.
            linted = Receipt(documents.FORMAT, target.id, record.source.commit, False, ())
            receipts += [linted] if "publish" in record.steps else []
            continue
        artifacts = passed_files(target)
        if not artifacts or failed & {artifact.sha256 for artifact in artifacts}:
            if target.status != "skipped":
                terminal.warn(f"{target.id} is not staged: it has no file that passed")
            continue
        for artifact in artifacts:
            path = paths[artifact.sha256] = (files or output) / artifact.path
            if not path.is_file() or sha256_of(path) != artifact.sha256:
                raise WorkError(
                    f"{path} is gone, or has changed since it was checked", "Build it again."
                )
        receipts.append(_receipt(target.id, artifacts, record.source.commit))
    is_lint_alone = all(target.kind is TaskKind.LINT for target in record.targets)
    if not (receipts if is_lint_alone else paths):
        raise WorkError(f"nothing in {files or output} has passed, so nothing is staged")
    staged = staged_set(settings, output, record.project, record.version, record.source)
    return _stage(staged, receipts, paths, dry_run)


def stage_files(
    request: Request, paths: Sequence[Path], plan: Plan | None, *, dry_run: bool, with_install: bool
) -> list[str]:
    needs = (*BUILD_NAMES, *STAGING_NAMES, "WY_EXTRA_INDEXES")
    layers = recorded_layers(request, plan.settings, needs) if plan else None
    vetted = vet(request, paths, layers, with_install=with_install, dry_run=dry_run, stages=True)
    settings, shipments = vetted.config.settings, vetted.shipments
    project, version = (plan.project, plan.version) if plan else vetted.project_and_version
    origin = (
        plan.source if plan else Origin("git", "", 0, commit=git.commit_of(request.source) or "")
    )
    releases = (
        planned_releases(plan, shipments, settings)
        if plan
        else [Release(project, version, shipments)]
    )
    destinations = Destinations(settings, request.output)
    preflight.refuse(list(preflight.set_problems(releases, destinations, settings)))
    if plan:
        preflight.refuse(list(expected.not_listed(plan, (each.artifact for each in shipments))))
    dirty = any(each.dirty for each in shipments)
    staged = staged_set(settings, request.output, project, version, origin, dirty=dirty)
    receipts = [
        _receipt(GIVEN_FILE + each.artifact.name, [each.artifact], each.commit or origin.commit)
        for each in shipments
    ]
    files = {
        each.artifact.sha256: each.source for each in shipments if isinstance(each.source, Path)
    }
    return _stage(staged, receipts, files, dry_run)


def _receipt(name: str, artifacts: Sequence[Artifact], commit: str) -> Receipt:
    placeless = tuple(structs.replace(artifact, path="") for artifact in artifacts)
    return Receipt(documents.FORMAT, name, commit, dirty=False, artifacts=placeless)


def _stage(
    staged: StagedSet, receipts: Sequence[Receipt], paths: Mapping[str, Path], dry_run: bool
) -> list[str]:
    artifacts = {a.name: a for receipt in receipts for a in receipt.artifacts}
    if dry_run:
        staged.require_unsealed(artifacts.values())
    else:
        staged.stage(receipts, paths)
    verb = "would stage" if dry_run else "staged"
    return [f"{verb} {name} in {staged.store.uri}/{staged.folder}" for name in artifacts]
