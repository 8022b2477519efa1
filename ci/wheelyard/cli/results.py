"""Prints how a run ended."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from wheelyard.gate import rules
from wheelyard.record.output import RECORD
from wheelyard.record.recorder import Recorder
from wheelyard.record.remedy import described
from wheelyard.record.run import TargetRecord
from wheelyard.report.matrix import Grid, grid_of
from wheelyard.report.model import Summary
from wheelyard.report.records import in_a_cell, replay_command, tests_of
from wheelyard.report.render import as_text
from wheelyard.report.summarise import summarise
from wheelyard.system import terminal
from wheelyard.system.units import format_duration, format_size


def show_run(
    recorder: Recorder, *, with_release: bool = True, only: Collection[str] | None = None
) -> int:
    """Returns the exit status. `only` keeps to those entries of a record that was added to."""
    record, output = recorder.record, recorder.output
    targets = [each for each in record.targets if only is None or each.id in only]
    summary = summarise([output / RECORD], only=only)
    if warnings := {
        (f.rule, f.message): f for t in targets for f in t.findings if f.severity == "warning"
    }:
        terminal.say(rules.describe(list(warnings.values()), per_rule=3), "yellow")
    if remedies := list(dict.fromkeys(each for target in targets for each in target.remedies)):
        on_purpose = "If that is on purpose, name the module in WY_LEFT_OUT."
        terminal.warn(f"the wheel is not whole. {on_purpose}\n{described(remedies)}")
    grid = grid_of([each.id for each in targets])
    _show_failures(targets, summary, output, each_cause_once=bool(grid))
    terminal.result(_as_grid(grid, targets, summary) if grid else _as_list(targets, summary))
    if record.release and with_release:
        terminal.result("\n" + "\n".join(record.release))
    # The project's own failure matters more than the network's, and bad settings most of all.
    return min((error.status for error in recorder.errors), key=[2, 1, 3].index, default=0)


def _show_failures(
    targets: Sequence[TargetRecord], summary: Summary, output: Path, *, each_cause_once: bool
) -> None:
    struck = [set(group.targets) for group in summary.failures.values()]
    alike: dict[object, list[TargetRecord]] = {}
    for target in (each for each in targets if each.status in ("failed", "broken")):
        causes = tuple(target.id in each for each in struck)
        alike.setdefault(causes if each_cause_once else target.id, []).append(target)
    reported = False
    for target, *rest in alike.values():
        step = target.failed_step
        if step and step.name in ("test", "lint") and any((output / "junit" / target.id).glob("*")):
            reported = True
        else:
            terminal.say(f"\n{target.id}: {target.reason}", "red")
        terminal.say(f"{target.id}: log: {output / target.log}")
        terminal.say(f"{target.id}: replay: {replay_command(output / RECORD, target)}")
        if rest:
            names = summary.named(each.id for each in (target, *rest))
            terminal.say(f"{len(rest) + 1} targets failed this way: {names}")
    if reported:
        terminal.result(as_text(summary) + "\n")


def _as_grid(grid: Grid, targets: Sequence[TargetRecord], summary: Summary) -> str:
    by_id = {each.id: each for each in targets}

    def line(name: str, row: Sequence[TargetRecord | None]) -> tuple[str, ...]:
        sizes = [file.size for each in row if each for file in each.artifacts]
        cells = (in_a_cell(each) if each else "-" for each in row)
        return name, *cells, format_size(max(sizes)) if sizes else ""

    lines = [
        line(name, [by_id.get(row.get(python, "")) for python in grid.pythons])
        for name, row in grid.rows.items()
    ]
    others = [f"{name}: {in_a_cell(by_id[name])}" for name in grid.others]
    ends = Counter(each.status for each in targets)
    total = ", ".join(f"{count} {status}" for status, count in ends.items())
    table = terminal.table([("", *grid.pythons, "largest"), *lines])
    return "\n".join([table, *others, f"\nTargets: {total}", f"Results: {summary.headline}"])


def _as_list(targets: Sequence[TargetRecord], summary: Summary) -> str:
    header = ("target", "result", "file", "size", "time", "cache hits", "tests")
    rows = [row for target in targets for row in _rows(target, tests_of(summary, target))]
    return terminal.table([header, *rows])


def _rows(target: TargetRecord, tests: str) -> list[tuple[str, ...]]:
    step = target.failed_step
    result = f"{target.status} in {step.name}" if step else target.status
    compiled = target.cache_hits + target.cache_misses
    time = format_duration(sum(each.seconds for each in target.steps)) if target.steps else ""
    hits = f"{target.cache_hits}/{compiled}" if compiled else ""
    files = [(each.name, format_size(each.size)) for each in target.artifacts] or [("", "")]
    return [
        (target.id, result, *files[0], time, hits, tests),
        *(("", "", *file, "", "", "") for file in files[1:]),
    ]
