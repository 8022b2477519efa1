"""A wheel's binaries share one C++ runtime, on old systems and new, beside other packages."""

import shutil
import sys
from pathlib import Path

import pytest

from support import tools
from support.processes import ROOT, run, wheelyard
from support.projects import commit, wheels
from support.wheels import contents

pytestmark = pytest.mark.slow
PYTHON = ("--python", "3.12")


@pytest.fixture(scope="module")
def numpy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("numpy")
    options = ("--python-version", "3.12", "--only-binary", ":all:", "--target", folder)
    run(sys.executable, "-m", "uv", "pip", "install", "--python", sys.executable, *options, "numpy")
    return folder


def built(*options):
    commit(shutil.copytree(ROOT / "tests/data/cxx_runtime", "project"))
    wheelyard("build", "project", *PYTHON, *options)
    shutil.unpack_archive(wheels()[0], "site", "zip")
    shutil.copy("project/probe.py", "site")


def runtimes_in_probe(*modules, **env):
    python = tools.prefix_of("python", python="3.12") / "bin/python"
    return run(python, "site/probe.py", *modules, env=env).stdout.split()


def machines_runtime():
    return next(Path("/usr/lib").glob("*/libstdc++.so.6")).resolve()


@pytest.mark.parametrize("floor", ["2_17", "2_28"])
def test_on_the_oldest_runtime_and_the_machines(floor, numpy):
    built("--set", f"WY_MANYLINUX={floor}")
    assert not any(".libs/" in name for name in contents(wheels()[0]))
    oldest = (tools.prefix(f"cxx-{floor}") / "lib/libstdc++.so.6").resolve()
    # conda-forge's Python would else find the runtime that lies beside it.
    for runtime in (oldest, machines_runtime()):
        assert runtimes_in_probe(LD_PRELOAD=str(runtime)) == [str(runtime)]
    assert runtimes_in_probe("numpy", LD_PRELOAD=str(runtime), PYTHONPATH=str(numpy)) == [
        str(runtime)
    ]


def test_a_library_that_needs_a_newer_runtime_gets_one_copy_for_the_wheel(numpy, monkeypatch):
    source = ROOT / "tests/data/cxx_runtime"
    uses_yaml = """
find_package(yaml-cpp REQUIRED)
target_link_libraries(engine PRIVATE yaml-cpp::yaml-cpp)
file(WRITE ${CMAKE_BINARY_DIR}/yaml.cpp [[
#include <yaml-cpp/yaml.h>
static bool works = [] {
  try { YAML::Load("a: [").size(); } catch (const YAML::ParserException &) {
    if (YAML::Load("a: [1.5]")["a"][0].as<double>() == 1.5) return true;
  }
  std::abort();
}();
]])
target_sources(engine PRIVATE ${CMAKE_BINARY_DIR}/yaml.cpp)
"""
    Path("lists").write_text((source / "CMakeLists.txt").read_text() + uses_yaml)
    before = f"WY_BEFORE_BUILD=cp {Path('lists').absolute()} CMakeLists.txt"
    built("--set", "WY_NATIVE_PACKAGES=yaml-cpp", "--set", before)
    (copy,) = (str(path.absolute()) for path in Path("site/split.libs").glob("libstdc++-*"))
    assert runtimes_in_probe() == [copy]
    # Preloaded, the machine's comes first for every symbol, as after RTLD_GLOBAL.
    beside = {"LD_PRELOAD": str(machines_runtime()), "PYTHONPATH": str(numpy)}
    assert set(runtimes_in_probe("numpy", **beside)) == {copy, str(machines_runtime())}
