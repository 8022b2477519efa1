"""GitHub Actions: its context, folds, matrix, comments and annotations."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from wheelyard.errors import UsageError
from wheelyard.forges.fanout import jobs_of
from wheelyard.record.plan import Plan
from wheelyard.record.run import CiContext
from wheelyard.system import terminal
from wheelyard.system.units import counted
from wheelyard.targets.ci_machines import GITHUB_LABELS

if TYPE_CHECKING:
    from wheelyard.forges.api import CommentApi
    from wheelyard.report.model import Summary

_MAX_JOBS = 256
_ANNOTATIONS = 10
_ANNOTATION_LENGTH = 3000
_STEP_SUMMARY_BYTES = 1_000_000


def is_running() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true" or bool(os.environ.get("GITHUB_REPOSITORY"))


def context() -> CiContext:
    get = os.environ.get
    project = f"{get('GITHUB_SERVER_URL', 'https://github.com')}/{get('GITHUB_REPOSITORY', '')}"
    number = _pull_request()
    ref = get("GITHUB_REF", "")
    return CiContext(
        system="github",
        project_url=project,
        run_url=f"{project}/actions/runs/{run}" if (run := get("GITHUB_RUN_ID")) else "",
        branch=ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else "",
        base_branch=get("GITHUB_BASE_REF", ""),
        pull_request=number,
        pull_request_url=f"{project}/pull/{number}" if number else "",
        commit_url_prefix=f"{project}/commit/",
    )


def _pull_request() -> int | None:
    # Most events have no pull request.
    with suppress(OSError, ValueError, LookupError, TypeError):
        event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
        return int(event["pull_request"]["number"])
    match = re.match(r"refs/pull/(\d+)/", os.environ.get("GITHUB_REF", ""))
    return int(match[1]) if match else None


def fold_marks(title: str) -> tuple[str, str]:
    return f"::group::{_escaped(title)}", "::endgroup::"


def pipeline(plan: Plan) -> str:
    """A matrix, for `fromJSON`."""
    if len(plan.slices) > _MAX_JOBS:
        raise UsageError(
            f"GitHub runs at most {_MAX_JOBS} jobs, and the plan has {len(plan.slices)}"
        )
    include = [
        {
            "name": job.name,
            "target": ",".join(job.ids),
            "platform": job.first.platform,
            "arch": job.first.arch,
            "runs_on": job.needs.labels or [GITHUB_LABELS[job.machine.system, job.machine.cpu]],
            "handoff": bool(job.first.handoff),
            "emulates": bool(job.first.handoff and job.first.handoff.emulates),
            "stages": "publish" in plan.steps,
            "version": plan.version,
            "date": plan.date,
        }
        for job in jobs_of(plan)
    ]
    return terminal.as_json({"include": include}, indent=None)


def comment_api(pull_request: int) -> "CommentApi":
    from wheelyard.forges.api import CommentApi, NotAllowed

    get = os.environ.get
    if not (token := get("GITHUB_TOKEN") or get("GH_TOKEN")):
        raise NotAllowed("GITHUB_TOKEN is not set")
    root = get("GITHUB_API_URL", "https://api.github.com").rstrip("/")
    issues = f"{root}/repos/{get('GITHUB_REPOSITORY')}/issues"
    return CommentApi(
        root=root,
        headers={"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"},
        comments_url=f"{issues}/{pull_request}/comments",
        edit_url=f"{issues}/comments",
        edit_method="PATCH",
        author_field="user",
        login_field="login",
        default_login="github-actions[bot]",
    )


def show_in_job(summary: "Summary") -> None:
    from wheelyard.report.markdown import as_markdown

    for line in _annotations(summary):
        terminal.ci_command(line)
    if name := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(name).open("ab") as stream:
            if stream.tell():
                stream.write(b"\n")
            stream.write(as_markdown(summary, _STEP_SUMMARY_BYTES - stream.tell()).encode())


def _annotations(summary: "Summary") -> list[str]:
    lines = []
    for group in summary.groups[:_ANNOTATIONS]:
        properties = {"file": group.file, "line": str(group.line or "")} if group.file else {}
        properties["title"] = f"{counted(len(group.failures), 'failure')}: {group.cause[:150]}"
        listed = ",".join(
            f"{key}={_escaped(value, ':,')}" for key, value in properties.items() if value
        )
        message = "\n".join(
            filter(None, (group.excerpt[:_ANNOTATION_LENGTH], group.reproduce[:500]))
        )
        lines.append(f"::error {listed}::{_escaped(message or group.cause)}")
    return lines


def _escaped(text: str, more: str = "") -> str:
    return "".join(f"%{ord(c):02X}" if c in f"%\r\n{more}" else c for c in text)
