"""Plays the generated CI pipelines: each job in its own folder, as its own processes."""

import re
import sys
from pathlib import Path

import pytest

from support.pipelines import AFTER_MIDNIGHT, BEFORE_MIDNIGHT, GitHub, GitLab
from support.processes import run, wheelyard
from support.projects import commit, demo, git, record
from support.releases import links

pytestmark = pytest.mark.slow
MATRIX = "matrix: {python: [3.11, 3.12, 3.13]}"
WITH_LINT = """matrix: {python: [3.12]}
jobs: {release: {steps: [lint, build, test, publish]}}
lint: {none: {run: "true"}}"""


def test_github_across_midnight_with_one_job_rerun(gcs):
    env = f"""WY_STAGING_URI={gcs.uri}/staging\nWY_FINAL_URI={gcs.uri}/final\nWY_PASS_ENV=OUTAGE
WY_TARGETS_PER_JOB=1
WY_TEST_COMMAND='[ -z "${{OUTAGE:-}}" ] || {{ echo "::error::fatal: outage"; exit 1; }}'
WY_TARGETS_PER_JOB=2
[ -z "${{STAGING:-}}" ] || exit 1"""
    project = demo({"wheelyard.yaml": MATRIX, "envs/default": env})
    wheelyard("init", project)
    commit(project)
    github = GitHub(project)
    assert not github.starts("draft") and not github.starts("released") and github.starts("plan")
    assert github.job("plan", BEFORE_MIDNIGHT), github.log
    first, second = github.matrix()
    assert github.job("build", BEFORE_MIDNIGHT, first), github.log
    assert not github.job("build", AFTER_MIDNIGHT, second, {"OUTAGE": "1"})
    commands = set(re.findall(r"(?m)^\s*::(\w+)", github.log))
    assert commands == {"group", "endgroup"} and "::group::cp313-x86_64: test failed" in github.log
    assert not github.job("report") and "fatal: outage" in github.log
    assert not github.starts("promote") and gcs.writes == []

    assert github.job("build", matrix=second) and github.job("report"), github.log
    plan = github.artifacts["plan"] / "plan.json"
    plan.write_bytes((planned := plan.read_bytes()).replace(b"/final", b"/other"))
    assert not github.job("promote") and "plan.json: FAILED" in github.log and gcs.writes == []
    plan.write_bytes(planned)
    # The envs would fail here, so this shows that none of the project's code runs.
    assert github.starts("promote") and github.job("promote", env={"STAGING": "1"}), github.log
    assert [link.split("/")[1] for link in links(gcs.read("final/index.html"))] == [
        "1.3.0.dev20260331"
    ] * 3
    page = f"{gcs.url}/{gcs.bucket}/final/index.html"
    run(
        sys.executable,
        "-m",
        "pip",
        "--isolated",
        "install",
        "--pre",
        "--no-index",
        "--find-links",
        page,
        "--target",
        "site",
        "--python-version",
        "3.13",
        "--only-binary",
        ":all:",
        "demo",
    )
    assert list(Path("site/demo").glob("_core.cpython-313*"))


def test_a_nightly_sorts_above_a_release_in_a_private_bucket(gcs):
    env = f"WY_FINAL_URI={gcs.uri}"
    project = demo({"wheelyard.yaml": "matrix: {python: [3.12]}", "envs/default": env})
    wheelyard("init", project)
    commit(project)
    gcs.put("demo/1.3.0/manifest.json", b"")
    github = GitHub(project, variables={"GCP_IDENTITY_PROVIDER": "some"})
    for name in ("draft", "released", "plan"):
        gcs.requests = []
        assert github.starts(name) and github.job(name), github.log
        assert bool(gcs.requests) == (name == "released")
    assert github.matrix()[0]["version"] == "1.3.1.dev20260401"


def test_gitlab_with_no_staging_bucket(pypi):
    project = demo({"wheelyard.yaml": WITH_LINT})
    wheelyard("init", project, "--ci", "gitlab")
    commit(project)
    git(project, "tag", "v1.3.0")
    gitlab = GitLab(project)
    child = gitlab.plan("release")
    jobs = [name for name, job in child.items() if "script" in job]
    assert jobs == ["build cp312-x86_64", "build sdist", "build lint", "report", "promote"]
    assert ["environment" in child[name] for name in jobs] == [False] * 3 + [True] * 2
    for name in jobs:
        assert gitlab.job(child, name), gitlab.log
    assert "section_start:" in gitlab.logs[jobs[0]]
    assert [name[-3:] for name in pypi.uploaded] == ["whl", ".gz"]


def test_a_rehearsal_sends_nothing_and_an_upload_sends_all(gcs, pypi):
    env = f"WY_STAGING_URI={gcs.uri}/staging\nWY_FINAL_URI={gcs.uri}/final\nWY_LATEST_URI=../mirror"
    project = demo(
        {
            "wheelyard.yaml": "matrix: {python: [3.12], variant: [cpu]}",
            "envs/default": env,
            "envs/cpu": "",
        }
    )
    wheelyard("run", "nightly", project)
    assert gcs.writes == pypi.writes == [] and not Path("mirror").exists()
    assert Path("build_output/store/final/index.html").exists()
    wheelyard("run", "nightly", project, "--upload")
    assert (
        len(links(gcs.read("final/index.html")))
        == len(pypi.uploaded)
        == len(list(Path("mirror").rglob("*.whl")))
        == 1
    )
    assert any("1 of 1 file" in line for line in record()["release"])
    commit(project, {"more": ""})
    said = wheelyard(
        "run",
        "nightly",
        project,
        "--plan",
        "build_output/plan.json",
        "--target",
        "cp312-x86_64-cpu",
        status=2,
    ).stderr
    assert "Check out the planned commit" in said
