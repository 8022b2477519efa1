"""What `init` makes of a project's settings for cibuildwheel."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.processes import ROOT, run, wheelyard
from support.projects import PYPROJECT, commit, demo, targets, write
from support.wheels import make_wheel
from wheelyard.builders.handoff.own_options import OwnOptions
from wheelyard.config.layers import Layers
from wheelyard.jobs.definitions import find_job
from wheelyard.onboarding import last_release, matrix
from wheelyard.onboarding.migration import system_packages
from wheelyard.onboarding.migration.scripts import Places
from wheelyard.onboarding.rendering import render
from wheelyard.targets.identifiers import identifier_of, target_of
from wheelyard.targets.target import HOST_TARGET

LINUX = "cp312-manylinux_x86_64"


def init(cli, files, folder="."):
    """Returns the project, and the subjects of what was not carried over."""
    project = write("project", {"pyproject.toml": PYPROJECT, **files}) / folder
    if folder != ".":
        commit("project")
    said = cli("init", project, "--no-compare").stdout
    return project, re.findall(r"not carried over: (.*?): ", said)


def identifiers(project, job="release"):
    return set(map(identifier_of, find_job(project, job).matrix.targets(HOST_TARGET)))


def config(project, identifier=LINUX):
    return Layers(project, Path("out")).resolve(target_of(identifier))


SETTINGS = """
[tool.cibuildwheel]
build = "cp3{11,12}-* pp31?-manylinux_x86_64"
skip = ["cp311-*_aarch64", "*-win32"]
enable = ["pypy", "pypy-eol"]
test-requires = ["numpy >= 2", "-r", "tests/needs.txt"]
test-extras = "a,b"
test-command = ["pytest {project}/tests", "python -m pip check"]
test-skip = "*musllinux*"
config-settings = {setup-args = ["-Da=1", "-Db={package}/b"]}
macos = {archs = ["universal2"]}
[tool.cibuildwheel.linux]
archs = ["auto", "aarch64"]
before-all = "yum install -y libyaml-devel gcc || apk add yaml-dev"
environment = {A = "a b", PIP_CONSTRAINT = "/project/pins.txt", PATH = "/usr/lib/ccache:$PATH"}
environment-pass = ["MINE"]
repair-wheel-command = "auditwheel repair --exclude libcuda.so.1 -w {dest_dir} {wheel}"
[[tool.cibuildwheel.overrides]]
select = "cp311-*"
manylinux-x86_64-image = "manylinux2014"
inherit.environment = "append"
environment = {A = "older"}
"""


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": PYPROJECT + SETTINGS},
        {".cibuildwheel.toml": "\ufeff" + SETTINGS.replace("\n", "\r\n")},
    ],
    ids=["pyproject", "own file, with bom and crlf"],
)
@pytest.mark.slow
def test_settings_are_carried_over_target_by_target(cli, files):
    project, left = init(cli, {**files, "pins.txt": ""})
    assert left == ["system packages"]
    places = ("manylinux_x86_64", "musllinux_x86_64", "macosx_universal2", "win_amd64")
    assert identifiers(project) == {
        *(f"cp{python}-{place}" for python in (311, 312) for place in places),
        *("cp312-manylinux_aarch64", "cp312-musllinux_aarch64"),
        *(f"pp31{minor}-manylinux_x86_64" for minor in (0, 1, 2)),
    }
    assert identifiers(project, "presubmit") == {LINUX, "cp311-manylinux_x86_64"}
    new, old, musl, mac = (
        config(project, name)
        for name in (
            LINUX,
            "cp311-manylinux_x86_64",
            "cp312-musllinux_x86_64",
            "cp312-macosx_universal2",
        )
    )
    assert {n: v.value for n, v in new.values.items() if v.origin.startswith("envs/")} == {
        "WY_MANYLINUX": "2_28",
        "WY_NATIVE_PACKAGES": "yaml",
        "WY_BUILD_CONSTRAINTS": "pins.txt",
        "WY_PASS_ENV": "MINE",
        "WY_CONFIG_SETTINGS": "setup-args=-Da=1 'setup-args=-Db=$WY_PROJECT_DIR/b'",
        "WY_EXCLUDE_LIBRARIES": "libcuda.so.1",
        "WY_TEST_REQUIRES": "'numpy >= 2' '-r tests/needs.txt' pip",
        "WY_TEST_EXTRAS": "a b",
        "WY_TEST_COMMAND": 'cd "$(mktemp -d)"\n'
        'pytest "$WY_PROJECT_DIR"/tests && python -m pip check',
    }
    assert new.exports == {"CIBUILDWHEEL": "1", "A": "a b"}
    assert (old.exports["A"], old.settings.manylinux) == ("older", "2_17")
    assert (musl.settings.test_command, musl.settings.builder) == ("", "cibuildwheel")
    assert mac.exports == {} and not mac.settings.native_packages


WORKFLOW = """\
on: {push: {tags: ["*"]}}
jobs:
  wheels:
    runs-on: ${{ matrix.os }}
    strategy:
      matrix:
        os: [ubuntu-24.04-arm, macos-14]
        include: [{os: ubuntu-latest, archs: s390x}]
    steps:
      - run: bash tools/prepare.sh
      - uses: pypa/cibuildwheel@v4.0.0
        env:
          CIBW_BUILD: cp312-*
          CIBW_SKIP: "*musl*"
          CIBW_ARCHS: ${{ matrix.archs || 'auto' }}
          CIBW_TEST_COMMAND: pytest {package}
          CIBW_BEFORE_ALL_WINDOWS: not here
          CIBW_NO_OPTION: not anywhere
          CIBW_ENVIRONMENT: TOKEN=${{ secrets.TOKEN }}
          MACOSX_DEPLOYMENT_TARGET: 10.10
      - uses: actions/upload-artifact@v4
  trial:
    runs-on: windows-latest
    steps: [{uses: pypa/cibuildwheel@v4.0.0}]
  upload:
    steps: [{uses: pypa/gh-action-pypi-publish@release/v1}]
