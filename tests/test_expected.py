"""`stage --from` and `promote` take nothing that the plan does not expect."""

from pathlib import Path

import msgspec
import pytest

from support import releases
from support.wheels import make_wheel
from wheelyard.gate.static import inspect
from wheelyard.record.plan import Plan, Planned
from wheelyard.record.run import RunRecord, TargetRecord, Value
from wheelyard.system import documents

ID, TAG = "cp312-x86_64", "cp312-cp312-manylinux_2_17_x86_64"


@pytest.fixture
def plan():
    return releases.write_plan("1.0", pythons=["3.12"])


def output(plan, name=ID, *, tags=(TAG,), status="passed", change=None, **about_the_run):
    """What a job would upload. `change` edits what it says of its first file."""
    made, folder = documents.load(plan, Plan), Path("outputs", about_the_run.pop("folder", name))
    settings = releases.destinations().settings
    (folder / "wheels").mkdir(parents=True)
    paths = [make_wheel(folder / "wheels", name="demo", version="1.0", tag=tag) for tag in tags]
    files = [inspect(path, settings).artifact(settings, f"wheels/{path.name}") for path in paths]
    files[:1] = [msgspec.structs.replace(each, **(change or {})) for each in files[:1]]
    own = {"WY_TEST_COMMAND": Value("", "--set"), "WY_STAGING_URI": Value("stolen", "--set")}
    target = TargetRecord(name, "3.12", "x86_64", status=status, settings=own, artifacts=files)
    record = RunRecord(1, "0", made.job, "", made.date, made.source, "demo", "1.0", status=status)
    record = msgspec.structs.replace(record, targets=[target], **about_the_run)
    (folder / "run.json").write_bytes(documents.encode(record))


def stage(cli, plan, status=0):
    return cli("stage", "--plan", plan, "--from", "outputs", status=status)


def published():
    return [path.name for path in Path("build_output/store").glob("final/demo/1.0/*.whl")]


def test_the_plan_says_where_files_go(cli, plan):
    output(plan)
    stage(cli, plan)
    cli("promote", "--plan", plan)
    assert published() == [f"demo-1.0-{TAG}.whl"] and not list(Path().rglob("stolen"))


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"version": "9"}, "is from nightly demo 9"),
        ({"name": "cp313-x86_64"}, "which is not in the plan"),
        ({"change": {"path": f"../../demo-1.0-{TAG}.whl"}}, "not a file of its own"),
        ({"change": {"sha256": "0" * 64}}, "has changed"),
    ],
)
def test_an_output_that_is_not_the_plans_is_not_staged(cli, plan, options, said):
    output(plan, **options)
    assert said in stage(cli, plan, status=1).stderr and not Path("build_output/store").exists()


def test_a_job_cannot_speak_for_another(cli, plan):
    output(plan)
    output(plan, folder="other")
    assert f"2 jobs say that they built {ID}" in stage(cli, plan, status=1).stderr


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"tags": (TAG, "cp312-cp312-win_amd64")}, "win_amd64.whl, which the plan does not expect"),
        ({"tags": (TAG.replace("312", "313"),)}, "no wheel for its target"),
        ({"tags": (TAG.replace("x86_64", "aarch64"),)}, "no wheel for its target"),
        ({"change": {"project": "other"}}, "is no wheel of other 1.0"),
    ],
)
def test_a_file_that_is_not_its_targets_is_not_promoted(cli, plan, options, said):
    output(plan, **options)
    stage(cli, plan)
    assert said in cli("promote", "--plan", plan, status=1).stderr and not published()


def test_a_given_file_must_be_listed(cli, plan):
    wheel = make_wheel("made", name="demo", version="1.0", tag="py3-none-any")
    said = cli("stage", wheel, "--plan", plan, "--no-install", status=1).stderr
    assert "job's `expect`" in said


def test_a_failed_lint_stops_the_promotion(cli, plan):
    made = documents.load(plan, Plan)
    targets = (*made.targets, Planned("lint", "3.12", "x86_64"))
    plan.write_bytes(documents.encode(msgspec.structs.replace(made, targets=targets)))
    output(plan)
    output(plan, "lint", tags=(), status="failed")
    stage(cli, plan, status=1)
    assert "lint is missing" in cli("promote", "--plan", plan, status=1).stderr
    assert not published()


def test_no_wheel_runs_beside_a_credential(cli, monkeypatch):
    monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "made-up")
    files = {"demo/__init__.py": f"open({str(Path('ran').absolute())!r}, 'w')"}
    wheel = make_wheel("made", name="demo", version="1.0", tag="py3-none-any", files=files)
    assert "beside ACTIONS_ID_TOKEN" in cli("stage", wheel, status=2).stderr
    assert not Path("ran").exists()
