import json
import re
from pathlib import Path

import pytest
import yaml

from support.processes import run
from support.projects import commit, demo, git, tree, write
from wheelyard.forges import installing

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


def test_targets_are_packed_by_platform_and_split_on_request(cli):
    project, chosen = demo(), ("--python", "3.11,3.12,3.14t", "--arch", "x86_64,aarch64")
    assert list(map(len, plan(cli, "nightly", project, *chosen)["slices"])) == [3, 3]
    commit(project, {"envs/linux_aarch64": "WY_TARGETS_PER_JOB=2"})
    assert list(map(len, plan(cli, "nightly", project, *chosen)["slices"])) == [3, 2, 1]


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

    # The job that plans has no credentials, so another looks for it.
    released = cli("released", "--plan", "build_output/plan.json").stdout.strip()
    assert released == "demo==1.3.0"
    gcs.reset()
    given = ("--set", f"WY_FINAL_URI={gcs.uri}", "--set", f"WY_RELEASED={released} other==1.3.1")
    assert plan(cli, "nightly", "project", *given)["version"] == found["version"]
    assert gcs.requests == []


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


def test_init_overwrites_nothing(cli):
    project = demo({"envs/default": "mine", "wheelyard.yaml": "# mine", ".gitlab-ci.yml": "mine"})
    before = tree(project)
    assert cli("init", project).stdout.count("kept") == 3 and tree(project) == before


@pytest.mark.parametrize("name", ["-a: b #c", "é'$(touch x)\" ${{ github.token }}", "a\nb\u2028 "])
def test_a_folders_name_stays_text_in_every_workflow(cli, name):
    commit("repo", {f"{name}/setup.py": ""})
    for ci in ("github", "gitlab"):
        cli("init", f"repo/{name}", "--ci", ci)
    scripts = yaml.safe_load(Path("repo/.gitlab-ci.yml").read_bytes())["plan"]["script"][:1]
    for path in Path("repo/.github/workflows").iterdir():
        jobs = yaml.safe_load(path.read_bytes())["jobs"].values()
        runs = [step.get("run", "") for job in jobs for step in job["steps"]]
        scripts += [each for each in runs if re.search("wheelyard (plan|run)", each)]
    assert len(scripts) == 6 and "${{" not in "".join(scripts)
    for script in scripts:
        write(".", {"build_output/plan.json": ""})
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


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        (
            {"url": "https://me:pw@example.com/w.git", "vcs_info": {"commit_id": "abc"}},
            "git+https://example.com/w.git@abc",
        ),
        ({"url": "https://example.com/w.whl", "archive_info": {}}, "https://example.com/w.whl"),
        (
            {"url": "https://example.com/w.whl", "archive_info": {"hashes": {"sha256": "ab"}}},
            "https://example.com/w.whl#sha256=ab",
        ),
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
        installing.requirement()
        == f"wheelyard @ {expected.replace('HEAD', git(checkout, 'rev-parse', 'HEAD'))}"
    )


@pytest.mark.slow
def test_doctor_names_what_the_settings_need(cli, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", "unix:///nonexistent")
    monkeypatch.setenv("CONTAINER_HOST", "unix:///nonexistent")
    assert re.search(r"note +docker", cli("doctor").stdout)
    assert re.search(r"missing +docker", cli("doctor", "-e", "docker", status=3).stdout)
    said = cli("build", demo(), "-e", "docker", status=3).stderr
    assert "--set WY_RUNNER=host" in said
