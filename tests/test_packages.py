"""Sets, build commands that leave several wheels, and pure wheels, built for real."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from support.processes import run, wheelyard
from support.projects import commit, demo, setup_py, targets, wheels
from support.sets import WheelIndex, example_set, pure_package
from support.wheels import make_wheel
from wheelyard.targets.interpreters import HOST_PYTHON
from wheelyard.wheel.metadata import wheel_metadata

DATE = ("--set", "WY_DATE=20260131")
PY = ("--python", "3.12")
NIGHTLY = "1.0.0.dev20260131"


@pytest.fixture(autouse=True)
def index(basic_wheels, tmp_path, monkeypatch):
    """The only index there is."""
    folder = shutil.copytree(basic_wheels, tmp_path / "index")
    for name in [each for each in os.environ if each.startswith(("UV_", "PIP_"))]:
        monkeypatch.delenv(name)
    with WheelIndex(folder).listening() as server:
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"{server.url}/simple")
        monkeypatch.setenv("PIP_INDEX_URL", f"{server.url}/simple")
        yield server


def names():
    return [wheel.name.partition("-manylinux")[0] for wheel in wheels()]


def steps(target):
    return [step["name"] for step in targets()[target]["steps"]]


@pytest.mark.slow
def test_the_example_goes_out_as_one_nightly_and_installs_by_the_front_ends_name(index, tmp_path):
    listed = f"packages: [front, core, words]\nmatrix: {{python: {HOST_PYTHON}}}"
    store = tmp_path / "store"
    options = (*DATE, "--set", f"WY_FINAL_URI={store}")
    wheelyard("run", "nightly", example_set({"wheelyard.yaml": listed}), "--upload", *options)
    assert index.asked_for == {"setuptools"}
    assert all(steps(each)[-2:] == ["check", "test"] for each in targets())
    (front,) = store.glob(f"tallyset-nightly/{NIGHTLY}/*.whl")
    assert wheel_metadata(front)["requires_dist"] == [
        f"tallyset-core-nightly=={NIGHTLY}",
        f"tallyset-words-nightly=={NIGHTLY}",
    ]
    pip = (sys.executable, "-m", "pip", "install", "--target", "site", "--pre")
    run(*pip, "--index-url", store.as_uri(), "tallyset-nightly")
    code = "import tallyset; print(tallyset.tally('1 or 22 hens'))"
    said = run(sys.executable, "-c", code, env={"PYTHONPATH": "site"}).stdout
    assert said == "{'numbers': 2, 'words': 4}\n"
    wheelyard("yank", NIGHTLY, "-C", "set", *options)
    assert len([page for page in store.glob("*/index.html") if "yanked" in page.read_text()]) == 3


@pytest.mark.system
def test_a_cross_built_release_of_the_set_is_made_from_its_sdists(index):
    wheelyard("run", "release", example_set(), *PY, "--arch", "aarch64")
    assert index.asked_for == {"setuptools"}
    assert targets()["front.py3-any"]["arch"] == "aarch64"
    released = sorted(path.name for path in Path("build_output/store/final").glob("*/1.0.0/*.gz"))
    assert released == [f"tallyset{each}-1.0.0.tar.gz" for each in ("", "_core", "_words")]


@pytest.mark.system
def test_a_sets_wheels_are_checked_tested_and_opened_with_those_beside_them(index):
    project = example_set()
    wheelyard("build", project, "--python", "3.13")
    front, core, words = wheels()
    wheelyard("check", front, core, words)
    wheelyard("test", front, "-C", project)
    assert sorted(targets()) == ["core.cp313-x86_64", "front.py3-any", "words.cp313-x86_64"]
    inside = ("exec", "-C", project, "--python", "3.13")
    assert "one of front, core, words" in wheelyard(*inside, "true", status=2).stderr
    make_wheel(index.folder, "pip", "0")
    wheelyard(*inside, "--package", "words", "python", "-c", "import tallyset_core")
    wheelyard(*inside, "--package", "front", "--test", "python", "-c", "import tallyset")
    core.unlink()
    assert "need tallyset-core" in wheelyard("check", words, "-C", project, status=1).all
    assert index.asked_for == {"setuptools", "pip"}


@pytest.mark.system
def test_a_set_is_built_by_several_jobs_and_promoted_whole(index, tmp_path):
    stores = f"WY_STAGING_URI={tmp_path}/staging\nWY_FINAL_URI={tmp_path}/final"
    listed = "packages: [front, core]\nmatrix: {python: 3.12, arch: [x86_64, aarch64]}"
    front = pure_package("front", "tallyset", needs=["tallyset-core"])
    files = {"wheelyard.yaml": listed, "envs/default": stores, **front}
    project = example_set(files)
    plan = json.loads(wheelyard("plan", "nightly", project, *DATE, "-o", "plan").stdout)
    assert len(plan["slices"]) == 2
    promote = ("promote", "--plan", "plan/plan.json")
    for ids in plan["slices"]:
        assert "is missing" in wheelyard(*promote, status=1).stderr
        part = ("--plan", "plan/plan.json", "--target", ",".join(ids), "-o", f"out/{ids[0]}")
        wheelyard("run", "nightly", project, *part)
        wheelyard("stage", "-o", f"out/{ids[0]}")
    wheelyard("report", "out", "--plan", "plan/plan.json")
    wheelyard(*promote)
    assert len(list(Path("final").glob(f"*/{NIGHTLY}/*.whl"))) == 3
    assert index.asked_for == {"setuptools"}


def pure_set(**files):
    commit("set", {"wheelyard.yaml": "packages: [a, b]", **files})
    return "set"


@pytest.mark.system
def test_one_target_of_a_plan_builds_the_siblings_that_it_needs_and_ships_only_itself(index):
    # They need each other, and someone else's package needs one of them by its old name.
    make_wheel(index.folder, "wy-other", headers=["Requires-Dist: wy-b[more]"])
    project = pure_set(
        **pure_package("a", "wy-a", needs=["wy-b==1.0", "wy-other"], code="import wy_b"),
        **pure_package("b", "wy-b", needs=["wy-a"]),
        **{"envs/nightly": "WY_NIGHTLY_NAME='{name}-nightly'"},
    )
    wheelyard("plan", "nightly", project, *PY, *DATE, "-o", "plan")
    part = ("--plan", "plan/plan.json", "--target", "a.py3-any", "--set", "WY_JOBS=1")
    wheelyard("run", "nightly", project, *part)
    assert names() == [f"wy_a_nightly-{NIGHTLY}-py3-none-any.whl"]
    assert targets()["b.py3-any"]["status"] == "skipped"
    said = wheelyard("replay", "build_output", "-C", project, "--target", "a.py3-any").all
    assert "a.py3-any: the hash matches" in said
    assert index.asked_for == {"setuptools", "wy-other"}


@pytest.mark.system
@pytest.mark.parametrize(
    ("b", "said"),
    [
        (pure_package("b", "wy-b", version="2.0"), "wy-b==1.0"),
        (
            pure_package("b", "wy-b") | {"b/setup.py": "raise SystemExit(1)"},
            "need wy-b, but b.py3-any made no wheel",
        ),
    ],
)
def test_an_index_never_stands_in_for_a_sibling(index, b, said):
    make_wheel(index.folder, "wy-b", "1.0")
    project = pure_set(**pure_package("a", "wy-a", needs=["wy-b==1.0"]), **b)
    wheelyard("build", project, *PY, status=1)
    assert said in targets()["a.py3-any"]["reason"]
    assert index.asked_for == {"setuptools"}


BUILD_BOTH = """
WY_BUILD_COMMAND='for each in . front; do
  (cd $each; python -c "import sys, setuptools.build_meta as b; b.build_wheel(sys.argv[1])" \\
    "$WY_WHEEL_DIR"); done'
