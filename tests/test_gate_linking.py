"""Libraries and symbols, judged for the tag's oldest system without running anything."""

import struct
import sys
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.elves import INIT, MANYLINUX, MUSL, MUSLLINUX, binary, compiled, linked_to, wheel_of
from support.processes import run
from support.tools import default_settings
from support.wheels import make_wheel
from wheelyard.gate.static import inspect

pytestmark = pytest.mark.slow
LIBS = "$ORIGIN/../demo.libs"
ERROR, WARNING = "error", "warning"


def judged(wheel, settings=None):
    """The compiler adds its own folder to each RPATH, which is not under test."""
    settings = settings or default_settings()
    findings = inspect(wheel, settings).findings(settings, "off")
    return {(each.rule, each.severity) for each in findings if each.rule != "rpath"}


def really_loads(wheel, member):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall("site")
    code = f"import ctypes; ctypes.CDLL('site/{member}')"
    return run(sys.executable, "-c", code, status=None).returncode == 0


def chain(module, outer, tag=MANYLINUX, name="demo/core.so"):
    """The module needs libouter, which needs libinner."""
    more = {
        "demo.libs/libouter.so": binary("inner", "outer", "libinner.so", "libouter.so", **outer),
        "demo.libs/libinner.so": binary("", "inner", soname="libinner.so"),
    }
    return wheel_of(binary("outer", **{"needs": "libouter.so", **module}), name, tag, more)


@pytest.mark.parametrize(
    ("module", "outer", "loads"),
    [
        ({"rpath": LIBS}, {}, True),
        ({"runpath": LIBS}, {}, False),
        ({"runpath": LIBS}, {"runpath": "${ORIGIN}"}, True),
        ({"rpath": LIBS}, {"runpath": "$ORIGIN/none"}, False),
        ({"runpath": LIBS, "needs": "libouter.so libinner.so"}, {}, True),
        ({"rpath": "$ORIGIN"}, {"rpath": "$ORIGIN"}, False),
        ({"needs": f"{LIBS}/libouter.so"}, {"rpath": "$ORIGIN"}, True),
    ],
)
@pytest.mark.parametrize("name", ["demo/core.so", "demo/libfor_ctypes.so"])
def test_the_search_is_the_real_loaders(module, outer, loads, name):
    wheel = chain(module, outer, name=name)
    assert really_loads(wheel, name) == loads
    assert judged(wheel) == (set() if loads else {("library-unreachable", ERROR)})


def test_musl_passes_a_runpath_on():
    assert judged(chain({"runpath": LIBS}, {}, MUSLLINUX)) == set()


def test_what_else_can_have_loaded_a_library():
    lost = binary(needs="libfoo.so.1")
    more = {
        "demo/libs/libfoo.so.1": binary(defines="foo", soname="libfoo.so.1"),
        "demo/first.so": binary(defines="PyInit_first", needs="libfoo.so.1", rpath="$ORIGIN/libs"),
        "demo/helper.py": "from . import first",
    }
    for code, tag, severity in (
        ("", MANYLINUX, ERROR),
        ("import os", MANYLINUX, ERROR),
        ("import demo.helper", MANYLINUX, WARNING),
        ("ctypes.CDLL(here / 'libs/libfoo.so.1')", MANYLINUX, WARNING),
    ):
        wheel = wheel_of(lost, tag=tag, more=more | {"demo/__init__.py": code})
        assert judged(wheel) == {("library-unreachable", severity)}, code


def test_a_library_under_another_name_is_not_found():
    more = {"demo/libfoo.so.1.2": binary(defines="foo", soname="libfoo.so.1")}
    wheel = wheel_of(binary(needs="libfoo.so.1", rpath="$ORIGIN"), more=more)
    assert not really_loads(wheel, "demo/core.so")
    assert judged(wheel) == {("library-unreachable", ERROR)}


def test_a_library_from_a_dependency():
    module = binary("foo", needs="libfoo.so", rpath="$ORIGIN/../other/lib")
    needy = {"headers": ["Requires-Dist: other"]}
    assert judged(wheel_of(module, **needy)) == {("library-missing", WARNING)}
    assert judged(wheel_of(module)) == {("library-missing", ERROR)}
    inward = binary("foo", needs="libfoo.so", rpath="$ORIGIN/lib")
    assert judged(wheel_of(inward, **needy)) == {("library-missing", ERROR)}


