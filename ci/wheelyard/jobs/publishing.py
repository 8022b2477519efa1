"""Decides what may be staged and what a whole set is, and hands it to the release steps."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import structs
from packaging.version import Version

from wheelyard.config.layers import Layers, is_default
from wheelyard.config.request import Request
from wheelyard.config.settings import MACHINE_OWN, Config
from wheelyard.errors import UsageError, WorkError
from wheelyard.gate import rules, static
from wheelyard.jobs import output as outputs
from wheelyard.jobs.given_files import open_examiner, require_files, targets_for
from wheelyard.jobs.session import checked
from wheelyard.record.origin import Origin
from wheelyard.record.plan import LINT, Plan
from wheelyard.record.run import Artifact, RunRecord, TargetRecord, Value
from wheelyard.release import preflight
from wheelyard.release.destinations import Destinations
from wheelyard.release.preflight import Release, Shipment
from wheelyard.release.promote import promote, withdraw_rehearsal
from wheelyard.release.staging import OUTSIDE, Area, Receipt
from wheelyard.system import documents, git, terminal
from wheelyard.system.files import sha256_of


def recorded_layers(request: Request, values: Mapping[str, Value]) -> Layers:
    """The project's envs are its code, and are not run again beside credentials unless -e asks."""
    kept = {name: each for name, each in values.items() if name not in MACHINE_OWN}
    return Layers(
        request.source.resolve(), request.output, request.envs, request.overrides, recorded=kept
    )


def publish_run(plan: Plan, recorder: outputs.Recorder, config: Config, *, upload: bool) -> None:
    record, output = recorder.record, recorder.output
    destinations = Destinations(config.settings, output)
    if upload:
        stage_record(record, destinations)
        record.release = promote_plan(plan, destinations, output / outputs.PLAN)
        return
    origin = record.source
    files = {(a.name, a.sha256): a for target in record.targets for a in _releasable(target)}
    shipments = [Shipment(a, output / a.path, origin.commit, origin.dirty) for a in files.values()]
    release = Release(plan.project, plan.version, shipments, origin.commit_tags)
    withdraw_rehearsal(release, destinations.rehearsal())
    outcome = promote(release, destinations.rehearsal())
    record.release = [*outcome.lines, "This was a rehearsal: nothing left the output folder."]
    record.release += [f"A real promotion also needs {each} to be staged." for each in plan.expect]
    outcome.require_complete("run the job again")


def _releasable(target: TargetRecord) -> list[Artifact]:
    if target.status != "passed" or not target.artifacts:
        return []
    tested = any(step.name == "test" and step.status == "passed" for step in target.steps)
    if (
        target.artifacts[0].kind == "wheel"
        and target.settings["WY_TEST_COMMAND"].value
        and not tested
    ):
        raise WorkError(
            f"{target.id} has a test command, but its tests did not run",
            "Add test to the job's steps, or run `wheelyard test` on the wheel.",
        )
    return target.artifacts


def stage_record(
    record: RunRecord, destinations: Destinations, *, dry_run: bool = False
) -> list[str]:
    """Trusts the record's results for files that still have its hashes. No project code runs."""
    receipts, paths = [], {}
    failed = {
        a.sha256 for target in record.targets if target.status != "passed" for a in target.artifacts
    }
    for target in record.targets:
        artifacts = _releasable(target)
        if not artifacts or failed & {artifact.sha256 for artifact in artifacts}:
            if target.status != "skipped" and target.id != LINT:
                terminal.warn(f"{target.id} is not staged: it has no file that passed")
            continue
        for artifact in artifacts:
            path = paths[artifact.sha256] = destinations.output / artifact.path
            if not path.is_file() or sha256_of(path) != artifact.sha256:
                raise WorkError(
                    f"{path} is gone, or has changed since it was checked", "Build it again."
                )
        receipts.append(_receipt(target.id, artifacts, record.source))
    if not receipts:
        raise WorkError(f"nothing in {destinations.output} has passed, so nothing is staged")
    area = _area(
        destinations, record.project, record.version, record.source, dirty=record.source.dirty
    )
    return _stage(area, receipts, paths, dry_run)


