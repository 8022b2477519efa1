"""Turns test cases into tests: merges retries, tells flaky from failed, and groups by cause."""

import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import islice

from wheelyard.report.causes import Test
from wheelyard.report.grouping import Detail, add_failure
from wheelyard.report.model import Counts, Group, Summary

# A runner writes a test's attempts close together, so old tests can be counted and forgotten.
WINDOW = 50_000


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
    file: str = ""
    line: int = 0

    @property
    def id(self) -> str:
        return test_id(self.classname, self.name)

    @property
    def test(self) -> Test:
        """Parameters stand in brackets or after a slash, and GoogleTest's types in the class."""
        name, *parameters = re.split(r"[\[/]", self.name, maxsplit=1)
        classname, is_googletest = self.classname, self.runner == "gtest"
        if is_googletest:
            classname = re.sub(r"/\d+$", "", classname).rpartition("/")[2]
        family = test_id(classname if classname != self.name else "", name)
        return Test(family, "".join(parameters), self.file, self.line, is_googletest)


def test_id(classname: str, name: str) -> str:
    return f"{classname}.{name}" if classname and classname != name else name or "(unnamed)"


class Tally:
    def __init__(
        self,
        summary: Summary,
        target: str,
        bazel_label: str,
        merge_retries: bool,
        watched: Collection[str],
    ) -> None:
        self.summary, self.counts = summary, Counts()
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
        if len(self._open) > 2 * WINDOW and not (self._merge_retries or self._bazel_label):
            for key in list(islice(self._open, WINDOW)):
                self._count(self._open.pop(key))

    def finish(self) -> None:
        for cases in self._open.values():
            self._count(cases)
        self.summary.by_target.setdefault(self._target, Counts()).add(self.counts)

    def _count(self, cases: list[Case]) -> None:
        last = cases[-1]
        standing = [d for case in cases if not case.superseded for d in case.details]
        retried = [d for case in cases for d in (*case.details, *case.earlier_details)]
        if self._merge_retries and not last.details and not last.skipped:
            standing = []
        if standing:
            self.counts.failed += 1
            earlier = [d for case in cases for d in case.earlier_details]
            self._group(self.summary.failures, last, standing + earlier)
        elif retried or (
            last.runner == "pytest" and len(cases) > 1 and not any(c.skipped for c in cases)
        ):
            self.counts.flaky += 1
            details = retried or [Detail("", "passed when pytest ran it again", "")]
            self._group(self.summary.flakes, last, details)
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

    def _group(self, groups: dict[str, Group], case: Case, details: list[Detail]) -> None:
        add_failure(groups, case.id, self._target, details, self._command(case), case.test)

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