"""


@pytest.mark.slow
def test_a_workflows_matrix_and_variables(cli):
    project, left = init(cli, {".github/workflows/w.yml": WORKFLOW, "tools/prepare.sh": ""})
    assert left == [
        ".github/workflows/w.yml",
        "CIBW_ENVIRONMENT",
        ".github/workflows/w.yml, job wheels",
    ]
    mac, arm = "cp312-macosx_arm64", "cp312-manylinux_aarch64"
    assert identifiers(project) == {arm, "cp312-manylinux_s390x", mac}
    assert config(project, mac).exports == {
        "CIBW_TEST_COMMAND": "pytest {package}",
        "MACOSX_DEPLOYMENT_TARGET": "10.10",
    }
    assert config(project, arm).settings.test_command.endswith('pytest "$WY_PROJECT_DIR"')
    for env, is_on in (("release", True), ("nightly", False)):
        assert Layers(project, Path("out"), (env,)).resolve().settings.pypi_enable is is_on


@pytest.mark.slow
def test_an_image_that_the_workflow_names_reaches_cibuildwheel(cli):
    variables = f"{{CIBW_BUILD: {LINUX}, CIBW_MANYLINUX_X86_64_IMAGE: example.com/own}}"
    workflow = f"on: push\nenv: {variables}\njobs: {{a: {{steps: [{{run: cibuildwheel}}]}}}}"
    project, _ = init(cli, {".github/workflows/w.yml": workflow})
    own = OwnOptions(project, config(project))
    assert own.joined("manylinux-x86_64-image", "") == "example.com/own"


@pytest.mark.slow
def test_a_config_file_that_the_workflow_names(cli):
    workflow = "on: push\njobs: {a: {steps: [{run: cibuildwheel --config-file ci/w.toml}]}}"
    settings = f'[tool.cibuildwheel]\nbuild = "{LINUX}"'
    project, _ = init(cli, {".github/workflows/w.yml": workflow, "ci/w.toml": settings})
    assert identifiers(project) == {LINUX}
    assert config(project).settings.cibuildwheel_config == "ci/w.toml"


@pytest.mark.slow
def test_what_an_older_cibuildwheel_took_for_granted(cli):
    workflow = (
        "on: push\njobs: {a: {runs-on: ubuntu-latest, steps: [{uses: pypa/cibuildwheel@v2.22.0}]}}"
    )
    settings = """[tool.cibuildwheel]
