"""Runs the projects in data/causes, whose tests are named for the bug that they meet."""

import re
import sys
from collections import defaultdict
from pathlib import Path

from support.processes import ROOT, WHEELYARD, run
from support.projects import write
from support.tools import prefix
from wheelyard.report.summarise import summarise

# conda-forge builds GoogleTest for the newer std::string.
NEW_STRINGS = ("--set", "WY_CXX_RUNTIME=bundled")


def unpack(name):
    text = (ROOT / "tests/data/causes" / f"{name}.txt").read_text()
    parts = re.split(r"(?m)^==> (.+) <==\n", text)[1:]
    return write(name, dict(zip(parts[::2], parts[1::2], strict=True))).absolute()


def run_pytest(name, *options):
    project = unpack(name)
    arguments = ("-n1", "--max-worker-restart=9", "--junitxml=reports/r.xml", *options)
    run(sys.executable, "-m", "pytest", *arguments, cwd=project, status=1)
    return project / "reports"


def run_googletest(name):
    project = unpack(name)
    crashes = re.findall(r"TEST\(Crash, (\w+)", (project / "depot_test.cc").read_text())
    tests = "".join(f"add_test({each} ./t --gtest_filter=Crash.{each})\n" for each in crashes)
    write(project, {"CTestTestfile.cmake": tests, "setup.py": ""})
    script = (
        f"$CXX -O0 depot_test.cc -I'{prefix()}/include' -L'{prefix()}/lib' "
        f"-Wl,-rpath,'{prefix()}/lib' -lgtest -lgtest_main"
        " -l:libstdc++.so.6 -pthread -Wl,--allow-shlib-undefined -o t; "
        f"./t --gtest_filter=-Crash.* --gtest_output='xml:{project}/reports/g.xml'; "
        f"ctest --output-junit '{project}/reports/c.xml'"
    )
    run(*WHEELYARD, "exec", "-C", project, *NEW_STRINGS, "--", "bash", "-c", script, status=8)
    return project / "reports"


def grade(reports):
    """The planted causes, and those whose tests are not exactly one group."""
    groups = [set(group.tests) for group in summarise([Path(reports)]).groups]
    planted = defaultdict(set)
    for test in set().union(*groups):
        planted[re.search(r"([a-z]+)__", test)[1]].add(test)
    return sorted(planted), sorted(name for name, tests in planted.items() if tests not in groups)
