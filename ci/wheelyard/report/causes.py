"""Finds why a test failed, from where the failure came from and from its words.

A cause has up to two keys, and failures that share either are one group. One names a line, so that
a line that fails for many values is one cause. The other holds words that are telling enough to
mean the same bug wherever they appear.
"""

import builtins
import re
from typing import NamedTuple

from wheelyard.report import tracebacks
from wheelyard.report.excerpts import reason_in
from wheelyard.report.tracebacks import Frame, Traceback
from wheelyard.report.words import (
    is_common,
    names_what_is_missing,
    normalise,
    same_everywhere,
    says_nothing,
    shape,
    short_paths,
)

_WRAPPED = re.compile(r'(?s)failed on (?:setup|teardown) with "(.*?)"?')
_BARE_ASSERTION = re.compile(
    r"(?is)(?:[\w.]*Assertion\w*:?\s*)?(?:$|assert\b|expect|value of|require\b|check\b|condition"
    r"|\S+ (?:is not|!=|not found)|.{0,80} != |(?:arrays|items) are not|not equal|failed: "
    r"did not raise)"
)
_PLACE = re.compile(r"(?P<file>[\w./+-]{1,300}\.[A-Za-z]\w{0,5})(?::|, line )(?P<line>\d+)")
_EXCEPTION_TYPE = re.compile(r"(?:[\w<>]+\.)*([A-Z]\w*)(?:: |:?$)")
_SPELLS_IT_OUT = re.compile(r"""['"]|\($""")
_CALL = re.compile(r"(?<![\w.])([A-Za-z_][\w.]*)\(")
_ONLY_COMPARES = re.compile(r"(?i)assert|fail|approx|close|equal|^(?:np|numpy|math)\.")
_GOOGLETEST = re.compile(
    r"(?s)(?:\A|\n(?=[^\n]*: Failure\n))(?:(?P<file>[^\n:]+\.\w+):(?P<line>\d{1,9})|unknown file)"
    r"(?:: Failure)?\n(?P<said>.*?)"
    r"(?:\nGoogle Test trace:\n(?P<trace>.*?))?(?:\n\[  FAILED|\n[^\n]*: Failure\n|\Z)"
)
_GOOGLETEST_OPERANDS = re.compile(
    r"these values:\n  (.*)\n(?:    .*\n)*  (.*)|Expected: \((.*)\) \S+ \((.*)\), actual"
    r"|difference between (.*) and (.*) is|Value of: (.*)"
)
_VARIABLE = re.compile(r"(?!(?:true|false|nullptr|k[A-Z]\w*)$)\*?[a-z_]\w*(?:(?:\.|->|\[).*)?")
_HEADLINE_LENGTH, _KEY_LENGTH = 240, 4000


class Test(NamedTuple):
    """The test that failed, as far as that bears on the cause."""

    family: str = ""
    """Its id without parameters."""
    parameters: str = ""
    file: str = ""
    line: int = 0
    is_googletest: bool = False


class Cause(NamedTuple):
    headline: str
    file: str
    line: int
    by_words: str = ""
    by_place: str = ""
    marks: tuple[str, ...] = ()
    """For a baseline: what stays the same when lines move."""

    @property
    def key(self) -> str:
        """Empty when nothing says why: such failures are never merged."""
        return self.by_words or self.by_place


_SOME_TEST = Test()


def cause_of(kind: str, message: str, text: str, test: Test = _SOME_TEST) -> Cause:
    """`kind` is the `type` attribute."""
    if wrapped := _WRAPPED.fullmatch(message.strip()):
        # A missing fixture's message begins with the test's source.
        message = "" if wrapped[1].startswith("file ") else wrapped[1]
    whole = text if message.strip() in text else f"{message}\n{text}"
    if (test.is_googletest or ": Failure\n" in whole) and (found := _GOOGLETEST.search(whole)):
        return _from_googletest(found, test)
    traceback = tracebacks.read(whole)
    if traceback.root:
        kind, message, text = "", "", traceback.root
    reason = reason_in(text) if says_nothing(message) else message
    # pytest's account of where each value came from differs from test to test.
    reason = re.sub(r"(?m)^ *\+ +(where|and) .*$", "", reason[:_KEY_LENGTH])
    if reason and re.search(r"Error|Exception", kind) and kind.rpartition(".")[2] not in reason:
        reason = f"{kind}: {reason}"
    words = normalise(reason)
    if words and traceback.frames:
        return _from_python(words, traceback, test)
    first = _PLACE.search(whole[:_KEY_LENGTH])
    file, line = (short_paths(first["file"]), int(first["line"][:9])) if first else ("", 0)
    if not words:
        return Cause(message.strip() or kind or "failed with no message", file, line)
    place = f"{same_everywhere(file)}:{line}"
    by_words = words
    if words.startswith("[XPASS(strict)]"):
        by_words += f" in {test.family}"
    elif _BARE_ASSERTION.match(words) or (file and is_common(words)):
        # `assert False` in two places is two causes.
        by_words += f" at {place}" if file else f" in {normalise(text[:_KEY_LENGTH])}"
    by_place = f"{test.family} {place} {shape(words, test.parameters)}" if test.parameters else ""
    marks = (words.replace(place, same_everywhere(file)), by_place or by_words)
    return Cause(words[:_HEADLINE_LENGTH], file, line, by_words, by_place, marks)


