"""Plays the generated CI pipelines: each job in its own folder, as its own processes."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from support.processes import run, wheelyard
from support.projects import commit, demo, git, record, write
from support.releases import links

pytestmark = pytest.mark.slow
MATRIX = "matrix: {python: [3.10, 3.11, 3.12, 3.13]}"
# A wheelyard whose clock is what the job is told, and a `python -m pip install` with nothing to do.
LAUNCHER = f"""#!{sys.executable} -P
import os
from wheelyard.config import layers
from wheelyard.cli.main import main

class Clock(layers.datetime.datetime):
    @classmethod
    def now(cls, zone):
        return cls.fromisoformat(os.environ["CLOCK"])

layers.datetime.datetime = Clock
main()
"""
BEFORE_MIDNIGHT, AFTER_MIDNIGHT = "2026-03-31T23:59:00+00:00", "2026-04-01T00:01:00+00:00"


class Machines:
    def __init__(self, project):
        self.project, self.artifacts, self.count = project, {}, 0
        self.bin = write("bin", {"wheelyard": LAUNCHER, "python": "#!/bin/sh\n"})
        for path in self.bin.iterdir():
            path.chmod(0o755)

    def new(self):
        self.count += 1
        return write(f"machine-{self.count}/work", {"../temp/.keep": ""}).resolve()

    def shell(self, script, folder, env):
        folder.mkdir(exist_ok=True)
        return run(
            "bash",
            "-e",
            "-c",
            f'PATH="{self.bin}:$PATH"\n{script}',
            cwd=folder,
            env=env,
            status=None,
        )


class GitHub(Machines):
    def job(self, name, clock=AFTER_MIDNIGHT, matrix=None, env=None):
        """Runs the workflow's own `run:` lines, and stands in for the actions around them."""
        workflow = yaml.safe_load(
            (self.project / ".github/workflows/wheelyard-publish.yml").read_text()
        )
        folder = self.new()
        temp = folder.parent / "temp"
        known = {
            "runner.temp": temp,
            **{f"matrix.{key}": value for key, value in (matrix or {}).items()},
        }

        def expand(text):
            return re.sub(r"\$\{\{ (.*?) \}\}", lambda found: str(known[found[1]]), text)

        env = {
            "JOB": "nightly",
            "WHEELYARD": "",
            "CLOCK": clock,
            "GITHUB_ACTIONS": "true",
            **(env or {}),
        }
        env |= {"RUNNER_TEMP": str(temp), "GITHUB_OUTPUT": str(temp / "output")}
        self.log, passed = "", True
        for step in workflow["jobs"][name]["steps"]:
            action, given = step.get("uses", ""), step.get("with", {})
            if not passed and step.get("if") != "always()":
                continue
            if "run" in step:
                done = self.shell(
                    step["run"],
                    folder,
                    env | {k: expand(v) for k, v in step.get("env", {}).items()},
                )
                self.log, passed = self.log + done.all, done.returncode == 0
            elif "checkout" in action:
                git(".", "clone", self.project, folder)
            elif "upload-artifact" in action:
                self.artifacts[expand(given["name"])] = folder / given["path"]
            elif "download-artifact" in action and "name" in given:
                (temp / "plan").mkdir()
                shutil.copy(self.artifacts[given["name"]], expand(given["path"]))
            elif "download-artifact" in action:
                for key in (each for each in self.artifacts if each.startswith("output-")):
                    shutil.copytree(
                        self.artifacts[key],
                        folder / given["path"] / key,
                        ignore=shutil.ignore_patterns(".*"),
                    )
        self.folder = folder
        return passed


def test_github_across_midnight_with_one_job_rerun(gcs):
    env = f"""WY_STAGING_URI={gcs.uri}/staging\nWY_FINAL_URI={gcs.uri}/final\nWY_PASS_ENV=OUTAGE
WY_TARGETS_PER_JOB=1
WY_TEST_COMMAND='[ -z "${{OUTAGE:-}}" ] || {{ echo "::error::fatal: outage"; exit 1; }}'
[ -z "${{STAGING:-}}" ] || exit 1"""
    project = demo({"wheelyard.yaml": MATRIX, "envs/default": env})
    wheelyard("init", project)
    commit(project)
    github = GitHub(project)
    assert github.job("plan", BEFORE_MIDNIGHT), github.log
    slices = json.loads((github.folder.parent / "temp/output").read_text().removeprefix("matrix="))[
        "include"
    ]
    clocks = [BEFORE_MIDNIGHT, BEFORE_MIDNIGHT, AFTER_MIDNIGHT, AFTER_MIDNIGHT]
    passed = [
        github.job("build", clock, each, {"OUTAGE": "1"} if each is slices[3] else {})
        for clock, each in zip(clocks, slices, strict=True)
    ]
    assert passed == [True, True, True, False], github.log
    commands = set(re.findall(r"(?m)^\s*::(\w+)", github.log))
    assert commands == {"group", "endgroup"} and "::group::cp313-x86_64: test failed" in github.log
    assert not github.job("finish") and "fatal: outage" in github.log
    plan = github.artifacts["plan"]
    assert "cp313-x86_64 is missing" in wheelyard("promote", "--plan", plan, status=1).stderr
    assert not any(name.startswith("final/") for name in gcs.names())

    assert github.job("build", matrix=slices[3]), github.log
    # The envs would fail here, so this shows that staging runs none of the project's code.
    wheelyard("stage", cwd=github.folder, env={"STAGING": "1"})
    assert github.job("finish"), github.log
    assert [link.split("/")[1] for link in links(gcs.read("final/index.html"))] == [
        "1.3.0.dev20260331"
    ] * 4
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


def test_gitlab_with_no_staging_bucket(pypi):
    project = demo({"wheelyard.yaml": "matrix: {python: [3.12]}"})
    wheelyard("init", project, "--ci", "gitlab")
    commit(project)
    git(project, "tag", "v1.3.0")
    machines = Machines(project)
    parent = yaml.safe_load((project / ".gitlab-ci.yml").read_text())
    folders = {}

    def play(name, pipeline, variables):
        job, folder = pipeline[name], machines.new()
        git(".", "clone", project, folder)
        for needed in job.get("needs", ()):
            for path in pipeline[needed]["artifacts"].get("paths", ()):
                shutil.copytree(folders[needed] / path, folder / path, dirs_exist_ok=True)
        script = [*pipeline.get("default", {}).get("before_script", ()), *job["script"]]
        done = machines.shell(
            "\n".join(script), folder, {"CLOCK": AFTER_MIDNIGHT, "GITLAB_CI": "true", **variables}
        )
        assert done.returncode == 0, done.all
        folders[name] = folder
        return done

    play("plan", parent, {"JOB": "release", "WHEELYARD": ""})
    child = yaml.safe_load((folders["plan"] / "wheelyard-pipeline.yml").read_text())
    jobs = [name for name, job in child.items() if "script" in job]
    assert [name for name in jobs if "environment" not in child[name]] == [
        "build cp312-x86_64",
        "build sdist",
        "report",
    ]
    logs = [
        play(name, child, {"WHEELYARD_PLAN": child["variables"]["WHEELYARD_PLAN"]}).stderr
        for name in jobs
    ]
    assert "section_start:" in logs[0] and [name[-3:] for name in pypi.uploaded] == ["whl", ".gz"]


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
    assert "1 of 1 file" in record()["release"][-1]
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
