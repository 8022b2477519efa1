"""The test step, and how any command's failure becomes part of the report."""

from pathlib import Path

from wheelyard.errors import WorkError
from wheelyard.gate.static import Inspection
from wheelyard.gate.tests import run_tests
from wheelyard.jobs.output import TargetLog
from wheelyard.source.project import read_pyproject
from wheelyard.source.snapshot import Snapshot
from wheelyard.system.files import remove_tree, write_whole
from wheelyard.workspace.workspace import Workspace

_LOG_LINES = 40
_CAUSES_NAMED = 5


def test_step(
    workspace: Workspace, snapshot: Snapshot, wheel: Inspection, output: Path, log: TargetLog
) -> None:
    from wheelyard.report.render import junit_xml
    from wheelyard.report.summarise import summarise

    reports = output / "junit" / log.entry.id
    with workspace.machine.cores, log.step("test"):
        remove_tree(reports)
        reports.mkdir(parents=True)
        project = snapshot.copy_to(workspace.folder / "tested")
        done = run_tests(workspace, wheel, project, read_pyproject(project), reports)
        was_cut_short = done.timed_out or "killed" in done.ending
        if not done.ok and (was_cut_short or not summarise([reports]).failures):
            # A bare exit status is no cause, so the summary takes one from the log.
            message = f"the test command {done.ending}" if was_cut_short else done.ending
            case = ("", "test command", message, done.last_lines(_LOG_LINES))
            write_whole(reports / "test-command.xml", junit_xml("wheelyard", [case]).encode())
        summary = summarise([reports])
        if summary.reports and not summary.is_green:
            causes = [*(group.cause for group in summary.groups), *summary.problems]
            raise WorkError("\n".join([f"{summary.headline}:", *causes[:_CAUSES_NAMED]]))