build = "cp313*-manylinux* pp311-*"
free-threaded-support = true"""
    files = {".github/workflows/w.yml": workflow, "pyproject.toml": PYPROJECT + settings}
    project, left = init(cli, files)
    assert left == ["free-threaded-support = true"]
    assert identifiers(project) == {
        f"{python}-manylinux_{cpu}"
        for python in ("cp313", "cp313t", "pp311")
        for cpu in ("x86_64", "i686")
    }
    settings = config(project, "cp313t-manylinux_x86_64").settings
    assert (settings.manylinux, settings.cibuildwheel_version) == ("2_17", "3.4.0")


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("python tools/generate.py && pip install cython >/dev/null", ""),
        ("cp {project}/lib/a /project/usr/b; bash tools/harmless.sh", ""),
        ("bash {project}/tools/outer.sh", "tools/inner changes the system (`ldconfig`)"),
        ("make -C tools deps", "tools/Makefile installs into the system"),
        ("cd tools && ./inner", "tools/inner changes"),
        ("python -m tools.system", "tools/system.py runs the system's package manager"),
        ("./configure && make -j4 install", "it installs into the system"),
        ("cp a.h /usr/include", "it uses the container's own folders (`/usr/include`)"),
        ("rm -rf ~/.cache", "it uses the home folder"),
        ("curl -sSf example.com/x | sh", "it downloads"),
    ],
)
def test_a_script_for_root_is_known(command, reason):
    files = {
        "generate.py": "#!/usr/bin/env python\nprint(1)",
        "harmless.sh": "# not yum install\necho ${PREFIX}/lib",
        "outer.sh": 'source "$(dirname "$0")/inner"',
        "inner": "ldconfig",
        "Makefile": "deps:\n\tcmake --install b",
        "system.py": 'run(["dnf", "install"])',
    }
    top = write("top/tools", files).parent
    found = Places(top, top, top).why_container(command)
    assert found.startswith(reason) and bool(found) == bool(reason)


@pytest.mark.parametrize(
    "option",
    [
        'before-all = "bash deps.sh"',
        'before-build = "yum install -y no-such-thing-devel"',
        'before-test = "bash deps.sh"\ntest-command = "true"',
        'environment = {A = "$(bash deps.sh)"}',
        'manylinux-x86_64-image = "example.com/own"',
        'repair-wheel-command = "bash deps.sh {wheel}"',
    ],
)
@pytest.mark.slow
def test_what_needs_the_container_stays_there(cli, option):
    settings = f'[tool.cibuildwheel]\nbuild = "{LINUX}"\n{option}'
    project, left = init(cli, {"cibuildwheel.toml": settings, "deps.sh": "sudo true"})
    assert len(left) == 1 and config(project).settings.builder == "cibuildwheel"
    assert not re.search("deps.sh|yum", (project / "envs/manylinux").read_text())


@pytest.mark.parametrize(
    ("script", "rest", "libraries"),
    [
        (
            "apt-get update && apt-get install -y zlib1g-dev=1.2 libssl-dev; make",
            "make",
            "zlib openssl",
        ),
        (
            "if command -v apk; then apk add curl-dev; else dnf -y install libcurl-devel; fi",
            "",
            "libcurl",
        ),
        ("yum install -y curl 'cmake3' && echo \"a && b\"", 'echo "a && b"', ""),
        ("yum remove x", "yum remove x", ""),
        ("[[ -f x ]] && yum install y", "[[ -f x ]] && yum install y", ""),
    ],
)
def test_package_managers_lines(script, rest, libraries):
    split = system_packages.split(script)
    found = system_packages.counterparts([n for names in split.by_manager.values() for n in names])
    assert (split.rest, " ".join(dict.fromkeys(found.libraries)), found.unknown) == (
        rest,
        libraries,
        [],
    )


def test_a_placeholder_means_the_same_in_any_quotes():
    places = Places(Path("/top"), Path("/top"), Path("/top/a/b"))
    command = (
        """printf '%s|' {package} "{project}/x" 'y {package}z' -I/project/i /projects \\{wheel}"""
    )
    printed = run(
        "bash", "-c", places.in_command(command), env={"WY_PROJECT_DIR": "/t/p q/r"}
    ).stdout
    assert printed == "/t/p q/r|/t/x|y /t/p q/rz|-I/t/i|/projects|{wheel}|"


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ('test-requires = "\'"', "No closing quotation"),
        ('befor-all = "x"', "Perhaps you meant 'before-all'"),
        ('environment = {"A;B" = "1"}', "Malformed environment"),
        ("linux = 1", "cannot be read"),
        ('build = "cp27-*"', "select no wheel"),
        ("[[", "cibuildwheel.toml: "),
    ],
)
def test_bad_settings_are_refused_and_nothing_is_written(cli, settings, said):
    project = write(
        "project", {"setup.py": "", "cibuildwheel.toml": f"[tool.cibuildwheel]\n{settings}"}
    )
    assert said in cli("init", project, status=2).stderr and not (project / "envs").exists()


EVERY = [
    target_of(f"{python}-{place}")
    for python in ("cp39", "cp314t", "pp311", "pp39")
    for place in (
        "manylinux_x86_64",
        "manylinux_s390x",
        "musllinux_x86_64",
        "macosx_arm64",
        "win32",
    )
]


@given(st.sets(st.sampled_from(EVERY), min_size=1))
@pytest.mark.slow
def test_any_set_of_targets_can_be_written_as_a_matrix(wanted):
    text = render("wheelyard.yaml", {"matrix": matrix.written(sorted(wanted, key=str))})
    project = write("project", {"wheelyard.yaml": text})
    assert set(find_job(project, "release").matrix.targets(HOST_TARGET)) == wanted
    assert set() < set(find_job(project, "presubmit").matrix.targets(HOST_TARGET)) <= wanted


def test_the_table_names_what_is_no_longer_built():
    tags = (
        *("cp38-cp38-manylinux2014_x86_64", "cp39-abi3-manylinux1_x86_64", "cp312-cp312-win32"),
        *("cp312-cp312-manylinux_2_28_s390x", "cp312-cp312-macosx_11_0_arm64"),
    )
    files = [*(f"demo-1.10-{tag}.whl" for tag in tags), "demo-1.10.tar.gz"]
    files += ["demo-1.9-py3-none-any.whl", "demo-2.0rc1-py3-none-any.whl"]
    found = last_release.compare(files, list(map(target_of, (LINUX, "cp312-macosx_arm64"))))
    assert str(found.version) == "1.10" and found.rows[1:] == [
        ("manylinux", "3", "1", "cp38, s390x"),
        ("macos", "1", "1", "-"),
        ("windows", "1", "0", "win32"),
    ]
    dropped = last_release.compare(files, [target_of(LINUX)], requires_python=">=3.13")
    assert len(found.lost) == 3 and dropped.lost == []


@pytest.mark.slow
def test_the_last_release_is_read_from_the_index(cli, pypi, monkeypatch):
    wheel = make_wheel("made", name="demo", version="1.2", tag="py3-none-any")
    cli("publish", wheel, "--no-install")
    monkeypatch.setenv("WY_PYPI_INDEX_URL", f"{pypi.url}/simple")
    said = cli("init", demo()).stdout
    assert re.search(r"any +1 +0 +any", said) and "1 wheel would no longer" in said


IN_A_SUB_FOLDER = """
[tool.cibuildwheel]
build = "cp312-manylinux_x86_64"
before-all = "cp shared/answer.h {package}/include/ && true"
before-build = "test $CIBUILDWHEEL = 1"
environment = {CFLAGS = "-I/project/shared $CFLAGS", HERE = "$(pwd)"}
test-environment = {EXPECTED = "7"}
before-test = "test -f $HERE/shared/answer.h"
test-command = "python {project}/check.py {wheel}"
"""
CALLS_IT = "on: push\njobs: {a: {runs-on: ubuntu-latest, steps: [{run: cibuildwheel 'py é'}]}}"


@pytest.mark.slow
def test_a_project_in_a_sub_folder_builds_and_passes_with_no_edit():
    project = demo(
        {"pyproject.toml": PYPROJECT + IN_A_SUB_FOLDER, "include/answer.h": "#error"}, "top/py é"
    )
    run("rm", "-rf", project / ".git")
    check = "import demo, os, sys; open(sys.argv[1])\n"
    check += "assert str(demo.answer()) == os.environ['EXPECTED']"
    files = {"shared/answer.h": '#include "seven.h"', "shared/seven.h": "#define ANSWER 7"}
    commit("top", {**files, "check.py": check, ".github/workflows/w.yml": CALLS_IT})
    assert "not carried" not in wheelyard("init", project).stdout
    wheelyard("run", "presubmit", project)
    assert targets()["cp312-x86_64"]["steps"][-1]["name"] == "test"


@pytest.mark.slow
def test_the_manuals_worked_migration_is_what_init_does(cli):
    blocks = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/from-cibuildwheel.md").read_text(), re.S)
    settings, workflow, _, written, env = blocks[:5]
    files = {"pyproject.toml": PYPROJECT + settings, ".github/workflows/wheels.yml": workflow}
    project, left = init(cli, files)
    assert left == [".github/workflows/wheels.yml"] and len(identifiers(project)) == 8
    assert written in (project / "wheelyard.yaml").read_text()
    assert (project / "envs/manylinux").read_text().endswith(env)


@pytest.mark.slow
def test_apples_deployment_target_is_not_exported_on_windows(cli):
    variables = "{CIBW_BUILD: cp312-win_amd64, MACOSX_DEPLOYMENT_TARGET: '12.0', OWN: x}"
    job = "{runs-on: windows-latest, steps: [{run: cibuildwheel}]}"
    workflow = f"on: push\nenv: {variables}\njobs: {{a: {job}}}"
    project, _ = init(cli, {".github/workflows/w.yml": workflow})
    assert config(project, "cp312-win_amd64").exports == {"OWN": "x"}
