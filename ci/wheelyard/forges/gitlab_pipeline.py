"""A plan as a child pipeline. Its jobs wait by stage, as `needs` holds at most 50."""

import base64
import gzip
import os
import shlex

import yaml
from packaging.version import Version

from wheelyard.forges import installing
from wheelyard.forges.fanout import CiJob, jobs_of
from wheelyard.record.output import KIT
from wheelyard.record.plan import Plan
from wheelyard.system import documents
from wheelyard.system.files import short_hash
from wheelyard.targets.ci_machines import GITLAB_TAGS

Job = dict[str, object]

_PLAN = '"$WHEELYARD_PLAN_FILE"'
_COLLECT = f"wheelyard collect returned --plan {_PLAN} -o outputs/collected"
_KEPT = "2 weeks"
_AUDIENCES = {
    "PYPI_ID_TOKEN": "pypi",
    "TESTPYPI_ID_TOKEN": "testpypi",
    "SIGSTORE_ID_TOKEN": "sigstore",
}


def child_pipeline(plan: Plan) -> str:
    jobs: dict[str, object] = {
        "workflow": {"rules": [{"when": "always"}]},
        "stages": ["build", "report", "promote"],
        # The parent's own value wins over this one.
        "variables": {"WHEELYARD": installing.requirement().replace("$", "$$")},
        ".wheelyard": _set_up(plan),
    }
    for job in jobs_of(plan):
        made = _handed_off(job) if job.first.handoff else _own(plan, job)
        jobs[f"build {job.name}"] = {"stage": "build", **made, **_machine(job)}
    # Each project of a repository has its own comment.
    key = f" --comment-key {short_hash(folder)[:8]}" if (folder := plan.source.subfolder) else ""
    jobs["report"] = _without_checkout("report") | {
        "when": "always",
        "environment": {"name": "report", "action": "access"},
        "script": [
            "mkdir -p outputs returned",
            f"{_COLLECT} || true",
            f"wheelyard report outputs --plan {_PLAN} --format junit --exit-zero > report.xml",
            f"wheelyard report outputs --plan {_PLAN} --comment{key}",
        ],
        "artifacts": {"when": "always", "reports": {"junit": "report.xml"}},
    }
    if "publish" in plan.steps:
        jobs["promote"] = _promote(plan)
    return yaml.safe_dump(jobs, sort_keys=False, width=2**20)


def _set_up(plan: Plan) -> Job:
    """The plan is part of the pipeline, so no job can replace it."""
    return {
        "image": "python:3.12",
        "variables": {
            "WHEELYARD_BUILDER": "\n".join(installing.builder()),
            "WHEELYARD_PLAN": base64.b64encode(
                gzip.compress(documents.encode(plan), mtime=0)
            ).decode(),
        },
        "before_script": [
            *installing.LINES,
            "WHEELYARD_PLAN_FILE=$(mktemp)",
            f'echo "$WHEELYARD_PLAN" | base64 -d | gzip -d > {_PLAN}',
        ],
    }


def _own(plan: Plan, job: CiJob) -> Job:
    folder, output = plan.source.subfolder or ".", f"outputs/{job.ids[0]}"
    run = shlex.join(["wheelyard", "run", plan.job, f"./{folder}" if folder[0] == "-" else folder])
    variables = {"GIT_DEPTH": "0", "GIT_SUBMODULE_STRATEGY": "recursive"}
    made: Job = {
        "extends": ".wheelyard",
        "variables": variables,
        "script": [
            f"{run} --plan {_PLAN} {shlex.join(['--target', ','.join(job.ids), '-o', output])}"
        ],
        "artifacts": {"when": "always", "paths": [output], "expire_in": _KEPT},
    }
    # A tag that is not protected shares its cache with merge requests.
    if "publish" not in plan.steps:
        variables["WY_CACHE_DIR"] = "$CI_PROJECT_DIR/.wheelyard-cache"
        made["cache"] = {
            "key": f"wheelyard-{short_hash(folder)[:8]}-{job.ids[0]}",
            "paths": [".wheelyard-cache/ccache", ".wheelyard-cache/downloads"],
        }
    return made


def _handed_off(job: CiJob) -> Job:
    run = f"build_output/{KIT} --target '{','.join(job.ids)}' --output returned"
    parent = {
        "pipeline": os.environ.get("CI_PIPELINE_ID", "$PARENT_PIPELINE_ID"),
        "job": os.environ.get("CI_JOB_NAME", "plan"),
    }
    variables = {"GIT_STRATEGY": "empty"}
    made: Job = {
        "needs": [parent],
        "variables": variables,
        "artifacts": {"when": "always", "paths": ["returned"], "expire_in": _KEPT},
    }
    if job.machine.system == "windows":
        return made | {"script": ["choco install python312 -y --no-progress", f"py -3.12 {run}"]}
    if job.machine.system == "macos":
        return made | {"image": "macos-15-xcode-16", "script": [f"python3 {run}"]}
    variables |= {"DOCKER_HOST": "tcp://docker:2375", "DOCKER_TLS_CERTDIR": ""}
    script = ["command -v docker || (apt-get update && apt-get install -y docker-cli)"]
    if job.first.handoff and job.first.handoff.emulates:
        script.append("docker run --rm --privileged tonistiigi/binfmt --install all")
    return made | {
        "image": "python:3.12-trixie",
        "services": ["docker:dind"],
        "script": [*script, f"python {run}"],
    }


def _machine(job: CiJob) -> Job:
    usual = GITLAB_TAGS.get((job.machine.system, job.machine.cpu))
    chosen: Job = {
        "tags": list(job.needs.labels) or ([usual] if usual else []),
        "image": job.needs.image,
        "services": list(job.needs.services),
    }
    return {key: value for key, value in chosen.items() if value}


def _without_checkout(stage: str) -> Job:
    return {"extends": ".wheelyard", "stage": stage, "variables": {"GIT_STRATEGY": "empty"}}


def _promote(plan: Plan) -> Job:
    name = os.environ.get("WHEELYARD_ENVIRONMENT", "publish")
    # A nightly is no deployment, or it could make a slower release count as outdated.
    action = "access" if Version(plan.version).is_devrelease else "start"
    return _without_checkout("promote") | {
        "environment": {"name": name, "action": action},
        "id_tokens": {token: {"aud": audience} for token, audience in _AUDIENCES.items()},
        "script": [
            "mkdir -p outputs returned",
            _COLLECT,
            f"wheelyard stage --plan {_PLAN} --from outputs",
            f"wheelyard promote --plan {_PLAN}",
        ],
    }
