"""Finds why a test failed, in a form that is the same wherever that cause strikes."""

import re
from dataclasses import dataclass

_SAYS_NOTHING = re.compile(
    r"(?i)|(test |collection )?(fail(ed|ure)?|error)\.?|exited with error code \d+.*"
    r"|(process |test )?(exited|failed) with (exit )?(code|status):? \d+\.?"
)
_WRAPPED = re.compile(r'(?s)failed on (?:setup|teardown) with "(.*)"')
_EXCEPTION = re.compile(
    r"(?m)^(?:E +)?((?:\w+\.)*[A-Z]\w*(?:Error|Exception|Exit|Interrupt|Warning|Failed)\b(?::.*)?)$"
)
_COMPLAINT = re.compile(
    r"(?im)^.*(?:\berror\b[: ]|\bfatal\b|segmentation fault|assertion.*failed|check failed|\bpanic"
    r"|undefined (?:symbol|reference)|terminate called|' failed).*$"
)
_BARE_ASSERTION = re.compile(
    r"(?is)(?:[\w.]*Assertion\w*:?\s*)?(?:$|assert\b|expect|value of|require\b|check\b|condition"
    r"|\S+ (?:is not|!=|not found)|.{0,80} != |(?:arrays|items) are not|not equal|failed: "
    r"did not raise)"
)
_FRAMES = (
    re.compile(r'File "(?P<file>[^"\n]+)", line (?P<line>\d+)(?:,? in (?P<function>\w+))?'),
    re.compile(r"(?m)^(?P<file>[^\s:]+\.pyx?):(?P<line>\d+):(?: in (?P<function>\w+)| |$)"),
)
_DEFINITION = re.compile(r"(?m)^    (?:async )?def (\w+)")
_CRASH = re.compile(r"^Fatal Python error")
_GO_PROGRESS = re.compile(r"(?m)^ *(?:=== (?:RUN|PAUSE|CONT|NAME) |--- FAIL: ).*\n?")
_PLACE = re.compile(r"(?P<file>[\w./+-]{1,300}\.[A-Za-z]\w{0,5})(?::|, line )(?P<line>\d+)")
_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test\.\w+|tests?\.py)$")
_ROOTS = re.compile(
    r"(?<![\w.])(?:\.\.)?/[^\s\"':]{0,400}?(?:/(?:site|dist)-packages/|\.runfiles/[^/\s]+/|/execroot/[^/\s]+/"
    r"|/lib/python3\.\d+t?/(?!site-|dist-)|/wheelyard-run-\w+/[^/\s]+/(?:src|tested)/)"
)
_TEMPORARY = re.compile(
    r"(?<![\w./])(?:/private)?/(?:tmp|var/tmp|var/folders|dev/shm)/[^\s\"':,)\]]+"
)
_NOISE = [
    (re.compile(pattern), mark)
    for pattern, mark in (
        (r"\b0x[0-9a-fA-F]{9,}\b|(?<=\w@)[0-9a-f]{6,8}\b", "0x…"),
        # A shorter one may be an error code, unless it is called an address.
        (r"(?i)(@ ?|\b(?:at|address|addr|pointer|ptr|object)[ =:]{1,2})0x[0-9a-f]+\b", r"\1<n>"),
        (r"\b[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b", "<id>"),
        (r"\b(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{12,}\b", "<id>"),
        (r"\b(\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d:\d\d([.,]\d+)?(Z|[+-]\d\d:?\d\d)?", "<time>"),
        (r"\b\d+(\.\d+)? ?(ns|us|µs|ms|s|secs?|seconds?|milliseconds?|minutes?)\b", "<time>"),
        (
            r"(?i)\b((?:pid|tid|thread|process|worker|port"
            r"|(?:request|job|run|task|session|trace|transaction)[_ -]?id)"
            r"[ =:#'-]{1,3})(?:gw)?\d+\b",
            r"\1<n>",
        ),
        # Other small ids, such as a type's, are often what tells two causes apart.
        (r"(?i)((?:\b|_)id[ =:#'-]{1,3})\d{3,}\b", r"\1<n>"),
        (r"\b(localhost|127\.0\.0\.1):\d{4,5}\b", r"\1:<n>"),
        # An address in decimal, as from Python's id().
        (r"\b(9[34]|1[2-4]\d)\d{12}\b", "<id>"),
        (r"==\d+==", "==<n>=="),
        (r"\.cpython-\d+t?-\w+-linux-gnu\.so", ".so"),
        (r"\btmp(?=[a-z_]*\d)[a-z0-9_]{8}\b", "<tmp>"),
    )
]
_EXCERPT_LINES, _LINE_WIDTH, _KEY_LENGTH = 14, 240, 4000


