"""The rules that need real ELF files, or a real install."""

import json
import re
import sys
from pathlib import Path

import pytest

from support.processes import run
from support.projects import write
from support.tools import prefix_of
from support.wheels import make_wheel
from wheelyard.toolchain import catalog

pytestmark = pytest.mark.slow
INIT = "void *PyInit_core(void) { return 0; }\n"


def compiled(source=INIT, *flags, arch="x86_64", output="out.so"):
    prefix = prefix_of(catalog.compiler(arch, "2_17"))
    run(
        prefix / f"bin/{arch}-conda-linux-gnu-gcc",
        "-shared",
        "-fPIC",
        "-xc",
        "-",
        "-xnone",
        "-o",
        output,
        *flags,
        input=source,
    )
    return Path(output).read_bytes()


def linked_to(soname, symbol, version=""):
    """A module that uses `symbol` from a stand-in for that library."""
    Path("versions").write_text(f"{version} {{ global: {symbol}; }};")
    flags = ("-nostdlib", "-fno-builtin", f"-Wl,-soname,{soname}", "-Wl,--version-script=versions")
    compiled(f"void {symbol}(void) {{}}", *flags, output="stand-in.so")
    return compiled(
        f"void {symbol}(void); void *PyInit_core(void) {{ {symbol}(); return 0; }}",
        "-nostdlib",
        "./stand-in.so",
    )


def wheel_of(binary, name="demo/core.so", tag="cp312-cp312-manylinux_2_17_x86_64", **options):
    return make_wheel(tag=tag, files={"demo/__init__.py": "", name: binary}, **options)


def check(cli, *args, status=1):
    file = json.loads(cli("check", "--json", *args, status=status).stdout)["files"][0]
    return {
        each["rule"]: f"{each['severity']} {each['member']}: {each['message']}"
        for each in file["findings"]
    }


ABI3 = "cp310-abi3-manylinux_2_17_x86_64"
BROKEN = [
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
]


@pytest.mark.parametrize(("rule", "detail", "make"), BROKEN, ids=[each[0] for each in BROKEN])
def test_a_binary_breaks_its_rule(cli, rule, detail, make):
    wheel = make()
    found = check(cli, "--no-install", wheel)[rule]
    assert found.startswith("error") and detail in found
    if rule == "abi3":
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


def importing(code, **options):
    return make_wheel(files={"demo/__init__.py": code}, **options)


@pytest.mark.parametrize(
    ("rule", "detail", "code"),
    [
        ("import", "No module named 'undeclared'", "import undeclared"),
        ("import", "SystemExit", "raise SystemExit"),
        ("import-crash", "SIGSEGV", "import ctypes; ctypes.string_at(0)"),
        ("import-crash", "exit status 0", "import os; os._exit(0)"),
        ("import-hang", "still running after 2 s", "import time; time.sleep(100)"),
    ],
)
def test_an_import_fails(cli, rule, detail, code):
    write(".", {"demo/__init__.py": "", "undeclared.py": ""})
    assert detail in check(cli, importing(code), "--set", "WY_CHECK_TIMEOUT=2s")[rule]


def test_a_renamed_wheel_that_looks_up_its_old_name(cli):
    wheel = importing("from importlib.metadata import version; version('demo')")
    check(cli, wheel, status=0)
    renamed = cli("stamp", wheel, "-o", "out", "--name", "demo-nightly").stdout.strip()
    assert (
        "it looks up demo, but the wheel is named demo-nightly"
        in check(cli, renamed)["import-old-name"]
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
    clash = importing("", headers=["Requires-Dist: packaging>=24", "Requires-Dist: packaging<24"])
    assert "cannot resolve" in check(cli, clash)["install"]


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
