"""Tells from cibuildwheel's log what happened to each identifier."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

SET_UP = "toolchain"
_START = re.compile(r"Building ((?:cp|pp|gp)\w+-\w+) wheel")
_END = re.compile(r"\S+ (\S+) finished in .*")
# Older releases fold their steps on GitHub, whatever they are told.
_STEP = re.compile(r"(?:::group::)?([A-Z].{5,200}?) ?\.\.\.")
_STEP_END = re.compile(r" {20}(?:✓|✕|done|failed) (\d{1,9}\.\d\d)s$")
_COMMAND_FAILED = re.compile(r"cibuildwheel: (?:error: )?Command .* failed with code (-?\d{1,10})")
_STEPS = (
    ("test", ("Testing wheel", "Running test suite")),
    ("repair", ("Repairing wheel", "Auditing wheel")),
    ("build", ("Building wheel", "Running before_")),
)


@dataclass
class Part:
    """What cibuildwheel printed for one identifier, or outside all of them."""

    lines: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    """By our names for the steps, in their order."""
    step: str = SET_UP
    """The last one that began."""
    last_output: list[str] = field(default_factory=list)
    """That step's, and what followed it."""
    status: int = 1
    """Of the command that failed, if one did."""
    is_finished: bool = False
    _is_in_step: bool = False

    def add(self, line: str) -> None:
        self.lines.append(line)
        if ended := line.endswith("s") and _STEP_END.search(line[-60:]):
            self.seconds[self.step] = self.seconds.get(self.step, 0) + float(ended[1])
            self._is_in_step = False
        elif self._is_in_step:
            # A line that looks like cibuildwheel's is the project's own.
            self.last_output.append(line)
        elif began := _STEP.fullmatch(line):
            self.step = next((ours for ours, own in _STEPS if began[1].startswith(own)), self.step)
            self.seconds.setdefault(self.step, 0)
            self.last_output, self._is_in_step = [], True
        elif failed := _COMMAND_FAILED.search(line):
            self.status = int(failed[1]) or 1
        else:
            self.last_output.append(line)


@dataclass(frozen=True)
class Transcript:
    common: Part
    parts: dict[str, Part]
    """Of the identifiers that were begun."""

    @property
    def unfinished(self) -> str:
        """The identifier at which cibuildwheel stopped, or ""."""
        return next((name for name, part in self.parts.items() if not part.is_finished), "")


def read_transcript(lines: Iterable[str]) -> Transcript:
    common = current = Part()
    parts: dict[str, Part] = {}
    for line in (each.rstrip() for each in lines):
        if current is common and (start := _START.fullmatch(line)):
            current = parts[start[1]] = Part()
        current.add(line)
        if (end := _END.fullmatch(line)) and current is parts.get(end[1]):
            current.is_finished, current = True, common
    return Transcript(common, parts)
