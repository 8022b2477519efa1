"""The lines of a log or a trace that tell most."""

import re

from wheelyard.report.words import short_paths

_EXCEPTION = re.compile(
    r"(?m)^(?:E +)?((?:\w+\.)*[A-Z]\w*(?:Error|Exception|Exit|Interrupt|Warning|Failed)\b(?::.*)?)$"
)
_COMPLAINT = re.compile(
    r"(?im)^.*(?:\berror\b[: ]|\bfatal\b|segmentation fault|assertion.*failed|check failed|\bpanic"
    r"|undefined (?:symbol|reference)|terminate called|' failed).*$"
)
_LINTED_PLACE = re.compile(r"\.[A-Za-z]+:\d+:\d+\b")
_GO_PROGRESS = re.compile(r"(?m)^ *(?:=== (?:RUN|PAUSE|CONT|NAME) |--- FAIL: ).*\n?")
_EXCERPT_LINES, _LINE_WIDTH = 14, 240


def reason_in(text: str) -> str:
    text = _GO_PROGRESS.sub("", text)
    if marked := re.findall(r"(?m)(?:^E(?: .*)?$\n?)+", text):
        return re.sub(r"(?m)^E *", "", marked[-1])
    if raised := list(_EXCEPTION.finditer(text)):
        last = raised[-1] if "Traceback" in text else raised[0]
        more = (
            ""
            if last[1].partition(":")[2].strip()
            else text[last.end() :].strip().partition("\n\n")[0]
        )
        return f"{last[1]} {more[:500]}"
    if complaint := _COMPLAINT.search("\n".join(line[:1000] for line in text.splitlines())):
        return complaint[0]
    lines = [line for line in text.strip().splitlines() if line.strip()]
    return "\n".join(lines[-20:])


def excerpt(trace: str) -> str:
    """The telling part of one trace."""
    lines = [line.rstrip()[:_LINE_WIDTH] for line in short_paths(trace).strip("\n").splitlines()]
    lines = [line for line in lines if line]
    if len(lines) <= _EXCERPT_LINES:
        return "\n".join(lines)
    if pointed := [n for n, line in enumerate(lines) if line.startswith("> ")]:
        start = max(0, pointed[-1] - 2)
    elif "Traceback" in trace or any(line.startswith("E ") for line in lines):
        start = len(lines) - _EXCERPT_LINES
    elif any(line.lstrip().startswith("at ") for line in lines[:_EXCERPT_LINES]):
        start = 0
    else:
        signs = (_COMPLAINT.match, _LINTED_PLACE.search)
        telling = (n for shows in signs for n, line in enumerate(lines) if shows(line))
        start = max(0, min(next(telling, len(lines)) - 2, len(lines) - _EXCERPT_LINES))
    return "\n".join(lines[start : start + _EXCERPT_LINES])
