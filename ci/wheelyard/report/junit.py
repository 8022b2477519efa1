"""Reads JUnit XML of any size, a piece at a time."""

import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

from lxml import etree

from wheelyard.report import cases
from wheelyard.report.cases import FAILED, OUTPUT, RETRIED, Element
from wheelyard.report.grouping import Detail, shortened
from wheelyard.report.model import Summary
from wheelyard.report.tally import WINDOW, Case, Tally, test_id
from wheelyard.report.words import says_nothing
from wheelyard.report.xml_stream import clean_chunks
from wheelyard.system.units import counted

_HEAD_BYTES = _TAIL_BYTES = 4096
_LOG_TAIL_BYTES = 16_000
_SUITES = ("testsuites", "testsuite")
_FIRST_TAG = re.compile(
    rb"(?s)<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^[>]*(?:\[.*?\])?\s*>|<([A-Za-z_][\w:.-]*)"
)
_PARSING: dict[str, Any] = {
    "resolve_entities": False,
    "no_network": True,
    "recover": True,
    "huge_tree": True,
    "remove_blank_text": True,
    "collect_ids": False,
}
_HARMLESS_ERRORS = ("ERR_INVALID_CHAR", "ERR_INVALID_ENCODING", "WAR_UNDECLARED_ENTITY")
_NAMES = etree.XPath("descendant::testcase/@name", smart_strings=False)
_CLASSES = etree.XPath("descendant::testcase/@classname", smart_strings=False)
_COUNT = etree.XPath("count(descendant::testcase)")
_MARKED = etree.XPath("descendant::testcase[@status!='run' or @result!='completed']")


@dataclass(frozen=True)
class Unit:
    """Report files whose cases may be attempts at the same tests, oldest first."""

    target: str
    files: tuple[Path, ...]
    bazel_label: str = ""
    named: frozenset[Path] = frozenset()
    """Those that were asked for by name, and so must be reports."""


def read_unit(unit: Unit, summary: Summary, merge_retries: bool, watched: Collection[str]) -> None:
    """Adds to `summary`, with the tests among `watched` that passed."""
    reports_before = summary.reports
    tally = Tally(summary, unit.target, unit.bazel_label, merge_retries, watched)
    for path in unit.files:
        report = _Report(
            path, tally, alone=len(unit.files) == 1, merged=merge_retries, watched=watched
        )
        try:
            report.read(named=path in unit.named)
        except OSError as error:
            summary.problems.append(f"{path} cannot be read: {error.strerror}")
    if summary.reports > reports_before:
        tally.finish()


@dataclass
class _Suite:
    """A suite whose end has not been read yet."""

    element: Element
    key: object
    runner: str
    recent: dict[tuple[str, str], bool] = field(default_factory=dict)
    """Its latest tests, each with whether it was only counted as a pass."""
    own: list[Element] = field(default_factory=list)
    """Its own failures and output, from among the cases that have been let go."""
    unexplained: list[Case] = field(default_factory=list)
    shows_a_failure: bool = False
    retries: int = 0


