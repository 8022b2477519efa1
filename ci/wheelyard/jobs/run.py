"""A job from start to end: plan, build every target, publish."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from wheelyard.config.request import Request
from wheelyard.config.settings import FROM_ENVIRONMENT, FROM_OPTION, MACHINE_OWN, SHARED
from wheelyard.errors import UsageError, WorkError, suggest
from wheelyard.gate import rules, sets
from wheelyard.jobs import output as outputs
from wheelyard.jobs import publishing
from wheelyard.jobs.output import Recorder
from wheelyard.jobs.plan import make_plan
from wheelyard.jobs.scheduler import run_plan
from wheelyard.jobs.session import Session, open_session
from wheelyard.record.plan import LINT, Plan
from wheelyard.record.run import TargetRecord, Value
from wheelyard.release.destinations import Destinations
from wheelyard.system import documents
from wheelyard.system.files import write_whole
from wheelyard.system.masking import MASK
from wheelyard.workspace.machine import Peers


def run_job(request: Request, job: str | None, *, upload: bool = False) -> Recorder:
    with open_session(request, job) as session:
        publishes = "publish" in session.job.steps and not request.debugging
        if upload:
            _require_uploadable(session)
        with recording(session) as recorder:
            plan = make_plan(session)
            built = [c.settings for c in session.configs if c.target.id not in plan.passed_over]
            session = replace(session, peers=Peers(built))
            adopt(plan, recorder)
            run_plan(session, plan, recorder, [each.id for each in plan.targets])
            _require_agreeing_wheels(session, recorder)
            if publishes and not recorder.errors:
                write_whole(request.output / outputs.PLAN, documents.encode(plan))
                publishing.publish_run(plan, recorder, session.configs[0], upload=upload)
    return recorder


def run_slice(request: Request, job: str, plan: Plan, ids: Collection[str]) -> Recorder:
    """Builds, checks and tests part of a plan, and publishes nothing."""
    known = {each.id: each for each in plan.targets}
    if job != plan.job:
        raise UsageError(f"the plan is for the job {plan.job}, not for {job}")
    for name in ids:
        if name not in known:
            raise UsageError(f"the plan has no target {name!r}", suggest(name, known))
    overrides = {
        **_carried_overrides(plan),
        **request.overrides,
        "WY_DATE": Value(plan.date, "the plan"),
    }
    request = replace(request, envs=plan.envs + request.envs, overrides=overrides)
    every = list(dict.fromkeys(each.target for each in plan.targets))
    with open_session(request, job, every) as whole:
        origin = whole.snapshot.origin
        if (origin.commit, origin.sha256) != (plan.source.commit, plan.source.sha256):
            raise UsageError(
                f"the plan is for {plan.source.identity}, but this source is {origin.identity}"
                + " with other changes" * (origin.identity == plan.source.identity),
                "Check out the planned commit. `git status` must show no edit or untracked file.",
            )
        ours = {known[name].target for name in ids}
        session = replace(
            whole, configs=[config for config in whole.configs if config.target in ours]
        )
        here = [config.settings for config in session.configs]
        session = replace(session, peers=Peers(here, whole.peers.here))
        with recording(session) as recorder:
            adopt(plan, recorder, with_passed_over=False)
            run_plan(session, plan, recorder, ids)
    return recorder


def run_lint(request: Request, since: str) -> Recorder:
    with open_session(request) as opened:
        session = replace(opened, job=replace(opened.job, name=LINT, steps=("lint",)))
        if not session.job.checks:
            raise UsageError(
                "the project has no code checks", "Add some under `lint` in wheelyard.yaml."
            )
        with recording(session, amend=True) as recorder:
            run_plan(session, make_plan(session), recorder, [LINT], lint_since=since)
    return recorder


def plan_job(request: Request, job: str) -> Plan:
    with open_session(request, job) as session:
        plan = make_plan(session)
    outputs.claim(request.output)
    write_whole(request.output / outputs.PLAN, documents.encode(plan))
    return plan


@contextmanager
def recording(session: Session, *, amend: bool = False) -> Iterator[Recorder]:
    record = outputs.new_record(
        session.job.name, session.configs[0].settings.date, session.snapshot.origin
    )
    record.diff, record.steps = session.snapshot.diff, list(session.job.steps)
    with outputs.recording(session.request.output, record, amend=amend) as recorder:
        yield recorder


def adopt(plan: Plan, recorder: Recorder, *, with_passed_over: bool = True) -> None:
    record = recorder.record
    record.project, record.version, record.source_version = (
        plan.project,
        plan.version,
        plan.source_version,
    )
    for name, reason in plan.passed_over.items() if with_passed_over else ():
        record.targets.append(TargetRecord(name, "", "", status="skipped", reason=reason))


def _carried_overrides(plan: Plan) -> dict[str, Value]:
    """What the planner was told applies to every job, apart from facts about its own machine."""
    return {
        name: each
        for name, each in plan.settings.items()
        if (each.origin == FROM_OPTION or (each.origin == FROM_ENVIRONMENT and name in SHARED))
        and name not in MACHINE_OWN
        and MASK not in each.value
    }


def _require_uploadable(session: Session) -> None:
    """What can be refused before an hour of building."""
    job = session.job
    if "publish" not in job.steps:
        raise UsageError(
            f"the job {job.name} publishes nothing", "Drop --upload, or add the publish step."
        )
    if not job.matrix.python:
        raise UsageError(
            f"--upload needs a declared matrix, and {job.name} has none",
            "List the Pythons under `matrix` in wheelyard.yaml, "
            "so that no release is partial by accident.",
        )
    built = [config.target for config in session.configs]
    if missing := [target.id for target in job.matrix.targets(built[0]) if target not in built]:
        raise UsageError(
            f"--upload needs the whole matrix, and {', '.join(missing)} is left out",
            "Drop --python and --arch.",
        )
    destinations = Destinations(session.configs[0].settings, session.request.output)
    places = [destinations.settings.staging_uri, *destinations.public_places]
    destinations.require_allowed(places, dirty=session.snapshot.origin.dirty)


def _require_agreeing_wheels(session: Session, recorder: Recorder) -> None:
    targets: Sequence[TargetRecord] = recorder.record.targets
    for variant in {target.variant for target in targets}:
        artifacts = [a for target in targets if target.variant == variant for a in target.artifacts]
        if errors := rules.errors(sets.set_findings(artifacts, session.configs[0].settings.waive)):
            raise WorkError(f"the wheels disagree:\n{rules.describe(errors)}")
