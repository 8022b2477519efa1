"""A plan in the forms that CI systems fan out."""

import base64
import json
import shlex

import yaml

from wheelyard.errors import UsageError
from wheelyard.forges.installed_from import install_requirement
from wheelyard.record.plan import LINT, Plan
from wheelyard.system import documents

_GITHUB_MAX_JOBS = 256
COLLECT_STAGING = (
    "mkdir -p build_output/store && for staged in outputs/store/staging "
    "outputs/*/store/staging; do "
    '[ ! -d "$staged" ] || cp -r "$staged" build_output/store/; done'
)
"""Without a staging bucket, staged files travel as CI artifacts."""


def github_matrix(plan: Plan) -> str:
    if len(plan.slices) > _GITHUB_MAX_JOBS:
        raise UsageError(
            f"GitHub runs at most {_GITHUB_MAX_JOBS} jobs, and the plan has {len(plan.slices)}"
        )
    targets = {each.id: each for each in plan.targets}
    include = [
        {
            "name": ids[0],
            "target": ",".join(ids),
            "arch": targets[ids[0]].arch,
            "stages": ids[0] != LINT and "publish" in plan.steps,
            "version": plan.version,
            "date": plan.date,
        }
        for ids in plan.slices
    ]
    return json.dumps({"include": include})


def gitlab_pipeline(plan: Plan) -> str:
    """Upload credentials belong in variables scoped to the `publish` environment."""
    plan_file = '"$WHEELYARD_PLAN_FILE"'
    pipeline: dict[str, object] = {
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
    publishes, source = "publish" in plan.steps, shlex.quote(plan.source.subfolder or ".")
    builds, stages = [], []
    for ids in plan.slices:
        name, output = ids[0], f"outputs/{ids[0]}"
        builds.append(f"build {name}")
        pipeline[builds[-1]] = {
            "script": [
                f"wheelyard run {plan.job} {source} --plan {plan_file} --target "
                f"{','.join(ids)} -o {output}"
            ],
            "cache": {
                "key": f"wheelyard-{name}",
                "paths": [".wheelyard-cache/ccache", ".wheelyard-cache/downloads"],
            },
            "artifacts": {"when": "always", "paths": [output]},
        }
        if publishes and name != LINT:
            stages.append(f"stage {name}")
            pipeline[stages[-1]] = {
                "needs": [builds[-1]],
                "environment": {"name": "publish", "action": "prepare"},
                "script": [f"wheelyard stage -o {output}"],
                "artifacts": {"paths": [f"{output}/store"]},
            }
    pipeline["report"] = {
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
        pipeline["promote"] = {
            "needs": [*stages, "report"],
            "environment": {"name": "publish"},
            "id_tokens": {"PYPI_ID_TOKEN": {"aud": "pypi"}},
            "script": [COLLECT_STAGING, f"wheelyard promote --plan {plan_file}"],
        }
    return yaml.safe_dump(pipeline, sort_keys=False, width=2**20)
