"""The test step, `wheelyard test`, and lint."""

import json
from pathlib import Path

import pytest

from support.processes import wheelyard
from support.projects import PYPROJECT, commit, demo, git, targets, wheels, write
from support.wheels import make_wheel

pytestmark = pytest.mark.slow
PY = ("--python", "3.12")


def report(*args):
    return json.loads(
        wheelyard("report", "build_output", "--format", "json", *args, status=None).stdout
    )


def test_a_flat_checkout_cannot_shadow_the_wheel_and_failures_are_kept():
    tests = """
import subprocess, sys, demo, iniconfig, six
def test_installed(): assert "site-packages" in demo.__file__ and demo.answer() == 42
def test_in_a_child(): subprocess.run([sys.executable, "-c", "import demo._core"], check=True)
def test_wrong(): assert demo.answer() == 41
"""
    pyproject = PYPROJECT + (
        '[project.optional-dependencies]\nmore = ["six"]\n[dependency-groups]\ntests = ["pytest"]\n'
    )
    env = """WY_TEST_GROUPS=tests\nWY_TEST_EXTRAS=more\nWY_TEST_REQUIRES='-r tests/requirements.txt'
WY_TEST_COMMAND='pytest -k installed --junitxml=own.xml
  python -m pytest "$WY_PROJECT_DIR/tests" -k "not installed"'"""
    files = {
        "tests/__init__.py": "",
        "tests/test_it.py": tests,
        "tests/requirements.txt": "idna\n",
        "pyproject.toml": pyproject,
    }
    done = wheelyard("build", demo({**files, "envs/default": env}), *PY, status=1)
    assert (
        "assert 42 == 41" in done.stdout
        and wheels() == []
        and list(Path("build_output/rejected").iterdir())
    )
    found = report()
    assert (found["tests"], found["failed"], found["groups"][0]["file"]) == (
        3,
        1,
        "tests/test_it.py",
    )
    assert (
        found["groups"][0]["reproduce"]
        == "wheelyard replay build_output/run.json --target cp312-x86_64"
    )
    assert any(
        pin.startswith("idna==") for pin in targets()["cp312-x86_64"]["requirements"]["test"]
    )
    assert "has passed" in wheelyard("stage", status=1).stderr
    assert (
        "did not pass"
        in wheelyard("publish", *Path("build_output/rejected").iterdir(), status=1).stderr
    )


def test_tests_inside_the_package_run_by_name_and_by_path():
    files = {
        "demo/conftest.py": "import demo, pytest\n@pytest.fixture\ndef n(): return demo.answer()",
        "demo/test_it.py": "def test_it(n): assert n == 42",
        "envs/default": "WY_TEST_REQUIRES=pytest; WY_TEST_COMMAND='pytest --pyargs demo; pytest'",
    }
    wheelyard("build", demo(files), *PY)
    assert (report()["tests"], report()["failed"]) == (2, 0)


def test_pip_and_pytest_never_reach_the_users_own_python():
    command = "pip install six; python -c 'import six'; pytest"
    done = wheelyard("test", make_wheel(), *PY, "--set", f"WY_TEST_COMMAND={command}", status=1)
    assert "1. error: pytest is not in this venv" in done.stdout


PASSING = """echo '<testsuite><testcase name="a"/></testsuite>' > "$WY_JUNIT_DIR/r.xml"; """


@pytest.mark.parametrize(
    ("command", "cause", "shown"),
    [
        (PASSING + "echo 'fatal: no licence'; exit 4", "fatal: no licence", "no licence"),
        (
            PASSING + "python -c 'import ctypes; ctypes.string_at(0)'",
            "killed by SIGSEGV",
            "Segmentation fault",
        ),
        ("echo waiting; sleep 100", "timed out", "waiting"),
        (
            PASSING.replace("/>", "><failure>ValueError: unseen</failure></testcase>"),
            "ValueError: unseen",
            "unseen",
        ),
        (
            """echo none; echo '<testsuites tests="0"/>' > "$WY_JUNIT_DIR/r.xml" """,
            "no test",
            "none",
        ),
    ],
    ids=["exit status", "crash", "timeout", "failure with status 0", "no case"],
)
def test_any_way_of_failing_is_a_failure(command, cause, shown):
    wheel = make_wheel("dist")
    wheelyard(
        "test",
        wheel,
        *PY,
        "--set",
        f"WY_TEST_COMMAND={command}",
        "--set",
        "WY_TEST_TIMEOUT=3s",
        status=1,
    )
    (group,) = report()["groups"]
    assert cause in group["cause"] and shown in group["excerpt"]


