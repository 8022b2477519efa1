import json
import re
from pathlib import Path

import pytest
import yaml

from support.processes import run
from support.projects import PYPROJECT, commit, demo, git, tree, write
from support.tools import program
from wheelyard.forges import installed_from

JOBS = """\
matrix:
  python: [3.13, 3.10]   # é
  arch: [x86_64, aarch64]
  variant: [cpu, cuda]
  exclude:
    - {arch: aarch64, variant: cuda}
    - {python: 3.10, variant: [cuda]}
jobs:
  nightly:
    envs: [manylinux_2_28]
  quick:
    matrix: {python: 3.12, arch: x86_64, variant: []}
    steps: [build]
"""


def plan(cli, *args):
    return json.loads(cli("plan", *args).stdout)


@pytest.mark.parametrize(
    "saved", [JOBS, "\ufeff" + JOBS.replace("\n", "\r\n")], ids=["clean", "bom and crlf"]
)
def test_jobs_change_and_add_to_the_built_in_ones(cli, saved):
    project = demo({"wheelyard.yaml": saved, "envs/cpu": "", "envs/cuda": "WY_LOCAL_VERSION=cu124"})
    nightly = plan(cli, "nightly", project, "--set", "WY_DATE=20260102")
    assert [each["id"] for each in nightly["targets"]] == [
        *(
            "cp310-x86_64-cpu",
            "cp313-x86_64-cpu",
            "cp310-aarch64-cpu",
            "cp313-aarch64-cpu",
            "cp313-x86_64-cuda",
        ),
    ]
    assert (nightly["version"], nightly["settings"]["WY_MANYLINUX"]["value"]) == (
        "1.3.0.dev20260102",
        "2_28",
    )
    assert plan(cli, "quick", project)["slices"] == [["cp312-x86_64"]]
    assert "Did you mean nightly?" in cli("plan", "nightyl", project, status=2).stderr


@pytest.mark.parametrize(
    ("text", "line", "fix"),
    [
        ("jobs:\n  a:\n    matirx: {}", 3, "Did you mean matrix?"),
        ("matrix:\n  python:\n    - 3.1", 3, "3.9 or later"),
        ("matrix:\n  python: 3.12, 3.13", 2, "as [a, b]"),
        ("jobs:\n  a:\n    steps: [build, tests]", 3, "test, publish"),
        ("jobs:\n  a:\n    steps: [publish]", 3, "Add build"),
        ("jobs:\n  a:\n    envs: [dokcer]", 3, "Did you mean docker?"),
        ("jobs:\n  a: {}\n  a: {}", 3, "once"),
        ("jobs:\n  - a", 2, "no dash"),
        ("jobs:\n\ta: {}", 2, "spaces"),
        ("lint:\n  a:\n    files: [*.py]", 3, "quote"),
        ("lint:\n  a:\n    files: x", 3, "exactly one"),
        ("matrix:\n  exclude:\n    - {variant: gpu}", 3, "Name a"),
        ("jobs: &a\n  b: *a", 2, "Choose from"),
    ],
)
def test_a_mistake_names_the_line_and_a_fix(cli, text, line, fix):
    write(".", {"wheelyard.yaml": text})
    said = cli("plan", "nightly", status=2).stderr
    assert said.startswith(f"error: wheelyard.yaml:{line}: ") and fix in said


def test_limits_of_the_jobs_file(cli):
    for text, said in (("a: " + "[" * 5000, "nested too deeply"), ("#" * 2**20, "over the limit")):
        write(".", {"wheelyard.yaml": text})
        assert said in cli("plan", "nightly", status=2).stderr


def test_pythons_that_may_share_an_abi3_wheel_share_a_job(cli):
    project = demo({"setup.py": "py_limited_api = True", "envs/default": "WY_TARGETS_PER_JOB=1"})
    slices = plan(cli, "nightly", project, "--python", "3.11,3.12,3.14t")["slices"]
    assert slices == [["cp311-x86_64", "cp312-x86_64"], ["cp314t-x86_64"]]


