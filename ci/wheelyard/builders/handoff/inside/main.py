"""Builds some of a wheelyard plan's targets with cibuildwheel.

This is the __main__ of handoff.pyz. It judges nothing: it leaves the wheels, the log and the test
reports in the output folder, for `wheelyard collect`.
"""

from __future__ import annotations

import argparse
import base64
import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from wheelyard.builders.handoff.inside.commands import FOLDER, REPORT_MARK
from wheelyard.system.credentials import without_credentials
from wheelyard.system.masking import copy_masked, inert, plain

MANIFEST, RESULT, LOG = "handoff.json", "returned.json", "cibuildwheel.log"
PROJECT_MARK = "<the project's folder>"
TOP_MARK = "<the repository's folder>"
_OLDEST_PYTHON = (3, 11)
# These describe the machine. Any other would change what the plan has fixed.
_MACHINE_OPTIONS = ("CIBW_CACHE_PATH", "CIBW_CONTAINER_ENGINE", "CIBW_DEBUG_")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--target", action="append", metavar="ID,...", help="Which targets.")
    parser.add_argument("--output", type=Path, default=Path("returned"), help="Default: returned")
    given = parser.parse_args()
    if sys.version_info < _OLDEST_PYTHON:
        parser.error("cibuildwheel needs Python 3.11 or later")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace", line_buffering=True)
    with zipfile.ZipFile(sys.argv[0]) as kit:
        manifest = json.loads(kit.read(MANIFEST))
        known = [name for batch in manifest["batches"] for name in batch["targets"]]
        wanted = {name.strip() for each in given.target or () for name in each.split(",")} - {""}
        if not wanted or not wanted <= set(known):
            parser.error(f"--target must name some of: {', '.join(known)}")
        statuses = []
        for batch in manifest["batches"]:
            if targets := {k: v for k, v in batch["targets"].items() if k in wanted}:
                output = given.output.resolve() / next(iter(targets))
                if output.exists() and not (output / RESULT).is_file():
                    parser.error(f"{output} is in the way. Choose another --output.")
                statuses.append(Batch(kit, manifest, {**batch, "targets": targets}, output).run())
    return int(any(statuses))


