import io
import json
import random
import re
import struct
import tarfile
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from support.processes import ROOT
from support.tools import default_settings
from support.wheels import append, contents, edit_bytes, make_sdist, make_wheel, member
from wheelyard.gate import rules
from wheelyard.gate.static import inspect

NOISE = random.Random(0).randbytes(5000)


def renamed(wheel, name):
    return wheel.rename(wheel.with_name(name))


def repacked(wheel, stream=None, **attributes):
    members = contents(wheel)
    with (
        wheel.open("wb") as file,
        zipfile.ZipFile(stream(file) if stream else file, "w") as archive,
    ):
        for name, data in members.items():
            archive.writestr(member(name, **attributes), data)
    return wheel


class Unseekable:
    def __init__(self, file):
        self.write, self.flush = file.write, file.flush


def behind_a_tar(data):
    header = io.BytesIO()
    with tarfile.open(fileobj=header, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("x"))
    return header.getvalue() + data


def with_headers(*headers, **options):
    return lambda: make_wheel(headers=headers, **options)


def with_files(files, **options):
    return lambda: make_wheel(files=files, **options)


def with_record(change):
    return lambda: make_wheel(after={"INFO/RECORD": change})


BROKEN = [
    ("file-name", lambda: renamed(make_wheel(), "demo.whl")),
    ("file-name", with_files({"INFO/METADATA": "Metadata-Version: 2.4\nName: demo\nVersion: 2\n"})),
    (
        "file-name",
        with_files({"INFO/METADATA": "Metadata-Version: 2.4\nName: other\nVersion: 1.0\n"}),
    ),
    ("archive-damaged", lambda: edit_bytes(make_wheel(), lambda _: b"<html>Not found</html>")),
    ("archive-damaged", lambda: edit_bytes(make_wheel(), lambda data: data[:-40])),
    (
        "archive-damaged",
        lambda: edit_bytes(
            make_wheel(files={"a": NOISE}), lambda d: d.replace(NOISE[99:103], b"xxxx")
        ),
    ),
    ("archive-damaged", lambda: edit_bytes(make_sdist(), lambda data: data[:-4])),
    ("archive-duplicate", with_files({"a/b": "", "a/b/c/d": ""})),
    ("archive-duplicate", with_files({"a/b": "", "a/./b": ""})),
    ("metadata", with_headers("Requires-Python: <3.12", tag="cp312-cp312-win_amd64")),
    ("metadata", with_headers("Requires-Python: >=3.9", "Requires-Python: >=3.10")),
    ("entry-points", with_files({"INFO/entry_points.txt": "[console_scripts]\nx = :"})),
    (
        "elf-damaged",
        with_files({"a.cpython-312-x86_64-linux-gnu.so": ""}, tag="cp312-cp312-manylinux1_x86_64"),
    ),
    ("archive-limit", with_files({"INFO/METADATA": "x" * (2**24 + 1)})),
    ("archive-duplicate", lambda: append(make_wheel(), member("demo/__init__.py"))),
    ("archive-duplicate", with_files({"a.py": "", "demo-1.0.data/purelib/a.py": ""})),
    *(
        ("archive-path", with_files({name: ""}))
        for name in ("../a", "/etc/a", "a/../../b", "..\\a", "C:/a")
    ),
    ("archive-compression", lambda: repacked(make_wheel(), method=zipfile.ZIP_BZIP2)),
    (
        "archive-headers",
        lambda: edit_bytes(
            make_wheel(), lambda data: data.replace(b"demo/__init", b"demo/__evil", 1)
        ),
    ),
    (
        "archive-headers",
        lambda: edit_bytes(make_wheel(), lambda data: data[:22] + b"\7" + data[23:]),
    ),
    ("dist-info", with_files({"other-1.0.dist-info/METADATA": ""})),
    ("dist-info", with_files({"INFO/WHEEL": None})),
    ("dist-info", with_record(None)),
    ("wheel-file", with_files({"INFO/WHEEL": "Wheel-Version: 2.0\nTag: py3-none-any\n"})),
    ("data-folder", with_files({"demo-1.0.data/elsewhere/a": ""})),
    ("record-unreadable", with_record(b"one,two\n")),
    ("record-unreadable", with_record(b"\xff,,\n")),
    ("record-unlisted", lambda: append(make_wheel(), member("extra.py"))),
    ("record-missing", lambda: make_wheel(after={"demo/__init__.py": None})),
    ("record-hash", with_files({"a": "one"}, after={"a": b"two"})),
    ("record-hash", with_record(lambda record: record.replace(b"sha256", b"md5", 1))),
    ("record-size", with_record(lambda record: record.replace(b",0\r", b",1\r", 1))),
    ("metadata", with_headers("Requires-Dist: numpy >=1.0 <2")),
    ("metadata", with_headers("Requires-Python: 3.10")),
    ("metadata", with_headers("Version: 1.0")),
    (
        "entry-points",
        with_files({"INFO/entry_points.txt": "[console_scripts]\na = b:c\na = b:d\n"}),
    ),
    ("entry-points", with_files({"INFO/entry_points.txt": "[console_scripts]\n../a = b:c\n"})),
    ("pypi-file-name", lambda: make_wheel(name="Demo")),
    ("pypi-file-name", lambda: renamed(make_wheel(name="Demo"), "demo-1.0-py3-none-any.whl")),
    *(
        ("pypi-platform", with_headers(tag=f"py3-none-{p}"))
        for p in ("linux_x86_64", "macosx_14_2_arm64", "any.freebsd")
    ),
    ("pypi-local-version", lambda: make_wheel(version="1.0+gabc")),
    *(("pypi-metadata", with_headers(metadata_version=version)) for version in ("2.0", "2.6")),
    ("pypi-metadata", with_headers("Summary: " + "x" * 513)),
    ("pypi-metadata", with_headers(f"Project-URL: {'x' * 33}, https://example.com")),
    ("pypi-metadata", with_headers("Project-URL: Home, example.com")),
    ("pypi-metadata", with_headers("Home-page: nowhere")),
    ("pypi-metadata", with_headers("Author-email: nobody")),
    ("pypi-metadata", with_headers("Dynamic: colour")),
    ("pypi-metadata", with_headers("License: MIT", "License-Expression: MIT")),
    (
        "pypi-direct-dependency",
        with_headers("Requires-Dist: a @ https://example.com/a.zip ; extra == 'x'"),
    ),
    ("pypi-classifier", with_headers("Classifier: Private :: Do Not Upload")),
    ("pypi-classifier", with_headers("Classifier: Natural Language :: Ukranian")),
    ("pypi-description", with_headers(body="Title\n==\n\n`broken <link\n")),
    ("pypi-license-file", with_headers("License-File: LICENSE")),
    ("pypi-zip-bomb", with_files({"zeros": bytes(2**26 + 1)})),
    ("pypi-zip-structure", lambda: repacked(make_wheel(), Unseekable)),
    ("pypi-zip-structure", lambda: repacked(make_wheel(), comment=b"note")),
    (
        "pypi-zip-structure",
        lambda: repacked(make_wheel(), extra=struct.pack("<HHBI", 0x7075, 5, 0, 0) * 2),
    ),
    ("pypi-zip-structure", lambda: edit_bytes(make_wheel(), lambda data: b"#!/bin/sh\n" + data)),
    ("pypi-zip-structure", lambda: edit_bytes(make_wheel(), lambda data: data + b"more")),
    ("pypi-zip-structure", lambda: edit_bytes(make_wheel(), behind_a_tar)),
    ("pypi-zip-structure", with_files({"a\tb": ""})),
    (
        "pypi-obfuscated",
        with_files(
            {"a.py": "from runtime import __pyarmor__\n__pyarmor__(__name__, __file__, b'')"}
        ),
    ),
    ("elf-damaged", with_files({"a.so": b"\x7fELF\2\1\1"}, tag="py3-none-manylinux_2_17_x86_64")),
    ("pypi-classifier", lambda: make_sdist(headers=["Classifier: Private :: Do Not Upload"])),
    ("archive-damaged", lambda: edit_bytes(make_sdist(), lambda data: data[:40])),
]


def findings(cli, *args, status=1):
    files = json.loads(cli("check", "--no-install", "--json", *args, status=status).stdout)["files"]
    return [finding for file in files for finding in file["findings"]]


@pytest.mark.parametrize(("rule", "make"), BROKEN, ids=[rule for rule, _ in BROKEN])
def test_a_broken_file_breaks_its_rule(cli, rule, make):
    found = [each for each in findings(cli, make()) if each["rule"] == rule]
    assert found and found[0]["severity"] == "error" and found[0]["fix"]


def test_every_rule_has_a_test_and_is_documented():
    tests = "".join(path.read_text() for path in ROOT.glob("tests/test_gate_*.py"))
    manual = (ROOT / "docs/rules.md").read_text()
    assert [
        rule for rule in rules.RULES if f'"{rule}"' not in tests or f"`{rule}`" not in manual
    ] == []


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
        make_sdist(),
    ]
    assert findings(cli, *wheels, status=0) == []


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
    said = cli("check", make_wheel(tag="cp312-cp312-macosx_14_0_arm64")).stdout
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
