"""Reads JUnit XML in the shapes that real runners write."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from lxml import etree

from wheelyard.report import causes
from wheelyard.report.model import Summary
from wheelyard.report.tally import Case, Detail, Tally, shortened, test_id
from wheelyard.report.xml_stream import clean_chunks

Element = etree._Element

_WHOLE_FILE_BYTES = 4 * 2**20
_LOG_TAIL_BYTES = 16_000
_SUITES = ("testsuites", "testsuite")
_FAILED = ("failure", "error")
_RETRIED = ("flakyFailure", "flakyError", "rerunFailure", "rerunError")
_SKIPPED_VALUES = ("notrun", "disabled", "skipped", "suppressed")
_FIRST_TAG = re.compile(
    rb"(?s)<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^[>]*(?:\[.*?\])?\s*>|<([A-Za-z_][\w:.-]*)"
)
_HARMLESS_ERRORS = ("ERR_INVALID_CHAR", "ERR_INVALID_ENCODING", "WAR_UNDECLARED_ENTITY")
_NAMES = etree.XPath("descendant::testcase/@name", smart_strings=False)
_CLASSES = etree.XPath("descendant::testcase/@classname", smart_strings=False)
_COUNT = etree.XPath("count(descendant::testcase)")
_MARKED = etree.XPath("//testcase[@status!='run' or @result!='completed']")
_WHOLE_PARSER = etree.XMLParser(
    resolve_entities=False, no_network=True, remove_blank_text=True, collect_ids=False
)


@dataclass(frozen=True)
class Unit:
    """Report files whose cases may be attempts at the same tests, oldest first."""

    target: str
    files: tuple[Path, ...]
    bazel_label: str = ""


def read_unit(unit: Unit, merge_retries: bool = False, watched: Collection[str] = ()) -> Summary:
    tally = Tally(unit.target, unit.bazel_label, merge_retries, watched)
    for path in unit.files:
        try:
            _Report(
                path, tally, alone=len(unit.files) == 1, merged=merge_retries, watched=watched
            ).read()
        except OSError as error:
            tally.summary.problems.append(f"{path} cannot be read: {error.strerror}")
    summary = tally.finish()
    if not summary.reports:
        summary.by_target.clear()
    return summary


class _Report:
    def __init__(
        self, path: Path, tally: Tally, *, alone: bool, merged: bool, watched: Collection[str]
    ) -> None:
        self._path, self._tally, self._alone, self._watched = path, tally, alone, watched
        self._by_suite_name = merged or not alone
        self._superseded = path.parent.name == "test_attempts" and not alone
        self._suites: dict[Element, tuple[object, str]] = {}
        self._with_cases: set[Element] = set()
        self._unexplained: dict[Element, list[Case]] = {}
        self._serial = 0

    def read(self) -> None:
        if self._path.stat().st_size <= _WHOLE_FILE_BYTES:
            data = self._path.read_bytes()
            try:
                root = etree.fromstring(data, _WHOLE_PARSER)
            except etree.XMLSyntaxError:
                pass
            else:
                if root.tag in _SUITES:
                    self._read_whole(root, data)
                    return
        self._read_as_stream()

    def _read_whole(self, root: Element, data: bytes) -> None:
        """Plain passes are only counted: visiting each from Python would take most of the time."""
        self._tally.summary.reports += 1
        count = int(_COUNT(root))
        names = _NAMES(root)
        distinct = len(set(names))
        classes = _CLASSES(root) if distinct < count or self._watched else []
        if len(classes) == count:
            distinct = len(set(zip(classes, names, strict=False)))
        if (
            self._alone
            and distinct == len(names) == count
            and not self._is_watching(classes, names)
        ):
            parents = (child.getparent() for child in root.iter(*_FAILED, *_RETRIED, "skipped"))
            marked = (
                _MARKED(root) if b"status" in data or b"result" in data or b"\0" in data else ()
            )
            cases = [
                c
                for c in dict.fromkeys(chain(parents, marked))
                if c is not None and c.tag == "testcase"
            ]
            self._tally.counts.tests += count - len(cases)
        else:
            cases = list(root.iter("testcase"))
        for case in cases:
            self._add_case(case)
        for suite in reversed(list(root.iter(*_SUITES))):
            self._end_suite(suite)

    def _is_watching(self, classes: list[str], names: list[str]) -> bool:
        if not self._watched or len(classes) != len(names):
            return bool(self._watched)
        return any(test in self._watched for test in map(test_id, classes, names))

    def _read_as_stream(self) -> None:
        summary = self._tally.summary
        parser = etree.XMLPullParser(
            tag=("testcase", *_SUITES),
            resolve_entities=False,
            no_network=True,
            recover=True,
            huge_tree=True,
        )
        with self._path.open("rb") as stream:
            chunks = clean_chunks(stream)
            first = next(chunks, b"").lstrip()
            root = next((found[1] for found in _FIRST_TAG.finditer(first) if found[1]), b"")
            if root and not any(suite.encode().startswith(root) for suite in _SUITES):
                return  # Other XML, such as a pom.xml.
            summary.reports += 1
            last = b""
            try:
                for chunk in chain([re.sub(rb'\sxmlns="[^"]*"', b"", first)], chunks):
                    last = (last + chunk)[-4096:]
                    parser.feed(chunk)
                    self._take(parser)
                unfinished = parser.close()
            except etree.XMLSyntaxError:
                unfinished = None
        self._take(parser)
        if unfinished is not None:
            for case in list(unfinished.iter("testcase")):
                self._add_case(case)
        errors = [
            e
            for e in parser.feed_error_log.filter_from_errors()
            if e.type_name not in _HARMLESS_ERRORS
        ]
        if not root:
            summary.problems.append(f"{self._path} is {'not XML' if first else 'empty'}")
        elif not re.search(
            rb"(</%s\s*>|<%s\b[^<>]*/>)\s*(<!--.*-->\s*)?\Z" % (root, root), last, re.DOTALL
        ):
            summary.problems.append(
                f"{self._path} is cut off; the cases before the cut are counted"
            )
        elif errors:
            summary.problems.append(
                f"{self._path}:{errors[0].line} is not well formed: {errors[0].message}"
            )

    def _take(self, parser: "etree.XMLPullParser[Element]") -> None:
        for _, element in parser.read_events():
            assert isinstance(element, Element)
            if element.tag == "testcase":
                self._add_case(element)
            else:
                self._end_suite(element)
            if (parent := element.getparent()) is not None:
                if element.tag == "testcase" or element in self._with_cases:
                    self._with_cases.add(parent)
                self._with_cases.discard(element)
                element.clear()
                parent.remove(element)

    def _suite_of(self, parent: Element) -> tuple[object, str]:
        """Its key, and the runner that wrote it."""
        if parent not in self._suites:
            lineage = [parent, *parent.iterancestors()]
            names = tuple(each.get("name", "") for each in lineage)
            runner = ""
            if (
                "pytest" in names
                or "pytest tests" in names
                or self._path.name.startswith("pytest-")
            ):
                runner = "pytest"
            elif "AllTests" in names:
                runner = "gtest"
            elif len(lineage) == 1 and {"disabled", "skipped", "hostname"} <= set(parent.keys()):
                runner = "ctest"
            self._serial += 1
            self._suites[parent] = (names if self._by_suite_name else self._serial, runner)
        return self._suites[parent]

    def _add_case(self, element: Element) -> None:
        parent = element.getparent()
        assert parent is not None
        suite, runner = self._suite_of(parent)
        if runner == "pytest" and not len(element) and "name" not in element.attrib:
            self._tally.summary.problems.append(f"{self._path}: pytest was interrupted")
            return
        case = Case(
            element.get("classname", ""),
            element.get("name", ""),
            runner,
            superseded=self._superseded,
        )
        case.skipped = (
            element.get("status") in _SKIPPED_VALUES or element.get("result") in _SKIPPED_VALUES
        )
        for child in element:
            if child.tag in _FAILED:
                case.details.append(_detail(child, element))
            elif child.tag in _RETRIED:
                case.earlier_details.append(_detail(child, element))
            elif child.tag == "skipped":
                case.skipped = True
        if not case.details and element.get("status") in ("fail", "failed"):
            case.details.append(_detail(etree.Element("failure"), element))
        if case.details and _is_unexplained(case.details[0]):
            # The suite's output, which follows its cases, may say why.
            self._unexplained.setdefault(parent, []).append(case)
        self._tally.add(suite, case)

    def _end_suite(self, suite: Element) -> None:
        key, name = self._suite_of(suite)[0], suite.get("name") or self._path.name
        waiting = self._unexplained.pop(suite, [])
        own = [_detail(child, suite) for child in suite.iterchildren(*_FAILED)]
        claimed = any(
            suite.get(count, "0").strip() not in ("", "0") for count in ("failures", "errors")
        )
        if (
            claimed
            and not own
            and suite not in self._with_cases
            and next(suite.iter("testcase"), None) is None
        ):
            own = [Detail("", f"{name} counts failures, but lists no test cases", _output(suite))]
        if own:
            self._with_cases.update([suite, *suite.iterancestors()])
            self._tally.add(key, Case("", name, details=own, superseded=self._superseded))
        # One log cannot say which of several failures it explains.
        if len(waiting) == 1 and (log := _output(suite) or self._bazel_log()):
            waiting[0].details[0] = waiting[0].details[0]._replace(text=log)
        del self._suites[suite]

    def _bazel_log(self) -> str:
        if not (log := self._path.with_suffix(".log")).is_file():
            return ""
        with log.open("rb") as stream:
            stream.seek(max(0, stream.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
            return _without_preamble(shortened(stream.read().decode(errors="replace")))


def _is_unexplained(detail: Detail) -> bool:
    return causes.says_nothing(detail.message) and causes.says_nothing(detail.text)


def _detail(fault: Element, case: Element) -> Detail:
    message = shortened(fault.get("message", ""))
    text = shortened(fault.findtext("stackTrace") or fault.text or "")
    # CTest's message is only how the program ended.
    is_ctest = case.get("status") == "fail"
    is_silent = causes.says_nothing(text) and (is_ctest or causes.says_nothing(message))
    if is_silent and (output := _output(case)):
        message, text = "" if is_ctest else message, f"{output}\n{message}"
    source = fault if fault.get("file") else case
    line = source.get("line", "")
    number = (
        int(line) if line.isdecimal() and len(line) < 10 and (source is fault or not text) else 0
    )
    return Detail(
        fault.get("type", "")[:200], message, text, shortened(source.get("file", ""), 500), number
    )


def _output(element: Element) -> str:
    streams = (element.findtext(tag) or "" for tag in ("system-out", "system-err"))
    return _without_preamble("\n".join(map(shortened, streams)))


def _without_preamble(log: str) -> str:
    """Bazel's names the test, which would make each failure a cause of its own."""
    return re.sub(
        r"(?m)^(Generated test\.|exec \$\{PAGER|Executing tests from |-{70,}$).*\n?", "", log
    ).strip()
