"""The step that puts a task's file through the gate."""

from dataclasses import replace

from msgspec import structs

from wheelyard.config.settings import Settings
from wheelyard.errors import WorkError
from wheelyard.gate import install, rules, static
from wheelyard.gate.static import Inspection
from wheelyard.jobs import several
from wheelyard.jobs.naming import declared_version
from wheelyard.jobs.task import Bench, Made
from wheelyard.record.plan import Plan
from wheelyard.record.recorder import TargetLog
from wheelyard.system.masking import plain

_MAX_RECORDED_MEMBERS = 30_000


def has_file(bench: Bench, made: Made) -> bool:
    return made.file is not None


def check_wheel(bench: Bench, made: Made) -> Made:
    bench = several.together(bench, made)
    parts = [_checked(bench, made)]
    for part in made.more:
        assert part.move
        with several.for_further_wheel(bench.workspace, part.move.name) as workspace:
            parts.append(_checked(replace(bench, workspace=workspace), part))
    return made.with_parts(parts)


def _checked(bench: Bench, part: Made) -> Made:
    assert part.file
    workspace, entry = bench.workspace, bench.log.entry
    settings = workspace.settings
    declared = part.move.old_versions[0] if part.move else declared_version(bench.task)
    found = static.inspect(part.file, settings, source_version=declared)
    if len(found.hashes) <= _MAX_RECORDED_MEMBERS:
        entry.members |= {
            name: digest[7:19] for name, (digest, _) in found.hashes.items() if digest
        }
    found.not_run = not workspace.toolchain.real_python
    if found.is_installable and not found.not_run:
        snapshot = bench.task.session.snapshot
        project = snapshot.copy_to(workspace.folder / "checked") if settings.check_bats else None
        found.faults += install.install_faults(workspace, found, project)
    _judge(bench, found)
    return replace(part, inspection=found)


def check_sdist(bench: Bench, made: Made) -> Made:
    assert made.file
    found = static.inspect(made.file, bench.settings)
    _judge(bench, found)
    return replace(made, inspection=found)


def _judge(bench: Bench, found: Inspection) -> None:
    judge(found, bench.settings, bench.task.plan, bench.log)


def judge(found: Inspection, settings: Settings, plan: Plan, log: TargetLog) -> None:
    mode = static.pypi_mode(settings, publishing="publish" in plan.steps)
    findings = found.findings(settings, mode)
    log.entry.findings += [structs.replace(f, message=plain(f.message)) for f in findings]
    if failures := rules.errors(findings):
        raise WorkError(f"{found.path.name} fails the gate:\n{rules.describe(failures)}")
    if findings:
        log.write(rules.describe(findings) + "\n")
