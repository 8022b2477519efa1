"""Each command on a tiny input and on a large one, so that a cost that grows too fast shows."""

import os
import shutil

from corpus import download
from measure import BIN, measure, print_table
from support.processes import wheelyard
from support.projects import commit, demo, setup_py, wheels

PYTHON = ("--python", "3.12")
JOBS = """\
matrix: {python: [3.12], arch: [x86_64]}
lint: {nothing: {files: ["*.py"], run: "true"}}
"""
WIDE = """\
matrix:
  python: [3.9, "3.10", 3.11, 3.12, 3.13, 3.14]
  platform: [manylinux, musllinux, macos, windows]
  arch: [x86_64, aarch64, ppc64le]
"""
LOUD = """
lines = []
for number in range(2_000_000):
    lines.append(f"src/core.c:{number:07}: {'what a build printed ' * 4}")
print("\\n".join(lines))
"""


def _project(folder, files=None):
    settings = {"wheelyard.yaml": JOBS, "envs/default": "WY_TEST_COMMAND=true"}
    return demo(settings | (files or {}), folder)


def _of_a_project(project):
    return {
        "env": ("env", project),
        "plan": ("plan", "nightly", project),
        "lint": ("lint", "--all", project),
        "exec": ("exec", "-C", project, *PYTHON, "--", "true"),
        "build": ("build", project, *PYTHON),
        "replay": ("replay", "build_output/run.json", "-C", project),
        "run nightly": ("run", "nightly", project),
        "init": ("init", project, "--ci", "github", "--no-compare"),
    }


def _of_a_wheel(wheel, name, version):
    store = ("--set", "WY_FINAL_URI=final", "--set", "WY_MAX_WHEEL_SIZE=none")
    return {
        "check --no-install": ("check", "--no-install", "--max-size", "none", wheel),
        "stamp": ("stamp", wheel, "--nightly", "-o", "stamped"),
        "publish --no-install": ("publish", "--no-install", wheel, *store),
        "yank": ("yank", f"{name}=={version}", "--reason", "a trial", *store),
        "prune": ("prune", "--name", name, "--keep", "1", "--yes", *store),
    }


def every_command(repeats):
    """One run of each: a second `init` or `publish` would have nothing to do."""
    tiny = _project("tiny")
    wheelyard("build", tiny, *PYTHON)
    small_wheel = shutil.copy(wheels()[0], ".")
    crowded = _project("crowded", {f"data/{n // 100}/{n}.txt": str(n) for n in range(100_000)})
    heavy = _project("heavy")
    (heavy / "data.bin").write_bytes(os.urandom(300 * 10**6))
    commit(heavy)
    loud, wide = _project("loud", {"setup.py": setup_py("", LOUD)}), _project("wide")
    commit(wide, {"wheelyard.yaml": WIDE})
    table = []
    small = _of_a_project(tiny)
    for what, large, names in (
        ("100,000 files", _of_a_project(crowded), list(small)),
        ("a file of 300 MB", _of_a_project(heavy), ["plan", "build"]),
        ("a log of 200 MB", _of_a_project(loud), ["build"]),
        ("a wide matrix", _of_a_project(wide), ["plan"]),
    ):
        table += _compared(small, large, names, what)
    small = _of_a_wheel(small_wheel, "demo", "1.3.0")
    large = _of_a_wheel(download("tensorflow-cpu:wheel"), "tensorflow-cpu", "2.22.1")
    table += _compared(small, large, list(small), "a wheel of 294 MB")
    print_table(("Command", "One C file", "Large input", "With that"), table)


def _compared(small, large, names, what):
    """All of one input's commands run in order, as some read what the one before left."""

    def costs(commands):
        return [measure(BIN / "wheelyard", *commands[name]) for name in names]

    for name, few, many in zip(names, costs(small), costs(large), strict=True):
        yield f"`{name}`", few, what, many