class Batch:
    """Targets that one cibuildwheel builds, in one copy of the source."""

    def __init__(
        self, kit: zipfile.ZipFile, manifest: dict[str, Any], batch: dict[str, Any], output: Path
    ) -> None:
        self._kit, self._manifest, self._batch, self._output = kit, manifest, batch, output
        self._reports: dict[tuple[str, str], bytearray] = {}

    def run(self) -> int:
        if self._output.exists():
            shutil.rmtree(self._output)
        self._output.mkdir(parents=True)
        # Written first, so that a job which is killed is still accounted for.
        self._save(None)
        # The path is short for Windows, and lies on the runner's quickest disk.
        work = Path(tempfile.mkdtemp(prefix="wy", dir=os.environ.get("RUNNER_TEMP"))).resolve()
        try:
            with (self._output / LOG).open("w", encoding="utf-8", buffering=1) as log:
                status = self._build(work, log.write)
            self._keep_reports(work / "report")
        finally:
            shutil.rmtree(work, ignore_errors=True)
        self._save(status)
        return status

    def _build(self, work: Path, log: Callable[[str], object]) -> int:
        batch, top = self._batch, work / "src"
        python = work / "venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
        self.unpack(top)
        config = self._kit.extract(batch["config"], work)
        wanted = [f"cibuildwheel[uv]=={batch['cibuildwheel']}"]
        if batch["is_locked"]:
            wanted = ["--require-hashes", "-r", self._kit.extract("requirements.txt", work)]
        options = ["--config-file", config, "--output-dir", str(self._output / "wheels")]
        options.append(str(top / batch["package"]))
        own = without_credentials(os.environ)
        for argv, env in (
            ([sys.executable, "-m", "venv", str(work / "venv")], own),
            ([str(python), "-m", "pip", "install", "--quiet", "--no-compile", *wanted], own),
            # -P: a module of the project must not stand in for one of cibuildwheel's.
            ([str(python), "-P", "-m", "cibuildwheel", *options], self.environment(own, top)),
        ):
            if status := self._call(argv, top if "-P" in argv else work, env, log):
                return status
        return 0

    def unpack(self, top: Path) -> None:
        with self._kit.open(self._batch["source"]) as stream, tarfile.open(fileobj=stream) as tar:
            # The kit is trusted as this script is, and a project's links may point anywhere.
            tar.extraction_filter = lambda member, path: member
            tar.extractall(top)
        (top / FOLDER).mkdir(exist_ok=True)
        for name in self._kit.namelist():
            if name.startswith(f"{FOLDER}/"):
                self._kit.extract(name, top)
        commands = {
            each["identifier"]: each["commands"] for each in self._batch["targets"].values()
        }
        described = {"package": self._batch["package"], "commands": commands}
        (top / FOLDER / "commands.json").write_text(json.dumps(described))
        (top / FOLDER / ".gitignore").write_text("*\n")

    def environment(self, own: dict[str, str], top: Path) -> dict[str, str]:
        batch, targets = self._batch, self._batch["targets"].values()
        env = {
            name: value
            for name, value in own.items()
            if not name.startswith("CIBW_") or name.startswith(_MACHINE_OPTIONS)
        }
        seen = PurePosixPath("/project" if batch["platform"] == "linux" else top.as_posix())
        for each in targets:
            for name, value in each["variables"].items():
                placed = value.replace(PROJECT_MARK, str(seen / batch["package"]))
                env[name] = placed.replace(TOP_MARK, str(seen))
        patterns = [pattern for each in targets for pattern in each["passed"]]
        passed = [name for name in env if any(fnmatchcase(name, each) for each in patterns)]
        return env | {
            # As variables, since projects' scripts read these two.
            "CIBW_PLATFORM": batch["platform"],
            "CIBW_ARCHS": batch["arch"],
            "CIBW_BUILD": " ".join(each["identifier"] for each in targets),
            "CIBW_SKIP": "",
            "CIBW_ENABLE": "all",
            "CIBW_ENVIRONMENT_PASS_LINUX": " ".join(passed),
            "CIBW_LOG_FOLD_MODE": "disabled",
            "SOURCE_DATE_EPOCH": str(self._manifest["epoch"]),
        }

    def _call(
        self, argv: list[str], cwd: Path, env: dict[str, str], log: Callable[[str], object]
    ) -> int:
        with subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        ) as child:
            assert child.stdout
            for line in child.stdout:
                if not self._take_report(line):
                    log(plain(line))
                    sys.stdout.write(inert(line))
        return child.returncode

    def _take_report(self, line: str) -> bool:
        if not line.startswith(REPORT_MARK):
            return False
        try:
            identifier, name, piece = json.loads(line[len(REPORT_MARK) :])
            self._reports.setdefault((identifier, name), bytearray()).extend(
                base64.b64decode(piece)
            )
        except (ValueError, TypeError):
            return False  # Other output got between. The report will not parse, which is a failure.
        return True

    def _keep_reports(self, scratch: Path) -> None:
        for (identifier, name), content in self._reports.items():
            path = (self._output / "junit" / identifier / name).resolve()
            if path.is_relative_to(self._output / "junit"):
                path.parent.mkdir(parents=True, exist_ok=True)
                scratch.write_bytes(content)
                copy_masked(scratch, path)

    def _save(self, status: int | None) -> None:
        wheels = sorted((self._output / "wheels").glob("*.whl"))
        result = {
            **{key: self._manifest[key] for key in ("format", "plan", "commit")},
            "cibuildwheel": self._batch["cibuildwheel"],
            "status": status,
            "has_tests": {name: each["has_tests"] for name, each in self._batch["targets"].items()},
            "wheels": {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in wheels},
        }
        (self._output / RESULT).write_text(json.dumps(result, indent=1))


if __name__ == "__main__":
    sys.exit(main())
