"""`collect` on what macOS and Windows jobs would leave, with logs by cibuildwheel's logger."""

import hashlib
import json
import shutil
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest
from cibuildwheel.logger import Logger

from support import desktops
from support.projects import demo, targets, wheels, write
from support.wheels import contents, make_wheel
from wheelyard.record.plan import Plan
from wheelyard.record.returned import plan_digest
from wheelyard.system import documents

PLAN = Path("build_output/plan.json")
MATRIX = "matrix: {python: [3.12, 3.13], platform: [windows]}"
OLD, NEW = "cp312-windows-x86_64", "cp313-windows-x86_64"
VERSION = "1.3.0.dev20270102"
PASSED = '<testsuite><testcase classname="t" name="test_it"/></testsuite>'
FAILED = PASSED.replace("/></", '><failure message="assert 41 == 42"/></testcase></')
BUILT = {"Building wheel...": "", "Repairing wheel...": ""}
TESTED = BUILT | {"Testing wheel...": "Building wheel...\n"}


def planned(cli, job="nightly", files=None):
    env = "WY_TEST_COMMAND=pytest WY_DATE=20270102"
    cli("plan", job, demo({"wheelyard.yaml": MATRIX, "envs/default": env, **(files or {})}))
    # Nothing that follows may need the project.
    shutil.rmtree("project")


def wheel(tag="cp312-abi3-win_amd64", version=VERSION):
    return make_wheel("made", version=version, tag=tag)


def leave(steps, made=(), *, fails="", reports=None, folder="returned/job", **facts):
    """`steps` has, by identifier, each step's title and output. The last one `fails` so."""
    folder = write(folder, {"cibuildwheel.log": ""})
    with (folder / "cibuildwheel.log").open("w") as log, redirect_stdout(log), redirect_stderr(log):
        logger = Logger()
        for identifier, own in steps.items():
            if identifier:
                logger.build_start(identifier)
            for title, output in own.items():
                logger.step(title)
                print(output, end="")
            if fails and identifier == list(steps)[-1]:
                logger.step_end_with_error(fails)
            else:
                logger.build_end(None)
    write(folder, {f"wheels/{path.name}": path.read_bytes() for path in made})
    write(folder, {f"junit/{name}/pytest-1.xml": text for name, text in (reports or {}).items()})
    plan = documents.load(PLAN, Plan)
    result = {
        "format": 1,
        "plan": plan_digest(plan),
        "commit": plan.source.identity,
        "cibuildwheel": "4.4.0",
        "status": int(bool(fails)),
        "has_tests": {each.id: True for each in plan.targets if each.handoff},
        "wheels": {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in made},
    }
    return write(folder, {"returned.json": json.dumps(result | facts)})


def leave_both(made=None, **options):
    steps = dict.fromkeys(("cp312-win_amd64", "cp313-win_amd64"), TESTED)
    return leave(steps, [made or wheel()], reports=dict.fromkeys(steps, PASSED), **options)


def collect(cli, status):
    Path("returned").mkdir(exist_ok=True)
    done = cli("collect", "returned", "--plan", PLAN, "-o", "out", status=None)
    assert done.returncode == (
        3 if "broken" in done.stdout and "failed" not in done.stdout else status
    ), done.all
    return cli("report", "out", "--plan", PLAN, status=status).stdout


@pytest.mark.slow
def test_a_shared_wheel_is_stamped_checked_and_promoted(cli):
    planned(cli, files={"envs/nightly": "WY_NIGHTLY_NAME=demo-nightly WY_BUILD_NUMBER=2"})
    leave_both()
    assert "2 passed" in collect(cli, 0)
    name = f"demo_nightly-{VERSION}-2-cp312-abi3-win_amd64.whl"
    assert [path.name for path in wheels("out")] == [name]
    assert b"Name: demo-nightly" in b"".join(contents(wheels("out")[0]).values())
    old, new = targets("out").values()
    assert [step["name"] for step in old["steps"]] == ["build", "repair", "test", "stamp", "check"]
    assert (new["shares_wheel_of"], new["built_by"]) == (OLD, "cibuildwheel 4.4.0")
    cli("stage", "-o", "out")
    cli("promote", "--plan", PLAN, "-o", "out")
    assert name in Path("out/store/final/index.html").read_text()
    assert "python handoff.pyz" in cli("replay", "out/run.json", status=2).stderr


