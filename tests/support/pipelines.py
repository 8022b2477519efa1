"""Plays generated CI pipelines: each job in its own folder, as its own processes."""

import json
import os
import re
import shutil
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import yaml

from support.processes import run
from support.projects import git, write
from wheelyard.onboarding.existing import calls
from wheelyard.onboarding.existing.expressions import UNKNOWN_TEXT, expand, may_hold, text_of

# A wheelyard whose clock is what the job is told.
_WHEELYARD = f"""#!{sys.executable} -P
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
# wheelyard is installed already.
_PYTHON = f"""#!/bin/sh
case "$*" in "-P -m pip install "*) exit 0 ;; esac
exec {sys.executable} "$@"
"""
BEFORE_MIDNIGHT, AFTER_MIDNIGHT = "2026-03-31T23:59:00+00:00", "2026-04-01T00:01:00+00:00"


class Machines:
    def __init__(self, project):
        self.project, self.count, self.log = project, 0, ""
        self.bin = write("bin", {"wheelyard": _WHEELYARD, "python": _PYTHON}).resolve()
        for path in self.bin.iterdir():
            path.chmod(0o755)

    def new(self):
        self.count += 1
        self.log = ""
        self.folder = write(f"machine-{self.count}/work", {"../temp/.keep": ""}).resolve()
        self.folder.mkdir(exist_ok=True)
        return self.folder

    def shell(self, script, env):
        script = f'PATH="{self.bin}:$PATH"\n{script}'
        done = run("bash", "-eo", "pipefail", "-c", script, cwd=self.folder, env=env, status=None)
        self.log += done.all
        return done.returncode == 0


class GitHub(Machines):
    """Runs a workflow's own `run:` lines and `if:`s, and stands in for the actions around them.

    `log` and `folder` are the last job's. `results` has each job's outcome and outputs.
    """

    def __init__(self, project, workflow="publish", ref="refs/heads/main", variables=None):
        super().__init__(project)
        path = project / f".github/workflows/wheelyard-{workflow}.yml"
        self.workflow, self.artifacts = calls.load(path.read_bytes()), {}
        self.results, self.logs, self._outcomes = {}, {}, {}
        kind, name = ref.split("/", 2)[1:]
        github = {"ref": ref, "ref_name": name, "ref_type": "tag" if kind == "tags" else "branch"}
        github |= {"event_name": "push", "token": "the-jobs-token", "sha": "abc"}
        self._contexts = {"github": github, "vars": variables or {}, "needs": self.results}

    def everything(self, env=None):
        """Returns each job's result. `logs` then has the log of each, by name."""
        for name in self.workflow["jobs"]:
            for matrix in self.matrix(name) if self.starts(name) else ():
                self.job(name, matrix=matrix, env=env)
        return {name: each["result"] for name, each in self.results.items()}

    def starts(self, name):
        job = self.workflow["jobs"][name]
        needed = [
            self.results.get(each, {}).get("result") for each in calls.items(job.get("needs"))
        ]
        if not (starts := self._holds(job, self._contexts, set(needed) <= {"success"})):
            self.results[name] = {"result": "skipped", "outputs": {}}
        return starts

    def matrix(self, name="build"):
        strategy = self.workflow["jobs"][name].get("strategy")
        return expand(strategy["matrix"], self._contexts)["include"] if strategy else [{}]

    def job(self, name, clock=AFTER_MIDNIGHT, matrix=None, env=None):
        """Running it again with the same matrix is a rerun."""
        job, temp = self.workflow["jobs"][name], self.new().parent / "temp"
        contexts = {**self._contexts, "matrix": matrix or {}, "steps": {}}
        contexts["runner"] = {"temp": str(temp)}
        variables = {**self.workflow["env"], **job.get("env", {})}
        own = {"CLOCK": clock, "GITHUB_ACTIONS": "true", "RUNNER_TEMP": str(temp), **(env or {})}
        passed = True
        for number, step in enumerate(job["steps"]):
            if not self._holds(step, contexts, passed):
                continue
            if "uses" in step:
                self._act(step["uses"], _texts(step.get("with", {}), contexts))
                continue
            (output := temp / f"output-{number}").touch()
            given = _texts(variables | step.get("env", {}), contexts)
            passed &= self.shell(step["run"], given | own | {"GITHUB_OUTPUT": str(output)})
            outputs = dict(line.split("=", 1) for line in output.read_text().splitlines())
            contexts["steps"][step.get("id")] = {"outputs": outputs}
        self.logs[(matrix or {}).get("name", name)] = self.log
        (outcomes := self._outcomes.setdefault(name, {}))[json.dumps(matrix)] = passed
        self.results[name] = {
            "result": "success" if all(outcomes.values()) else "failure",
            "outputs": _texts(job.get("outputs", {}), contexts),
        }
        return passed

    def _holds(self, part, contexts, so_far):
        condition = part.get("if", "true")
        has_status = "cancelled()" in condition
        condition = re.sub(
            r"hashFiles\('([^']*)'\)",
            lambda found: "'hash'" if (self.folder / found[1]).exists() else "''",
            condition.replace("cancelled()", "false"),
        )
        return (so_far or has_status) and may_hold(condition, contexts)

    def _act(self, action, given):
        if "checkout" in action:
            git(".", "clone", self.project, self.folder)
        elif "upload-artifact" in action and (path := self.folder / given["path"]).exists():
            kept = self.artifacts[given["name"]] = self.folder.parent / "kept" / given["name"]
            if path.is_dir():
                shutil.copytree(path, kept, ignore=shutil.ignore_patterns(".*"))
            else:
                kept.mkdir(parents=True)
                shutil.copy(path, kept)
        elif "download-artifact" in action:
            names = [n for n in self.artifacts if fnmatchcase(n, given.get("pattern", ""))]
            names = [given["name"]] if "name" in given else names
            for name in names:
                # Like the real one, it makes no folder for a lone artifact.
                place = self.folder / given["path"] / (name if len(names) > 1 else "")
                shutil.copytree(self.artifacts[name], place, dirs_exist_ok=True)


