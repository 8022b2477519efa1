"""For each rule of the gate, files that break it. A new rule needs a row here."""

import io
import random
import string
import struct
import tarfile
import zipfile
from collections.abc import Callable
from typing import NamedTuple

from support.desktops import BROKEN
from support.elves import INIT, MUSL, MUSLLINUX, binary, compiled, linked_to, wheel_of
from support.wheels import append, contents, edit_bytes, make_sdist, make_wheel, member
from wheelyard.wheel.stamp import Stamp, stamp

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


def script(target, code="", group="console_scripts"):
    return {"demo/__init__.py": code, "INFO/entry_points.txt": f"[{group}]\nrun = {target}\n"}


def token(start, length, letters=string.ascii_letters + string.digits):
    """Made here, so that no file of the project looks as if it held one."""
    return start + "".join(random.Random(start).choices(letters, k=length))


def importing(code, **options):
    return make_wheel(files={"demo/__init__.py": code}, **options)


_FILES = [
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
    ("pypi-metadata", with_headers("Maintainer-email: Me <me@host.local>")),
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
    ("record-duplicate", with_record(lambda rows: b"demo/__init__.py,sha256=AA,9\r\n" + rows)),
    ("pypi-platform", with_headers(tag="py3-none-macosx_16_0_arm64")),
    ("pypi-license-file", lambda: make_sdist(headers=["License-File: LICENSE"])),
    ("pypi-file-name", lambda: make_sdist(version="1.0.rc1")),
    ("pypi-file-name", lambda: renamed(make_sdist(), "demo-1.0.0.tar.gz")),
    ("pypi-sdist-layout", lambda: make_sdist(files={"/._demo-1.0": ""})),
    ("entry-point-target", with_files(script("demo.cli:main"))),
    ("credential-file", with_files({"demo/.env": "DATABASE_PASSWORD=hunter2"})),
    ("credential-file", lambda: make_sdist(files={".pypirc": "[pypi]\npassword = hunter2"})),
    ("credential-token", with_files({"demo/config.py": f"KEY = '{token('ghp_', 36)}'"})),
]
ABI3 = "cp310-abi3-manylinux_2_17_x86_64"
_BINARIES = [
    ("elf-machine", "it is for aarch64", lambda: wheel_of(compiled(arch="aarch64"))),
    ("elf-machine", "the tag says any", lambda: wheel_of(compiled(), tag="py3-none-any")),
    ("elf-isa", "x86-64-v3", lambda: wheel_of(compiled(INIT, "-Wl,-z,x86-64-v3"))),
    (
        "extension-suffix",
        "cp312-cp312",
        lambda: wheel_of(compiled(), "demo/core.cpython-311-x86_64-linux-gnu.so"),
    ),
    (
        "extension-suffix",
        "cp312-cp312",
        lambda: wheel_of(compiled(), "demo/core.cpython-312-aarch64-linux-gnu.so"),
    ),
    (
        "extension-suffix",
        "abi3",
        lambda: wheel_of(compiled(), "demo/core.cpython-310-x86_64-linux-gnu.so", ABI3),
    ),
    (
        "symbol-version",
        "getrandom@GLIBC_2.25",
        lambda: wheel_of(linked_to("libc.so.6", "getrandom", "GLIBC_2.25")),
    ),
    ("symbol-forbidden", "inflate_fast", lambda: wheel_of(linked_to("libz.so.1", "inflate_fast"))),
    ("library-missing", "libfoo.so.1", lambda: wheel_of(linked_to("libfoo.so.1", "foo"))),
    (
        "page-alignment",
        "4096 bytes",
        lambda: wheel_of(
            compiled(INIT, "-Wl,-z,max-page-size=4096", arch="aarch64"),
            tag="cp312-cp312-manylinux2014_aarch64",
        ),
    ),
    (
        "abi3",
        "not in the stable ABI",
        lambda: wheel_of(linked_to("libm.so.6", "PyFrame_GetBack"), "demo/core.abi3.so", ABI3),
    ),
    (
        "abi3",
        "in 3.11, after 3.10",
        lambda: wheel_of(linked_to("libm.so.6", "PyBuffer_Release"), "demo/core.abi3.so", ABI3),
    ),
    (
        "elf-machine",
        "32-bit little-endian EM_X86_64",
        lambda: wheel_of(compiled(INIT, "-mx32", "-nostdlib")),
    ),
    (
        "elf-machine",
        "64-bit big-endian EM_AARCH64",
        lambda: wheel_of(
            compiled(INIT, "-mbig-endian", "-nostdlib", arch="aarch64"),
            tag="cp312-cp312-manylinux2014_aarch64",
        ),
    ),
    ("elf-libc", "linked to musl", lambda: wheel_of(binary(needs=MUSL))),
    ("elf-libc", "linked to glibc", lambda: wheel_of(binary(needs="libc.so.6"), tag=MUSLLINUX)),
    ("executable-stack", "executable stack", lambda: wheel_of(compiled(INIT, "-Wl,-z,execstack"))),
    (
        "symbol-undefined",
        "shm_open: manylinux_2_17_x86_64 has that in librt.so.1",
        lambda: wheel_of(binary("shm_open")),
    ),
    (
        "library-unreachable",
        "does not lead to demo.libs/libfoo.so",
        lambda: wheel_of(
            binary(needs="libfoo.so"), more={"demo.libs/libfoo.so": binary(defines="foo")}
        ),
    ),
]


