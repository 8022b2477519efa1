"""The step that puts a task's file through the gate."""

from dataclasses import replace

from msgspec import structs

from wheelyard.errors import WorkError
from wheelyard.gate import install, rules, static
from wheelyard.gate.static import Inspection
from wheelyard.jobs.task import Bench, Made, Task
from wheelyard.source.project import static_identity
from wheelyard.system.masking import plain

_MAX_RECORDED_MEMBERS = 30_000


def has_file(bench: Bench, made: Made) -> bool:
    return made.file is not None


def check_wheel(bench: Bench, made: Made) -> Made:
    assert made.file
    settings, workspace = bench.settings, bench.workspace
    found = static.inspect(made.file, settings, source_version=_declared_version(bench.task))
    if len(found.hashes) <= _MAX_RECORDED_MEMBERS:
        bench.log.entry.members = {
            name: digest[7:19] for name, (digest, _) in found.hashes.items() if digest
        }
    if found.is_installable:
        snapshot = bench.task.session.snapshot
        project = snapshot.copy_to(workspace.folder / "checked") if settings.check_bats else None
        found.faults += install.install_faults(workspace, found, project)
    _judge(bench, found)
    return replace(made, inspection=found)


def check_sdist(bench: Bench, made: Made) -> Made:
    assert made.file
    found = static.inspect(made.file, bench.settings)
    _judge(bench, found)
    return replace(made, inspection=found)


def _declared_version(task: Task) -> str:
    """WY_VERSION hides it in the plan, so the project's own files go first."""
    session = task.session
    declared = static_identity(session.snapshot.project, is_sdist=session.location.is_sdist)
    return declared.version or task.plan.source_version


def _judge(bench: Bench, found: Inspection) -> None:
    mode = static.pypi_mode(bench.settings, publishing="publish" in bench.task.plan.steps)
    findings = found.findings(bench.settings, mode)
    bench.log.entry.findings = [structs.replace(f, message=plain(f.message)) for f in findings]
    if failures := rules.errors(findings):
        raise WorkError(f"{found.path.name} fails the gate:\n{rules.describe(failures)}")
    if findings:
        bench.log.write(rules.describe(findings) + "\n")
