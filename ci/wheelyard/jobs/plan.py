"""A plan fixes a job's date, version and targets once, for all the machines that share the work."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs
from packaging.version import Version

from wheelyard.builders.backend import Build
from wheelyard.builders.handoff.choice import why_handed_off, why_nobody_builds
from wheelyard.config.settings import Config
from wheelyard.errors import UsageError, WheelyardError
from wheelyard.forges import context
from wheelyard.jobs import slicing
from wheelyard.jobs.comparing import hurried
from wheelyard.jobs.handing_off import stand_in, with_builder
from wheelyard.jobs.released import versions_in
from wheelyard.jobs.session import Session
from wheelyard.record.plan import Plan
from wheelyard.record.run import LINT, SDIST
from wheelyard.release import preflight
from wheelyard.release.destinations import Destinations
from wheelyard.source import project as projects
from wheelyard.source.versions import nightly_name, nightly_version, tag_versions
from wheelyard.system import documents, terminal
from wheelyard.targets.target import HOST_TARGET
from wheelyard.workspace.siblings import Sibling
from wheelyard.workspace.workspace import open_workspace


def make_plan(session: Session, identity: projects.Identity, *, rehearsal: bool = False) -> Plan:
    job, first, origin = session.job, session.configs[0], session.snapshot.origin
    settings = first.settings
    needs = f"{identity.name or 'the project'} requires Python {identity.requires_python}"
    passed_over = {
        c.target.id: reason
        for c in session.configs
        if (reason := why_nobody_builds(c) if identity.admits(c.target) else needs)
    }
    configs = [
        c for c in session.configs if "build" in job.steps and c.target.id not in passed_over
    ]
    for name, reason in passed_over.items():
        terminal.say(f"{name}: passed over, as {reason}")
    if len(passed_over) == len(session.configs):
        reason = next(iter(passed_over.values()))
        raise UsageError(f"there is nothing to build: {reason}", "Choose another with --python.")
    version = identity.version
    if settings.nightly and configs:
        version = _nightly(session, identity, rehearsal)
    if settings.release and version:
        preflight.refuse(
            list(preflight.version_problems(identity.name, version, origin.commit_tags))
        )

    targets = [with_builder(slicing.planned(c.target.id, c), c) for c in configs]
    slices = slicing.packed(session, configs, targets)
    wanted = {
        SDIST: settings.sdist and bool(configs),
        LINT: "lint" in job.steps and bool(job.checks),
    }
    for name in (name for name, is_wanted in wanted.items() if is_wanted):
        helper = _prefer_native(session, configs or list(session.configs))
        targets.append(slicing.planned(name, helper))
        slices.append((name,))
    return Plan(
        format=documents.FORMAT,
        job=job.name,
        project=nightly_name(settings.nightly_name if settings.nightly else "", identity.name),
        version=version,
        source_project=identity.name,
        source_version=identity.version,
        date=settings.date,
        source=structs.replace(origin, tags=(), local_files=()),
        steps=job.steps,
        targets=tuple(targets),
        slices=tuple(slices),
        passed_over=passed_over,
        expect=job.expect,
        envs=session.request.envs,
        settings=first.masked_values,
    )


def _prefer_native(session: Session, configs: list[Config]) -> Config:
    """The target whose tools are quickest to set up and to run here. Of equals, the last."""

    def distance(config: Config) -> tuple[bool, ...]:
        target, python = config.target, config.target.interpreter
        return (
            bool(why_handed_off(config)),
            target.platform != HOST_TARGET.platform,
            target.arch != HOST_TARGET.arch,
            not python.is_cpython,
            python.free_threaded,
        )

    return stand_in(session, min(reversed(configs), key=distance))


def identify(session: Session, siblings: Sequence[Sibling] = ()) -> projects.Identity:
    """The project's name, version and Pythons. It asks the backend only if it must."""
    if "build" not in session.job.steps:
        return projects.Identity()
    settings, project = session.configs[0].settings, session.snapshot.project
    if not settings.build_command:
        projects.require_project(project, session.location.given / session.configs[0].package)
    identity = projects.static_identity(project, is_sdist=session.location.is_sdist)
    identity = replace(identity, version=settings.version or identity.version)
    needs_version = settings.nightly or settings.release or "publish" in session.job.steps
    script = project / "setup.py"
    hides_pythons = (
        not identity.requires_python
        and script.is_file()
        and b"python_requires" in script.read_bytes()
    )
    unknown = needs_version and not (identity.name and identity.version)
    if settings.build_command and unknown:
        raise UsageError(
            "with WY_BUILD_COMMAND, the project's name and version must be known before the build",
            "Put `name` under [project] in pyproject.toml, and there or in WY_VERSION the version.",
        )
    # A local label is written into the source, behind the version.
    unlabelled = not identity.version and any(c.settings.local_version for c in session.configs)
    if not settings.build_command and (
        unknown or unlabelled or (hides_pythons and not session.location.is_sdist)
    ):
        config = _prefer_native(
            session,
            [c for c in session.configs if identity.admits(c.target)] or list(session.configs),
        )
        if not identity.admits(config.target):
            return identity
        log: list[str] = []
        with (
            terminal.activity("asking the backend for the version"),
            open_workspace(
                session.machine,
                config,
                log.append,
                "identify",
                peers=session.peers,
                runs_wheels=False,
            ) as workspace,
        ):
            identity = Build(replace(workspace, siblings=siblings), session.snapshot).identity()
        context.fold("asking the backend for the version", "".join(log))
    return replace(identity, version=settings.version or identity.version)


def _nightly(session: Session, identity: projects.Identity, rehearsal: bool) -> str:
    settings = session.configs[0].settings
    released = tag_versions(session.snapshot.all_tags, identity.name)
    names = {identity.name, nightly_name(settings.nightly_name, identity.name)}
    if settings.released != ("auto",):
        released |= versions_in(settings.released, names)
    elif settings.nightly_bump == "auto":
        real = Destinations(hurried(settings), session.request.output)
        for destinations in (real, real.rehearsal()) if rehearsal else (real,):
            for name in names:
                try:
                    released.update(destinations.released(name))
                except WheelyardError as error:
                    # Promotion looks again, and refuses a nightly that would sort too low.
                    terminal.warn(f"cannot see all that is released: {error.message}")
                    break
    return str(
        nightly_version(Version(identity.version), settings.date, settings.nightly_bump, released)
    )