def _grown():
    return [
        make_wheel(version="2", files={"a": NOISE}),
        "--baseline",
        make_wheel(),
        "--max-growth=1B",
    ]


def _pair(*headers, platform="win_amd64"):
    return [
        make_wheel(tag="py3-none-win32"),
        make_wheel(tag=f"py3-none-{platform}", headers=headers),
    ]


def _with_sibling(requirement):
    return [
        make_wheel(name="core", tag="py3-none-win32"),
        make_wheel(tag="py3-none-win_amd64", headers=[f"Requires-Dist: {requirement}"]),
    ]


def _under_another_name():
    wheel = importing("from importlib.metadata import version; version('demo')")
    (folder := wheel.with_name("renamed")).mkdir()
    return [stamp(wheel, folder, Stamp(name="demo-nightly"))]


_COMMAND_LINES = [
    ("size", "over the limit", lambda: [make_wheel(), "--max-size=1B"]),
    ("size", "over the limit", lambda: [make_sdist(), "--max-size=1B"]),
    ("size-unpacked", "over the limit", lambda: [make_wheel(), "--max-unpacked-size=1B"]),
    ("size-growth", "may grow by 1 bytes", _grown),
    ("wheel-tags", "no tags", lambda: [make_wheel(files={"INFO/WHEEL": "Wheel-Version: 1.0"})]),
    ("set-metadata", "numpy", lambda: _pair("Requires-Dist: numpy")),
    ("set-duplicate-tag", "also claims", lambda: _pair(platform="win32.win_amd64")),
    ("sibling-pin", "requires core==0.9, and 1.0 goes out", lambda: _with_sibling("core==0.9")),
    ("sibling-missing", "on windows-x86_64", lambda: _with_sibling("core==1.0")),
]
_CLASH = ["Requires-Dist: packaging>=24", "Requires-Dist: packaging<24"]
_INSTALLS = [
    ("install", "cannot resolve", lambda: [importing("", headers=_CLASH)]),
    ("extra-unknown", "extras are: none", lambda: [importing(""), "--extras=more"]),
    ("import", "SystemExit", lambda: [importing("raise SystemExit")]),
    ("import-crash", "SIGSEGV", lambda: [importing("import ctypes; ctypes.string_at(0)")]),
    ("import-crash", "exit status 0", lambda: [importing("import os; os._exit(0)")]),
    (
        "import-hang",
        "still running after 2 s",
        lambda: [importing("import time; time.sleep(100)"), "--set=WY_CHECK_TIMEOUT=2s"],
    ),
    (
        "import-old-name",
        "it looks up demo, but the wheel is named demo-nightly",
        _under_another_name,
    ),
    (
        "extension-load",
        "libfoo.so.1: cannot open",
        lambda: [wheel_of(linked_to("libfoo.so.1", "foo"))],
    ),
    (
        "project-check",
        "has no attribute",
        lambda: [importing(""), "--set=WY_CHECK_IMPORTS='import demo; demo.absent'"],
    ),
]


class Example(NamedTuple):
    rule: str
    detail: str
    """Part of the message."""
    arguments: Callable[[], list]
    """Makes the files, and returns the arguments of `check`."""
    slow: bool = False
    installs: bool = False
    source_version: str = ""
    """Only a build knows one, so an example with it is not for `check`."""


def _alone(make):
    return lambda: [make()]


EXAMPLES = [
    *(Example(rule, "", _alone(make)) for rule, make in _FILES),
    *(Example(*each) for each in _COMMAND_LINES),
    *(Example(rule, detail, _alone(make), slow=True) for rule, detail, make in _BINARIES),
    *(Example(rule, detail, _alone(make), slow=True) for rule, detail, make in BROKEN),
    *(Example(*each, slow=True, installs=True) for each in _INSTALLS),
    Example("rpath", "/opt/lib", lambda: [wheel_of(binary(rpath="/opt/lib"))], slow=True),
    Example(
        "version-stale",
        "still 0.9",
        lambda: [importing("__version__ = '0.9'")],
        source_version="0.9",
    ),
]
