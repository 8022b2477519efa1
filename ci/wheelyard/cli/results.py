"""Prints how a run ended."""

from collections.abc import Collection

from wheelyard.gate import rules
from wheelyard.record.output import RECORD
from wheelyard.record.recorder import Recorder
from wheelyard.record.remedy import described
from wheelyard.record.run import TargetRecord
from wheelyard.report.records import replay_command, tests_of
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
    reported = False
    for target in (each for each in targets if each.status in ("failed", "broken")):
        step = target.failed_step
        if step and step.name in ("test", "lint") and any((output / "junit" / target.id).glob("*")):
            reported = True
        else:
            terminal.say(f"\n{target.id}: {target.reason}", "red")
        terminal.say(f"{target.id}: log: {output / target.log}")
        terminal.say(f"{target.id}: replay: {replay_command(output / RECORD, target)}")
    if reported:
        terminal.result(as_text(summary) + "\n")
    header = ("target", "result", "file", "size", "time", "cache hits", "tests")
    rows = [row for target in targets for row in _rows(target, tests_of(summary, target))]
    terminal.result(terminal.table([header, *rows]))
    if record.release and with_release:
        terminal.result("\n" + "\n".join(record.release))
    # The project's own failure matters more than the network's, and bad settings most of all.
    return min((error.status for error in recorder.errors), key=[2, 1, 3].index, default=0)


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
