"""GitLab CI: its context, folds, child pipeline and notes."""

import os
import re
import time
from typing import TYPE_CHECKING

from wheelyard.record.plan import Plan
from wheelyard.record.run import CiContext

if TYPE_CHECKING:
    from wheelyard.forges.api import CommentApi
    from wheelyard.report.model import Summary


def is_running() -> bool:
    return os.environ.get("GITLAB_CI") == "true" or bool(os.environ.get("CI_PROJECT_ID"))


def context() -> CiContext:
    get = os.environ.get
    project = get("CI_PROJECT_URL", "")
    iid = get("CI_MERGE_REQUEST_IID", "")
    return CiContext(
        system="gitlab",
        project_url=project,
        run_url=get("CI_JOB_URL", ""),
        branch=get("CI_COMMIT_BRANCH", ""),
        base_branch=get("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", ""),
        pull_request=int(iid) if iid.isdecimal() else None,
        pull_request_url=f"{project}/-/merge_requests/{iid}" if iid else "",
        commit_url_prefix=f"{project}/-/commit/",
    )


def fold_marks(title: str) -> tuple[str, str]:
    name = f"{int(time.time())}:{re.sub(r'[^A-Za-z0-9]+', '_', title)}"
    return (
        f"\x1b[0Ksection_start:{name}[collapsed=true]\r\x1b[0K{title}",
        f"\x1b[0Ksection_end:{name}\r\x1b[0K",
    )


def pipeline(plan: Plan) -> str:
    from wheelyard.forges.gitlab_pipeline import child_pipeline

    return child_pipeline(plan)


def comment_api(pull_request: int) -> "CommentApi":
    from wheelyard.forges.api import CommentApi, NotAllowed

    get = os.environ.get
    if not (token := get("GITLAB_TOKEN")):
        raise NotAllowed("GITLAB_TOKEN is not set, and the job's own token cannot write notes")
    root = get("CI_API_V4_URL", "https://gitlab.com/api/v4").rstrip("/")
    project = get("CI_MERGE_REQUEST_PROJECT_ID") or get("CI_PROJECT_ID")
    notes = f"{root}/projects/{project}/merge_requests/{pull_request}/notes"
    return CommentApi(
        root=root,
        headers={"PRIVATE-TOKEN": token},
        comments_url=notes,
        edit_url=notes,
        edit_method="PUT",
        author_field="author",
        login_field="username",
    )


def show_in_job(summary: "Summary") -> None:
    """The pipeline gives GitLab a JUnit report, which it shows by itself."""
