"""A summary: counts by target, and failures grouped by cause."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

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

    def add(self, other: "Summary") -> None:
        for target, counts in other.by_target.items():
            self.by_target.setdefault(target, Counts()).add(counts)
        for ours, theirs in ((self.failures, other.failures), (self.flakes, other.flakes)):
            for key, group in theirs.items():
                if ours.setdefault(key, group) is not group:
                    ours[key].failures += group.failures
        self.problems += other.problems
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
        totals = self.totals
        passed = totals.tests - totals.failed - totals.skipped - totals.flaky
        rest = [
            f"{n:,} {word}"
            for n, word in (
                (passed, "passed"),
                (totals.flaky, "flaky"),
                (totals.skipped, "skipped"),
            )
            if n
        ]
        if self.failures:
            rest.insert(0, f"{totals.failed:,} failed with {counted(len(self.failures), 'cause')}")
        elif self.problems:
            rest.insert(0, "The results are incomplete")
        return ", ".join(rest) or "Nothing failed, and no tests ran"

    def where(self, group: Group) -> str:
        """The group's targets in few words, such as "only aarch64"."""
        everywhere, struck = set(self.by_target), set(group.targets)
        if struck == everywhere:
            return f"all {len(struck)} targets" if len(struck) > 1 else "".join(struck)
        parts = {target: target.replace("/", "-").split("-") for target in everywhere}
        for part in parts[min(struck)]:
            if {target for target in everywhere if part in parts[target]} == struck:
                return f"only {part}"
        names = [name or "(no target)" for name in sorted(struck)]
        return f"only {', '.join(names[:4])}" + (
            f" and {len(names) - 4} more" if len(names) > 4 else ""
        )
