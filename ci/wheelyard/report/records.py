"""What a run record adds to a summary: failed steps, gate findings, and an unfinished run."""

import os
import platform
import shlex
from collections.abc import Collection
from pathlib import Path

from wheelyard.record.output import KIT
from wheelyard.record.run import Finding, RunRecord, TargetRecord
from wheelyard.report.causes import Test
from wheelyard.report.grouping import Detail, add_failure, shortened
from wheelyard.report.model import Counts, Summary, Uncounted
from wheelyard.system.masking import inert


def replay_command(record: Path, target: TargetRecord) -> str:
    if target.built_by:
        return f"python {KIT} --target {shlex.quote(target.id)}"
    shown = os.path.relpath(record) if record.absolute().is_relative_to(Path.cwd()) else str(record)
    return f"wheelyard replay {shlex.quote(shown)} --target {shlex.quote(target.id)}"


def tests_of(summary: Summary, target: TargetRecord) -> str:
    """A target's test count, or why it has none."""
    name = inert(target.id)
    if name in summary.uncounted:
        return summary.uncounted[name]
    was_tested = any(step.name in ("test", "lint") for step in target.steps)
    return summary.by_target.get(name, Counts()).described() if was_tested else ""


def in_a_cell(target: TargetRecord) -> str:
    """How a target ended, in a word or two."""
    if step := target.failed_step:
        return f"{step.name} {step.status}"
    is_unrun = target.status == "passed" and any(each.not_run for each in target.artifacts)
    return "not run" if is_unrun else target.status


def add_record(
    summary: Summary, record: RunRecord, path: Path, only: Collection[str] | None = None
) -> None:
    targets = [each for each in record.targets if only is None or each.id in only]
    for target in targets:
        if target.status != "skipped":
            _add_target(summary, target, replay_command(path, target))
    if only is not None or any(target.status not in ("passed", "skipped") for target in targets):
        return
    if record.error or record.status not in ("passed", "skipped"):
        # A run that is killed has no chance to say so.
        ending = "did not finish" if record.status == "running" else f"ended as {record.status}"
        cause = record.error.partition("\n")[0] or f"the run {ending}"
        add_step_failure(summary, "", record.job, cause, record.error)


def _add_target(summary: Summary, target: TargetRecord, replay: str) -> None:
    counts = summary.by_target.setdefault(target.id, Counts())
    summary.passed_watched.update(step.name for step in target.steps if step.status == "passed")
    for group in summary.failures.values():
        if target.id == min(group.targets, key=_needs_emulation):
            group.reproduce = inert(replay)
    step = target.failed_step
    if target.status == "passed":
        if not counts.tests and (reason := _why_uncounted(target)):
            summary.uncounted[target.id] = reason
    elif step and step.name in ("test", "lint") and counts.failed:
        pass  # Its reports say why.
    elif findings := [each for each in target.findings if each.severity == "error"]:
        for each in findings:
            text = f"{each.message}\nfix: {each.fix}"
            add_step_failure(summary, target.id, "check", _cause_of_finding(each), text, replay)
    elif step:
        first, _, rest = step.message.partition("\n")
        # "the build exited with status 1:" says nothing. What follows it does.
        cause, text = ("", rest) if first.endswith(":") and rest.strip() else (first, step.message)
        add_step_failure(summary, target.id, step.name, cause, text, replay)
    else:
        cause = target.reason or "the target did not finish"
        add_step_failure(summary, target.id, "job", cause, "", replay)


def _needs_emulation(target: str) -> bool:
    return platform.machine() not in target


def _why_uncounted(target: TargetRecord) -> Uncounted | None:
    if any(step.name == "test" and step.status == "passed" for step in target.steps):
        return Uncounted.NO_REPORT
    if not any(artifact.kind == "wheel" for artifact in target.artifacts):
        return None
    if any(artifact.not_run for artifact in target.artifacts):
        return Uncounted.ONLY_BUILT
    command = target.settings.get("WY_TEST_COMMAND")
    return Uncounted.NOT_RUN if command and command.value else Uncounted.NOT_SET


def _cause_of_finding(finding: Finding) -> str:
    if finding.rule.startswith("size"):
        # Each wheel has a size of its own, and they share the cause.
        return f"[{finding.rule}] the wheel is too large"
    lines = finding.message.strip().splitlines() or [""]
    gist = lines[-1] if lines[0].startswith("Traceback") else lines[0]
    return f"[{finding.rule}] {finding.member}: {gist}"


def add_step_failure(
    summary: Summary, target: str, step: str, cause: str, text: str = "", replay: str = ""
) -> None:
    summary.by_target.setdefault(target, Counts()).add(Counts(tests=1, failed=1))
    details = [Detail("", shortened(cause), shortened(text))]
    add_failure(summary.failures, step, target, details, replay, Test(step))
