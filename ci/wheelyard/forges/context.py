"""What GitHub Actions or GitLab CI says about the job that we run in."""

import json
import os
import re
from pathlib import Path

from wheelyard.record.run import CiContext


def detect() -> CiContext:
    get = os.environ.get
    if get("GITHUB_REPOSITORY"):
        project = f"{get('GITHUB_SERVER_URL', 'https://github.com')}/{get('GITHUB_REPOSITORY')}"
        number = _github_pull_request()
        ref = get("GITHUB_REF", "")
        return CiContext(
            system="github",
            project_url=project,
            run_url=f"{project}/actions/runs/{run}" if (run := get("GITHUB_RUN_ID")) else "",
            branch=ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else "",
            base_branch=get("GITHUB_BASE_REF", ""),
            pull_request=number,
            pull_request_url=f"{project}/pull/{number}" if number else "",
        )
    if get("CI_PROJECT_ID"):
        project = get("CI_PROJECT_URL", "")
        iid = get("CI_MERGE_REQUEST_IID", "")
        return CiContext(
            system="gitlab",
            project_url=project,
            run_url=get("CI_JOB_URL", ""),
            branch=get("CI_COMMIT_BRANCH", ""),
            base_branch=get("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", ""),
            pull_request=int(iid) if iid.isdigit() else None,
            pull_request_url=f"{project}/-/merge_requests/{iid}" if iid else "",
        )
    return CiContext()


def _github_pull_request() -> int | None:
    event = Path(os.environ.get("GITHUB_EVENT_PATH", ""))
    if event.is_file() and (request := json.loads(event.read_bytes()).get("pull_request")):
        return int(request["number"])
    match = re.match(r"refs/pull/(\d+)/", os.environ.get("GITHUB_REF", ""))
    return int(match[1]) if match else None
