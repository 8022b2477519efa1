"""The project's code checks, on the files that have changed."""

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from wheelyard.errors import UsageError, WorkError
from wheelyard.jobs.definitions import Check
from wheelyard.jobs.task import Bench, Made
from wheelyard.system import git, terminal
from wheelyard.system.files import write_whole
from wheelyard.system.process import shell
from wheelyard.workspace.packed_venvs import tool_venv
from wheelyard.workspace.workspace import Workspace

ALL_FILES = "--all"
_FILES_PER_COMMAND = 500


def lint(bench: Bench, made: Made) -> Made:
    from wheelyard.report.render import junit_xml

    task, workspace, log = bench.task, bench.workspace, bench.log
    log.clear_reports()
    # A copy, so that a formatter cannot rewrite the checkout.
    project = task.session.snapshot.copy_to(workspace.folder / "src")
    files = _files_to_check(bench, project) if task.lint_files is None else list(task.lint_files)
    log.entry.linted = files
    cases = []
    for check in task.session.job.checks:
        matching = [name for name in files if _matches(name, check.files)]
        if matching or not check.files:
            failure = _run(workspace, check, project, matching)
            cases.append(
                ("lint", check.name, failure and f"the check {check.name} failed", failure)
            )
    # A report with no case would say that something should have run and did not.
    if cases:
        write_whole(task.results / "lint.xml", junit_xml("lint", cases).encode())
        log.keep_reports(task.results)
    if failed := [name for _, name, message, _ in cases if message]:
        raise WorkError(f"these checks failed: {', '.join(failed)}")
    return made


def _matches(name: str, patterns: Sequence[str]) -> bool:
    """As in .gitignore, a pattern with no slash matches in any folder."""
    return any(
        fnmatchcase(name if "/" in pattern else PurePosixPath(name).name, variant)
        for pattern in patterns
        for variant in (pattern, pattern.replace("**/", ""))
    )


def _files_in(project: Path) -> Iterator[str]:
    for folder, children, names in os.walk(project):
        children[:] = set(children) - {".git"}
        paths = (f"{folder}/{name}" for name in names if name != ".git")
        yield from (path.removeprefix(f"{project}/") for path in paths if os.path.isfile(path))


def _files_to_check(bench: Bench, project: Path) -> list[str]:
    session, since = bench.task.session, bench.task.lint_since
    everything = sorted(_files_in(project))
    root, origin = session.location.root, session.snapshot.origin
    if since == ALL_FILES or not origin.commit:
        return everything
    branch = bench.record.ci.base_branch or bench.settings.main_branch
    for revision in [since] if since else [f"origin/{branch}", branch]:
        if (base := git.attempt(root, "merge-base", "--end-of-options", revision, "HEAD")).ok:
            changed = set(
                git.names(
                    root, "diff-tree", "-r", "-z", "--name-only", "--relative", base.text, "HEAD"
                )
            )
            changed |= session.snapshot.uncommitted
            return [name for name in everything if name in changed]
    if since:
        raise UsageError(f"HEAD shares no history with {since!r}", "Check --since, or use --all.")
    terminal.say(f"lint: there is no merge base with {branch}, so every file is checked")
    return everything


def _run(workspace: Workspace, check: Check, project: Path, files: Sequence[str]) -> str:
    """Returns what a failing check printed, or ""."""
    venv = tool_venv(workspace, f"lint-{check.name}", check.requires)
    # With ./ a file whose name starts with a dash is still a file.
    names = [f"./{name}" if name.startswith("-") else name for name in files]
    batches = [names[n : n + _FILES_PER_COMMAND] for n in range(0, len(names), _FILES_PER_COMMAND)]
    script = check.run if "$@" in check.run else f'{check.run} "$@"'
    commands = [[*shell(script), check.name, *batch] for batch in batches] or [shell(check.run)]
    if check.bats:
        if absent := [name for name in check.bats if not (project / name).exists()]:
            raise UsageError(f"the check {check.name}: there is no {absent[0]} in the project")
        commands = [["bats", "--tap", "--print-output-on-failure", *check.bats]]
    failures = []
    for argv in commands:
        env = {"WY_PROJECT_DIR": str(project)}
        command = workspace.command(
            argv, cwd=project, env=env, venv=venv, timeout=workspace.settings.test_timeout
        )
        if not (done := workspace.run(command)).ok:
            failures.append(done.last_lines(200) or done.ending)
    return "\n".join(failures)
