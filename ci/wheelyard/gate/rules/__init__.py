"""The gate's rules, one file for each subject, and how a fault becomes a finding.

A subject's file holds `RULES`, and a check for each kind of facts that it judges. The check for
`facts.Wheel` is named `wheel_faults`, and so on. To see a text member's content in the facts,
the file defines `wants_text(member, data)`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache
from types import ModuleType
from typing import Any, Literal

from wheelyard.errors import UsageError, suggest
from wheelyard.gate.fault import Fault as Fault
from wheelyard.gate.fault import Rule
from wheelyard.record.run import Finding, Severity
from wheelyard.system.discovery import modules_in
from wheelyard.system.masking import plain

PypiMode = Literal["error", "warning", "off"]
Hook = Literal[
    "wants_text",
    "zip_faults",
    "package_faults",
    "sdist_faults",
    "wheel_faults",
    "linux_faults",
    "mac_faults",
    "windows_faults",
    "member_of_set_faults",
]


@cache
def subjects() -> list[ModuleType]:
    return modules_in(__name__)


@cache
def hooks(name: Hook) -> list[Callable[..., Any]]:
    return [getattr(subject, name) for subject in subjects() if hasattr(subject, name)]


def faults(check: Hook, facts: object) -> Iterator[Fault]:
    for each in hooks(check):
        yield from each(facts)


@cache
def _by_name() -> dict[str, Rule]:
    return {name: rule for subject in subjects() for name, rule in subject.RULES.items()}


class _Rules(Mapping[str, Rule]):
    """Imports the checks on first use, so that a command that judges nothing starts without."""

    def __getitem__(self, name: str) -> Rule:
        return _by_name()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(_by_name())

    def __len__(self) -> int:
        return len(_by_name())


RULES = _Rules()


def is_pypis(rule: str) -> bool:
    return rule.startswith("pypi-")


def require_known(waivers: Iterable[str], origin: str) -> None:
    for waiver in waivers:
        if (rule := waiver.partition(":")[0]) not in RULES:
            raise UsageError(f"{origin}: there is no rule named {rule!r}", suggest(rule, RULES))


def judge(
    file: str, faults: Iterable[Fault], waivers: Sequence[str], pypi: PypiMode = "error"
) -> list[Finding]:
    findings = []
    for fault in faults:
        rule = RULES[fault.rule]
        severity: Severity = "warning" if fault.harmless else rule.severity
        if is_pypis(fault.rule):
            if pypi == "off":
                continue
            severity = pypi
        if any(_waives(waiver, fault) for waiver in waivers):
            severity = "waived"
        findings.append(
            Finding(fault.rule, severity, file, plain(fault.member), plain(fault.message), rule.fix)
        )
    return findings


def _waives(waiver: str, fault: Fault) -> bool:
    rule, _, pattern = waiver.partition(":")
    return rule == fault.rule and fnmatchcase(fault.member, pattern or "*")


def errors(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error"]


def describe(findings: Sequence[Finding], per_rule: int = 20) -> str:
    """Findings as text, with each rule's fix once."""
    lines = []
    for rule in dict.fromkeys(finding.rule for finding in findings):
        same = [finding for finding in findings if finding.rule == rule]
        for finding in same[:per_rule]:
            where = f"{finding.member}: " if finding.member else ""
            message = finding.message.replace("\n", "\n    ")
            lines.append(f"{finding.severity} [{rule}] {where}{message}")
        if len(same) > per_rule:
            lines.append(f"... and {len(same) - per_rule:,} more under [{rule}]")
        if any(finding.severity != "waived" for finding in same):
            lines.append(f"    fix: {same[0].fix}")
    return "\n".join(lines)
