"""A `py3-none-<platform>` wheel is built once, for all Pythons."""

import json

import pytest

from support.processes import wheelyard
from support.projects import demo, setup_py, targets, wheels

FOR_CTYPES = """\
from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext

class Plain(build_ext):
    def get_ext_filename(self, name):
        return name.replace(".", "/") + ".so"

class Wheel(bdist_wheel):
    def get_tag(self):
        return "py3", "none", super().get_tag()[2]

setup(
    packages=["demo"],
    ext_modules=[Extension("demo.libanswer", ["src/answer.c"])],
    cmdclass={"build_ext": Plain, "bdist_wheel": Wheel},
)
"""
LIBRARY = {
    "setup.py": FOR_CTYPES,
    "src/answer.c": "int answer(void) { return 42; }\n",
    "demo/__init__.py": (
        "import ctypes\nassert ctypes.CDLL(__path__[0] + '/libanswer.so').answer() == 42\n"
    ),
}
MATURIN = "[build-system]\nrequires = ['maturin']\n"


@pytest.mark.parametrize(
    ("files", "jobs"),
    [
        ({"setup.py": setup_py()}, 3),
        (LIBRARY, 1),
        ({"meson.build": "executable('tool', 'tool.c', install: true)"}, 1),
        ({"meson.build": "subdir('a')", "a/meson.build": "py.extension_module('m', 'm.c')"}, 3),
        ({"pyproject.toml": MATURIN, "Cargo.toml": "[package]\nname = 'tool'"}, 1),
        ({"pyproject.toml": MATURIN, "Cargo.toml": "[dependencies]\npyo3 = '0.25'"}, 3),
    ],
)
def test_pythons_that_may_share_a_wheel_with_no_abi_share_a_job(cli, files, jobs):
    options = ("--python", "3.11,3.12,3.14t", "--set", "WY_TARGETS_PER_JOB=1")
    plan = cli("plan", "continuous", demo(files), *options).stdout
    assert len(json.loads(plan)["slices"]) == jobs


@pytest.mark.slow
@pytest.mark.parametrize(("expected", "builds"), [("auto", [True, False]), ("0", [True, True])])
def test_a_wheel_with_no_abi_is_shipped_once_and_checked_on_each_python(expected, builds):
    wheelyard("build", demo(LIBRARY), "--python", "3.12,3.14t", "--set", f"WY_ABI3={expected}")
    steps = [{step["name"] for step in target["steps"]} for target in targets().values()]
    assert ["build" in each for each in steps] == builds
    assert all("check" in each for each in steps)
    assert [wheel.name.split("-")[2:4] for wheel in wheels()] == [["py3", "none"]]
    assert targets()["cp314t-x86_64"]["shares_wheel_of"] == "cp312-x86_64"