@dataclass(frozen=True)
class Cause:
    key: str
    """Empty when nothing says why: such failures are never merged."""
    headline: str
    file: str
    line: int


def says_nothing(message: str) -> bool:
    return bool(_SAYS_NOTHING.fullmatch(message.strip()))


def short_paths(text: str) -> str:
    return _ROOTS.sub("", text) if "/" in text else text


def normalise(text: str) -> str:
    text = _TEMPORARY.sub(_temporary, short_paths(text))
    for pattern, mark in _NOISE:
        text = pattern.sub(mark, text)
    return " ".join(text.split())


def _temporary(path: re.Match[str]) -> str:
    """A file's own name tells causes apart. The folders around it are chance."""
    *folders, name = path[0].split("/")
    is_plain = "." in name or not any(map(str.isdigit, name))
    is_chosen = len(folders) > 2 and is_plain and not name.startswith("tmp")
    return f"<tmp>/{name}" if is_chosen else "<tmp>"


def cause_of(kind: str, message: str, text: str, *, parametrised: bool = False) -> Cause:
    """`kind` is the `type` attribute."""
    if wrapped := _WRAPPED.fullmatch(message.strip()):
        message = wrapped[1]
    file, line, function = _place(f"{message}\n{text}")
    reason = _reason_in(text) if says_nothing(message) else message
    if not reason.strip():
        return Cause("", message.strip() or kind or "failed with no message", file, line)
    # pytest's account of where each value came from differs from test to test.
    reason = re.sub(r"(?m)^ *\+ +(where|and) .*$", "", reason[:_KEY_LENGTH])
    if re.search(r"Error|Exception", kind) and kind.rpartition(".")[2] not in reason:
        reason = f"{kind}: {reason}"
    key = headline = normalise(reason)
    is_assertion = bool(_BARE_ASSERTION.match(headline))
    if is_assertion and parametrised and _TEST_FILE.search(file):
        # Its values follow the parameters.
        key = f"the assertion at {normalise(file)}:{line}"
    elif is_assertion or _CRASH.search(headline):
        # `assert False` in two places is two causes.
        key += f" at {normalise(file)}:{line}" if file else f" in {normalise(text[:_KEY_LENGTH])}"
    elif function is not None and not _TEST_FILE.search(file):
        # Not the line, which differs between Pythons in the standard library.
        key += f" in {normalise(file)} {function}"
    return Cause(key, headline[:_LINE_WIDTH], file, line)


def _reason_in(text: str) -> str:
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


def _place(text: str) -> tuple[str, int, str | None]:
    """The innermost frame's file, line and, if it is Python's, function."""
    frames = [found for pattern in _FRAMES for found in pattern.finditer(text)]
    frames = [found for found in frames if not found["file"].startswith("<")]
    if frames:
        # Tracebacks end with the innermost frame, and faulthandler's dumps begin with it.
        crashed = text.find("Current thread")
        dumped = [found for found in frames if 0 <= crashed < found.start()]
        found = dumped[0] if dumped else max(frames, key=lambda each: each.start())
        # pytest's long form shows the function's source in place of its name.
        function = found["function"] or "".join(_DEFINITION.findall(text[: found.start()])[-1:])
        return short_paths(found["file"]), int(found["line"][:9]), function
    if first := _PLACE.search(text[:_KEY_LENGTH]):
        return short_paths(first["file"]), int(first["line"][:9]), None
    return "", 0, None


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
        complaints = (n for n, line in enumerate(lines) if _COMPLAINT.match(line))
        start = max(0, min(next(complaints, len(lines)) - 2, len(lines) - _EXCERPT_LINES))
    return "\n".join(lines[start : start + _EXCERPT_LINES])