def _receipt(name: str, artifacts: Sequence[Artifact], origin: Origin) -> Receipt:
    placeless = tuple(structs.replace(artifact, path="") for artifact in artifacts)
    return Receipt(documents.FORMAT, name, origin.commit, origin.dirty, placeless)


def _area(
    destinations: Destinations, project: str, version: str, origin: Origin, *, dirty: bool = False
) -> Area:
    destinations.require_allowed([destinations.settings.staging_uri], dirty=dirty)
    return Area(
        destinations.staging, project, version, origin.identity, destinations.settings.build_number
    )


def _stage(
    area: Area, receipts: Sequence[Receipt], paths: Mapping[str, Path], dry_run: bool
) -> list[str]:
    artifacts = {a.name: a for receipt in receipts for a in receipt.artifacts}
    if dry_run:
        area.require_unsealed(artifacts.values())
    else:
        area.stage(receipts, paths)
    verb = "would stage" if dry_run else "staged"
    return [f"{verb} {name} in {area.store.uri}/{area.folder}" for name in artifacts]


def promote_plan(
    plan: Plan,
    destinations: Destinations,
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
    destinations.require_allowed(destinations.public_places, dirty=plan.source.dirty)
    area = _area(destinations, plan.project, plan.version, plan.source)
    staged = area.receipts()
    receipts = [
        r for name, r in sorted(staged.items()) if name in plan.shipped or name.startswith(OUTSIDE)
    ]
    names = [artifact.name for receipt in receipts for artifact in receipt.artifacts]
    missing = {name: "Rerun its job with this plan." for name in plan.shipped if name not in staged}
    for pattern in plan.expect:
        if not any(fnmatchcase(name, pattern) for name in names):
            missing[pattern] = "Add it with `wheelyard stage FILE... --plan`."
    where = f"{area.store.uri}/{area.folder}"
    preflight.refuse([f"{name} is missing from {where}. {fix}" for name, fix in missing.items()])
    limit = {"size_limit": destinations.settings.max_wheel_size} if new_limit else {}
    shipments = {
        (a.name, a.sha256): Shipment(
            structs.replace(a, **limit), area.held(a), receipt.commit, receipt.dirty
        )
        for receipt in receipts
        for a in receipt.artifacts
    }
    release = Release(plan.project, plan.version, list(shipments.values()), plan.source.commit_tags)
    outcome = promote(release, destinations, area=area, dry_run=dry_run)
    outcome.require_complete(
        f"wheelyard promote --plan {shlex.quote(str(plan_file))} (with the same options)"
    )
    return outcome.lines


@dataclass(frozen=True)
class _Vetted:
    shipments: list[Shipment]
    config: Config

    @property
    def project_and_version(self) -> tuple[str, str]:
        first = self.shipments[0].artifact
        versions = {Version(each.artifact.version) for each in self.shipments}
        version = Version(first.version)
        return first.project, str(version) if len(versions) == 1 else version.public


def _vet(
    request: Request,
    paths: Sequence[Path],
    layers: Layers | None,
    with_install: bool,
    dry_run: bool,
) -> _Vetted:
    """Our own files keep their recorded verdict. Others go through the gate and the tests."""
    require_files(paths)
    request = replace(request, own_files=tuple(path.resolve() for path in paths))
    shipments, to_test, refusals = [], [], []
    with open_examiner(request, layers) as examiner:
        config = examiner.config()
        for path in dict.fromkeys(request.own_files):
            if own := _from_a_record(path, request.output):
                if not is_default(config.values["WY_MAX_WHEEL_SIZE"]):
                    own = replace(
                        own,
                        artifact=structs.replace(
                            own.artifact, size_limit=config.settings.max_wheel_size
                        ),
                    )
                shipments.append(own)
                continue
            verdict = examiner.examine(path, with_install=with_install)
            settings, found = verdict.config.settings, verdict.inspection
            findings = found.findings(settings, static.pypi_mode(settings, publishing=True))
            if (errors := rules.errors(findings)) or not found.is_identified:
                refusals.append(
                    f"{path.name} fails the gate:\n{rules.describe(errors or findings)}"
                )
                continue
            if settings.test_command and not verdict.runs_on and found.name:
                if targets_for(path, ())[1]:
                    refusals.append(
                        f"{path.name} has tests, which --no-install would skip.\n"
                        "Drop that option, or if it was tested elsewhere, --set WY_TEST_COMMAND="
                    )
                found.not_checked.append("the project's tests")
            for gap in found.not_checked:
                terminal.say(f"{path.name}: not checked: {gap}")
            shipments.append(Shipment(found.artifact(settings), path))
            to_test += [(found, target) for target in verdict.runs_on if settings.test_command]
        preflight.refuse(refusals)
        if to_test:
            # Apart from the record of the last build, which these files are no part of.
            results = (examiner.session.machine.folder if dry_run else request.output) / "outside"
            if failures := examiner.test(to_test, results).errors:
                raise failures[0]
    return _Vetted(shipments, config)


def _from_a_record(path: Path, output: Path) -> Shipment | None:
    digest = sha256_of(path)
    for folder in dict.fromkeys((output, *path.parents[1:3])):
        if not (folder / outputs.RECORD).is_file() or not (folder / "logs").is_dir():
            continue
        record = documents.load(folder / outputs.RECORD, RunRecord)
        owners = [
            t
            for t in record.targets
            if any(a.sha256 == digest and a.name == path.name for a in t.artifacts)
        ]
        if path.is_relative_to(folder / "rejected") or any(
            not _releasable(target) for target in owners
        ):
            raise WorkError(
                f"{path.name} did not pass in {folder / outputs.RECORD}", "Fix it and build again."
            )
        if owners:
            artifact = next(a for a in owners[0].artifacts if a.sha256 == digest)
            return Shipment(artifact, path, record.source.commit, record.source.dirty)
    return None


def stage_files(
    request: Request, paths: Sequence[Path], plan: Plan | None, *, dry_run: bool, with_install: bool
) -> list[str]:
    vetted = _vet(
        request,
        paths,
        recorded_layers(request, plan.settings) if plan else None,
        with_install,
        dry_run,
    )
    project, version = (plan.project, plan.version) if plan else vetted.project_and_version
    origin = (
        plan.source if plan else Origin("git", "", 0, commit=git.commit_of(request.source) or "")
    )
    release = Release(project, version, vetted.shipments)
    preflight.refuse(
        list(preflight.set_problems(release, replace(vetted.config.settings, release=False)))
    )
    dirty = any(each.dirty for each in vetted.shipments)
    area = _area(
        Destinations(vetted.config.settings, request.output), project, version, origin, dirty=dirty
    )
    receipts = [
        _receipt(
            OUTSIDE + each.artifact.name,
            [each.artifact],
            structs.replace(origin, commit=each.commit or origin.commit, dirty=each.dirty),
        )
        for each in vetted.shipments
    ]
    files = {
        each.artifact.sha256: each.source
        for each in vetted.shipments
        if isinstance(each.source, Path)
    }
    return _stage(area, receipts, files, dry_run)


def stage_output(request: Request, *, dry_run: bool) -> list[str]:
    if not (path := request.output / outputs.RECORD).exists():
        raise UsageError(
            f"there is no {path}", "Build first, name the output folder with -o, or name files."
        )
    record = documents.load(path, RunRecord)
    values = next((target.settings for target in record.targets if target.artifacts), {})
    config = checked(recorded_layers(request, values).resolve())
    return stage_record(record, Destinations(config.settings, request.output), dry_run=dry_run)


def promote_file(request: Request, plan_file: Path, *, dry_run: bool) -> list[str]:
    plan = documents.load(plan_file, Plan)
    config = checked(recorded_layers(request, plan.settings).resolve())
    limit = config.values["WY_MAX_WHEEL_SIZE"]
    new_limit = not is_default(limit) and limit != plan.settings.get("WY_MAX_WHEEL_SIZE")
    destinations = Destinations(config.settings, request.output)
    return promote_plan(plan, destinations, plan_file, dry_run=dry_run, new_limit=new_limit)


def publish_files(
    request: Request, paths: Sequence[Path], *, dry_run: bool, with_install: bool
) -> list[str]:
    vetted = _vet(request, paths, None, with_install, dry_run)
    release = Release(*vetted.project_and_version, vetted.shipments)
    outcome = promote(
        release, Destinations(vetted.config.settings, request.output), dry_run=dry_run
    )
    outcome.require_complete("run the same command again")
    return outcome.lines
