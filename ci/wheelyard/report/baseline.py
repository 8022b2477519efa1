"""Tells new failures from known ones, by test, target and cause."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import msgspec

from wheelyard.report.causes import Test, cause_of
from wheelyard.report.grouping import fingerprints
from wheelyard.report.model import Group, Summary
from wheelyard.system import documents


class _SavedGroup(msgspec.Struct):
    tests: list[str]
    targets: dict[str, int] = {}
    cause: str = ""
    trace: str = ""
    fingerprints: list[str] = []


class _Saved(msgspec.Struct):
    groups: list[_SavedGroup]
    targets: dict[str, object] = {}


class _Failure(NamedTuple):
    targets: frozenset[str]
    fingerprints: set[str]
    headline: str = ""
    """Only from a summary that was saved without fingerprints."""

    def has_cause_of(self, group: Group) -> bool:
        return self.headline == group.cause or not self.fingerprints.isdisjoint(group.fingerprints)


class Baseline:
    def __init__(self) -> None:
        self._failures: defaultdict[str, list[_Failure]] = defaultdict(list)
        self._targets: set[str] = set()

    @property
    def failed_tests(self) -> frozenset[str]:
        return frozenset(self._failures)

    def add_summary(self, summary: Summary) -> None:
        self._targets.update(summary.by_target)
        for group in summary.failures.values():
            for test, target in group.failures:
                self._failures[test].append(_Failure(frozenset([target]), group.fingerprints))

    def add_json(self, path: Path) -> None:
        saved = documents.load(path, _Saved)
        self._targets.update(saved.targets)
        for group in saved.groups:
            failure = _Failure(frozenset(group.targets), set(group.fingerprints))
            if not group.fingerprints:
                first = "".join(group.trace.split("\n\n")[:1])
                marks = [
                    *cause_of("", group.cause, group.trace).marks,
                    *cause_of("", "", first, Test(is_googletest=True)).marks,
                ]
                failure = _Failure(failure.targets, fingerprints(marks), group.cause)
            for test in group.tests:
                self._failures[test].append(failure)

    def mark(self, summary: Summary) -> None:
        for group in summary.failures.values():
            new = (test for test, target in group.failures if not self._knows(test, target, group))
            group.new_tests = list(dict.fromkeys(new))
            group.status = "new" if group.new_tests else "known"
        failing = {test for group in summary.failures.values() for test in group.tests}
        summary.fixed = sorted((summary.passed_watched & self.failed_tests) - failing)

    def _knows(self, test: str, target: str, group: Group) -> bool:
        """A test that passed on this target before is new here, wherever else it failed."""
        return any(
            (target in failure.targets or target not in self._targets)
            and failure.has_cause_of(group)
            for failure in self._failures.get(test, ())
        )
