"""From what the user asked for to a job, its targets' settings, and a snapshot."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from wheelyard.builders.handoff.choice import require_ours, why_handed_off
from wheelyard.config.layers import Layers, require_agreement
from wheelyard.config.request import Request
from wheelyard.config.settings import Config
from wheelyard.errors import UsageError
from wheelyard.gate import rules
from wheelyard.jobs.definitions import Job, find_job, load_jobs
from wheelyard.jobs.packages.targets import spread
from wheelyard.source.location import Location, locate
from wheelyard.source.snapshot import Snapshot, take_snapshot
from wheelyard.system import terminal
from wheelyard.system.units import some_of
from wheelyard.targets.target import HOST_TARGET, Target
from wheelyard.workspace.machine import Machine, Peers, open_machine


@dataclass(frozen=True)
class Session:
    request: Request
    location: Location
    job: Job
    configs: Sequence[Config]
    machine: Machine
    snapshot: Snapshot
    peers: Peers

    def of_package(self, folder: str) -> "Session":
        """As if that package were the project. One that stands alone has no folder."""
        if not folder:
            return self
        configs = [config for config in self.configs if config.package == folder]
        return replace(self, configs=configs, snapshot=self.snapshot.of_package(folder))


def job_named(location: Location, name: str | None) -> Job:
    """With no name, the plain build that `wheelyard build` runs, which has no matrix of its own."""
    if name:
        return find_job(location.root, name)
    presubmit = load_jobs(location.root)["presubmit"]
    return Job("build", checks=presubmit.checks, packages=presubmit.packages)


def chosen_targets(request: Request, layers: Layers, job: Job) -> list[Target]:
    """The command line beats the job's matrix. The envs decide what both leave open."""
    asked = {"python": request.pythons, "platform": request.platforms, "arch": request.arches}
    exported = {axis: layers.overrides.get(f"WY_{axis.upper()}") for axis in asked}
    narrowed = {axis: asked[axis] or ((v.value,) if v else ()) for axis, v in exported.items()}
    for axis, values in asked.items():
        if not values and f"WY_{axis.upper()}" not in layers.overrides:
            asked[axis] = getattr(job.matrix, axis)
    matrix = replace(
        job.matrix, python=asked["python"], platform=asked["platform"], arch=asked["arch"]
    )
    matrix = replace(matrix, identifiers=job.matrix.identifiers_within(narrowed))
    default = HOST_TARGET if all(asked.values()) else layers.resolve().target
    absent = {target.id: target.why_absent for target in matrix.crossed(default)}
    for reason in dict.fromkeys(filter(None, absent.values())):
        passed_over = some_of([name for name, why in absent.items() if why == reason])
        terminal.say(f"{passed_over}: passed over, as {reason}")
    if not (targets := matrix.targets(default)):
        if reason := next(iter(absent.values()), ""):
            raise UsageError(f"there is nothing to build: {reason}", "Choose another target.")
        raise UsageError(
            f"the matrix of {job.name} excludes every target", "See `exclude` in wheelyard.yaml."
        )
    if not (targets := spread(targets, layers, job)):
        raise UsageError(
            "no package is built for these targets", "See `packages` in wheelyard.yaml."
        )
    return targets


def ready_to_run(config: Config, *, debugging: bool = False) -> Config:
    """Refuses unknown waivers, and takes every upload away from a run that is for debugging."""
    rules.require_known(config.settings.waive, config.values["WY_WAIVE"].origin)
    if not debugging:
        return config
    mode = (
        "read" if config.settings.shared_cache_mode == "push" else config.settings.shared_cache_mode
    )
    return replace(
        config, settings=replace(config.settings, shared_cache_mode=mode, no_upload=True)
    )


def resolve_all(request: Request, layers: Layers, targets: Sequence[Target]) -> list[Config]:
    configs = [
        ready_to_run(layers.resolve(target), debugging=request.debugging) for target in targets
    ]
    require_agreement(configs)
    return configs


def _open_job(
    request: Request, location: Location, name: str | None, targets: Sequence[Target] = ()
) -> tuple[Job, list[Config]]:
    job = job_named(location, name)
    layers = request.layers(location.root, job.envs)
    return job, resolve_all(request, layers, targets or chosen_targets(request, layers, job))


def job_configs(request: Request, job_name: str | None = None) -> list[Config]:
    """The settings of each target that wheelyard builds, for commands that build nothing."""
    with locate(request.source) as location:
        configs = _open_job(request, location, job_name)[1]
    if not (own := [config for config in configs if not why_handed_off(config)]):
        require_ours(configs[0])
    return own


@contextmanager
def open_session(
    request: Request,
    job_name: str | None = None,
    targets: Sequence[Target] = (),
    *,
    lazy: bool = False,
) -> Iterator[Session]:
    """`lazy` copies the source only if something is built."""
    with locate(request.source) as location:
        job, configs = _open_job(request, location, job_name, targets)
        with session_for(request, location, job, configs, lazy=lazy) as session:
            yield session


@contextmanager
def session_for(
    request: Request, location: Location, job: Job, configs: Sequence[Config], *, lazy: bool = False
) -> Iterator[Session]:
    with open_machine(configs[0].settings) as machine:
        peers = Peers([config.settings for config in configs if not why_handed_off(config)])
        ignored = {request.output, machine.folder, *request.own_files}
        for each in (config.settings for config in configs):
            stores = (each.staging_uri, each.final_uri, each.latest_uri)
            ignored |= {each.cache_dir, each.compiler_cache_dir, *map(Path, filter(None, stores))}
        snapshot = take_snapshot(
            location,
            machine.folder / "source",
            ignored,
            lazy=lazy,
            version_is_set=bool(configs[0].settings.version),
        )
        yield Session(request, location, job, configs, machine, snapshot, peers)