def failing_test():
    steps = {"cp312-win_amd64": TESTED, "cp313-win_amd64": {"Testing wheel...": ""}}
    reports = {"cp312-win_amd64": PASSED, "cp313-win_amd64": FAILED}
    leave(steps, [wheel()], fails="Command pytest failed with code 1.", reports=reports)


def failing_build():
    output = "noise\ncore.c(3): error C2065: 'x': undeclared identifier\n" + "more\n" * 40
    leave(
        {"cp312-win_amd64": {"Building wheel...": output}}, fails="Command [] failed with code 1."
    )


def changed_wheel():
    next((leave_both() / "wheels").iterdir()).write_bytes(wheel(version="2").read_bytes())


def linked_wheel():
    path = next((leave_both() / "wheels").iterdir())
    path.unlink()
    path.symlink_to(wheel())


def both_in_two_jobs():
    for name, identifier in ((OLD, "cp312-win_amd64"), (NEW, "cp313-win_amd64")):
        leave({identifier: TESTED}, [wheel()], folder=f"returned/{name}", has_tests={name: True})


@pytest.fixture(scope="module")
def one_plan(tmp_path_factory):
    return tmp_path_factory.mktemp("plan") / "plan.json"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("happen", "said"),
    [
        (failing_test, "assert 41 == 42"),
        (failing_build, "error C2065"),
        (failing_build, "not built, as cibuildwheel stopped at cp312-win_amd64"),
        (
            lambda: leave(
                {"": {"Running before_all...": "no vcpkg\n"}}, fails="Command x failed with code 9"
            ),
            "no vcpkg",
        ),
        (lambda: leave({}, status=None), "the job was stopped"),
        (lambda: None, "the job left no results"),
        (lambda: write("returned/job", {"returned.json": "{"}), "the job left no results"),
        (lambda: leave_both(plan="other"), "another plan of this commit"),
        (lambda: leave_both(plan="other", commit="c0ffee"), "another commit, c0ffee"),
        (lambda: (leave_both(), leave_both(folder="returned/again")), "two results"),
        (lambda: leave_both(wheel("cp312-abi3-manylinux_2_17_x86_64")), "no wheel is tagged"),
        (lambda: leave({"cp312-win_amd64": BUILT}, [wheel()]), "did not run the tests"),
        (changed_wheel, "has changed since it was built"),
        (linked_wheel, "is gone, or has changed"),
        (both_in_two_jobs, "also built"),
        (lambda: leave_both(desktops.windows(tag="cp312-abi3-win_amd64")), "[pe-python]"),
    ],
)
def test_a_failure_is_in_the_summary_and_nothing_is_promoted(cli, one_plan, happen, said):
    if not one_plan.exists():
        planned(cli)
        shutil.copy(PLAN, one_plan)
    write(".", {PLAN: one_plan.read_bytes()})
    happen()
    assert said in collect(cli, 1)
    assert not wheels("out")
    cli("stage", "-o", "out", status=1)
    assert "is missing" in cli("promote", "--plan", PLAN, "-o", "out", status=1).stderr


@pytest.mark.slow
def test_a_release_takes_no_other_version(cli):
    planned(cli, "release", {"envs/release": "WY_SDIST=0"})
    leave_both(wheel(version="1.3.1.dev0"))
    assert "and not demo 1.3.0" in collect(cli, 1)


@pytest.mark.slow
def test_each_target_has_its_own_gate_settings_and_may_skip_its_tests(cli):
    planned(cli, files={"envs/py313": "WY_MAX_WHEEL_SIZE=100B"})
    made = [wheel(f"cp{n}-cp{n}-win_amd64") for n in (312, 313)]
    steps = dict.fromkeys(("cp312-win_amd64", "cp313-win_amd64"), BUILT)
    leave(steps, made, has_tests={OLD: False, NEW: False})
    assert "[size]" in collect(cli, 1)
    assert [each["status"] for each in targets("out").values()] == ["passed", "failed"]
    assert "cp312-cp312" in cli("stage", "-o", "out").stdout
