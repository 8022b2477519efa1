"""A summary: counts by target, and failures grouped by cause."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from wheelyard.record.comparison import Comparison
from wheelyard.report.matrix import MOST_LISTED_SINGLY, in_few_words
from wheelyard.system.units import counted


@dataclass
class Counts:
    tests: int = 0
    failed: int = 0
    skipped: int = 0
    flaky: int = 0

    def add(self, other: "Counts") -> None:
        self.tests += other.tests
        self.failed += other.failed
        self.skipped += other.skipped
        self.flaky += other.flaky

    def described(self, failed: str = "failed") -> str:
        passed = self.tests - self.failed - self.skipped - self.flaky
        parts = {
            failed: self.failed,
            "passed": passed,
            "flaky": self.flaky,
            "skipped": self.skipped,
        }
        return ", ".join(f"{count:,} {word}" for word, count in parts.items() if count)


class Uncounted(StrEnum):
    """Why a wheel that passed has no test count."""

    NOT_SET = "no tests are set"
    ONLY_BUILT = "built, not run"
    NOT_RUN = "the tests were not run"
    NO_REPORT = "the test command passed, and wrote no report"


@dataclass
class Group:
    cause: str
    excerpt: str
    trace: str
    file: str = ""
    line: int = 0
    reproduce: str = ""
    failures: list[tuple[str, str]] = field(default_factory=list)
    """(test, target) pairs."""
    status: Literal["", "new", "known"] = ""
    new_tests: list[str] = field(default_factory=list)
    places: set[str] = field(default_factory=set)
    fingerprints: set[str] = field(default_factory=set)
    """What a later run knows this cause by."""

    def absorb(self, other: "Group") -> None:
        self.failures += other.failures
        self.places |= other.places
        self.fingerprints |= other.fingerprints

    @property
    def tests(self) -> list[str]:
        return list(dict.fromkeys(test for test, _ in self.failures))

    @property
    def targets(self) -> Counter[str]:
        return Counter(target for _, target in self.failures)

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass
class Summary:
    by_target: dict[str, Counts] = field(default_factory=dict)
    failures: dict[str, Group] = field(default_factory=dict)
    flakes: dict[str, Group] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    """What could not be read. Any of these keeps the summary from being green."""
    reports: int = 0
    passed_watched: set[str] = field(default_factory=set)
    fixed: list[str] = field(default_factory=list)
    uncounted: dict[str, Uncounted] = field(default_factory=dict)
    comparisons: list[Comparison] = field(default_factory=list)
    """With the last release. They do not keep the summary from being green."""

    def add(self, other: "Summary") -> None:
        for target, counts in other.by_target.items():
            self.by_target.setdefault(target, Counts()).add(counts)
        for ours, theirs in ((self.failures, other.failures), (self.flakes, other.flakes)):
            for key, group in theirs.items():
                if ours.setdefault(key, group) is not group:
                    ours[key].absorb(group)
        self.problems += other.problems
        self.comparisons += other.comparisons
        self.reports += other.reports
        self.passed_watched |= other.passed_watched

    @property
    def totals(self) -> Counts:
        totals = Counts()
        for counts in self.by_target.values():
            totals.add(counts)
        return totals

    @property
    def groups(self) -> list[Group]:
        """What is new comes first, then what struck most."""
        return sorted(
            self.failures.values(), key=lambda g: (g.status == "known", -len(g.failures), g.cause)
        )

    @property
    def flaky_tests(self) -> list[str]:
        return sorted({test for group in self.flakes.values() for test in group.tests})

    @property
    def is_green(self) -> bool:
        return not self.failures and not self.problems

    @property
    def headline(self) -> str:
        counts = self.totals.described(f"failed with {counted(len(self.failures), 'cause')}")
        if self.problems and not self.failures:
            return ", ".join(filter(None, ("The results are incomplete", counts)))
        if not counts and set(self.uncounted.values()) == {Uncounted.ONLY_BUILT}:
            return f"Nothing failed: {Uncounted.ONLY_BUILT}"
        reasons = " or ".join(sorted(set(self.uncounted.values()) - {Uncounted.ONLY_BUILT}))
        return counts or f"Nothing failed, and {reasons or 'no tests ran'}"

    @property
    def notes(self) -> dict[Uncounted, list[str]]:
        """The targets that the headline's count says nothing about. Many are named together."""
        notes: dict[Uncounted, list[str]] = {}
        is_mixed = len(set(self.uncounted.values())) > 1
        for target, reason in self.uncounted.items():
            if self.totals.tests or (is_mixed and reason is Uncounted.ONLY_BUILT):
                notes.setdefault(reason, []).append(target)
        if len(self.by_target) > MOST_LISTED_SINGLY:
            return {why: [f"{self.named(ids)} ({len(ids)} in all)"] for why, ids in notes.items()}
        return notes

    def where(self, group: Group) -> str:
        """The group's targets in few words, such as "only aarch64"."""
        everywhere, struck = set(self.by_target), set(group.targets)
        if struck == everywhere:
            return f"all {len(struck)} targets" if len(struck) > 1 else "".join(struck)
        return f"only {self.named(struck)}"

    def named(self, targets: Iterable[str]) -> str:
        return in_few_words(targets, self.by_target)
