"""A job from start to end: plan, build every target, publish.

What publishing needs is imported late, so that a plain build starts sooner.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from wheelyard.config.layers import carried_overrides
from wheelyard.config.request import Request
from wheelyard.errors import InfraError, UsageError, WorkError, suggest
from wheelyard.gate import rules, sets
from wheelyard.jobs.handing_off import own_part, require_none_handed_off, require_own
from wheelyard.jobs.packages.serving import helpers
from wheelyard.jobs.packages.targets import whole_matrix
from wheelyard.jobs.plan import make_plan
from wheelyard.jobs.recording import adopt, recording
from wheelyard.jobs.scheduler import run_plan
from wheelyard.jobs.session import Session, open_session
from wheelyard.jobs.sets.planning import Identities, identify_each, plan_all
from wheelyard.record.output import open_output
from wheelyard.record.plan import Plan
from wheelyard.record.recorder import Recorder
from wheelyard.record.run import LINT, Source, TargetRecord, Value
from wheelyard.source.gaps import require_whole
from wheelyard.source.project import Identity
from wheelyard.workspace.machine import Peers


def run_job(request: Request, job: str | None, *, upload: bool = False) -> Recorder:
    with open_session(request, job) as session:
        publishes = "publish" in session.job.steps and not request.debugging
        if upload:
            _require_uploadable(session)
        _require_whole_source(session)
        plan = plan_all(session, _identify_or_record(session), rehearsal=not upload)
        if upload:
            from wheelyard.jobs import publishing

            require_none_handed_off(plan)
            publishing.require_tag(plan, session.configs[0])
        session = own_part(session, plan)
        # Whatever can refuse the command comes before this, which clears the last run's results.
        with recording(session, for_plan=publishes) as recorder:
            adopt(plan, recorder)
            run_plan(session, plan, recorder, [each.id for each in plan.own_targets])
            _require_agreeing_wheels(session, recorder)
            if not publishes:
                _preview(session, recorder)
            elif not recorder.errors:
                _publish(session, plan, recorder, upload=upload)
    return recorder


def run_slice(request: Request, job: str, plan: Plan, ids: Collection[str]) -> Recorder:
    """Builds, checks and tests part of a plan, and publishes nothing."""
    known = {each.id: each for each in plan.targets}
    if job != plan.job:
        raise UsageError(f"the plan is for the job {plan.job}, not for {job}")
    for name in ids:
        if name not in known:
            raise UsageError(f"the plan has no target {name!r}", suggest(name, known))
    require_own(plan, ids)
    overrides = {
        **carried_overrides(plan.settings, request.overrides),
        "WY_DATE": Value(plan.date, Source.PLAN),
    }
    request = replace(request, envs=plan.envs + request.envs, overrides=overrides)
    every = list(dict.fromkeys(each.target for each in plan.own_targets))
    with open_session(request, job, every) as whole:
        origin = whole.snapshot.origin
        if (origin.commit, origin.sha256) != (plan.source.commit, plan.source.sha256):
            alike = origin.identity == plan.source.identity
            found = f"{origin.identity} with other changes" if alike else origin.identity
            raise UsageError(
                f"the plan is for {plan.source.identity}, but this source is {found}",
                "Check out the planned commit. `git status` must show no edit or untracked file.",
            )
        ours = {known[name].target for name in ids} | {each.target for each in helpers(plan, ids)}
        session = replace(
            whole, configs=[config for config in whole.configs if config.target in ours]
        )
        here = [config.settings for config in session.configs]
        session = replace(session, peers=Peers(here, whole.peers.here))
        _require_whole_source(session)
        with recording(session) as recorder:
            adopt(plan, recorder, with_passed_over=False)
            run_plan(session, plan, recorder, ids)
            _preview(session, recorder)
    return recorder


def run_lint(request: Request, since: str) -> Recorder:
    with open_session(request) as opened:
        session = replace(opened, job=replace(opened.job, name=LINT, steps=("lint",)))
        if not session.job.checks:
            raise UsageError(
                "the project has no code checks", "Add some under `lint` in wheelyard.yaml."
            )
        plan = make_plan(session, Identity())
        session = own_part(session, plan)
        with recording(session, amend=True) as recorder:
            run_plan(session, plan, recorder, [LINT], lint_since=since)
    return recorder


def plan_job(request: Request, job: str) -> Plan:
    from wheelyard.jobs import publishing
    from wheelyard.jobs.handoff.kit import pack_kit, place_kit

    with open_session(request, job, lazy=True) as session:
        _require_whole_source(session)
        plan = plan_all(session, identify_each(session))
        publishing.warn_if_unpublishable(plan, session.configs[0])
        kit = pack_kit(session, plan)
        with open_output(request.output, for_plan=True) as folder:
            place_kit(kit, folder.path)
            folder.save(plan)
    return plan


def _preview(session: Session, recorder: Recorder) -> None:
    if recorder.record.ci.pull_request and not session.request.debugging:
        from wheelyard.jobs import comparing

        comparing.preview(session, recorder.record)


def _publish(session: Session, plan: Plan, recorder: Recorder, *, upload: bool) -> None:
    from wheelyard.jobs import comparing, publishing

    recorder.folder.save(plan)
    if not upload:
        comparing.rehearse(session, recorder.record)
    publishing.publish_run(plan, recorder, session.configs[0], upload=upload)


def _require_whole_source(session: Session) -> None:
    if "publish" in session.job.steps and not session.request.debugging:
        require_whole(session.snapshot.origin)


def _identify_or_record(session: Session) -> Identities:
    """A backend that fails is no refusal. It is a failed run, which no old result may hide."""
    try:
        return identify_each(session)
    except (WorkError, InfraError):
        with recording(session):
            raise


def _require_uploadable(session: Session) -> None:
    """What can be refused before an hour of building."""
    from wheelyard.jobs import publishing

    job = session.job
    if "publish" not in job.steps:
        raise UsageError(
            f"the job {job.name} publishes nothing", "Drop --upload, or add the publish step."
        )
    built = [config.target for config in session.configs]
    layers = session.request.layers(session.location.root, job.envs)
    declared = whole_matrix(job, layers, built[0])
    is_pure = all(target.is_pure for target in declared) and (job.matrix.platform or job.packages)
    if not (job.matrix.python or job.matrix.identifiers or is_pure):
        raise UsageError(
            f"--upload needs a declared matrix, and {job.name} has none",
            "List the Pythons under `matrix` in wheelyard.yaml, "
            "so that no release is partial by accident.",
        )
    if missing := [each.id for each in declared if each.id not in (t.id for t in built)]:
        raise UsageError(
            f"--upload needs the whole matrix, and {', '.join(missing)} is left out",
            "Drop --python, --platform and --arch.",
        )
    publishing.require_publishable(
        session.snapshot.origin, session.configs[0], session.request.output
    )


def _require_agreeing_wheels(session: Session, recorder: Recorder) -> None:
    targets: Sequence[TargetRecord] = recorder.record.targets
    for variant in {target.variant for target in targets}:
        artifacts = [a for target in targets if target.variant == variant for a in target.artifacts]
        if errors := rules.errors(sets.set_findings(artifacts, session.configs[0].settings.waive)):
            raise WorkError(f"the wheels disagree:\n{rules.describe(errors)}")
