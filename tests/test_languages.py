"""Which languages and releases a project gets. Nothing here installs or compiles."""

import os
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.projects import write
from support.tools import default_settings
from wheelyard import languages
from wheelyard.builders import backends, crates
from wheelyard.errors import UsageError
from wheelyard.languages import rust
from wheelyard.languages._inside import rust_cache
from wheelyard.runners.crate_registries import registries_for
from wheelyard.system.files import sha256_of
from wheelyard.toolchain import locks
from wheelyard.wheel.policy import is_excluded
from wheelyard.workspace import extras, native, needs

MATURIN = {"pyproject.toml": "[build-system]\nrequires = ['Maturin>=1,<2']\n"}
LOCKED_RUST = "rust-x86_64-unknown-linux-gnu-on-x86_64"


def settings_with(**changes):
    return replace(default_settings(), **{"python": "3.12", "arch": "x86_64", **changes})


def components(files, folder=".", **changes):
    return extras.components(settings_with(**changes), write(".", files) / folder)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("pyproject.toml", MATURIN["pyproject.toml"], "rust"),
        ("pyproject.toml", "\ufeff[build-system]\r\nrequires = ['setuptools_rust']\r\n", "rust"),
        ("pyproject.toml", "[external]\nbuild-requires=['dep:virtual/compiler/cuda']", "cuda"),
        ("setup.py", "from setuptools_rust import RustExtension", "rust"),
        ("setup.py", "# setuptools_rust was dropped", ""),
        ("Cargo.toml", "[package]\nname = 'a-grammar-with-bindings-for-all'", ""),
        ("meson.build", "project(\n'a',\nversion: f('1'), ['c', 'fortran'])", "fortran"),
        ("meson.build", "project('fortran', 'c')", ""),
        ("meson.build", "add_languages('fortran', native: false)", "fortran"),
        ("meson.build", "add_languages('cuda', required : get_option('gpu'))", ""),
        ("CMakeLists.txt", "PROJECT(a LANGUAGES C Fortran CUDA)", "fortran cuda"),
        ("CMakeLists.txt", 'project(a DESCRIPTION "no CUDA here" LANGUAGES C)', ""),
        ("CMakeLists.txt", "if(GPU)\n  enable_language(CUDA)\nendif()", ""),
    ],
)
def test_languages_are_found_from_the_build_files(name, text, expected):
    assert list(components({name: text})) == expected.split()


def test_settings_add_languages_and_take_them_away():
    assert not components(MATURIN, languages=())
    assert not components(MATURIN, host_programs=("cargo", "rustc"))
    assert list(components(MATURIN, languages=("auto", "cuda"))) == ["rust", "cuda"]
    assert "13.0" in components({}, cuda_version="13.0")["cuda"].name
    assert "clang" in components({}, compiler="clang")


def test_a_language_without_a_compiler_is_an_error_only_if_it_was_named():
    files = {"meson.build": "project('a', 'fortran')"}
    assert not components(files, platform="musllinux")
    with pytest.raises(UsageError, match="no Fortran compiler for musllinux_1_2_x86_64"):
        components(files, platform="musllinux", languages=("fortran",))


def test_what_a_plain_build_needs_is_locked():
    every = components(MATURIN, languages=("auto", "fortran", "cuda"), compiler="clang")
    every |= components(MATURIN, arch="aarch64", languages=("rust", "fortran"))
    assert all(map(locks.shipped_lock, every.values()))
    packages = locks.shipped_lock(every["rust"]).lock.packages
    assert len({each.version for each in packages if each.name.startswith("rust")}) == 1


@pytest.mark.parametrize(
    ("name", "text", "spec", "release"),
    [
        ("rust-toolchain.toml", "\ufeff[toolchain]\r\nchannel = '1.85'\r\n", "rust 1.85.*", "1.85"),
        ("rust-toolchain", "1.85.1-x86_64-apple-darwin\r\n", "rust 1.85.1.*", "1.85.1"),
        ("rust-toolchain", "[toolchain]\nchannel='nightly-2026-01-15'", "", "nightly-2026-01-15"),
        ("Cargo.toml", "[workspace.package]\nrust-version = '1.200'", "rust >=1.200", "1.200"),
    ],
)
def test_the_projects_release_of_rust_is_honoured(name, text, spec, release):
    files = {".git/HEAD": "", name: text, "python/pyproject.toml": MATURIN["pyproject.toml"]}
    chosen = components(files, "python")["rust"]
    assert not locks.shipped_lock(chosen)
    assert (chosen.stand_in or chosen).options["release"] == release
    assert chosen.wants[0].specs[0] == (spec or "rustup")


def test_the_locked_rust_serves_whoever_it_satisfies():
    files = MATURIN | {"Cargo.toml": "[package]\nrust-version = '1.70'"}
    assert components(files)["rust"].name == LOCKED_RUST
    stable = {"rust-toolchain.toml": "[toolchain]\nchannel = 'stable'\ncomponents = ['rust-src']"}
    assert components(stable)["rust"].name == LOCKED_RUST
    assert components({}, rust_version="1.80")["rust"].wants[0].specs[0] == "rust 1.80.*"


@pytest.mark.parametrize(
    "text", ["[toolchain]\npath = '/opt/rust'", "[toolchain]\nchannel = 5", "[", "a = 1", ""]
)
def test_a_bad_toolchain_file_is_named(text):
    with pytest.raises(UsageError, match=r"rust-toolchain\.toml"):
        components(MATURIN | {"rust-toolchain.toml": text})


