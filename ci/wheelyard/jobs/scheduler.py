"""Runs a plan's entries side by side, and delivers the files of those that pass."""

import shutil
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from packaging.version import Version

from wheelyard.config.settings import Config
from wheelyard.jobs import lint, steps
from wheelyard.jobs.output import Recorder
from wheelyard.jobs.session import Session
from wheelyard.jobs.steps import Work
from wheelyard.record.plan import LINT, Plan, Planned
from wheelyard.record.run import SDIST
from wheelyard.record.run import Artifact, RunRecord, TargetRecord
from wheelyard.source.write_version import write_version
from wheelyard.system.files import sha256_of
from wheelyard.workspace.pins import Pins


def new_entry(name: str, config: Config) -> TargetRecord:
    target = config.target
    return TargetRecord(
        name,
        target.python,
        target.arch,
        target.variant,
        settings=config.masked_values,
        exports=config.masked_exports,
    )


def run_plan(
    session: Session,
    plan: Plan,
    recorder: Recorder,
    ids: Collection[str],
    *,
    replayed: RunRecord | None = None,
    lint_since: str = "",
) -> None:
    works = _prepare(session, plan, recorder, [each for each in plan.targets if each.id in ids])
    for work in works:
        if replayed:
            before = next(each for each in replayed.targets if each.id == work.id)
            keys = before.toolchain.items()
            locks = {name: replayed.locks[key] for name, key in keys if key in replayed.locks}
            work.pins, work.lint_files = Pins(locks, before.requirements), before.linted
    entries = {work.id: new_entry(work.id, work.config) for work in works}
    record = recorder.record
    record.targets = [
        *(each for each in record.targets if each.id not in entries),
        *entries.values(),
    ]

    def run(work: Work) -> None:
        try:
            with recorder.target(entries[work.id]) as log:
                if work.id == LINT:
                    lint.lint(work, log, lint_since)
                else:
                    (steps.build_sdist if work.id == SDIST else steps.build_wheel)(work, log)
        finally:
            if not work.built.done():
                work.built.set_result(None)

    # Compilers queue for the cores among themselves. The spare targets fill the gaps while
    # others wait for a container, the network or a file that a sibling is compiling.
    jobs = session.machine.jobs
    pool = ThreadPoolExecutor(2 * jobs if jobs > 1 else 1)
    try:
        list(pool.map(run, works))
    finally:
        pool.shutdown(cancel_futures=True)
        for work in works:
            _deliver(work, entries)
        for entry in entries.values():
            if entry.shares_wheel_of and entry.status == "passed":
                entry.artifacts = [
                    a for a in entries[entry.shares_wheel_of].artifacts if a.kind == "wheel"
                ]


def _prepare(
    session: Session, plan: Plan, recorder: Recorder, wanted: Sequence[Planned]
) -> list[Work]:
    configs = {config.target: config for config in session.configs}
    settings = session.configs[0].settings
    if plan.version and plan.version != plan.source_version:
        versions = Version(plan.source_version), Version(plan.version)
        write_version(session.snapshot.project, *versions, settings.version_files)
    works: list[Work] = []
    for planned in wanted:
        work = Work(session, plan, recorder, configs[planned.target], planned.id)
        if planned.id not in (SDIST, LINT):
            platform = (planned.arch, planned.variant, work.config.settings.manylinux)
            work.older = [
                each
                for each in works
                if (each.config.target.arch, each.config.variant, each.config.settings.manylinux)
                == platform
            ]
            # Other artifacts depend on the platform alone, so its first Python supplies them.
            work.collects_artifacts = planned is next(
                p for p in plan.targets if (p.arch, p.variant) == platform[:2]
            )
        works.append(work)
    return works


def _deliver(work: Work, entries: Mapping[str, TargetRecord]) -> None:
    entry, found, output = entries[work.id], work.inspection, work.recorder.output
    if not found or entry.shares_wheel_of:
        return
    settings = work.config.settings
    # Variants that nothing tells apart would overwrite each other's wheels.
    subfolder = "" if settings.local_version else work.config.variant * (work.id != SDIST)
    users = [entry, *(each for each in entries.values() if each.shares_wheel_of == work.id)]
    if any(each.status != "passed" for each in users):
        _move(found.path, output / "rejected" / subfolder)
        return
    folder = Path("wheels" if found.name else "artifacts", subfolder)
    main = found.artifact(settings, str(folder / found.path.name))
    _move(found.path, output / folder)
    entry.artifacts = [main]
    for path in work.other_files:
        size, digest = path.stat().st_size, sha256_of(path)
        _move(path, output / "artifacts")
        entry.artifacts.append(
            Artifact(
                path.name,
                "other",
                size,
                digest,
                main.project,
                main.version,
                f"artifacts/{path.name}",
            )
        )
    record = work.recorder.record
    record.project = record.project or main.project
    record.version = record.version or (
        main.version.partition("+")[0] if settings.local_version else main.version
    )


def _move(path: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    shutil.move(path, folder / path.name)