def test_a_literal_python_requires_is_read_without_running_setup_py(cli):
    script = "raise SystemExit(1)\nsetup(python_requires='>=3.12')"
    project = demo({"pyproject.toml": None, "setup.py": script})
    found = plan(cli, "continuous", project, "--python", "3.11,3.12")
    assert found["slices"] == [["cp312-x86_64"]] and list(found["passed_over"]) == ["cp311-x86_64"]


def test_a_destination_shows_what_is_released(cli, gcs):
    gcs.put("demo/1.3.0/manifest.json", b"")
    found = plan(cli, "nightly", demo(), "--set", f"WY_FINAL_URI={gcs.uri}")
    assert found["version"].startswith("1.3.1.dev") and gcs.writes == []


def test_an_upload_is_refused_before_building(cli, gcs):
    project, bucket = demo(), ("--set", f"WY_FINAL_URI={gcs.uri}")
    assert "needs a declared matrix" in cli("run", "nightly", project, "--upload", status=2).stderr
    write(project, {"wheelyard.yaml": "matrix: {python: [3.12, 3.13]}"})
    assert (
        "cp313-x86_64 is left out"
        in cli("run", "nightly", project, "--upload", "--python", "3.12", status=2).stderr
    )
    assert "dirty tree" in cli("run", "nightly", project, "--upload", *bucket, status=1).stderr
    assert gcs.requests == []


CIBUILDWHEEL = """
requires-python = ">=3.11"
[tool.cibuildwheel]
build = "cp3{11,12,13}-*"
skip = ["cp311-*_aarch64", "*musllinux*"]
test-requires = ["pytest", "numpy >= 2"]
test-extras = "a,b"
test-command = ["pytest {project}/tests", "echo 'done'"]
config-settings = {setup-args = ["-Da=1", "-Db=2"]}
dependency-versions = "latest"
macos = {archs = ["arm64"]}
[tool.cibuildwheel.linux]
archs = ["auto", "aarch64", "s390x"]
before-all = "yum install -y libyaml-devel"
before-build = "make -C {package} prepare"
environment = {CFLAGS = "-O3 $CFLAGS", NOW = "$(date)"}
manylinux-x86_64-image = "manylinux_2_28"
"""


def test_init_carries_over_what_has_a_counterpart(cli):
    project = demo({"pyproject.toml": PYPROJECT + CIBUILDWHEEL})
    left = re.findall(r"not carried over: (.*?):", cli("init", project).stdout)
    assert sorted(left) == [
        "archs",
        "before-all",
        "dependency-versions",
        "environment NOW",
        "macos",
    ]
    continuous = plan(cli, "continuous", project)
    ids = [each["id"] for each in continuous["targets"]]
    assert ids == ["cp311-x86_64", "cp312-x86_64", "cp313-x86_64", "cp312-aarch64", "cp313-aarch64"]
    assert {
        name: each["value"]
        for name, each in continuous["settings"].items()
        if each["origin"].startswith("envs/")
    } == {
        "WY_BEFORE_BUILD": "make -C ${WY_PROJECT_DIR} prepare",
        "WY_TEST_COMMAND": "pytest ${WY_PROJECT_DIR}/tests && echo 'done'",
        "WY_TEST_REQUIRES": "pytest 'numpy >= 2'",
        "WY_TEST_EXTRAS": "a b",
        "WY_CONFIG_SETTINGS": "setup-args=-Da=1 setup-args=-Db=2",
        "WY_MANYLINUX": "2_28",
    }
    assert "export CFLAGS='-O3 " in cli("env", project).stdout


def test_init_overwrites_nothing(cli):
    project = demo({"envs/default": "mine", "wheelyard.yaml": "# mine", ".gitlab-ci.yml": "mine"})
    before = tree(project)
    assert cli("init", project).stdout.count("kept") == 3 and tree(project) == before


@pytest.mark.slow
def test_the_workflows_pass_actionlint_with_least_permissions(cli):
    cli("init", project := demo())
    run(program("actionlint"), cwd=project)
    checks, publish = (
        yaml.safe_load(path.read_text()) for path in sorted(project.glob(".github/workflows/*"))
    )
    assert checks["permissions"] == publish["permissions"] == {"contents": "read"}
    granted = {
        (workflow["name"], name): job.get("permissions", workflow["permissions"])
        for workflow in (checks, publish)
        for name, job in workflow["jobs"].items()
    }
    reads = {"contents": "read"}
    assert granted == {
        ("wheelyard checks", "plan"): reads,
        ("wheelyard checks", "build"): reads,
        ("wheelyard checks", "finish"): {"pull-requests": "write"},
        ("wheelyard publish", "plan"): reads,
        # It stages in a bucket.
        ("wheelyard publish", "build"): {**reads, "id-token": "write"},
        ("wheelyard publish", "finish"): {"id-token": "write"},
    }


