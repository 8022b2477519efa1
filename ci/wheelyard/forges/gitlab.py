"""GitLab CI: its context, folds, child pipeline and notes."""

import base64
import os
import re
import shlex
import time
from typing import TYPE_CHECKING

from wheelyard.forges.fanout import COLLECT_STAGING
from wheelyard.record.plan import Plan
from wheelyard.record.run import CiContext, TaskKind, kind_of
from wheelyard.system import documents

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
    """Upload credentials belong in variables scoped to the `publish` environment."""
    import yaml

    from wheelyard.forges.installed_from import install_requirement

    plan_file = '"$WHEELYARD_PLAN_FILE"'
    jobs: dict[str, object] = {
        "workflow": {"rules": [{"when": "always"}]},
        "variables": {
            "GIT_DEPTH": "0",
            "GIT_SUBMODULE_STRATEGY": "recursive",
            "WY_CACHE_DIR": "$CI_PROJECT_DIR/.wheelyard-cache",
            "WHEELYARD_PLAN": base64.b64encode(documents.encode(plan)).decode(),
        },
        "default": {
            "image": "python:3.12",
            "before_script": [
                f"python -m pip install {shlex.quote(install_requirement())}",
                "WHEELYARD_PLAN_FILE=$(mktemp)",
                f'echo "$WHEELYARD_PLAN" | base64 -d > {plan_file}',
            ],
        },
    }
    publishes, folder = "publish" in plan.steps, plan.source.subfolder or "."
    run = shlex.join(["wheelyard", "run", plan.job, f"./{folder}" if folder[0] == "-" else folder])
    builds, stages = [], []
    for ids in plan.slices:
        name, output = ids[0], f"outputs/{ids[0]}"
        builds.append(f"build {name}")
        jobs[builds[-1]] = {
            "script": [
                f"{run} --plan {plan_file} " + shlex.join(["--target", ",".join(ids), "-o", output])
            ],
            "cache": {
                "key": f"wheelyard-{name}",
                "paths": [".wheelyard-cache/ccache", ".wheelyard-cache/downloads"],
            },
            "artifacts": {"when": "always", "paths": [output]},
        }
        if publishes and kind_of(name) is not TaskKind.LINT:
            stages.append(f"stage {name}")
            jobs[stages[-1]] = {
                "needs": [builds[-1]],
                "environment": {"name": "publish", "action": "prepare"},
                "script": [f"wheelyard stage -o {shlex.quote(output)}"],
                "artifacts": {"paths": [f"{output}/store"]},
            }
    jobs["report"] = {
        "needs": builds,
        "when": "always",
        "script": [
            "mkdir -p outputs",
            f"wheelyard report outputs --plan {plan_file} --format junit --exit-zero > report.xml",
            f"wheelyard report outputs --plan {plan_file} --comment",
        ],
        "artifacts": {"when": "always", "reports": {"junit": "report.xml"}},
    }
    if publishes:
        jobs["promote"] = {
            "needs": [*stages, "report"],
            "environment": {"name": "publish"},
            "id_tokens": {"PYPI_ID_TOKEN": {"aud": "pypi"}},
            "script": [COLLECT_STAGING, f"wheelyard promote --plan {plan_file}"],
        }
    return yaml.safe_dump(jobs, sort_keys=False, width=2**20)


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
