"""What is decided about a set, or a pure wheel, before anything is built."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement
from packaging.version import Version

from support.projects import commit, demo, git, write
from support.sets import example_set, pure_package
from support.wheels import make_wheel
from wheelyard.source.purity import looks_pure
from wheelyard.source.write_pins import move_pins
from wheelyard.wheel.metadata import wheel_metadata
from wheelyard.wheel.moves import Move, follow
from wheelyard.wheel.stamp import Stamp, stamp

DATE = ("--set", "WY_DATE=20260131")


@pytest.fixture
def plan(cli):
    return lambda *args: json.loads(cli("plan", *args).stdout)


def by_id(plan):
    return {each["id"]: each for each in plan["targets"]}


def test_a_set_is_planned_in_the_order_of_its_needs(plan):
    made = plan("nightly", example_set(), *DATE)
    assert [(p["folder"], p["project"], p["version"]) for p in made["packages"]] == [
        ("core", "tallyset-core-nightly", "1.0.0.dev20260131"),
        ("front", "tallyset-nightly", "1.0.0.dev20260131"),
        ("words", "tallyset-words-nightly", "1.0.0.dev20260131"),
    ]
    assert made["project"] == "tallyset-nightly"
    assert sorted(by_id(made)) == [
        *("core.cp312-x86_64", "core.cp313-x86_64", "front.py3-any"),
        *("words.cp312-x86_64", "words.cp313-x86_64"),
    ]
    assert sorted(name for names in made["slices"] for name in names) == sorted(by_id(made))
    for together in (
        {"core.cp312-x86_64", "words.cp312-x86_64", "front.py3-any"},
        {"core.cp313-x86_64", "words.cp313-x86_64"},
    ):
        assert any(together <= set(names) for names in made["slices"])


def test_a_package_narrows_the_matrix_and_has_its_own_variants_and_envs(plan):
    listed = """
packages:
  - core
  - {path: words, arch: aarch64, python: 3.13, variant: [fast]}
  - fr*
