"""Bazel's tests that failed to build. They leave no report, or an earlier run's."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

LOG = "command.log"
"""Bazel keeps its last command's output under this name."""

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_STATUS = re.compile(r"(@{0,2}[\w.+~-]*//\S*) +(FAILED TO BUILD|NO STATUS)\s*")
_OTHER_NEWS = re.compile(r"(INFO|WARNING|Loading|Analyzing|Target|Use --|Executed|FAIL)|\[\d|@*//")
_MOST_LINES, _MOST_ERRORS = 40, 200
_LEVELS_TO_OUTPUT_BASE = 5


@dataclass(frozen=True)
class Unbuilt:
    label: str
    cause: str
    text: str


def log_for(testlogs: Path) -> Path | None:
    """A copy in the folder, or the one in the output base that the folder leads to."""
    if not testlogs.name.endswith("testlogs"):
        return None
    real = Path(os.path.realpath(testlogs))
    base = real.joinpath(*[".."] * _LEVELS_TO_OUTPUT_BASE) if "execroot" in real.parts else real
    logs = (testlogs / LOG, Path(os.path.normpath(base / LOG)))
    return next(filter(os.path.isfile, logs), None)


def read(log: Path) -> list[Unbuilt]:
    errors: list[list[str]] = []
    statuses, is_in_error = {}, False
    with log.open(encoding="utf-8", errors="replace") as stream:
        for line in (_COLOUR.sub("", each).rstrip() for each in stream):
            if found := _STATUS.fullmatch(line):
                statuses[found[1]] = found[2]
            if line.startswith("ERROR: "):
                if is_in_error := len(errors) < _MOST_ERRORS:
                    errors.append([line])
            elif _OTHER_NEWS.match(line):
                is_in_error = False
            elif is_in_error and len(errors[-1]) < _MOST_LINES:
                errors[-1].append(line)
    return [_explained(label, status, errors) for label, status in statuses.items()]


def _explained(label: str, status: str, errors: list[list[str]]) -> Unbuilt:
    if status == "NO STATUS":
        return Unbuilt(label, "not run, as Bazel stopped early", "")
    # Where none names the test, the fault is in something that it depends on.
    own = [each for each in errors if re.search(rf"{re.escape(label)}(?![\w.-])", each[0])]
    compilers = [each for each in errors if any(map(_is_a_compilers, each))]
    lines = next(iter([*(e for e in own if e in compilers), *compilers, *own, *errors]), [])
    said = next(filter(_is_a_compilers, lines), "")
    return Unbuilt(
        label, f"failed to build: {said}" if said else "failed to build", "\n".join(lines)
    )


def _is_a_compilers(line: str) -> bool:
    return bool(re.match(r"\S+:\d+(:\d+)?: (fatal )?error|.*undefined (reference|symbol)", line))
