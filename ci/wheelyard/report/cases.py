"""What one element of a JUnit report means, in each runner's way of writing it."""

import re

from lxml import etree

from wheelyard.report.grouping import Detail, shortened
from wheelyard.report.tally import Case
from wheelyard.report.words import says_nothing

Element = etree._Element

FAILED = ("failure", "error")
RETRIED = ("flakyFailure", "flakyError", "rerunFailure", "rerunError")
OUTPUT = ("system-out", "system-err")
_SKIPPED_VALUES = {"notrun", "disabled", "skipped", "suppressed"}
_FAILED_VALUES = {"fail", "failed", "failure", "error", "errored", "timeout", "crashed", "aborted"}
_CTEST_COULD_NOT_START = re.compile(
    r"Unable to find executable|Required Files Missing|Fixture dependency failed"
    r"|Missing Configuration|Failed to (?:start|change working directory)|Insufficient resources"
)


def runner_of(suite: Element, file_name: str) -> str:
    names = [each.get("name", "") for each in (suite, *suite.iterancestors())]
    if "pytest" in names or "pytest tests" in names or file_name.startswith("pytest-"):
        return "pytest"
    if "AllTests" in names:
        return "gtest"
    if len(names) == 1 and {"disabled", "skipped", "hostname"} <= set(suite.keys()):
        return "ctest"
    return ""


def read_case(element: Element, runner: str) -> Case:
    case = Case(element.get("classname", ""), element.get("name", ""), runner)
    states = {element.get("status", "").lower(), element.get("result", "").lower()}
    skip = None
    for child in element:
        if child.tag in FAILED:
            case.details.append(read_detail(child, element))
        elif child.tag in RETRIED:
            case.earlier_details.append(read_detail(child, element))
        elif child.tag == "skipped":
            skip = child.get("message", "")
    case.skipped = skip is not None or not states.isdisjoint(_SKIPPED_VALUES)
    if skip and "!mayfail" in skip:
        case.details.clear()  # Catch2 expects these failures, and does not count them.
    elif skip and "notrun" in states and _could_not_start(case, skip):
        case.details.append(Detail("", shortened(output_of(element) or skip), ""))
    elif skip and runner == "gtest" and _suite_could_not_start(element):
        case.details.append(Detail("", shortened(f"SetUpTestSuite of {case.classname} failed"), ""))
    elif not case.details and not states.isdisjoint(_FAILED_VALUES):
        case.details.append(read_detail(etree.Element("failure"), element))
    if runner == "gtest" and not case.name and (suite := element.getparent()) is not None:
        case.classname, case.name = suite.get("name", ""), "*"  # A failure outside its tests.
    if case.details:
        case.file, case.line = element.get("file", ""), number(element.get("line", ""))
    return case


def _could_not_start(case: Case, reason: str) -> bool:
    """CTest fails these, and writes "skipped". A real skip names the property that asked for it."""
    if case.runner == "ctest" and case.classname == case.name:
        return not reason.startswith(("SKIP_", "Disabled"))
    return bool(_CTEST_COULD_NOT_START.match(reason))


def _suite_could_not_start(element: Element) -> bool:
    """Up to 1.12, GoogleTest's only trace of this is a skip with no start time.

    Later releases, which write their times as "0.", also skip so when they are asked to, and so
    does --gtest_fail_fast after a failure.
    """
    return (
        element.get("timestamp", "").startswith(("1970-01-01", "1969-12-31"))
        and element.get("time") == "0"
        and element.getroottree().getroot().get("failures") == "0"
    )


def read_detail(fault: Element, owner: Element) -> Detail:
    message = shortened(fault.get("message", ""))
    text = shortened(fault.findtext("stackTrace") or fault.text or "")
    # CTest's message is only how the program ended.
    is_ctest = owner.get("status") == "fail"
    is_silent = says_nothing(text) and (is_ctest or says_nothing(message))
    if is_silent and (output := output_of(owner)):
        message, text = "" if is_ctest else message, f"{output}\n{message}"
    source = fault if fault.get("file") else owner
    line = number(source.get("line", "")) if source is fault or not text else 0
    kind, file = shortened(fault.get("type", ""), 200), shortened(source.get("file", ""), 500)
    return Detail(kind, message, text, file, line)


def number(text: str) -> int:
    text = text.strip()
    return int(text) if text.isdecimal() and len(text) < 10 else 0


def output_of(element: Element) -> str:
    return without_preamble("\n".join(shortened(element.findtext(tag) or "") for tag in OUTPUT))


def without_preamble(log: str) -> str:
    """Bazel's names the test, which would make each failure a cause of its own."""
    return re.sub(
        r"(?m)^(Generated test\.|exec \$\{PAGER|Executing tests from |-{70,}$).*\n?", "", log
    ).strip()