WY_TEST_COMMAND='python -c "import wy_front; assert wy_front.answer() == 42"'
WY_NIGHTLY_NAME='{name}-nightly'
"""


@pytest.mark.system
def test_a_build_command_may_leave_several_wheels(index):
    make_wheel(index.folder, "pip", "0")
    front = pure_package(
        "front", "wy-front", version="3.0", needs=["demo==1.3.0"], code="from demo import answer"
    )
    project = demo({"envs/default": BUILD_BOTH, **front})
    wheelyard("run", "nightly", project, "--python", "3.11,3.12", *DATE)
    assert names() == [
        "demo_nightly-1.3.0.dev20260131-cp311-cp311",
        "demo_nightly-1.3.0.dev20260131-cp312-cp312",
        "wy_front_nightly-3.0.0.dev20260131-py3-none-any.whl",
    ]
    assert wheel_metadata(wheels()[2])["requires_dist"] == ["demo-nightly==1.3.0.dev20260131"]
    assert [len(each["artifacts"]) for each in targets().values()] == [2, 2]
    assert index.asked_for == {"setuptools", "pip"}
    manifest = Path("build_output/store/final/wy-front-nightly/3.0.0.dev20260131/manifest.json")
    assert len(json.loads(manifest.read_text())["files"]) == 1


@pytest.mark.system
def test_a_pure_fallback_goes_out_beside_the_native_wheel():
    script = setup_py(before="import os").replace(
        "[core]", "[] if os.environ['WY_PLATFORM'] == 'any' else [core]"
    )
    files = {"setup.py": script, "demo/__init__.py": ""}
    project = demo(files)
    wheelyard("build", project, *PY, "--platform", "manylinux,any")
    assert names() == ["demo-1.3.0-cp312-cp312", "demo-1.3.0-py3-none-any.whl"]
    commit(project, {"setup.py": setup_py()})
    said = wheelyard("build", project, *PY, "--platform", "any", status=1).stderr
    assert "the platform is any, but the build made demo-1.3.0-cp312" in said
