"""Tries `init` on checkouts of projects that use cibuildwheel, and changes none of them.

    .venv/bin/python benchmarks/migrations.py FOLDER... [--presubmit FOLDER]...

Each plan must hold all that cibuildwheel's own command line prints, when it is given the variables
and arguments of each of the repository's calls. The last column is for the same command with none.

`plan` runs a setup.py that computes its `python_requires`. WY_BUILD_COMMAND=false stops that.
"""

import argparse
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from cibuildwheel.__main__ import main as cibuildwheel

from measure import BIN, print_table
from wheelyard.onboarding.existing import github
from wheelyard.onboarding.existing.calls import Call
from wheelyard.onboarding.existing.expressions import UNKNOWN_TEXT
from wheelyard.onboarding.migration import older_releases
from wheelyard.onboarding.migration.selection import release_calls
from wheelyard.record.plan import Plan
from wheelyard.system import documents, git
from wheelyard.targets.ci_machines import SYSTEMS, CiMachine
from wheelyard.targets.identifiers import identifier_of


def wheelyard(*args, cwd):
    done = subprocess.run([BIN / "wheelyard", *args], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, f"{cwd}: {done.stdout}{done.stderr}"
    return done.stdout


@contextmanager
def copied(folder):
    top = git.checkout_of(folder)
    with tempfile.TemporaryDirectory(prefix="wy-migration-") as scratch:
        copy = Path(shutil.copytree(top, Path(scratch, top.name), symlinks=True))
        yield copy, copy / folder.relative_to(top)


def printed(call, top, project):
    """As on the call's runner, or with no runner on one of each system."""
    env = {name: value for name, value in call.env.items() if UNKNOWN_TEXT not in value}
    env = older_releases.variables(env, None)
    arguments = ["--config-file", call.config_file] if call.config_file else []
    machines = [CiMachine.labelled(call.labels)] if call.labels else map(CiMachine, SYSTEMS)
    names = set()
    for machine in machines:
        if call.only and UNKNOWN_TEXT not in call.only:
            chosen = ["--only", call.only]
        else:
            named = env.get("CIBW_PLATFORM") or "auto"
            chosen = ["--platform", machine.system if named == "auto" else named]
        argv = ["cibuildwheel", "--print-build-identifiers", *chosen, *arguments, str(project)]
        with (
            patch.dict(os.environ, env),
            patch.object(sys, "argv", argv),
            patch("platform.machine", lambda cpu=machine.cpu: cpu),
            chdir(top),
            redirect_stdout(output := io.StringIO()),
            redirect_stderr(errors := io.StringIO()),
            suppress(SystemExit),
        ):
            cibuildwheel()
        assert "error" not in errors.getvalue().lower(), errors.getvalue()
        names |= {line for line in output.getvalue().splitlines() if line[:2] in ("cp", "pp", "gp")}
    return names


def plan_row(folder):
    with copied(folder) as (top, project):
        calls = release_calls(github.read(top).calls, top, project) or [Call()]
        distinct = {repr(replace(call, where="")): call for call in calls}.values()
        wanted = set().union(*(printed(call, top, project) for call in distinct))
        bare = printed(Call(), top, project)
        started = time.process_time() + os.times().children_user
        wheelyard("init", "--no-compare", cwd=project)
        seconds = time.process_time() + os.times().children_user - started
        wheelyard("plan", "continuous", cwd=project)
        plan = documents.load(project / "build_output/plan.json", Plan)
    planned = {identifier_of(each.target) for each in plan.targets}
    assert wanted and wanted <= planned, f"{folder} lacks {sorted(wanted - planned)}"
    counts = (len(wanted), len(planned), len(plan.own_targets), len(plan.slices))
    return (
        folder.name,
        *map(str, counts),
        f"{seconds:.1f} s",
        f"{len(bare & planned)} of {len(bare)}",
    )


def presubmit_row(folder):
    with copied(folder) as (_, project):
        wheelyard("init", "--no-compare", cwd=project)
        wheelyard("run", "presubmit", cwd=project)
        targets = json.loads((project / "build_output/run.json").read_bytes())["targets"]
        for target in targets:
            assert [s["status"] for s in target["steps"] if s["name"] == "test"] == ["passed"]
        headline = wheelyard("report", "build_output", cwd=project).strip()
    return folder.name, ", ".join(target["id"] for target in targets), headline


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument(
        "--presubmit", action="append", default=[], type=Path, help="build it, and run its tests"
    )
    args = parser.parse_args()
    if args.folders:
        header = ("Project", "Printed", "Planned", "Ours", "Jobs", "init's CPU", "With no workflow")
        print_table(header, [plan_row(folder.resolve()) for folder in args.folders])
    if args.presubmit:
        rows = [presubmit_row(folder.resolve()) for folder in args.presubmit]
        print_table(("Project", "Targets", "Its own tests"), rows)


if __name__ == "__main__":
    main()