def _from_python(words: str, traceback: Traceback, test: Test) -> Cause:
    frames = traceback.own_frames
    frame = frames[-1]
    typed = _EXCEPTION_TYPE.match(words)
    kind, said = (typed[1], words[typed.end() :]) if typed else ("", words)
    is_assertion = kind == "Failed" or "Assertion" in kind or words.startswith("assert ")
    file, by_words, form = same_everywhere(frame.file), "", ""
    if is_assertion:
        kind = "AssertionError"
        if (blamed := _past_helpers(frames)) is not frame and re.search(r"\d|'", said):
            by_words = f"{words} at {file}:{frame.line}"
        frame = blamed
    elif not (frame.raises and _SPELLS_IT_OUT.search(frame.statement)):
        # The line does not spell its message out, so it may fail in several ways.
        form = shape(said, test.parameters)
        if _is_telling(words, frame, from_a_library=frame is not traceback.frames[-1]):
            anywhere = frame.is_test_code or names_what_is_missing(words)
            by_words = words if anywhere else f"{words} in {file} {frame.function}"
    where = f"{kind} in {same_everywhere(frame.file)}"
    by_place = f"{where}:{frame.line} {form}"
    marks = [
        f"{where} {frame.statement} {form}" if frame.statement else f"{by_place} {shape(said)}"
    ]
    if not (is_assertion and frame.statement):
        marks.append(by_words or f"{where} {frame.function} {said}")
    return Cause(words[:_HEADLINE_LENGTH], frame.file, frame.line, by_words, by_place, tuple(marks))


def _is_telling(words: str, frame: Frame, *, from_a_library: bool) -> bool:
    if frame.raises or is_common(words) or words.startswith("Fatal Python error"):
        return False
    return not from_a_library or names_what_is_missing(words) or bool(re.search("['/]", words))


def _past_helpers(frames: list[Frame]) -> Frame:
    """A helper that only compares what it is given says nothing. The line that called it does."""
    *callers, frame = frames
    helper = ""
    while callers and callers[-1].is_test_code and _only_compares(frame, helper):
        helper, frame = frame.function, callers.pop()
    return frame


def _only_compares(frame: Frame, helper: str) -> bool:
    if not frame.is_test_code or not frame.statement or frame.arguments in ("", "self"):
        return False
    given = {helper, *re.findall(r"\w+", frame.arguments or ""), *vars(builtins)} - {"self"}
    return all(
        _ONLY_COMPARES.search(call) or call.removeprefix("self.").partition(".")[0] in given
        for call in _CALL.findall(frame.statement)
    )


def _from_googletest(found: re.Match[str], test: Test) -> Cause:
    said = found["said"][:_KEY_LENGTH]
    words = normalise(said)
    if not found["file"]:
        description = words.partition('"')[2].rpartition('"')[0]
        # A fixture's code is the same for the whole suite.
        owner = test.family if words.endswith("test body.") else test.family.rpartition(".")[0]
        by_place = f"{owner} {shape(description)}"
        by_words = "" if is_common(words) else words.partition('" thrown in ')[0]
        return Cause(words[:_HEADLINE_LENGTH], "", 0, by_words, by_place, (words, by_place))
    file, line = short_paths(found["file"]), int(found["line"])
    by_words, by_place = "", f"{same_everywhere(file)}:{line}"
    operands = [each for pair in _GOOGLETEST_OPERANDS.findall(said)[:1] for each in pair if each]
    is_outside = test.line and (found["file"] != test.file or line < test.line)
    if is_outside and operands and all(map(_VARIABLE.fullmatch, operands)):
        # As in _past_helpers. SCOPED_TRACE names the caller, and otherwise the test stands for it.
        callers = re.findall(r"(?m)^(\S+:\d+):", found["trace"] or "")
        by_words = "" if callers else f"{words} at {by_place}"
        by_place += f" from {normalise(callers[-1]) if callers else test.family}"
    mark = f"{same_everywhere(file)} {operands or words}"
    return Cause(
        f"{file}:{line} {words}"[:_HEADLINE_LENGTH], file, line, by_words, by_place, (mark,)
    )
