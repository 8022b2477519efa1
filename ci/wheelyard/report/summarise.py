"""One summary from reports, run records and a baseline."""

import os
import shlex
import threading
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from wheelyard.errors import UsageError
from wheelyard.record.run import RunRecord
from wheelyard.report.baseline import Baseline
from wheelyard.report.discover import discover
from wheelyard.report.grouping import joined_by_place, shortened
from wheelyard.report.junit import Unit, read_unit
from wheelyard.report.model import Counts, Summary
from wheelyard.report.records import add_record, add_step_failure
from wheelyard.system import documents
from wheelyard.system.masking import inert

_FILES_PER_BATCH = 50
_MAX_PROCESSES = 4


def summarise(
    paths: Sequence[Path],
    *,
    merge_retries: bool = False,
    baseline: Sequence[Path] = (),
    expected_targets: Collection[str] = (),
    only: Collection[str] | None = None,
) -> Summary:
    """All text in the result is masked and defused. `only` keeps it to those targets."""
    before = _read_baseline(baseline, merge_retries)
    found = discover(paths, merge_retries)
    units = [unit for unit in found.units if only is None or unit.target in only]
    summary = _read_all(units, merge_retries, before.failed_tests)
    for target, test in found.unbuilt:
        if only is None or target in only:
            again = f"bazel test {shlex.quote(test.label)}"
            add_step_failure(
                summary, target, inert(test.label), test.cause, test.text, inert(again)
            )
    summary.failures, summary.flakes = map(joined_by_place, (summary.failures, summary.flakes))
    without_cases = {target for target, counts in summary.by_target.items() if not counts.tests}
    for path in found.records:
        try:
            record = documents.load(path, RunRecord)
        except UsageError as error:
            summary.problems.append(error.message)
            continue
        add_record(summary, record, path, only)
        summary.comparisons += record.comparisons
        # A change may touch no file that is linted.
        without_cases -= {t.id for t in record.targets if any(s.name == "lint" for s in t.steps)}
    given = ", ".join(map(str, paths))
    for target in sorted(without_cases):
        summary.problems.append(f"no test ran: the reports of {target or given} hold no test case")
    if not (summary.reports or found.records or found.unbuilt):
        summary.problems.append(f"no test report was found in {given}")
    for target in expected_targets:
        if target not in summary.by_target:
            add_step_failure(summary, target, "job", "the job left no results")
    summary.problems = [shortened(problem, 600) for problem in summary.problems]
    _mask_targets(summary)
    if baseline:
        before.mark(summary)
    return summary


def _mask_targets(summary: Summary) -> None:
    """They come from folders' names. This is last, as two may look alike once they are masked."""
    shown = {target: inert(target) for target in summary.by_target}
    counts, summary.by_target = summary.by_target, {}
    for target in sorted(counts):
        summary.by_target.setdefault(shown[target], Counts()).add(counts[target])
    summary.uncounted = {shown[target]: why for target, why in summary.uncounted.items()}
    for group in (*summary.failures.values(), *summary.flakes.values()):
        group.failures = [(test, shown[target]) for test, target in group.failures]


def _read_baseline(paths: Sequence[Path], merge_retries: bool) -> Baseline:
    """Takes reports, output folders, or a summary in JSON."""
    baseline = Baseline()
    saved = [path for path in paths if path.suffix == ".json" and path.name != "run.json"]
    for path in saved:
        baseline.add_json(path)
    if rest := [path for path in paths if path not in saved]:
        before = summarise(rest, merge_retries=merge_retries)
        if before.problems and not before.by_target:
            raise UsageError(
                f"the baseline is of no use: {before.problems[0]}", "Check --baseline."
            )
        baseline.add_summary(before)
    return baseline


def _read_batch(units: Sequence[Unit], merge_retries: bool, watched: Collection[str]) -> Summary:
    summary = Summary()
    for unit in units:
        read_unit(unit, summary, merge_retries, watched)
    return summary


def _read_all(units: Sequence[Unit], merge_retries: bool, watched: Collection[str]) -> Summary:
    read = partial(_read_batch, merge_retries=merge_retries, watched=watched)
    batches = [units[n : n + _FILES_PER_BATCH] for n in range(0, len(units), _FILES_PER_BATCH)]
    workers = min(len(os.sched_getaffinity(0)), _MAX_PROCESSES, len(batches) // 2)
    # Forking is what makes workers cheap, and it is only safe with one thread.
    if workers < 2 or threading.active_count() > 1:
        return read(units)
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    summary = Summary()
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
        for part in pool.map(read, batches):
            summary.add(part)
    return summary
