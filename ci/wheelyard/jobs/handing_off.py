"""The place of cibuildwheel's targets in a plan, and what is left for this machine."""

from collections.abc import Collection
from dataclasses import replace

from msgspec import structs

from wheelyard.builders.handoff.choice import why_handed_off
from wheelyard.config.layers import is_default
from wheelyard.config.settings import MACHINE_OWN, Config
from wheelyard.errors import UsageError
from wheelyard.jobs.session import Session, ready_to_run
from wheelyard.record.output import KIT
from wheelyard.record.plan import HandOff, Plan, Planned
from wheelyard.system import terminal
from wheelyard.system.units import some_of
from wheelyard.targets.identifiers import host_for, identifier_of
from wheelyard.targets.target import HOST_TARGET, Target
from wheelyard.workspace import real_python
from wheelyard.workspace.machine import Peers


def with_builder(planned: Planned, config: Config) -> Planned:
    if not (reason := why_handed_off(config)):
        return planned
    host = host_for(config.target)
    own = {
        name: each
        for name, each in config.masked_values.items()
        if not is_default(each) and name not in MACHINE_OWN
    }
    identifier = identifier_of(config.target)
    handoff = HandOff(identifier, host.system, host.cpu, host.emulates, reason, own)
    return structs.replace(planned, handoff=handoff)


def stand_in(session: Session, config: Config) -> Config:
    """A target of this machine, to make the sdist or ask the backend where the job has none."""
    if not why_handed_off(config):
        return config
    python = config.target.interpreter.version
    return _resolved(
        session, replace(HOST_TARGET, python=python, variant=config.variant, package=config.package)
    )


def _resolved(session: Session, target: Target) -> Config:
    request = session.request
    layers = request.layers(session.location.root, session.job.envs)
    layers = replace(layers, today=session.configs[0].settings.date)
    return ready_to_run(layers.resolve(target), debugging=request.debugging)


def own_part(session: Session, plan: Plan) -> Session:
    """With the settings of just the tasks that run here. Says which others are passed over."""
    reasons = {each.id: each.handoff.reason for each in plan.targets if each.handoff}
    if reasons and not plan.own_targets:
        for config in session.configs:
            real_python.require_obtainable(config)
        hint = f"In CI, `wheelyard plan` hands such targets to their own machines, as {KIT}."
        raise UsageError(
            f"there is nothing to build here: {next(iter(reasons.values()))}",
            hint,
        )
    for reason in dict.fromkeys(reasons.values()):
        names = some_of([name for name, why in reasons.items() if why == reason])
        terminal.say(f"{names}: passed over here, as {reason}")
    known = {config.target: config for config in session.configs}
    targets = dict.fromkeys(each.target for each in plan.own_targets)
    configs = [known.get(each) or _resolved(session, each) for each in targets]
    peers = Peers([config.settings for config in configs])
    return replace(session, configs=configs or session.configs, peers=peers)


def require_own(plan: Plan, ids: Collection[str]) -> None:
    for each in plan.targets:
        if each.handoff and each.id in ids:
            raise UsageError(
                f"wheelyard does not build {each.id} in this plan: {each.handoff.reason}",
                f"On {each.handoff.system}, run `python {KIT} --target {each.id}`.",
            )


def require_none_handed_off(plan: Plan) -> None:
    if others := [each.id for each in plan.targets if each.handoff]:
        raise UsageError(
            f"--upload needs the whole matrix, and cibuildwheel builds {some_of(others)}",
            "Publish from CI, where `wheelyard plan` gives each target its machine.",
        )
