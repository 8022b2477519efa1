"""The nine Linux platforms, and real projects' own tests on them."""

from contextlib import contextmanager
from dataclasses import replace

from corpus import PINS, download
from support import pythons
from support.processes import wheelyard
from wheelyard.targets.cpus import CPUS
from wheelyard.targets.target import ARCHES

NINE = [("manylinux", arch) for arch in ARCHES] + [
    ("musllinux", "x86_64"),
    ("musllinux", "aarch64"),
]
SUITES = {"markupsafe": "tests", "kiwisolver": "py/tests"}


@contextmanager
def interpreter_for(target):
    """Yields the variables that give the target a real one, by the way that users would get it."""
    cpu = CPUS[target.arch]
    if target.platform == "manylinux" and cpu.conda:
        yield {}
    elif cpu.standalone:
        with pythons.served_to_uv(target) as variables:
            yield variables
    else:
        yield {"WY_TARGET_PYTHON": str(pythons.archive_for(target))}


def own_tests(name, target, variables, pins=PINS):
    """Returns the summary's headline."""
    tests = {"WY_TEST_REQUIRES": "pytest", "WY_TEST_COMMAND": f"pytest -q {SUITES[name]}"}
    if name == "markupsafe" and target.interpreter.is_cpython:
        tests["WY_CHECK_IMPORTS"] = "markupsafe._speedups"
    elif name == "markupsafe":
        # It leaves its extension out on PyPy.
        target = replace(target, platform="any")
    wheelyard("build", download(name, pins), *pythons.options_for(target), env=variables | tests)
    return wheelyard("report", "build_output").stdout.splitlines()[0]