@pytest.mark.parametrize("name", ["-a: b #c", "é'$(touch x)\" ${{ github.token }}", "a\nb\u2028 "])
def test_a_folders_name_stays_text_in_every_workflow(cli, name):
    commit("repo", {f"{name}/setup.py": ""})
    for ci in ("github", "gitlab"):
        cli("init", f"repo/{name}", "--ci", ci)
    scripts = yaml.safe_load(Path("repo/.gitlab-ci.yml").read_bytes())["plan"]["script"][1:]
    for path in Path("repo/.github/workflows").iterdir():
        jobs = yaml.safe_load(path.read_bytes())["jobs"].values()
        runs = [step.get("run", "") for job in jobs for step in job["steps"]]
        scripts += [each for each in runs if re.search("wheelyard (plan|run)", each)]
    assert len(scripts) == 5 and "${{" not in "".join(scripts)
    for script in scripts:
        stand_in = 'GITHUB_OUTPUT=out; wheelyard() { printf %s "$3" > given; }'
        run("bash", "-ec", f"{stand_in}\n{script}")
        assert Path("given").read_bytes() == f"./{name}".encode()


def test_a_branchs_name_stays_text(cli):
    branch = "c++!/r&d'$(x)#🦀"
    git(
        project := demo(),
        "symbolic-ref",
        "refs/remotes/origin/HEAD",
        f"refs/remotes/origin/{branch}",
    )
    cli("init", project)
    assert json.loads(cli("env", project, "--json").stdout)["WY_MAIN_BRANCH"]["value"] == branch
    checks = yaml.safe_load((project / ".github/workflows/wheelyard-checks.yml").read_bytes())
    assert checks[True]["push"]["branches"] == [r"c\+\+\!/r&d'$(x)#🦀"]


def test_odd_cibuildwheel_options(cli):
    options = '[tool.cibuildwheel]\nenvironment = {"A;B" = "1", C = "${UNSET:-d} ${UNSET}e"}'
    project = demo({"pyproject.toml": PYPROJECT + options})
    assert "not carried over: environment A;B" in cli("init", project).stdout
    assert "export C='d e'" in cli("env", project).stdout
    write(project, {"pyproject.toml": PYPROJECT + '[tool.cibuildwheel]\nskip = "\'"'})
    assert "cannot be read" in cli("init", project, status=2).stderr


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        (
            {"url": "https://me:pw@example.com/w.git", "vcs_info": {"commit_id": "abc"}},
            "git+https://example.com/w.git@abc",
        ),
        ({"url": "https://example.com/w.whl", "archive_info": {}}, "https://example.com/w.whl"),
        ({"url": "CHECKOUT", "dir_info": {}}, "git+ssh://git@example.com/team/w.git@HEAD"),
    ],
)
def test_ci_installs_wheelyard_from_where_this_copy_came(origin, expected, monkeypatch):
    git(checkout := demo(), "remote", "add", "origin", "git@example.com:team/w.git")
    info = write(
        "wheelyard-1.dist-info",
        {"direct_url.json": json.dumps(origin).replace("CHECKOUT", checkout.as_uri())},
    )
    monkeypatch.syspath_prepend(info.parent)
    assert (
        installed_from.install_requirement()
        == f"wheelyard @ {expected.replace('HEAD', git(checkout, 'rev-parse', 'HEAD'))}"
    )


def test_doctor_names_what_the_settings_need(cli, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", "unix:///nonexistent")
    monkeypatch.setenv("CONTAINER_HOST", "unix:///nonexistent")
    assert re.search(r"note +docker", cli("doctor").stdout)
    assert re.search(r"missing +docker", cli("doctor", "-e", "docker", status=3).stdout)
    said = cli("build", demo(), "-e", "docker", status=3).stderr
    assert "--set WY_RUNNER=host" in said