class _Report:
    def __init__(
        self, path: Path, tally: Tally, *, alone: bool, merged: bool, watched: Collection[str]
    ) -> None:
        self._path, self._tally, self._watched = path, tally, watched
        self._has_retries = merged or not alone
        self._superseded = not alone and path.parent.name == "test_attempts"
        self._open: list[_Suite] = []
        self._has_states = False

    def read(self, *, named: bool) -> None:
        summary = self._tally.summary
        with self._path.open("rb", buffering=0) as stream:
            chunks = clean_chunks(stream)
            first = next(chunks, b"").lstrip()
            root = next((found for found in _FIRST_TAG.finditer(first) if found[1]), None)
            if root and root[1].decode() not in _SUITES and root.end() < len(first):
                if named:  # In a folder, other XML such as a pom.xml is to be expected.
                    tag = root[1].decode()
                    summary.problems.append(f"{self._path} is not JUnit XML: its root is <{tag}>")
                return
            if root and b"xmlns=" in first[: root.end() + _HEAD_BYTES]:
                first = re.sub(rb"""\sxmlns=("[^"]*"|'[^']*')""", b"", first)
            problem = self._parse(chain([first], chunks), root[1] if root else b"")
        summary.reports += 1
        if not root:
            problem = " is not XML" if first else " is empty"
        if problem:
            summary.problems.append(f"{self._path}{problem}")

    def _parse(self, chunks: Iterable[bytes], root: bytes) -> str:
        """Returns what is wrong with the XML."""
        chunks = filter(None, chunks)
        first = list(islice(chunks, 2))
        if len(first) == 1 and _ends_with_the_root(first[0], root):
            return self._parse_at_once(first[0])
        return self._parse_in_pieces(chain(first, chunks), root)

    def _parse_at_once(self, text: bytes) -> str:
        """With no events to report, lxml takes two fifths less time."""
        parser = etree.XMLParser(**_PARSING)
        self._has_states = _mentions_a_state(text)
        with suppress(etree.XMLSyntaxError):
            parser.feed(text)
            if (root := parser.close()) is not None:
                self._follow(list(root.iter(*_SUITES)))
        self._end_all()
        return _first_error(parser)

    def _parse_in_pieces(self, chunks: Iterable[bytes], root: bytes) -> str:
        # Ends would cost a fifth more, and what follows a suite shows its end.
        parser = etree.XMLPullParser(("start",), tag=_SUITES, **_PARSING)
        tail = b""
        with suppress(etree.XMLSyntaxError):
            for chunk in chunks:
                while self._open and self._open[-1].element.getnext() is not None:
                    self._end(self._open.pop())
                if self._open:
                    self._let_go(self._open[-1])
                tail = tail[-_TAIL_BYTES:] + chunk
                self._has_states = self._has_states or _mentions_a_state(tail)
                parser.feed(chunk)
                self._follow(_started(parser))
            parser.close()
        self._follow(_started(parser))
        is_whole = _ends_with_the_root(tail, root)
        if self._open and not is_whole:
            _drop_unfinished_pass(self._open[-1].element, tail)
        self._end_all()
        if not is_whole:
            return " is cut off; the cases before the cut are counted"
        return _first_error(parser)

    def _end_all(self) -> None:
        while self._open:
            self._end(self._open.pop())

    def _follow(self, started: Iterable[Element]) -> None:
        for element in started:
            lineage = [element, *element.iterancestors()]
            while self._open and self._open[-1].element not in lineage:
                self._end(self._open.pop())
            key = tuple(each.get("name", "") for each in lineage) if self._has_retries else object()
            self._open.append(_Suite(element, key, cases.runner_of(element, self._path.name)))

    def _let_go(self, suite: _Suite) -> None:
        """Takes all but the last child, which the parser may still be filling."""
        if len(suite.element) > 1:
            last = suite.element[-1]
            self._take_cases(suite, unfinished=list(last.iter("testcase")))
            own = suite.element.iterchildren(*FAILED, *OUTPUT)
            suite.own += [each for each in own if each is not last]
            del suite.element[:-1]
        if len(suite.recent) > 2 * WINDOW:
            suite.recent = dict(islice(suite.recent.items(), WINDOW, None))

    def _take_cases(self, suite: _Suite, unfinished: list[Element] | None = None) -> None:
        """Plain passes are only counted: visiting each from Python would take most of the time."""
        element, found = suite.element, int(_COUNT(suite.element))
        if not (count := found - len(unfinished or ())):
            return
        if self._note_distinct(suite, found, count, is_last=unfinished is None):
            parents = (child.getparent() for child in element.iter(*FAILED, *RETRIED, "skipped"))
            marked = dict.fromkeys(chain(parents, _MARKED(element) if self._has_states else ()))
            visited = [
                each
                for each in marked
                if each is not None and each.tag == "testcase" and each not in (unfinished or ())
            ]
            self._tally.counts.tests += count - len(visited)
            for each in visited:
                self._add(suite, each)
            return
        for each in list(islice(element.iter("testcase"), count)):
            identity = each.get("classname", ""), each.get("name", "")
            if suite.recent.get(identity):
                self._tally.counts.tests -= 1
                self._tally.add(suite.key, Case(*identity, suite.runner))
            self._add(suite, each)

    def _note_distinct(self, suite: _Suite, found: int, count: int, *, is_last: bool) -> bool:
        """Notes the first `count` cases, if none of them can be another attempt at a test."""
        names = _NAMES(suite.element)
        if self._has_retries or len(names) != found:
            return False
        if is_last and not suite.recent and not self._watched and len(set(names)) == found:
            return True
        classes = _CLASSES(suite.element) or [""] * found
        if len(classes) != found:
            return False
        tests = dict.fromkeys(zip(classes, names[:count], strict=False), True)
        if len(tests) < count or not suite.recent.keys().isdisjoint(tests):
            return False
        if self._watched and any(test_id(*test) in self._watched for test in tests):
            return False
        suite.recent |= tests
        return True

    def _add(self, suite: _Suite, element: Element) -> None:
        if suite.runner == "pytest" and not len(element) and "name" not in element.attrib:
            self._tally.summary.problems.append(f"{self._path}: pytest was interrupted")
            return
        case = cases.read_case(element, suite.runner)
        case.superseded = self._superseded
        suite.recent[case.classname, case.name] = False
        suite.retries += len(case.earlier_details)
        if case.details:
            suite.shows_a_failure = True
            if says_nothing(case.details[0].message) and says_nothing(case.details[0].text):
                # The suite's output, which follows its cases, may say why.
                suite.unexplained.append(case)
        self._tally.add(suite.key, case)

    def _end(self, suite: _Suite) -> None:
        self._take_cases(suite)
        element = suite.element
        element[:0] = suite.own
        name = element.get("name") or self._path.name
        own = [cases.read_detail(child, element) for child in element.iterchildren(*FAILED)]
        claimed = sum(cases.number(element.get(count, "")) for count in ("failures", "errors"))
        if claimed > suite.retries and not own and not suite.shows_a_failure:
            message = f"{name} counts {counted(claimed, 'failure')} that no test case shows"
            own = [Detail("", shortened(message), cases.output_of(element))]
        if own:
            self._tally.add(suite.key, Case("", name, details=own, superseded=self._superseded))
        # One log cannot say which of several failures it explains.
        if len(suite.unexplained) == 1 and (log := cases.output_of(element) or self._bazel_log()):
            details = suite.unexplained[0].details
            details[0] = details[0]._replace(text=log)
        if self._open:
            self._open[-1].shows_a_failure |= suite.shows_a_failure or bool(own)
            self._open[-1].retries += suite.retries
        element.clear(keep_tail=True)

    def _bazel_log(self) -> str:
        if not (log := self._path.with_suffix(".log")).is_file():
            return ""
        with log.open("rb") as stream:
            stream.seek(max(0, stream.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
            return cases.without_preamble(shortened(stream.read().decode(errors="replace")))


def _started(parser: "etree.XMLPullParser[Element]") -> list[Element]:
    return [element for _, element in parser.read_events() if isinstance(element, Element)]


def _mentions_a_state(text: bytes) -> bool:
    return b"status" in text or b"result" in text


def _first_error(parser: "etree.XMLParser[Element]") -> str:
    for error in parser.feed_error_log.filter_from_errors():
        if error.type_name not in _HARMLESS_ERRORS:
            return f":{error.line} is not well formed: {error.message}"
    return ""


def _drop_unfinished_pass(suite: Element, tail: bytes) -> None:
    """The case that the cut runs through may have been about to fail."""
    is_finished = re.match(rb"(?s)[^>]*/>|.*</testcase", tail.rpartition(b"<testcase")[2])
    last = suite[-1] if len(suite) else suite
    if last.tag == "testcase" and not is_finished and not any(c.tag in FAILED for c in last):
        suite.remove(last)


def _ends_with_the_root(tail: bytes, root: bytes) -> bool:
    if tail[-100:].rstrip().endswith(b"</%s>" % root):
        return True
    ending = rb"(</%s\s*>|<%s\b[^<>]*/>)\s*(<!--.*-->\s*)?\Z" % (root, root)
    return bool(re.search(ending, tail[-_TAIL_BYTES:], re.DOTALL))
