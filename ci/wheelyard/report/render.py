"""A summary as terminal text, JSON or one JUnit file."""

from collections.abc import Iterable
from dataclasses import asdict
from textwrap import indent

from lxml import etree

from wheelyard.report.model import Group, Summary
from wheelyard.system import terminal
from wheelyard.system.documents import FORMAT
from wheelyard.system.masking import inert
from wheelyard.system.units import counted, some_of

_GROUPS_ON_A_TERMINAL = 20


def as_text(summary: Summary) -> str:
    blocks = [summary.headline, *(f"problem: {problem}" for problem in summary.problems)]
    blocks += [f"{note}: {some_of(targets)}" for note, targets in summary.notes.items()]
    groups = summary.groups
    for number, group in enumerate(groups[:_GROUPS_ON_A_TERMINAL], 1):
        facts = (
            counted(len(group.failures), "failure"),
            group.status,
            summary.where(group),
            group.place,
        )
        lines = [
            " | ".join(filter(None, facts)),
            some_of(group.tests),
            indent(group.excerpt, "  | "),
        ]
        lines += [f"reproduce: {group.reproduce}"] if group.reproduce else []
        blocks.append(f"{number}. {group.cause}\n" + indent("\n".join(filter(None, lines)), "   "))
    if hidden := groups[_GROUPS_ON_A_TERMINAL:]:
        blocks.append(
            f"... and {counted(len(hidden), 'more cause')}. --format html shows them all."
        )
    for label, tests in (("flaky", summary.flaky_tests), ("fixed", summary.fixed)):
        blocks += [f"{label}: {some_of(tests, 10)}"] if tests else []
    return inert("\n\n".join(blocks))


def as_json(summary: Summary) -> str:
    def described(group: Group) -> dict[str, object]:
        return {
            "cause": group.cause,
            "count": len(group.failures),
            "tests": group.tests,
            "targets": dict(sorted(group.targets.items())),
            "where": summary.where(group),
            "file": group.file,
            "line": group.line,
            "excerpt": group.excerpt,
            "trace": group.trace,
            "reproduce": group.reproduce,
            "status": group.status,
            "new_tests": group.new_tests,
            "fingerprints": sorted(group.fingerprints),
        }

    document = {
        "format": FORMAT,
        "green": summary.is_green,
        **asdict(summary.totals),
        "targets": {target: asdict(counts) for target, counts in summary.by_target.items()},
        "groups": [described(group) for group in summary.groups],
        "flaky_groups": [described(group) for group in summary.flakes.values()],
        "uncounted": summary.uncounted,
        "fixed": summary.fixed,
        "problems": summary.problems,
    }
    return terminal.as_json(document)


def junit_xml(suite: str, cases: Iterable[tuple[str, str, str, str]], **counts: int) -> str:
    """Each case is (classname, name, failure message or "", text)."""
    root = etree.Element("testsuites")
    parent = etree.SubElement(root, "testsuite", name=inert(suite))
    for classname, name, message, text in cases:
        case = etree.SubElement(parent, "testcase", classname=inert(classname), name=inert(name))
        if message:
            etree.SubElement(case, "failure", message=inert(message)).text = inert(text)
        elif text:
            etree.SubElement(case, "system-out").text = inert(text)
    parent.set("tests", str(len(parent)))
    parent.set("failures", str(len(parent.findall("testcase/failure"))))
    if counts:
        properties = etree.Element("properties")
        for name, count in counts.items():
            etree.SubElement(properties, "property", name=name, value=str(count))
        parent.insert(0, properties)
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True).decode()


def as_junit(summary: Summary) -> str:
    """Squashed: one case for each cause, which CI systems then list as they would a test."""
    cases = [("reports", problem, problem, "") for problem in summary.problems]
    for group in summary.groups:
        name = f"{some_of(group.tests, 1)} [{len(cases) + 1}]"
        failures = "\n".join(
            f"{test} ({target})" if target else test for test, target in group.failures
        )
        text = "\n\n".join(filter(None, (group.trace, group.reproduce, failures)))
        cases.append((summary.where(group), name, group.cause, text))
    return junit_xml(
        "wheelyard", cases or [("", summary.headline, "", "")], **asdict(summary.totals)
    )