matrix: {python: [3.12, 3.13], arch: [x86_64, aarch64]}
"""
    files = {
        "wheelyard.yaml": listed,
        "words/envs/fast": "WY_LOCAL_VERSION=fast",
        "words/envs/nightly": 'WY_NIGHTLY_NAME="$(basename "$WY_PROJECT_DIR")-of-$WY_PACKAGE"',
    }
    made = plan("nightly", example_set(files))
    assert [name for name in by_id(made) if "core" not in name] == [
        "front.py3-any",
        "words.cp313-aarch64-fast",
    ]
    assert made["packages"][-1]["project"] == "words-of-words"
    # Only there can the front end be installed.
    front = by_id(made)["front.py3-any"]
    assert (front["python"], front["arch"]) == ("3.13", "aarch64")


def test_a_release_has_an_sdist_of_each_package_and_one_tag(plan):
    files = pure_package("a", "wy-a", version="2.0") | pure_package("b", "wy-b", version="1.4")
    commit("set", files | {"wheelyard.yaml": "packages: [a, b]"})
    git("set", "tag", "v1.4")
    made = plan("release", "set")
    assert list(by_id(made)) == ["a.py3-any", "b.py3-any", "a.sdist", "b.sdist"]
    assert (made["project"], made["version"]) == ("wy-b", "1.4")


@pytest.mark.parametrize(
    ("required", "python"), [("", "3.13"), ('requires-python = ">=3.11"', "3.12")]
)
def test_a_pure_wheel_has_one_target_however_wide_the_matrix(plan, required, python):
    matrix = (
        "{python: [3.10, 3.12, 3.13, 3.14t], arch: [x86_64, aarch64], platform: [manylinux, any]}"
    )
    project = demo({"wheelyard.yaml": f"matrix: {matrix}"})
    write(project, {"pyproject.toml": (project / "pyproject.toml").read_text() + required})
    pure = [each for each in plan("continuous", project)["targets"] if each["platform"] == "any"]
    assert [(each["id"], each["python"]) for each in pure] == [("py3-any", python)]


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"wheelyard.yaml": "packages: [core, wrods]"}, "Did you mean words?"),
        ({"wheelyard.yaml": "packages: [core, ./core/]"}, "wheelyard.yaml:1: core is listed twice"),
        ({"wheelyard.yaml": "packages: [../set/core]"}, "a path inside the project"),
        ({"wheelyard.yaml": "packages: [plugins/*]"}, "there is no package in 'plugins/*'"),
        ({"wheelyard.yaml": "packages: [{platform: any}]"}, "this package has no folder"),
        ({"wheelyard.yaml": "packages: {core: }"}, "'core' is not a key here"),
        ({"wheelyard.yaml": "packages: [[core]]"}, "expected one value"),
        ({"wheelyard.yaml": "packages: [envs]"}, "the name of the package in envs"),
        ({"core/pyproject.toml": "[project"}, "core/pyproject.toml cannot be read"),
        ({"envs/nightly": "WY_NIGHTLY_NAME=one"}, "WY_NIGHTLY_NAME='{name}-nightly'"),
        ({"core/envs/default": "WY_FINAL_URI=elsewhere"}, "It must agree across"),
        (pure_package("front", "Tallyset_Core"), "are both named"),
        (
            pure_package("core", "tallyset-core", builds_with=["tallyset-words"]),
            "need each other to build",
        ),
        (
            {"wheelyard.yaml": "packages: [core, words]\nmatrix: {python: 3.12, platform: macos}"},
            "words.cp312-macos-x86_64 is for cibuildwheel, which would take tallyset-core",
        ),
    ],
)
def test_a_mistake_in_a_set_is_named(cli, files, said):
    assert said in cli("plan", "nightly", example_set(files), status=2).stderr


def test_an_upload_needs_every_package_whole(cli):
    said = cli("run", "nightly", example_set(), "--upload", "--python", "3.12", status=2).stderr
    assert "core.cp313-x86_64, words.cp313-x86_64 is left out" in said


@pytest.mark.parametrize(
    ("files", "is_pure"),
    [
        ({"setup.py": "setup(name='a', cmdclass=versioneer.get_cmdclass())", "t/a.c": ""}, True),
        ({"pyproject.toml": "[build-system]\nbuild-backend = 'hatchling.build'"}, True),
        ({"pyproject.toml": "[build-system]\nbuild-backend = 'own'"}, True),
        ({"pyproject.toml": "[build-system]\nbuild-backend = 'own'", "src/a.c": ""}, False),
        ({"pyproject.toml": "[[tool.setuptools.ext-modules]]"}, False),
        ({"setup.py": "setup(ext_modules=found())"}, False),
        ({"pyproject.toml": "[build-system]\nbuild-backend = 'maturin'", "src/a.rs": ""}, False),
    ],
)
def test_a_pure_package_is_known_by_its_build_files(files, is_pure):
    assert looks_pure(write("package", files)) is is_pure


NIGHTLY = Move("Demo_Core", "demo-core-nightly", "1.3.1.dev20260131", ("1.3.0",), is_nightly=True)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("demo-core==1.3.0", "demo-core-nightly==1.3.1.dev20260131"),
        ("demo.core (>=1.2, <2)", "demo-core-nightly==1.3.1.dev20260131"),
        ("demo-core", "demo-core-nightly==1.3.1.dev20260131"),
        (
            "demo-core[gpu]~=1.3.0; extra == 'gpu'",
            'demo-core-nightly[gpu]==1.3.1.dev20260131; extra == "gpu"',
        ),
        ("demo-core==1.2.0", "demo-core-nightly==1.2.0"),
        ("demo-core-tools (>=1)", "demo-core-tools (>=1)"),
    ],
)
def test_a_nightly_moves_its_pins_on_siblings(before, after):
    wheel = make_wheel(headers=[f"Requires-Dist: {before}"])
    stamped = stamp(wheel, wheel.parent / "out", Stamp(siblings=[NIGHTLY]))
    assert wheel_metadata(stamped)["requires_dist"] == [after]


def test_a_nightlys_sdist_has_the_moved_pins_too():
    text = """[build-system]
requires = ["setuptools", "demo-core==1.3.0"]  # kept
[project]
dependencies = ["numpy >= 2"]
[project.optional-dependencies]
fast = ["demo-core"]
"""
    move_pins(project := write("package", {"pyproject.toml": text}), [NIGHTLY])
    expected = re.sub(r"demo-core[^\"]*", f"{NIGHTLY.name}=={NIGHTLY.version}", text)
    assert (project / "pyproject.toml").read_text() == expected


@given(st.sampled_from(["==", ">=", "~=", "<=", "<", ">", "!="]), st.integers(0, 5))
def test_a_moved_pin_admits_the_nightly_if_it_admitted_the_source(operator, minor):
    before = Requirement(f"demo-core{operator}1.{minor}.0")
    moved = follow(str(before), [NIGHTLY])
    assert follow(moved, [NIGHTLY]) == moved
    if Version("1.3.0") in before.specifier:
        assert Requirement(moved).specifier.contains(NIGHTLY.version, prereleases=True)
