"""The rules that need real ELF files, or a real install."""

import json
import re
import sys
from pathlib import Path

import pytest

from support.broken import importing
from support.elves import INIT, binary, compiled, linked_to, wheel_of
from support.processes import run
from support.projects import write
from support.wheels import make_wheel

pytestmark = pytest.mark.slow


def check(cli, *args, status=1):
    file = json.loads(cli("check", "--json", *args, status=status).stdout)["files"][0]
    return {
        each["rule"]: f"{each['severity']} {each['member']}: {each['message']}"
        for each in file["findings"]
    }


@pytest.mark.parametrize("symbol", ["PyFrame_GetBack", "PyBuffer_Release"])
def test_abi3audit_agrees(cli, symbol):
    wheel = wheel_of(binary(symbol), "demo/core.abi3.so", "cp310-abi3-manylinux_2_17_x86_64")
    assert symbol in check(cli, "--no-install", wheel)["abi3"]
    run(sys.executable, "-m", "abi3audit", wheel, status=1)


def test_what_breaks_nothing_is_a_warning(cli):
    wheel = make_wheel(
        tag="cp312-cp312-manylinux_2_17_x86_64",
        files={
            "demo/core.so": compiled(INIT, "-Wl,-rpath,$ORIGIN/../demo.libs:/opt/lib"),
            "demo/firmware.elf": compiled("int x;", arch="aarch64"),
        },
    )
    assert check(cli, "--no-install", wheel, status=0) == {
        "rpath": "warning demo/core.so: its RPATH has /opt/lib",
        "elf-machine": "warning demo/firmware.elf: it is for aarch64, but the tag says x86_64",
    }


@pytest.mark.parametrize("version", ["GLIBC_2.2.5", "GLIBC_2.14", "GLIBC_2.25", "GLIBC_2.34"])
def test_the_glibc_verdict_is_auditwheels(cli, version):
    wheel = wheel_of(
        linked_to("libc.so.6", "anything", version), tag="cp312-cp312-manylinux_2_34_x86_64"
    )
    ours = json.loads(cli("check", "--json", "--no-install", wheel).stdout)["files"][0]["glibc"]
    assert (
        ours
        == re.search(
            r'"(manylinux_\w+)"', run(sys.executable, "-m", "auditwheel", "show", wheel).stdout
        )[1]
    )


def test_a_large_wheel_shows_its_debug_info(cli):
    message = check(cli, "--no-install", "--max-size", "1kB", wheel_of(compiled(INIT, "-g")))[
        "size"
    ]
    assert re.search(r"demo/core.so: .* of which [1-9].* is debug info", message)


def test_an_import_does_not_see_the_folder_that_check_runs_in(cli):
    write(".", {"demo/__init__.py": "", "undeclared.py": ""})
    assert "No module named 'undeclared'" in check(cli, importing("import undeclared"))["import"]


def test_a_wheel_may_look_up_its_own_name(cli):
    assert (
        check(cli, importing("from importlib.metadata import version; version('demo')"), status=0)
        == {}
    )


def test_looking_up_a_missing_dependency_is_no_old_name(cli):
    wheel = importing("from importlib.metadata import version; version('some-plugin')")
    assert list(check(cli, wheel)) == ["import"]


def test_modules_in_a_bare_namespace_are_imported_whatever_a_pth_file_prints(cli):
    files = {"space/core.py": "import absent", "a.pth": """import os; print('["')"""}
    assert "No module named 'absent'" in check(cli, make_wheel(files=files))["import"]


def test_an_extension_that_nothing_imports_must_still_load(cli):
    module = linked_to("libfoo.so.1", "foo")
    files = {
        "demo/__init__.py": "",
        "demo/sub/core.so": module,
        "demo.libs/libfoo.so.1": Path("stand-in.so").read_bytes(),
    }
    wheel = make_wheel(tag="cp312-cp312-manylinux_2_17_x86_64", files=files)
    assert "libfoo.so.1: cannot open" in check(cli, wheel)["extension-load"]
    check(cli, wheel_of(module), "--set", "WY_EXCLUDE_LIBRARIES=libfoo.so.*", status=0)


def test_dependencies_and_extras(cli):
    make_wheel("links", "helper", "1.0")
    wheel = importing(
        "",
        headers=[
            "Provides-Extra: more",
            "Requires-Dist: helper @ "
            f"{Path('links').absolute().as_uri()}/helper-1.0-py3-none-any.whl ; "
            "extra == 'more'",
        ],
    )
    options = ("--set", "WY_CHECK_IMPORTS=helper", "--waive", "pypi-direct-dependency")
    assert "No module named 'helper'" in check(cli, wheel, *options)["project-check"]
    check(cli, wheel, *options, "--extras", "more", status=0)
    assert "the wheel's extras are: more" in check(cli, wheel, "--extras", "mroe")["extra-unknown"]


def test_the_projects_bats_checks(cli):
    bats = (
        '@test "passes" { python -c "import demo"; }\n'
        '@test "fails" { python -c "import demo; demo.absent"; }\n'
    )
    write(".", {"checks/wheel.bats": bats, "envs/default": "WY_CHECK_BATS=(checks/wheel.bats)"})
    found = check(cli, importing(""))["project-check"]
    assert (
        "not ok 2 fails" in found and "has no attribute 'absent'" in found and "passes" not in found
    )


def test_packages_inside_a_namespace_are_imported(cli):
    assert (
        "space.inner"
        in check(cli, make_wheel(files={"space/inner/__init__.py": "1 / 0"}))["import"]
    )