@pytest.mark.parametrize(
    "files",
    [
        {"test_it.py": "import os\ndef test_a(): pass\ndef test_b(): os._exit(0)"},
        {"test_it.py": "import pytest\ndef test_a(): pass\ndef test_b(): pytest.exit('', 0)"},
        {"conftest.py": "raise SystemExit(0)"},
    ],
    ids=["exit(0)", "pytest.exit", "in conftest"],
)
def test_pytest_must_reach_its_end(files):
    env = "WY_TEST_REQUIRES=pytest; WY_TEST_COMMAND='pytest'"
    project = write("project", {**files, "envs/default": env})
    done = wheelyard("test", make_wheel("dist"), "-C", project, *PY, status=1)
    assert "pytest stopped before the end" in done.stdout


def test_asking_pytest_about_itself_is_no_early_end():
    command = "pytest --version; pytest -VV; pytest --help; pytest --markers; pytest"
    env = f"WY_TEST_REQUIRES=pytest; WY_TEST_COMMAND='{command}'"
    project = write("project", {"test_it.py": "def test_a(): pass", "envs/default": env})
    wheelyard("test", make_wheel("dist"), "-C", project, *PY)


def test_testing_a_built_wheel_again_decides_whether_it_is_staged():
    project = demo()
    wheelyard("build", project, *PY)
    for status in (1, 0):
        wheelyard(
            "test",
            *wheels(),
            "-C",
            project,
            "--set",
            f"WY_TEST_COMMAND=exit {status}",
            status=status,
        )
        wheelyard("stage", status=status)
    wheels()[0].write_bytes(b"swapped")
    assert "has changed since it was checked" in wheelyard("stage", status=1).stderr


def test_outside_wheels_are_tested_before_they_are_published():
    wheelyard("publish", make_wheel("dist"), "--set", "WY_TEST_COMMAND=false", status=1)
    assert not Path("build_output/store/final").exists()


def test_outside_wheels_cannot_skip_their_tests_and_a_dry_run_leaves_nothing():
    publish = ("publish", make_wheel("dist"), "--set", "WY_TEST_COMMAND=true")
    assert "--no-install would skip" in wheelyard(*publish, "--no-install", status=1).stderr
    assert "would write" in wheelyard(*publish, "--dry-run").stdout
    assert not Path("build_output").exists()


def test_lint_looks_at_what_changed():
    jobs = """
lint:
  tabs:
    files: ["*.py"]
    run: '! grep -Hn TODO "$@"'
  rewrites:
    files: ["**/*.c"]
    run: truncate -s 0
  layout:
    bats: checks.bats
"""
    project = demo(
        {
            "wheelyard.yaml": jobs,
            "old.py": "# TODO",
            "checks.bats": '@test "has setup" { [ -f setup.py ]; }\n',
        }
    )
    git(project, "switch", "-c", "feature")
    commit(project, {"src/more.c": "int more;", "fine name.py": ""})
    wheelyard("lint", project, *PY)
    assert (project / "src/more.c").read_text() == "int more;" and report()["tests"] == 3
    assert "old.py:1:# TODO" in wheelyard("lint", project, *PY, "--all", status=1).stdout
    write(project, {"new.py": "# TODO"})
    wheelyard("run", "presubmit", project, *PY, status=1)
    (group,) = report()["groups"]
    assert "new.py" in group["excerpt"] and "old.py" not in group["excerpt"] and len(wheels()) == 1
