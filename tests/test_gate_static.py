import json
import re
import struct
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from support.broken import NOISE, script
from support.tools import default_settings
from support.wheels import append, contents, edit_bytes, make_sdist, make_wheel, member
from wheelyard.gate.static import inspect


def findings(cli, *args, status=1):
    files = json.loads(cli("check", "--no-install", "--json", *args, status=status).stdout)["files"]
    return [finding for file in files for finding in file["findings"]]


def test_ordinary_wheels_pass(cli):
    headers = [
        "License-File: LICENSE",
        "Author-email: A Team <team@example.com>",
        "Classifier: Topic :: Utilities",
    ]
    wheels = [
        make_wheel(
            headers=headers,
            files={"INFO/licenses/LICENSE": "", "é, x.py": ""},
            body="Title\n=====\n",
        ),
        append(
            make_wheel(version="2", headers=headers[:1], metadata_version="2.1"), member("demo/")
        ),
        make_wheel(
            version="3", headers=["Description-Content-Type: text/markdown"], body="`odd <text"
        ),
        make_wheel(version="4", tag="py3-none-macosx_27_0_arm64"),
        make_sdist(headers=headers, files={"LICENSE": ""}),
    ]
    assert findings(cli, *wheels, status=0) == []


@pytest.mark.parametrize(
    "people",
    [
        "a@x.com; b@y.com",
        "Acme, Inc. <x@acme.com>",
        '"B, A" <a@x.com>',
        "UNKNOWN",
        "a@x.com, nobody",
    ],
)
def test_addresses_that_pypi_takes(cli, people):
    assert findings(cli, make_wheel(headers=[f"Author-email: {people}"]), status=0) == []


@pytest.mark.parametrize(
    ("files", "headers", "problem"),
    [
        (script("demo:main"), [], "demo/__init__.py does not define main"),
        (script("demo:main", "def other():\n main = 1"), [], "does not define main"),
        (script("demo.cli:main"), ["Requires-Dist: click"], "no module demo.cli"),
        (script("demo.plugin", group="pytest11"), [], "no module demo.plugin"),
        (script("dmeo:main"), [], "no module dmeo"),
        (script("demo:main", "def main(): '\\d'"), [], ""),
        (script("demo : App.run [extra]", "class App: pass"), [], ""),
        (script("demo:main", "try:\n from a import b as main\nexcept Exception: pass"), [], ""),
        (script("demo:main", "from os import *"), [], ""),
        (script("demo:main", "def __getattr__(name): pass"), [], ""),
        (script("demo:main", "def setup():\n global main\n main = 1"), [], ""),
        (script("demo:main", "syntax of a later Python"), [], ""),
        (script("demo:cli.main") | {"demo/cli.py": ""}, [], ""),
        (script("demo.cli:main") | {"demo-1.0.data/purelib/demo/cli.py": "main = 1"}, [], ""),
        (script("demo.cli:main") | {"demo/cli.cp312-win_amd64.pyd": ""}, [], ""),
        (script("demo.cli:main", "import sys; sys.modules['demo.cli'] = sys"), [], ""),
        (script("demo.cli:main") | {"demo/alias.py": "sys.meta_path.append(finder)"}, [], ""),
        (script("other.cli:main"), ["Requires-Dist: other"], ""),
        (script("json.tool:main"), [], ""),
        (script("any words", group="demo.labels"), [], ""),
    ],
)
def test_an_entry_point_fails_only_where_that_is_certain(files, headers, problem):
    faults = inspect(make_wheel(files=files, headers=headers), default_settings()).faults
    assert [(f.rule, problem in f.message) for f in faults] == (
        [("entry-point-target", True)] if problem else []
    )


OLD, INIT = "__version__ = '1.2'", "demo/__init__.py"


@pytest.mark.parametrize(
    ("files", "stale"),
    [
        ({INIT: OLD}, INIT),
        ({INIT: "\ufeff__version__: str = '1.2.0'\r\n"}, INIT),
        ({INIT: "V = '1.2'\n__version__ = version = V"}, INIT),
        ({INIT: "from .a.b import v as __version__", "demo/a/b.py": "v = '1.2'"}, "demo/a/b.py"),
        ({INIT: "from . import a\n__version__ = a.V", "demo/a.py": "V = '1.2'"}, "demo/a.py"),
        ({INIT: "", "demo/_version.py": OLD}, "demo/_version.py"),
        ({"other/__init__.py": OLD}, "other/__init__.py"),
        ({"space/demo/__init__.py": OLD}, "space/demo/__init__.py"),
        ({"demo.py": OLD}, "demo.py"),
        ({INIT: "__version__ = '1.2.dev1'\nPROTOCOL_VERSION = '1.2'"}, None),
        ({INIT: "", "demo/_vendor/six.py": OLD, "demo/lib/__init__.py": OLD, "six.py": OLD}, None),
        ({INIT: f"class Api:\n {OLD}"}, None),
        ({INIT: f"{OLD}\n__version__ += '.dev1'"}, None),
        ({INIT: f"try:\n __version__ = look_up()\nexcept Exception:\n {OLD}"}, None),
        ({INIT: "from demo import __version__"}, None),
    ],
)
def test_a_changed_version_must_reach_the_packages_own(files, stale):
    wheel = make_wheel(version="1.2.dev1", files=files)
    faults = inspect(wheel, default_settings(), source_version="1.2").faults
    assert [f[:2] for f in faults] == ([("version-stale", stale)] if stale else [])
    assert inspect(wheel, default_settings()).faults == []


