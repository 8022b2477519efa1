"""Our patches of setuptools, on the oldest and the newest that we support, and on a changed one."""

from pathlib import Path

import pytest

from support.processes import wheelyard
from support.projects import MODULE, PYPROJECT, answers, demo, setup_py, targets, wheels

pytestmark = pytest.mark.slow
# Each file's compiler waits for the other's, so they only compile if they do so at once.
MEETING = """#!/bin/bash
for word; do [[ $word != src/*.c ]] || touch "$WY_PREFIX/${word##*/}"; done
for _ in {1..600}; do
  [[ -e $WY_PREFIX/core.c && -e $WY_PREFIX/more.c ]] && exec gcc "$@"
  sleep 0.1
done
exit 1
"""
SOURCES = {"src/more.c": "int more;", "src/core.c": MODULE}
TWO_FILES = setup_py().replace("['src/core.c']", "['src/core.c', 'src/more.c']")


@pytest.mark.parametrize(
    ("python", "requires"), [("3.10", '"setuptools==61.0.0", "wheel"'), ("3.12", '"setuptools"')]
)
def test_files_compile_at_once(python, requires, tmp_path):
    (compiler := tmp_path / "meet").write_text(MEETING)
    compiler.chmod(0o755)
    files = {
        "pyproject.toml": PYPROJECT.replace('"setuptools"]', f"{requires}]"),
        "envs/default": f"WY_JOBS=2\nexport CC={compiler}",
    }
    wheelyard("build", demo({**SOURCES, "setup.py": TWO_FILES, **files}), "--python", python)
    assert "setuptools has changed" not in next(Path("build_output/logs").iterdir()).read_text()


def test_a_project_may_put_ccache_before_the_compiler():
    launcher = """
import os, shutil
for name in ("CC", "CXX"):
    os.environ[name] = f"{shutil.which('ccache')} {os.environ[name]}"
"""
    project = demo({**SOURCES, "setup.py": launcher + TWO_FILES, "envs/default": "WY_JOBS=2"})
    wheelyard("build", project, "--python", "3.12", *answers(42))
    assert "/bin/ccache " in Path("build_output/logs/cp312-x86_64.log").read_text()


def test_a_patch_steps_aside_when_its_method_has_changed():
    backend = (
        "from setuptools.build_meta import *\nfrom distutils.command.build_ext import build_ext\n"
        "serial = build_ext._build_extensions_serial\n"
        "build_ext._build_extensions_serial = lambda self, order=None: serial(self)\n"
    )
    pyproject = PYPROJECT.replace('"setuptools.build_meta"', '"own"\nbackend-path = ["."]')
    project = demo({"own.py": backend, "pyproject.toml": pyproject, "envs/default": "WY_JOBS=2"})
    wheelyard("build", project, "--python", "3.12", *answers(42))
    log = Path("build_output/logs/cp312-x86_64.log").read_text()
    assert "setuptools has changed build_ext._build_extensions_serial" in log


@pytest.mark.parametrize(("options", "runs"), [("", 1), ("setup_requires=['six']", 2)])
def test_setup_py_runs_again_only_for_requirements_that_it_asks_for(options, runs):
    script = setup_py(before="print('setup.py runs')", options=options)
    wheelyard("build", demo({"setup.py": script}), "--python", "3.12")
    assert Path("build_output/logs/cp312-x86_64.log").read_text().count("setup.py runs\n") == runs
    assert len(targets()["cp312-x86_64"]["requirements"]["build"]) == runs


def test_a_header_that_appears_between_two_batches_is_seen():
    made = """
import pathlib
from setuptools.command.build_ext import build_ext
class Twice(build_ext):
    def build_extension(self, extension):
        self.compiler.compile(extension.sources, "trial", include_dirs=extension.include_dirs)
        pathlib.Path("first").mkdir()
        pathlib.Path("first/answer.h").write_text("#define ANSWER 7")
        super().build_extension(extension)
"""
    script = setup_py(before=made, options="cmdclass={'build_ext': Twice}")
    script = script.replace("['src/core.c']", "['src/core.c', 'src/more.c']")
    # ccache's direct mode passes over files that are new.
    settings = "WY_JOBS=2\nWY_BEFORE_BUILD='sleep 1'"
    project = demo({**SOURCES, "setup.py": script, "envs/default": settings})
    wheelyard("build", project, "--python", "3.12", *answers(7))


def test_targets_that_share_out_the_files_link_them_in_the_projects_order():
    numbers = range(12)
    parts = {f"src/part{n}.c": f"int part{n}(void) {{ return {n}; }}" for n in numbers}
    script = setup_py().replace("['src/core.c']", repr(["src/core.c", *parts]))
    project = demo({**parts, "setup.py": script})
    wheelyard("build", project, "--python", "3.12,3.13", "--set", "WY_JOBS=2", "-o", "together")
    wheelyard("build", project, "--python", "3.13", "--set", "WY_JOBS=1", "-o", "alone")
    assert wheels("together")[1].read_bytes() == wheels("alone")[0].read_bytes()
