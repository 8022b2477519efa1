"""Turns test cases into tests: merges retries, tells flaky from failed, and groups by cause."""

import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from wheelyard.report import causes
from wheelyard.report.model import Counts, Group, Summary
from wheelyard.system.masking import inert

# A runner writes a test's attempts close together, so old tests can be counted and forgotten.
_WINDOW = 50_000
_TRACE_CHARACTERS = 12_000


class Detail(NamedTuple):
    kind: str
    message: str
    text: str
    file: str = ""
    line: int = 0

    @property
    def trace(self) -> str:
        shown = causes.says_nothing(self.message) and self.text.strip()
        first = self.message.strip().partition("\n")[0]
        return (
            self.text if shown or (first and first in self.text) else f"{self.message}\n{self.text}"
        )


@dataclass(slots=True)
class Case:
    classname: str
    name: str
    runner: str = ""
    skipped: bool = False
    details: list[Detail] = field(default_factory=list)
    earlier_details: list[Detail] = field(default_factory=list)
    """From attempts that the runner itself marks as retried."""
    superseded: bool = False
    """It is from a Bazel attempt that was followed by another."""

    @property
    def id(self) -> str:
        return test_id(self.classname, self.name)


def test_id(classname: str, name: str) -> str:
    return f"{classname}.{name}" if classname and classname != name else name or "(unnamed)"


def shortened(text: str, length: int = _TRACE_CHARACTERS) -> str:
    """Masks first, or the cut could leave half a secret."""
    if len(text) > 4 * length:
        text = f"{text[: 2 * length]}\n{text[-2 * length :]}"
    text = inert(text)
    return (
        text
        if len(text) <= length
        else f"{text[: length // 3]}\n[... cut ...]\n{text[-2 * length // 3 :]}"
    )


def add_failure(
    groups: dict[str, Group], test: str, target: str, details: list[Detail], reproduce: str
) -> None:
    first = details[0]
    cause = causes.cause_of(first.kind, first.message, first.text, parametrised="[" in test)
    key = cause.key or f"{cause.headline} in {test}"
    # A teardown error that follows is a cause too, and must not vanish into the first's group.
    further = {causes.cause_of(*each[:3], parametrised="[" in test).key for each in details[1:10]}
    key = " and ".join([key, *sorted(further - {key})])
    if key not in groups:
        traces = list(dict.fromkeys(detail.trace.strip("\n") for detail in details))
        file, line = (
            (first.file, first.line)
            if first.file and (first.line or not cause.file)
            else (cause.file, cause.line)
        )
        groups[key] = Group(
            cause=inert(cause.headline),
            excerpt="\n\n".join(map(causes.excerpt, traces[:10])),
            trace=shortened("\n\n".join(traces)),
            file=file,
            line=line,
            reproduce=inert(reproduce),
        )
    groups[key].failures.append((inert(test[:500]), target))


class Tally:
    def __init__(
        self, target: str, bazel_label: str, merge_retries: bool, watched: Collection[str]
    ) -> None:
        self.summary = Summary()
        self.counts = self.summary.by_target[target] = Counts()
        self._target, self._bazel_label = target, bazel_label
        self._merge_retries, self._watched = merge_retries, watched
        self._open: dict[tuple[object, str, str], list[Case]] = {}

    def add(self, suite: object, case: Case) -> None:
        if not case.name or (
            case.skipped and not case.details and case.runner != "pytest" and not self._bazel_label
        ):
            # Neither can be an attempt at another test.
            suite = object()
        self._open.setdefault((suite, case.classname, case.name), []).append(case)
        if len(self._open) > 2 * _WINDOW and not (self._merge_retries or self._bazel_label):
            for key in list(islice(self._open, _WINDOW)):
                self._count(self._open.pop(key))

    def finish(self) -> Summary:
        for cases in self._open.values():
            self._count(cases)
        return self.summary

    def _count(self, cases: list[Case]) -> None:
        last = cases[-1]
        standing = [d for case in cases if not case.superseded for d in case.details]
        retried = [d for case in cases for d in (*case.details, *case.earlier_details)]
        if self._merge_retries and not last.details and not last.skipped:
            standing = []
        if standing:
            self.counts.failed += 1
            earlier = [d for case in cases for d in case.earlier_details]
            add_failure(
                self.summary.failures,
                last.id,
                self._target,
                standing + earlier,
                self._command(last),
            )
        elif retried or (
            last.runner == "pytest" and len(cases) > 1 and not any(c.skipped for c in cases)
        ):
            self.counts.flaky += 1
            details = retried or [Detail("", "passed when pytest ran it again", "")]
            add_failure(self.summary.flakes, last.id, self._target, details, self._command(last))
        else:
            # With no sign of a retry, two passing tests may simply share a name.
            distinct = (
                [last]
                if self._merge_retries or self._bazel_label or last.runner == "pytest"
                else cases
            )
            self.counts.tests += len(distinct) - 1
            self.counts.skipped += sum(case.skipped for case in distinct)
        self.counts.tests += 1
        if self._watched and not standing and not last.skipped and last.id in self._watched:
            self.summary.passed_watched.add(last.id)

    def _command(self, case: Case) -> str:
        if self._bazel_label:
            return f"bazel test {shlex.quote(self._bazel_label)}"
        if case.runner == "pytest" and case.name:
            return f"pytest {shlex.quote(_pytest_node(case))}"
        if case.runner == "gtest":
            return f"--gtest_filter={shlex.quote(case.id)}"
        if case.runner == "ctest":
            return f"ctest -R {shlex.quote(f'^{re.escape(case.name)}$')}"
        if case.classname.endswith(".bats"):
            return shlex.join(
                [
                    "bats",
                    case.classname,
                    "--filter",
                    re.sub(r"([][.*+?(){}|^$\\])", r"\\\1", case.name),
                ]
            )
        return ""


def _pytest_node(case: Case) -> str:
    if not case.classname:
        return case.name.replace(".", "/") + ".py"
    parts = case.classname.split(".")
    modules = len(parts)
    while modules > 1 and parts[modules - 1][:1].isupper():
        modules -= 1
    return "::".join(["/".join(parts[:modules]) + ".py", *parts[modules:], case.name])
