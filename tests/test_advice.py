"""From what a build printed, and what its source holds, to the lines that it lacks."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.projects import write
from support.tools import default_settings
from wheelyard.builders.advice import Advisor
from wheelyard.builders.advice.sources import Sources
from wheelyard.config.settings import Config
from wheelyard.onboarding.probe.env_files import EnvFiles
from wheelyard.record.remedy import Remedy, described
from wheelyard.targets.cpus import CPUS
from wheelyard.targets.platform import Platform

OLD, NEW = (Platform("manylinux", floor, CPUS["x86_64"]) for floor in ((2, 17), (2, 28)))
RAISED = "WY_MANYLINUX=2_28"


def advisor(files=None, platform=OLD, **options):
    return Advisor(platform, Sources(write("project", files or {})), **options)


def lines(remedies):
    return [each.line for each in remedies if each.value]


def adding(*packages):
    return [f"WY_NATIVE_PACKAGES+=({each})" for each in packages]


@pytest.mark.parametrize(
    ("output", "package"),
    [
        ("a.c:15:10: fatal error: ffi.h: No such file or directory", "libffi"),
        ("a.c:1:10: fatal error: 'libxml/tree.h' file not found", "libxml2-devel"),
        ("a.c:1:10: fatal error: ft2build.h: No such file or directory", "freetype"),
        ("/x/bin/ld: cannot find -lyaml: No such file or directory", "yaml"),
        ("ld.lld: error: unable to find library -lsodium", "libsodium"),
        ('meson.build:8:1: ERROR: Dependency "geos" not found, tried pkgconfig and cmake', "geos"),
        ("meson.build:3:9: ERROR: C shared or static library 'zmq' not found", "zeromq"),
        ("CMake Error at a.cmake:233 (message):\n  Could NOT find JPEG (missing:", "libjpeg-turbo"),
        ('  Could not find a package configuration file provided by "Crc32c" with', "libcrc32c"),
        ("  The following required packages were not found:\n\n   - libzstd\n", "zstd"),
        ("configure: error: Package requirements (libcurl >= 7.1) were not met:", "libcurl"),
        ("The system library `openssl` required by crate `openssl-sys` was not found.", "openssl"),
        ("OSError: libhdf5.so: cannot open shared object file: No such file", "hdf5"),
        ("FileNotFoundError: [Errno 2] No such file or directory: 'curl-config'", "libcurl"),
        ("/bin/sh: 1: krb5-config: not found\nerror: exit status 127", "krb5"),
        ("Error: pg_config executable not found.", "libpq"),
        ("checking for yaml.h... no\nconfigure: error: giving up", "yaml"),
        ("-- Looking for bzlib.h - not found\nCMake Error: giving up", "bzip2"),
        ("a.cc:1:10: fatal error: gtest/gtest.h: No such file or directory", "gtest"),
        ("a.c:1:10: fatal error: gmp.h: No such file or directory", "gmp"),
        ("Please make sure that libxslt is installed.", "libxslt"),
    ],
)
def test_each_tool_s_complaint_leads_to_a_package(output, package):
    for ending in ("\n", "\r\n"):
        assert lines(advisor().for_failure(output.replace("\n", ending))) == adding(package)


@pytest.mark.parametrize(("header", "is_guess"), [("list", True), ("debug", True), ("yaml", False)])
def test_a_header_that_any_project_might_have_is_only_a_guess(header, is_guess):
    (remedy,) = advisor().for_failure(
        f"a.c:1:1: fatal error: {header}.h: No such file or directory"
    )
    assert remedy.is_guess == is_guess


def test_what_stopped_the_build_wins_over_what_was_only_looked_for():
    output = "-- Could NOT find PNG\na.c:1:1: fatal error: ffi.h: No such file or directory"
    assert lines(advisor().for_failure(output, "--exists libzstd")) == adding("libffi")


def test_a_silent_question_to_pkg_config_counts_if_the_script_names_it():
    misses = "--libs libopenjp2\n--cflags --silence-errors libjpeg >= 8\n--libs lcms2\n"
    (remedy,) = advisor().for_failure("The headers could not be found for jpeg,", misses)
    assert remedy.value == "libjpeg-turbo" and remedy.is_guess
    assert "Try adding" in described([remedy])


@pytest.mark.parametrize(
    "output",
    [
        "-- Could NOT find PNG\na.c:3:5: error: expected ';' before 'int'",
        "src/a.c:1:1: fatal error: yaml.h: No such file or directory",
        "ModuleNotFoundError: No module named 'own_helper'",
        "a.c:3:5: error: implicit declaration of function 'frobnicate'",
        "a.c:3:5: error: implicit declaration of function 'le16toh'",
    ],
)
def test_the_project_s_own_faults_get_no_advice(output):
    assert advisor({"include/yaml.h": ""}).for_failure(output) == []


def test_a_package_that_is_there_is_not_suggested_again():
    output = "a.c:1:1: fatal error: ffi.h: No such file or directory"
    assert advisor(installed={"libffi"}).for_failure(output) == []


def test_an_unknown_file_and_a_platform_without_packages_say_what_is_left():
    output = "a.c:1:1: fatal error: {}: No such file or directory"
    (unknown,) = advisor().for_failure(output.format("gizmo/api.h"))
    assert (unknown.value, unknown.file) == ("", ("header", "gizmo/api.h"))
    (unserved,) = advisor(has_channel=False).for_failure(output.format("ffi.h"))
    assert not unserved.value and not unserved.file and "WY_BEFORE_BUILD" in unserved.why


@pytest.mark.parametrize(
    "output",
    [
        "a.c:1:10: fatal error: sys/random.h: No such file or directory",
        "a.c:3:5: error: implicit declaration of function \u2018memfd_create\u2019 [-Wimplicit",
        "a.cc:3:5: error: 'copy_file_range' was not declared in this scope",
        "a.c:(.text+0x9): undefined reference to `getentropy'",
        "ld: libx.so: undefined reference to `powf@GLIBC_2.27'",
        "gcc -D_DEFAULT_SOURCE a.c\na.c:3:5: error: implicit declaration of function 'le16toh'",
    ],
)
def test_what_a_newer_floor_would_mend(output):
    assert lines(advisor().for_failure(output)) == [RAISED]
    assert RAISED not in lines(advisor(platform=NEW).for_failure(output))


def test_the_gate_s_faults_lead_to_a_floor_or_a_package():
    faults = advisor().for_faults
    too_new = "error [symbol-version] a.so: {} from libc.so.6 is too new"
    assert lines(faults(too_new.format("getrandom@GLIBC_2.25"))) == [RAISED]
    assert lines(faults(too_new.format("getrandom@GLIBC_2.25, dlopen@GLIBC_2.34"))) == []
    assert lines(faults("error [symbol-undefined] a.so: getrandom: defined nowhere")) == [RAISED]
    assert lines(faults("cannot bundle a library: a.so needs libffi.so.8")) == adding("libffi")


@pytest.mark.parametrize(
    ("output", "line"),
    [
        ("ModuleNotFoundError: No module named 'Cython'", "WY_BUILD_REQUIRES+=(cython)"),
        ("error: command 'swig' failed: No such file or directory", "WY_BUILD_TOOLS+=(swig)"),
        ("  Could NOT find BISON (missing: BISON_EXECUTABLE)", "WY_BUILD_TOOLS+=(bison)"),
        ("meson.build:1:0: ERROR: Unknown compiler(s): [['gfortran'],", "WY_LANGUAGES+=(fortran)"),
        ("error: can't find Rust compiler", "WY_LANGUAGES+=(rust)"),
        ("error: command 'clang' failed: No such file or directory", "WY_COMPILER=clang"),
    ],
)
def test_tools_and_compilers(output, line):
    assert lines(advisor().for_failure(output)) == [line]


def test_what_is_always_there_is_not_suggested():
    system = write("system", {"lib/pkgconfig/zlib.pc": "", "include/zlib.h": ""})
    chosen = advisor({"a.c": "#include <zlib.h>\nPyInit_a("}, system=system)
    assert chosen.for_failure("giving up", "--no-such-option zlib") == []
    assert chosen.for_left_out((), "") == []


MODULES = {
    "src/core.c": "PyMODINIT_FUNC PyInit__core(void);",
    "src/fonts.c": '#include "glue.h"\n#ifdef WITH_PNG\n#include <png.h>\n#endif\nPyInit__fonts(',
    "src/inc/glue.h": "#ifndef GLUE_H\n#define GLUE_H\n#include <ft2build.h>\n#endif\n",
    "pkg/_fast.pyx": "from pkg.decls cimport parse\n",
    "pkg/decls.pxd": 'cdef extern from "<yaml.h>":\n    pass\n',
    "src/bind.cpp": "#include <zmq.h>\nPYBIND11_MODULE(_queue, m) {}",
    "src/windows.c": "#include <windows.h>\nPyInit__console(",
    "tests/helper.c": "#include <ffi.h>\nPyInit_helper(",
}


def test_modules_that_were_left_out_are_found_in_the_source():
    found = advisor(MODULES).for_left_out({"_core"}, "")
    assert sorted(lines(found)) == adding("freetype", "yaml", "zeromq")
    assert "the extension module _fast was left out: the header yaml.h" in str(found)
    assert advisor(MODULES).for_left_out({"_core", "_queue"}, "", ["pkg._f*"]) == []


def test_an_optional_module_that_did_not_link():
    output = 'ld: cannot find -lffi\nwarning: build_ext: building extension "a._call" failed: x'
    assert lines(advisor().for_left_out({"_core"}, output)) == adding("libffi")
    assert advisor().for_left_out({"_core"}, "ld: cannot find -lffi") == []


def test_switches_that_turn_compiling_on():
    script = "import os\nfrom Cython import x\nos.getenv('A_USE_CYTHON'), os.getenv('A_NO_USE_EXT')"
    hooks = "[tool.hatch.build.targets.wheel.hooks.mypyc]\nenable-by-default = false\n"
    assert lines(advisor({"setup.py": script, "pyproject.toml": hooks}).for_pure("")) == [
        "export A_USE_CYTHON=1",
        "WY_BUILD_REQUIRES+=(cython)",
        "export HATCH_BUILD_HOOK_ENABLE_MYPYC=1",
    ]


@given(st.sampled_from([b"", b"A=1", b"A=1\n", b"\xef\xbb\xbfA=1\r\n", b"# \xe9\n"]), st.text())
def test_an_addition_is_one_line_of_code_and_can_be_taken_back(before, why):
    path = write("project", {"envs/default": before}) / "envs/default"
    env = EnvFiles(path.parents[1])
    env.add([Remedy(f"x{why}", "WY_NATIVE_PACKAGES", "libffi")], Config(default_settings(), {}, {}))
    added = path.read_bytes().removeprefix(before).splitlines()
    assert [line for line in added if line[:1] not in b"#"] == [b"WY_NATIVE_PACKAGES+=(libffi)"]
    env.take_back_to(0)
    assert path.read_bytes() == before
