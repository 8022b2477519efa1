"""Runs a target's before-build or test command inside cibuildwheel, on the target's Python.

Test reports leave on stdout, which is the one way out of a container whose tests have failed.
"""

from __future__ import annotations

import base64
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path
from typing import Any

FOLDER = ".wheelyard-handoff"
REPORT_MARK = "wheelyard-report "
HERE = Path(__file__).resolve().parent
_PIECE_BYTES = 3000
# Only a Python of the test venv can import the plugin, so only it may ask pytest for that.
_ASK_FOR_PLUGIN = (
    "import os; os.environ.pop('WHEELYARD_JUNIT', '') and os.environ.update(PYTEST_PLUGINS="
    "','.join(filter(None, [os.environ.get('PYTEST_PLUGINS'), 'wheelyard_junit'])))\n"
)


def main(step: str, identifier: str, wheel: str = "") -> int:
    described = json.loads((HERE / "commands.json").read_bytes())
    commands, project = described["commands"][identifier], HERE.parent / described["package"]
    os.environ.update(commands["variables"], WY_PROJECT_DIR=project.as_posix())
    if step == "before-build":
        return _bash(commands["before_build"], project)
    with tempfile.TemporaryDirectory() as reports:
        os.environ.update(WY_JUNIT_DIR=Path(reports).as_posix(), WHEELYARD_JUNIT="1")
        try:
            return _test(commands, project, Path(wheel))
        finally:
            _send(identifier, Path(reports))


def _test(commands: dict[str, Any], project: Path, wheel: Path) -> int:
    site = Path(sysconfig.get_paths()["purelib"])
    shutil.copy(HERE / "wheelyard_junit.py", site)
    start = site / "wheelyard.pth"
    if own := commands["own_test"]:
        start.write_text(_ASK_FOR_PLUGIN)
        places = {"project": HERE.parent, "package": project, "wheel": wheel}
        # As cibuildwheel fills them in.
        own = re.sub(
            r"(#?)(\{(project|package|wheel)\})",
            lambda found: found[2] if found[1] else str(places[found[3]]),
            own,
        )
        return subprocess.call(own, shell=True)
    shutil.copy(HERE / "wheelyard_guard.py", site)
    installed = _top_level(wheel)
    arguments = (installed, installed, str(project))
    start.write_text(
        f"{_ASK_FOR_PLUGIN}import wheelyard_guard; wheelyard_guard.install{arguments!a}\n"
    )
    # The build left these, and importlib.metadata would find them first.
    for stale in (*project.glob("*.egg-info"), *project.glob("*/*.egg-info")):
        shutil.rmtree(stale, ignore_errors=True)
    os.environ.update(
        WY_WHEEL=wheel.as_posix(), PY_IGNORE_IMPORTMISMATCH="1", PYTHONFAULTHANDLER="1"
    )
    return _bash(commands["test"], project)


def _top_level(wheel: Path) -> list[str]:
    with zipfile.ZipFile(wheel) as archive:
        code = [name for name in archive.namelist() if name.endswith((".py", ".so", ".pyd"))]
    return sorted({re.split(r"[./]", name)[0] for name in code})


def _bash(command: str, cwd: Path) -> int:
    bash = shutil.which("bash")
    if os.name == "nt":
        # The bash on PATH may be the one that starts WSL.
        beside_git = (each / "bin/bash.exe" for each in Path(shutil.which("git") or "").parents)
        bash = next((str(each) for each in beside_git if each.is_file()), None)
    if not bash:
        sys.exit("error: wheelyard's commands need bash. On Windows, install Git for Windows.")
    # In a file, since bash and Windows disagree on how a command line is quoted.
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "command.sh")
        script.write_bytes(command.encode())
        return subprocess.call([bash, "-e", "-o", "pipefail", script.as_posix()], cwd=cwd)


def _send(identifier: str, reports: Path) -> None:
    print(flush=True)
    for path in sorted(each for each in reports.rglob("*") if each.is_file()):
        name, content = path.relative_to(reports).as_posix(), path.read_bytes()
        for start in range(0, len(content) or 1, _PIECE_BYTES):
            piece = base64.b64encode(content[start : start + _PIECE_BYTES]).decode()
            print(REPORT_MARK + json.dumps([identifier, name, piece]), flush=True)


if __name__ == "__main__":
    status = main(*sys.argv[1:])
    sys.exit(128 - status if status < 0 else status)