def test_an_excluded_library_may_have_any_symbol(cli):
    wheel = wheel_of(binary("foo", needs="libfoo.so.1"))
    said = cli("check", "--no-install", wheel, "--set", "WY_EXCLUDE_LIBRARIES=libfoo.so.*").stdout
    assert "symbol-undefined" not in said and "library-missing" not in said


def test_programs():
    library = binary(defines="foo", soname="libfoo.so")
    with open("libfoo.so", "wb") as stream:
        stream.write(library)

    def with_program(*flags):
        main = "void foo(void); int main(void) { foo(); }"
        program = compiled(main, "libfoo.so", *flags, kind="-pie")
        files = {"demo-1.0.data/scripts/run": program, "demo.libs/libfoo.so": library}
        return judged(make_wheel(tag=MANYLINUX, files=files))

    found = "-Wl,-rpath,$ORIGIN/../lib/python3.12/site-packages/demo.libs"
    assert with_program(found, "-Wl,-z,execstack") == set()
    assert with_program(f"-Wl,-rpath,{LIBS}") == {("library-unreachable", ERROR)}
    assert with_program(found, "-Wl,-dynamic-linker,/opt/ld.so") == {("library-missing", ERROR)}


@pytest.mark.parametrize(
    ("uses", "needs", "broken_on", "fine_on"),
    [
        ("shm_open", "", "cp312-cp312-manylinux_2_33", "cp312-cp312-manylinux_2_34"),
        ("getrandom", "libc.so.6", "cp312-cp312-manylinux_2_24", "cp312-cp312-manylinux_2_25"),
        (
            "_ZNSt3pmr20get_default_resourceEv",
            "libstdc++.so.6",
            "py3-none-manylinux_2_28",
            "py3-none-manylinux_2_31",
        ),
        ("qsort_r open64", MUSL, "cp312-cp312-musllinux_1_1", "cp312-cp312-musllinux_1_2"),
        ("__printf_chk", "", "cp312-cp312-musllinux_1_2", "cp312-cp312-manylinux_2_17"),
        ("PyDict_GetItemRef", "", "cp312-cp312-manylinux_2_17", "cp313-cp313-manylinux_2_17"),
        ("_Py_DecRefShared", "", "cp314-cp314-manylinux_2_17", "cp314-cp314t-manylinux_2_17"),
        ("PyUnicode_AsUnicode", "", "cp315-cp315-musllinux_1_2", "cp39-cp39-musllinux_1_2"),
        ("PyPyList_New", "", "cp311-cp311-manylinux_2_17", "pp311-pypy311_pp73-manylinux_2_17"),
        ("PyList_New", "", "pp311-pypy311_pp73-manylinux_2_17", "cp399-cp399-manylinux_2_17"),
        ("PyList_New", "", "pp311-pypy311_pp73-musllinux_1_2", "pp312-pypy312_pp80-musllinux_1_2"),
    ],
)
def test_a_symbol_must_exist_on_the_floor_or_in_that_python(uses, needs, broken_on, fine_on):
    module = binary(uses, needs=needs)
    assert judged(wheel_of(module, tag=f"{broken_on}_x86_64")) == {("symbol-undefined", ERROR)}
    assert judged(wheel_of(module, tag=f"{fine_on}_x86_64")) == set()


def test_what_python_has_loaded_need_not_be_linked():
    assert judged(wheel_of(binary("pthread_create dlopen cos openpty PyList_New"))) == set()
    assert judged(wheel_of(binary("shm_open deflate", needs="librt.so.1 libz.so.1"))) == set()
    for symbol in ("deflate", "_ZSt9terminatev"):
        assert judged(wheel_of(binary(symbol))) == {("symbol-undefined", ERROR)}


def test_a_symbol_that_nothing_defines():
    library = binary("left_out", "entry")
    for options, severity in (
        ({}, ERROR),
        ({"headers": ["Requires-Dist: pytest; extra == 'test'"]}, ERROR),
        ({"headers": ["Requires-Dist: other"]}, WARNING),
        ({"more": {"demo/a.py": "CDLL(path, RTLD_GLOBAL)"}}, WARNING),
        ({"more": {"demo/libother.so": binary(defines="left_out")}}, ERROR),
        ({"more": {"demo/libhost.so": binary("dlopen", "left_out")}}, WARNING),
    ):
        wheel = wheel_of(library, "demo/libdemo.so", **options)
        assert judged(wheel) == {("symbol-undefined", severity)}, options
    assert judged(wheel_of(library, "demo/tests/libdemo.so")) == {("symbol-undefined", WARNING)}
    weak = "__attribute__((weak)) void maybe(void); void *PyInit_core(void) { return maybe; }"
    assert judged(wheel_of(compiled(weak))) == set()


