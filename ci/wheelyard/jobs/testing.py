"""The test step. It passes only if the tests ran to their end, and passed."""

import tempfile
from pathlib import Path

from wheelyard.errors import WorkError
from wheelyard.gate.static import Inspection
from wheelyard.gate.tests import run_tests
from wheelyard.jobs import several
from wheelyard.jobs.task import Bench, Made
from wheelyard.record.recorder import TargetLog
from wheelyard.report.model import Summary
from wheelyard.source.project import read_pyproject
from wheelyard.source.snapshot import Snapshot
from wheelyard.system.process import Completed, Outcome
from wheelyard.workspace.workspace import Workspace

_LOG_LINES = 40
_CAUSES_NAMED = 5


def is_wanted(bench: Bench, made: Made) -> bool:
    can_run = made.inspection and bench.workspace.toolchain.real_python
    return bool(can_run and "test" in bench.task.plan.steps and bench.settings.test_command)


def test(bench: Bench, made: Made) -> Made:
    workspace, wheel = several.for_tests(bench, made)
    test_wheel(workspace, bench.task.session.snapshot, wheel, bench.log)
    return made


def test_wheel(workspace: Workspace, snapshot: Snapshot, wheel: Inspection, log: TargetLog) -> None:
    log.clear_reports()
    project = snapshot.copy_to(workspace.folder / "tested")
    # Apart from the output folder, so that only this command's reports decide.
    with tempfile.TemporaryDirectory(dir=workspace.machine.folder) as folder:
        reports = Path(folder)
        done = run_tests(workspace, wheel, project, read_pyproject(project), reports)
        judge_reports(reports, done, log)


def judge_reports(reports: Path, done: Completed, log: TargetLog) -> None:
    """Moves the command's reports to the output folder."""
    from wheelyard.report.render import junit_xml
    from wheelyard.report.summarise import summarise

    unfinished = _take_unfinished_marks(reports)
    summary = summarise([reports])
    if message := _unreported_failure(done, summary, unfinished):
        case = ("", "test command", message, done.last_lines(_LOG_LINES))
        (reports / "test-command.xml").write_text(junit_xml("wheelyard", [case]), "utf-8")
        summary = summarise([reports])
    log.keep_reports(reports)
    if summary.reports and not summary.is_green:
        causes = [*(group.cause for group in summary.groups), *summary.problems]
        raise WorkError("\n".join([f"{summary.headline}:", *causes[:_CAUSES_NAMED]]))


def _take_unfinished_marks(reports: Path) -> bool:
    """wheelyard_junit.py leaves one for each pytest that did not get to its end."""
    marks = list(reports.glob("*.unfinished"))
    for mark in marks:
        mark.unlink()
    return bool(marks)


def _unreported_failure(done: Completed, summary: Summary, unfinished: bool) -> str:
    """What went wrong that no report shows, or ""."""
    if done.outcome is not Outcome.EXITED:
        return f"the test command {done.ending}"
    if summary.failures:
        return ""
    if not done.ok:
        # A bare exit status is no cause, so the summary takes one from the log.
        return done.ending
    if unfinished:
        return "pytest stopped before the end of its tests, yet the command succeeded"
    return "the reports hold no test case" if summary.reports and not summary.totals.tests else ""