def test_every_platform_has_rusts_name_for_it():
    assert {
        rust.triple(each).replace("-unknown-linux", "") for each in needs.buildable_platforms()
    } == {
        *("x86_64-gnu", "aarch64-gnu", "powerpc64le-gnu", "s390x-gnu", "riscv64gc-gnu"),
        *("armv7-gnueabihf", "i686-gnu", "x86_64-musl", "aarch64-musl"),
    }


@pytest.mark.parametrize(
    "changes", [{"arch": "s390x"}, {"platform": "musllinux"}, {"arch": "i686"}]
)
def test_a_cross_build_links_each_side_with_its_own_compiler(changes):
    settings = settings_with(**changes)
    parts = needs.components_for(settings) | components(MATURIN, **changes)
    prefixes = {role: Path("/cache", each.name) for role, each in parts.items()}
    chain = needs.toolchain_from(settings, Path("/work"), prefixes)
    told = rust.contribution(chain, languages.Options(2, Path())) | backends.contribution(chain)
    target = told.variables["CARGO_BUILD_TARGET"].upper().replace("-", "_")
    assert told.variables[f"CARGO_TARGET_{target}_LINKER"] == "/work/bin/gcc"
    assert "for-build" in told.variables["CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER"]
    (data,) = (text for name, text in told.files.items() if "_sysconfigdata" in name)
    assert f"'SIZEOF_VOID_P': {chain.platform.cpu.bits // 8}" in data


def test_cargos_registry_settings_come_along_without_tokens_or_flags(monkeypatch):
    home = write("home", {"vendor/x": "", ".cargo/config.toml": """
        source.mine.directory = "vendor"
        registries.ours = { index = "sparse+http://127.0.0.1:9/", token = "secret" }
        build.rustflags = ["-Ctarget-cpu=native"]
        net.retry = 1
    """})  # fmt: skip
    above = write("above", {".cargo/config.toml": "net.retry = 2"})
    monkeypatch.setenv("CARGO_HOME", str(home / ".cargo"))
    monkeypatch.setenv("CARGO_REGISTRIES_OURS_TOKEN", "secret")
    monkeypatch.setenv("CARGO_NET_OFFLINE", "true")
    found = registries_for(above / "project")
    assert found.config == {
        "source": {"mine": {"directory": str(home / "vendor")}},
        "registries": {"ours": {"index": "sparse+http://127.0.0.1:9/"}},
        "net": {"retry": 2},
    }
    assert found.paths == [home / "vendor"]
    assert found.variables["CARGO_NET_OFFLINE"] and "secret" not in found.variables.values()


@given(st.lists(st.integers(1, 50), max_size=6), st.integers(0, 150))
def test_trimming_keeps_the_newest_crates_that_fit(tmp_path_factory, sizes, limit):
    cache = tmp_path_factory.mktemp("crates")
    names = [f"{age:064x}/{'a' * 64}" for age in range(len(sizes))]
    for age, (name, size) in enumerate(zip(names, sizes, strict=True)):
        os.utime(write(cache, {name: bytes(size)}) / name, (0, 1000 - age))
    crates.trim(cache, limit)
    fitting = [sum(sizes[: age + 1]) <= limit for age in range(len(sizes))]
    assert [(cache / name).exists() for name in names] == fitting


def test_only_the_drivers_libraries_are_excluded_unasked():
    assert is_excluded("libcuda.so.1", ()) and is_excluded("libnvidia-ml.so.1", ())
    assert not is_excluded("libcudart.so.12", ()) and not is_excluded("libnvrtc.so.12", ())


def test_a_plain_bazel_follows_bazelversion():
    project = write(".", {".bazelversion": "\ufeff7.4.1\r\n"})
    tools = native.solved_daily(settings_with(build_tools=("bazel", "swig")), project)
    assert tools["build_tools"].wants[0].specs == ("bazel=7", "swig")


BAZELS_OUTPUT = """\
\x1b[31m\x1b[1mERROR: \x1b[0m/w/BUILD:9:8: Compiling a.c failed: (Exit 1) (from target //p:a)
a.c:1:25: error: 'nothing' undeclared (first use in this function)
INFO: Found 3 test targets...
//p:a                                                           FAILED TO BUILD
//p:b                                                                 NO STATUS
//p:c                                                                    PASSED in 0.0s
"""


@pytest.mark.parametrize("has_reports", [True, False])
def test_report_shows_the_tests_that_bazel_failed_to_build(cli, has_reports):
    logs = "base/execroot/_main/bazel-out/k8-opt/testlogs"
    passed = '<testsuites><testsuite name="s"><testcase name="t"/></testsuite></testsuites>'
    # That of //p:a is from an earlier run.
    reports = {f"{logs}/p/{name}/test.xml": passed for name in "ac" if has_reports}
    write(".", {"base/command.log": BAZELS_OUTPUT, **reports})
    Path("bazel-testlogs").symlink_to(logs)
    shown = cli("report", "bazel-testlogs", status=1).stdout
    assert shown.startswith("2 failed") and ("1 passed" in shown) == has_reports
    assert "failed to build: a.c:1:25: error: 'nothing' undeclared" in shown
    assert "bazel test //p:a" in shown and "not run, as Bazel stopped early" in shown


def test_a_crates_noted_content_is_dropped_once_the_file_is_another(monkeypatch):
    monkeypatch.setitem(rust_cache.FACTS, "padded", "/work".ljust(40, "/"))
    (crate := Path("libone.rlib")).write_text("old")
    assert rust_cache.crate_content(crate.name) == sha256_of(crate)
    rust_cache.note_content(crate.name, "noted")
    assert rust_cache.crate_content(crate.name) == "noted"
    crate.write_text("new")
    os.utime(crate, (1e9, 1e9))
    assert rust_cache.crate_content(crate.name) == sha256_of(crate)
    crate.unlink()
    assert rust_cache.crate_content(crate.name) == "absent"