def test_a_library_may_use_the_symbols_of_the_module_that_loads_it():
    module = binary(defines="PyInit_core callback", needs="libfoo.so", rpath="$ORIGIN")
    wheel = wheel_of(module, more={"demo/libfoo.so": binary("callback", "foo")})
    assert really_loads(wheel, "demo/core.so") and judged(wheel) == set()


def test_a_binary_without_section_headers_is_read_all_the_same():
    module = bytearray(linked_to("libc.so.6", "getrandom", "GLIBC_2.25"))
    struct.pack_into("<Q", module, 0x28, 0)
    struct.pack_into("<HH", module, 0x3C, 0, 0)
    assert judged(wheel_of(bytes(module))) == {("symbol-version", ERROR)}


def test_a_missing_stack_header_means_an_executable_stack_on_older_cpus():
    def without_header(arch):
        return compiled(arch=arch).replace(struct.pack("<I", 0x6474E551), bytes(4), 1)

    assert judged(wheel_of(without_header("x86_64"))) == {("executable-stack", ERROR)}
    assert (
        judged(wheel_of(without_header("aarch64"), tag="py3-none-manylinux2014_aarch64")) == set()
    )


def test_one_wheel_for_two_libcs_needs_a_build_for_each():
    tag = f"{MANYLINUX}.musllinux_1_2_x86_64"
    name = "demo/core.cpython-312-x86_64-linux-{}.so"
    gnu = binary(needs="libc.so.6")
    assert judged(wheel_of(gnu, name.format("gnu"), tag)) == {("elf-libc", ERROR)}
    both = wheel_of(gnu, name.format("gnu"), tag, {name.format("musl"): binary(needs=MUSL)})
    assert judged(both) == set()


def test_suffixes():
    modules = {"x86_64": binary(), "i686": compiled(INIT, "-m32", "-nostdlib")}
    for tag, fitting, other in (
        (
            "cp310-cp310-musllinux_1_2_x86_64",
            "cpython-310-x86_64-linux-gnu",
            "cpython-310-x86_64-linux-musl",
        ),
        (
            "cp311-cp311-musllinux_1_1_x86_64",
            "cpython-311-x86_64-linux-musl",
            "cpython-311-x86_64-linux-gnu",
        ),
        ("cp39-cp39-manylinux1_i686", "cpython-39-i386-linux-gnu", "cpython-39-i686-linux-gnu"),
        ("cp315-cp315t-manylinux1_x86_64", "cpython-315t-x86_64-linux-gnu", "abi3"),
        ("cp315-abi3.abi3t-manylinux1_x86_64", "abi3t", "cpython-315-x86_64-linux-gnu"),
        ("cp312-abi3-manylinux1_x86_64", "abi3", "abi3t"),
        (
            "pp311-pypy311_pp73-manylinux1_i686",
            "pypy311-pp73-x86-linux-gnu",
            "pypy310-pp73-x86-linux-gnu",
        ),
        (
            "pp311-pypy311_pp73-manylinux1_x86_64",
            "pypy311-pp73-x86_64-linux-gnu",
            "pypy311-pp73-aarch64-linux-gnu",
        ),
    ):
        module = modules["i686" if tag.endswith("i686") else "x86_64"]
        assert judged(wheel_of(module, f"demo/core.{fitting}.so", tag)) == set(), tag
        wrong = wheel_of(module, f"demo/core.{other}.so", tag)
        assert judged(wrong) == {("extension-suffix", ERROR)}, tag


def test_no_damage_to_a_binary_crashes_the_gate():
    module = linked_to("libc.so.6", "getrandom", "GLIBC_2.25")

    @given(st.lists(st.tuples(st.integers(-2200, 1200), st.integers(0, 255)), max_size=12))
    def with_edits(edits):
        data = bytearray(module)
        for position, value in edits:
            data[position] = value
        assert inspect(wheel_of(bytes(data)), default_settings()).sha256

    with_edits()
