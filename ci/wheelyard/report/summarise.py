"""One summary from reports, run records and a baseline."""

import multiprocessing
import os
import shlex
import threading
from collections import defaultdict
from collections.abc import Collection, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import msgspec

from wheelyard.errors import UsageError
from wheelyard.record.run import RunRecord, TargetRecord
from wheelyard.report.discover import discover
from wheelyard.report.junit import Unit, read_unit
from wheelyard.report.model import Counts, Summary
from wheelyard.report.tally import Detail, add_failure, shortened
from wheelyard.system import documents

_FILES_PER_BATCH = 50
_MAX_PROCESSES = 4


class _BaselineGroup(msgspec.Struct):
    tests: list[str]
    targets: dict[str, int] = {}


class _Saved(msgspec.Struct):
    groups: list[_BaselineGroup]
    targets: dict[str, object] = {}


@dataclass
class _Baseline:
    failed_on: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """For each test, its targets."""
    targets: set[str] = field(default_factory=set)

    def knows(self, test: str, target: str) -> bool:
        """A test that passed on this target before is new here, wherever else it failed."""
        return test in self.failed_on and (
            target in self.failed_on[test] or target not in self.targets
        )


def replay_command(record: Path, target: str) -> str:
    shown = os.path.relpath(record) if record.absolute().is_relative_to(Path.cwd()) else str(record)
    return f"wheelyard replay {shlex.quote(shown)} --target {target}"


def summarise(
    paths: Sequence[Path],
    *,
    merge_retries: bool = False,
    baseline: Sequence[Path] = (),
    expected_targets: Collection[str] = (),
) -> Summary:
    before = _read_baseline(baseline, merge_retries)
    failed_before = frozenset(before.failed_on)
    found = discover(paths, merge_retries)
    summary = _read_all(found.units, merge_retries, failed_before)
    for path in found.records:
        try:
            _add_record(summary, documents.load(path, RunRecord), path)
        except UsageError as error:
            summary.problems.append(error.message)
    if not summary.reports and not found.records:
        summary.problems.append(f"no test report was found in {', '.join(map(str, paths))}")
    for target in expected_targets:
        if target not in summary.by_target:
            _add_step_failure(summary, target, "job", "the job left no results", "", "")
    summary.by_target = dict(sorted(summary.by_target.items()))
    summary.problems = [shortened(problem, 600) for problem in summary.problems]
    if baseline:
        for group in summary.failures.values():
            new = (test for test, target in group.failures if not before.knows(test, target))
            group.new_tests = list(dict.fromkeys(new))
            group.status = "new" if group.new_tests else "known"
        failing = {test for group in summary.failures.values() for test in group.tests}
        summary.fixed = sorted((summary.passed_watched & failed_before) - failing)
    return summary


def _read_baseline(baseline: Sequence[Path], merge_retries: bool) -> _Baseline:
    """Takes reports, output folders, or a summary in JSON."""
    saved = [path for path in baseline if path.suffix == ".json" and path.name != "run.json"]
    found = _Baseline()
    for document in (documents.load(path, _Saved) for path in saved):
        found.targets.update(document.targets)
        for group in document.groups:
            for test in group.tests:
                found.failed_on[test].update(group.targets)
    if rest := [path for path in baseline if path not in saved]:
        before = summarise(rest, merge_retries=merge_retries)
        if not before.by_target:
            raise UsageError(
                f"the baseline is of no use: {before.problems[0]}", "Check --baseline."
            )
        found.targets.update(before.by_target)
        for test, target in (pair for each in before.failures.values() for pair in each.failures):
            found.failed_on[test].add(target)
    return found


def _read_batch(units: Sequence[Unit], merge_retries: bool, watched: Collection[str]) -> Summary:
    summary = Summary()
    for unit in units:
        summary.add(read_unit(unit, merge_retries, watched))
    return summary


def _read_all(units: Sequence[Unit], merge_retries: bool, watched: Collection[str]) -> Summary:
    read = partial(_read_batch, merge_retries=merge_retries, watched=watched)
    batches = [units[n : n + _FILES_PER_BATCH] for n in range(0, len(units), _FILES_PER_BATCH)]
    workers = min(len(os.sched_getaffinity(0)), _MAX_PROCESSES, len(batches) // 2)
    # Forking is what makes workers cheap, and it is only safe with one thread.
    if workers < 2 or threading.active_count() > 1:
        return read(units)
    summary = Summary()
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
        for part in pool.map(read, batches):
            summary.add(part)
    return summary


def _add_record(summary: Summary, record: RunRecord, path: Path) -> None:
    for target in record.targets:
        if target.status != "skipped":
            _add_target(summary, target, replay_command(path, target.id))
    if record.error and all(target.status in ("passed", "skipped") for target in record.targets):
        _add_step_failure(
            summary, "", record.job, record.error.partition("\n")[0], record.error, ""
        )


def _add_target(summary: Summary, target: TargetRecord, replay: str) -> None:
    counts = summary.by_target.setdefault(target.id, Counts())
    summary.passed_watched.update(step.name for step in target.steps if step.status == "passed")
    for group in summary.failures.values():
        # Most laptops would have to emulate aarch64.
        if target.id == min(group.targets, key=lambda name: "aarch64" in name):
            group.reproduce = replay
    step = target.failed_step
    if target.status == "passed" or (step and step.name in ("test", "lint") and counts.failed):
        return
    if findings := [each for each in target.findings if each.severity == "error"]:
        for each in findings:
            lines = each.message.strip().splitlines() or [""]
            gist = lines[-1] if lines[0].startswith("Traceback") else lines[0]
            # Each wheel has a size of its own, and they share the cause.
            cause = f"[{each.rule}] " + (
                "the wheel is too large" if each.rule[:4] == "size" else f"{each.member}: {gist}"
            )
            _add_step_failure(
                summary, target.id, "check", cause, f"{each.message}\nfix: {each.fix}", replay
            )
    elif step:
        first, _, rest = step.message.partition("\n")
        # "the build exited with status 1:" says nothing. What follows it does.
        cause, text = ("", rest) if first.endswith(":") and rest.strip() else (first, step.message)
        _add_step_failure(summary, target.id, step.name, cause, text, replay)
    else:
        _add_step_failure(
            summary, target.id, "job", target.reason or "the target did not finish", "", replay
        )


def _add_step_failure(
    summary: Summary, target: str, step: str, cause: str, text: str, replay: str
) -> None:
    summary.by_target.setdefault(target, Counts()).add(Counts(tests=1, failed=1))
    add_failure(
        summary.failures, step, target, [Detail("", shortened(cause), shortened(text))], replay
    )
