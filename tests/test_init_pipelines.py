"""The pipelines that `init` and `plan` write, read as their forges would."""

import json
import re
import sys
import tomllib
from itertools import chain
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support.pipelines import GitHub, resolved
from support.processes import ROOT, run
from support.projects import PYPROJECT, commit, demo, git, tree, write
from support.tools import program
from wheelyard.forges import installing
from wheelyard.onboarding.existing import calls

BIN = Path(sys.executable).parent
WIDE = {
    "wheelyard.yaml": """matrix:
  python: [3.12, 3.13]
  platform: [manylinux, macos, windows]
  arch: [x86_64, aarch64]
  identifiers: [cp312-musllinux_s390x]""",
    "envs/musllinux": "WY_BUILDER=cibuildwheel",
    "envs/linux_aarch64": "WY_RUNS_ON=(self-hosted 'gpu: a')\n"
    "WY_CI_IMAGE=own\nWY_CI_SERVICES=docker:dind",
}


def two_projects(cli, *options):
    other = PYPROJECT.replace("demo", "Other.Lib").replace("1.3.0", "0.1")
    commit("repo", {"a/pyproject.toml": PYPROJECT, "2 b/pyproject.toml": other})
    git("repo", "tag", "v1.2.0")
    cli("init", "repo/a", *options)
    assert "added this project's jobs" in cli("init", "repo/2 b", *options).stdout
    return Path("repo").absolute()


def test_no_job_that_runs_the_projects_code_can_upload(cli):
    cli("init", project := write("project", {"setup.py": ""}))
    for path in project.glob(".github/workflows/*"):
        workflow = calls.load(text := path.read_text())
        assert workflow["permissions"] == {}
        assert all(
            re.fullmatch(r"[\w/-]+@[0-9a-f]{40}", each) for each in re.findall(r"uses: (\S+)", text)
        )
        for name, job in workflow["jobs"].items():
            runs_it = bool(
                re.search(r"checkout|wheelyard (run|plan)|\.pyz", json.dumps(job["steps"]))
            )
            assert runs_it == (name in ("draft", "plan", "build"))
            if runs_it:
                assert job["permissions"] == {"contents": "read"} and "environment" not in job
                assert not re.search(r"secrets\.|github\.token|vars\.", json.dumps(job["steps"]))
    assert "actions/cache" not in (project / ".github/workflows/wheelyard-publish.yml").read_text()


@pytest.mark.slow
def test_each_project_publishes_from_the_main_branch_and_its_own_tags(cli):
    top = two_projects(cli)
    for ref, starting in {
        "heads/main": [True, True],
        "heads/feature": [False, False],
        "heads/v1": [False, False],
        "tags/v1.3.0": [True, False],
        "tags/other-lib-v0.1": [False, True],
        "tags/vendored": [False, False],
    }.items():
        github = GitHub(top, ref=f"refs/{ref}")
        assert [github.starts("plan"), github.starts("b-plan")] == starting, ref
    assert github.workflow["on"]["push"]["tags"] == ["v[0-9]*", "other-lib-v[0-9]*"]
    before = tree(top)
    assert "not carried" not in cli("init", "repo/2 b").stdout and tree(top) == before


@pytest.mark.parametrize(
    ("tags", "pattern"),
    [
        ("1.0 1.1 v0.9", "[0-9]*"),
        ("demo-1.0rc1 demo-1.0 nightly", "demo-[0-9]*"),
        ("REL_1_2_0", "REL_[0-9]*"),
    ],
)
@pytest.mark.slow
def test_the_repositorys_tag_style_is_followed(cli, tags, pattern):
    project = demo()
    for tag in tags.split():
        git(project, "tag", tag)
    cli("init", project)
    assert GitHub(project).workflow["on"]["push"]["tags"] == [pattern]


def test_pypi_for_nightlies_alone(cli):
    cli("init", project := write("project", {"setup.py": ""}), "--pypi-nightlies")
    assert sorted(path.name for path in project.glob("envs/*")) == ["default", "nightly"]


def test_a_gitlab_pipeline_that_is_there_is_left_alone(cli):
    project = write("project", {"setup.py": "", ".gitlab-ci.yml": "plan: {script: [make]}"})
    assert "include: [.gitlab/wheelyard.yml]" in cli("init", project).stdout
    assert "plan" not in calls.load((project / ".gitlab/wheelyard.yml").read_text())


@pytest.mark.slow
def test_each_job_gets_its_machine(cli):
    project = demo(WIDE)
    jobs = json.loads(cli("plan", "nightly", project, "--format", "github").stdout)["include"]
    assert {job["name"]: (job["runs_on"], job["handoff"], job["emulates"]) for job in jobs} == {
        "cp312-x86_64+1": (["ubuntu-latest"], False, False),
        "cp312-aarch64+1": (["self-hosted", "gpu: a"], False, False),
        "cp312-macos-x86_64+1": (["macos-15-intel"], True, False),
        "cp312-macos-aarch64+1": (["macos-15"], True, False),
        "cp312-windows-x86_64+1": (["windows-latest"], True, False),
        "cp312-windows-aarch64+1": (["windows-11-arm"], True, False),
        "cp312-musllinux-s390x": (["ubuntu-latest"], True, True),
    }
    text = cli("plan", "nightly", project, "--format", "gitlab").stdout
    child = yaml.safe_load(text)
    own = resolved(child, "build cp312-aarch64+1")
    assert (own["tags"], own["image"], own["services"]) == (
        ["self-hosted", "gpu: a"],
        "own",
        ["docker:dind"],
    )
    assert "cache" not in own and "needs" not in child["promote"]
    assert [name for name, job in child.items() if "id_tokens" in job] == ["promote"]
    assert child["promote"]["environment"] == {"name": "publish", "action": "access"}
    checks = cli("plan", "continuous", project, "--format", "gitlab").stdout
    assert "cache" in yaml.safe_load(checks)["build cp312-x86_64+1"]
    top = two_projects(cli, "--ci", "gitlab")
    write(".", {"child.yml": text, "checks.yml": checks})
    files = ("child.yml", "checks.yml", top / ".gitlab-ci.yml")
    run(BIN / "check-jsonschema", "--builtin-schema", "vendor.gitlab-ci", *files)


@pytest.mark.slow
def test_the_workflows_pass_actionlint_and_zizmor(cli):
    top = two_projects(cli)
    run(program("actionlint"), "-shellcheck", program("shellcheck"), cwd=top)
    run(BIN / "zizmor", "--offline", "--min-severity", "medium", "--strict-collection", top)


def test_the_lock_for_pipelines_is_up_to_date():
    def pins(path):
        return set(re.findall(r"(?m)^([\w.-]+)==(\S+)", path.read_text()))

    locked = pins(installing.LOCKS / "runtime.txt")
    assert locked <= pins(ROOT / "requirements.lock"), "run scripts/refresh-requirements"
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = [*project["dependencies"], *chain(*project["optional-dependencies"].values())]
    for each in (each for each in map(Requirement, wanted) if not each.marker):
        assert dict(locked)[canonicalize_name(each.name)] in each.specifier
