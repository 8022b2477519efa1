"""Targets that cibuildwheel builds: their names, and their place in a plan."""

import json

import pytest
from cibuildwheel.architecture import Architecture
from cibuildwheel.platforms import ALL_PLATFORM_MODULES, get_build_identifiers
from cibuildwheel.selector import BuildSelector, EnableGroup
from cibuildwheel.util.resources import read_all_configs

from support.projects import demo, wheels
from wheelyard.targets.identifiers import (
    cibuildwheel_arch,
    cibuildwheel_platform,
    host_for,
    identifier_of,
    is_platform_of,
    target_of,
)

MATRIX = """
matrix:
  python: [3.12, 3.13t, pypy3.11]
  platform: [manylinux, macos, windows]
  arch: [x86_64, universal2]
  identifiers: [cp313-ios_arm64_iphoneos, pp310-manylinux_x86_64, cp311-win32, cp312-win_amd64]
jobs:
  presubmit:
    matrix: {platform: [windows], python: [3.11], arch: [i686]}
"""


def planned(cli, *args):
    plan = json.loads(cli("plan", *args).stdout)
    return plan, {each["id"]: each["handoff"] for each in plan["targets"]}


def test_every_identifier_of_cibuildwheel_has_one_target():
    names = [each["identifier"] for rows in read_all_configs().values() for each in rows]
    targets = [target_of(name) for name in names]
    assert [identifier_of(target) for target in targets] == names
    assert len({target.id for target in targets}) == len(names)
    assert {host_for(target).cpu for target in targets} == {"x86_64", "aarch64"}
    for name in (each for each in names if each.startswith("cp313-")):
        target = target_of(name)
        only = BuildSelector(build_config=name, skip_config="", enable=EnableGroup.all_groups())
        module = ALL_PLATFORM_MODULES[cibuildwheel_platform(target)]
        assert get_build_identifiers(module, only, {Architecture(cibuildwheel_arch(target))}) == [
            name
        ]


@pytest.mark.parametrize(
    ("identifier", "target_id", "host", "tag"),
    [
        ("cp312-macosx_arm64", "cp312-macos-aarch64", "macos aarch64", "macosx_11_0_arm64"),
        ("cp314t-win32", "cp314t-windows-i686", "windows x86_64", "win32"),
        ("cp39-manylinux_i686", "cp39-i686", "linux x86_64", "manylinux2014_i686"),
        ("cp39-musllinux_s390x", "cp39-musllinux-s390x", "linux x86_64+", "musllinux_1_2_s390x"),
        ("gp312_250-manylinux_aarch64", None, "linux aarch64", "manylinux_2_28_aarch64"),
        ("cp313-android_arm64_v8a", None, "linux x86_64", "android_24_arm64_v8a"),
        ("cp313-ios_arm64_iphoneos", None, "macos aarch64", "ios_13_0_arm64_iphoneos"),
        ("cp313-pyodide_wasm32", None, "linux x86_64", "pyemscripten_2025_0_wasm32"),
    ],
)
def test_an_identifier_gives_an_id_a_machine_and_a_tag(identifier, target_id, host, tag):
    target = target_of(identifier)
    found = host_for(target)
    assert target.id == (target_id or identifier)
    assert f"{found.system} {found.cpu}{'+' * found.emulates}" == host
    assert is_platform_of(identifier, tag) and not is_platform_of(identifier, "linux_x86_64")


def test_a_plan_holds_every_system(cli):
    project = demo({"wheelyard.yaml": MATRIX, "envs/macos": "WY_WAIVE=rpath"})
    plan, targets = planned(cli, "continuous", project)
    assert {name: each["identifier"] for name, each in targets.items() if each} == {
        "cp312-macos-x86_64": "cp312-macosx_x86_64",
        "pp311-macos-x86_64": "pp311-macosx_x86_64",
        "cp312-macos-universal2": "cp312-macosx_universal2",
        "cp312-windows-x86_64": "cp312-win_amd64",
        "pp311-windows-x86_64": "pp311-win_amd64",
        "cp311-windows-i686": "cp311-win32",
        "cp313-ios_arm64_iphoneos": "cp313-ios_arm64_iphoneos",
        "pp310-manylinux_x86_64": "pp310-manylinux_x86_64",
    }
    assert targets["cp312-x86_64"] is None
    assert targets["cp312-macos-x86_64"]["settings"]["WY_WAIVE"]["value"] == "rpath"
    assert "has no cp313t-win_amd64" in plan["passed_over"]["cp313t-windows-x86_64"]
    assert list(planned(cli, "presubmit", project)[1]) == ["cp311-windows-i686"]


def test_a_release_of_other_systems_still_has_its_sdist(cli):
    project = demo({"wheelyard.yaml": "matrix: {identifiers: [cp312-win_arm64]}"})
    plan, targets = planned(cli, "release", project)
    assert list(targets) == ["cp312-windows-aarch64", "sdist"]
    assert plan["targets"][1]["platform"] == "manylinux" and not targets["sdist"]


def test_what_cannot_be_done_here_is_refused(cli):
    project = demo({"wheelyard.yaml": "matrix: {python: [3.12], platform: [manylinux, macos]}"})
    said = cli("build", project, "--platform", "windows", status=2).stderr
    assert "nothing to build here: cibuildwheel builds windows wheels" in said
    assert (
        "cibuildwheel builds cp312-macos"
        in cli("run", "nightly", project, "--upload", status=2).all
    )
    cli("plan", "nightly", project)
    part = ("--plan", "build_output/plan.json", "--target", "cp312-macos-x86_64")
    assert "python handoff.pyz" in cli("run", "nightly", project, *part, status=2).stderr


@pytest.mark.slow
def test_a_local_run_builds_ours_and_says_what_it_passes_over(cli):
    project = demo({"wheelyard.yaml": "matrix: {python: [3.12], platform: [macos, manylinux]}"})
    done = cli("run", "nightly", project)
    assert "cp312-macos-x86_64: passed over here, as cibuildwheel builds macos" in done.stderr
    assert "also needs cibuildwheel's cp312-macos-x86_64" in done.stdout and len(wheels()) == 1
    assert "does not build" in cli("shell", project, "--platform", "macos", status=2).stderr


@pytest.mark.parametrize(
    ("identifier", "said"),
    [("cp313-beos", "wheelyard.yaml:1"), ("cp311-pyodide_wasm32", "Did you mean cp31")],
)
def test_an_unknown_identifier_is_refused(cli, identifier, said):
    project = demo({"wheelyard.yaml": f"matrix: {{identifiers: [{identifier}]}}"})
    assert said in cli("plan", "continuous", project, status=2).stderr