def _texts(values, contexts):
    texts = {name: text_of(expand(value, contexts)) for name, value in values.items()}
    assert UNKNOWN_TEXT not in "".join(v for k, v in texts.items() if k != "key"), texts
    return texts


class GitLab(Machines):
    """Runs jobs in the order of the file. Each gets the artifacts of all earlier stages."""

    def __init__(self, project):
        super().__init__(project)
        self.parent = yaml.safe_load((project / ".gitlab-ci.yml").read_text())
        self.logs, self._kept = {}, []

    def plan(self, job, name="plan", env=None):
        """Returns the child pipeline."""
        assert self.job(self.parent, name, {"JOB": job, **(env or {})}), self.log
        return yaml.safe_load((self.folder / "build_output/pipeline.yml").read_text())

    def job(self, pipeline, name, env=None):
        job, folder = resolved(pipeline, name), self.new()
        variables = {**pipeline["variables"], **job.get("variables", {})}
        if variables.get("GIT_STRATEGY") != "empty":
            git(".", "clone", self.project, folder)
        for stage, source, path in self._kept:
            is_earlier = job.get("stage") != "build" and stage not in (None, job.get("stage"))
            if (stage is None if "needs" in job else is_earlier) and (source / path).is_dir():
                shutil.copytree(source / path, folder / path, dirs_exist_ok=True)
        variables.pop("WY_CACHE_DIR", None)
        variables |= {"CLOCK": AFTER_MIDNIGHT, "GITLAB_CI": "true", **(env or {})}
        passed = self.shell("\n".join([*job.get("before_script", ()), *job["script"]]), variables)
        paths = job.get("artifacts", {}).get("paths", ())
        self._kept += [(job.get("stage"), folder, Path(os.path.normpath(p))) for p in paths]
        self.logs[name] = self.log
        return passed


def resolved(pipeline, name):
    """A job with what it extends."""
    whole = {}
    for part in (
        *(resolved(pipeline, n) for n in calls.items(pipeline[name].get("extends"))),
        pipeline[name],
    ):
        whole |= {**part, "variables": {**whole.get("variables", {}), **part.get("variables", {})}}
    return whole