def test_a_local_label_changes_the_version_and_a_release_does_not():
    for version, expected in (("1.2+gpu", True), ("1.2.0", False)):
        wheel = make_wheel(version=version, files={INIT: OLD})
        faults = inspect(wheel, default_settings(), source_version="1.2").faults
        assert ("version-stale" in (fault.rule for fault in faults)) == expected


def test_all_faults_come_at_once_in_each_format(cli):
    wheel = make_wheel(
        version="1+x", files={"a": "", "INFO/WHEEL": "Wheel-Version: 1.0\n"}, after={"b": b""}
    )
    assert {each["rule"]: each["severity"] for each in findings(cli, wheel)} == {
        "record-unlisted": "error",
        "pypi-local-version": "error",
        "wheel-tags": "warning",
    }
    assert (
        "error [record-unlisted] b: RECORD does not list it\n      fix: "
        in cli("check", "--no-install", wheel, status=1).stdout
    )
    junit = etree.fromstring(
        cli("check", "--no-install", "--format", "junit", wheel, status=1).stdout.encode()
    )
    assert len(junit.findall(".//failure")) == 2


def test_waivers(cli):
    wheel = make_wheel(after={"a": b"", "b": b""})
    assert [f["severity"] for f in findings(cli, wheel, "--waive", "record-unlisted:a")] == [
        "waived",
        "error",
    ]
    findings(cli, wheel, "--set", "WY_WAIVE=record-unlisted", status=0)
    assert (
        "Did you mean record-unlisted?"
        in cli("check", wheel, "--set", "WY_WAIVE=record-unlsted", status=2).stderr
    )


def test_size_limits_are_exact(cli):
    wheel = make_wheel(files={"big": NOISE, "small": ""})
    size, unpacked = wheel.stat().st_size, sum(map(len, contents(wheel).values()))
    findings(cli, wheel, "--max-size", f"{size}B", "--max-unpacked-size", f"{unpacked}B", status=0)
    over = findings(
        cli, wheel, "--max-size", f"{size - 1}B", "--max-unpacked-size", f"{unpacked - 1}B"
    )
    assert [each["rule"] for each in over] == ["size", "size-unpacked"]
    assert "largest members:\n  big: " in over[0]["message"]
    assert "with a unit" in cli("check", wheel, "--max-size", "100", status=2).stderr


def test_the_limit_follows_the_wheels_target(cli):
    Path("envs").mkdir()
    Path("envs/linux_aarch64").write_text("WY_MAX_WHEEL_SIZE=1B")
    wheels = [
        make_wheel(tag=f"cp312-cp312-manylinux_2_17_{arch}") for arch in ("x86_64", "aarch64")
    ]
    assert [each["file"] for each in findings(cli, *wheels)] == [wheels[1].name]


def test_growth(cli):
    old, new = make_wheel(), make_wheel(version="2", files={"demo/data": NOISE})
    assert re.search(
        r"\+4\.9 KiB demo/data \(new\)", cli("check", "--no-install", new, "--baseline", old).stdout
    )
    assert findings(cli, new, "--baseline", old, "--max-growth", "50%")[0]["rule"] == "size-growth"
    findings(cli, new, "--baseline", old, "--max-growth", "6kB", status=0)


@pytest.mark.parametrize(
    "header", ["Requires-Dist: numpy", "Provides-Extra: gpu", "Requires-Python: >=3.11"]
)
def test_a_set_must_agree(cli, header):
    one, other = (
        make_wheel(tag="py3-none-win32"),
        make_wheel(tag="py3-none-win_amd64", headers=[header]),
    )
    assert [each["rule"] for each in findings(cli, one, other)] == ["set-metadata"]
    findings(cli, one, make_wheel(version="2", headers=[header]), status=0)


def test_two_wheels_cannot_claim_one_tag(cli):
    wheels = [
        make_wheel(tag=f"py3-none-{platform}_x86_64")
        for platform in ("manylinux2014", "manylinux_2_17")
    ]
    assert [each["rule"] for each in findings(cli, *wheels)] == ["set-duplicate-tag"]


def test_other_platforms_say_what_was_not_checked(cli):
    said = cli("check", make_wheel(tag="cp312-cp312-ios_13_0_arm64_iphoneos")).stdout
    assert (
        "passed" in said
        and "not checked: binaries" in said
        and "not checked: install and import" in said
    )


def test_a_listing_past_the_limits_is_refused_unread(cli):
    end = struct.pack("<4sQHHIIQQQQ", b"PK\6\6", 44, 45, 45, 0, 0, 2_000_000, 2_000_000, 0, 0)
    end += struct.pack("<4sIQI", b"PK\6\7", 0, 0, 1) + b"PK\5\6" + bytes(18)
    assert (
        "2,000,000 members" in findings(cli, edit_bytes(make_wheel(), lambda _: end))[0]["message"]
    )
    wheel = make_wheel(files={str(n): "" for n in range(20)})
    edit_bytes(
        wheel,
        lambda data: re.sub(rb"(?s)(PK\x01\x02.{20})....", lambda m: m[1] + b"\0\0\0\xff", data),
    )
    assert "the limit is 64.0 GiB" in findings(cli, wheel)[0]["message"]


@given(st.lists(st.tuples(st.integers(0, 10_000), st.integers(0, 255)), min_size=1, max_size=4))
def test_no_damage_crashes_the_gate(edits):
    wheel = make_wheel(files={"demo/a.py": "print('hello')" * 5})
    original, data = contents(wheel), bytearray(wheel.read_bytes())
    for position, value in edits:
        data[position % len(data)] = value
    wheel.write_bytes(data)
    if not inspect(wheel, default_settings()).faults:
        with zipfile.ZipFile(wheel) as archive:
            assert archive.read("demo/a.py") == original["demo/a.py"]
