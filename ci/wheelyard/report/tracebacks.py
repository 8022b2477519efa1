"""Reads Python's and pytest's tracebacks: the frames, and the root of a chain."""

import re
from functools import lru_cache
from typing import NamedTuple

from wheelyard.report.words import short_paths

_CHAINED = re.compile(
    r"(?m)^(?:E +)?(The above exception was the direct cause|During handling of the above) .*$"
)
_FRAME = re.compile(
    r'File "(?P<path>[^"\n]+)", line (?P<line>\d+)(?:,? in (?P<function>\S+))?'
    r"|^(?P<pytest_path>[^\s:]+\.pyx?):(?P<pytest_line>\d+)"
    r"(?:: in (?P<pytest_function>\S+)|: |:?$)",
    re.MULTILINE,
)
_CAPTURED = re.compile(r"(?m)^-+ Captured ")
_DEFINITION = re.compile(r"(?m)(?:^[ >]   |\A)(?:async )?def (\w+)\(([^)]*)")
_POINTED_AT = re.compile(r"(?m)^> +(.*(?:\n {8,}[^\s^].*)*)")
_SOURCE_BELOW = re.compile(r'.*\n(?:E  | +\|)? {4,}(?!File ")(\S.*)')
_STANDARD = re.compile(
    r"/lib(?:64)?/(?:python|pypy)3\.\d+t?/(?!site-|dist-)|^<|/(?:_pytest|pluggy)/"
)
_INSTALLED = re.compile(r"/(?:site|dist)-packages/")
_TEST_CODE = re.compile(
    r"(^|/)(tests?/|_?testing/|(test_[^/]*|[^/]*_test|tests?|conftest|helpers?)\.py$)"
)


class _Location(NamedTuple):
    file: str
    is_test_code: bool
    is_standard: bool
    is_installed: bool


@lru_cache(maxsize=1024)
def _located(path: str) -> _Location:
    path = path.replace("\\", "/")
    file = short_paths(path)
    found = _TEST_CODE.search(file), _STANDARD.search(path), _INSTALLED.search(path)
    return _Location(file, *map(bool, found))


class Frame(NamedTuple):
    path: str
    line: int
    function: str = ""
    statement: str = ""
    """As far as the traceback shows it."""
    arguments: str | None = None

    @property
    def file(self) -> str:
        return _located(self.path).file

    @property
    def is_test_code(self) -> bool:
        return _located(self.path).is_test_code

    @property
    def raises(self) -> bool:
        return bool(re.search(r"(?:^|: )raise\b", self.statement))


class Traceback(NamedTuple):
    frames: list[Frame]
    """From the test down to where the root exception was raised."""
    root: str
    """The root exception's part of the text, if another exception wraps it."""

    @property
    def own_frames(self) -> list[Frame]:
        """Without the libraries that the code under test calls, which any bug can upset."""
        frames = [frame for frame in self.frames if not _located(frame.path).is_standard]
        tested = next((f.file.partition("/")[0] for f in frames if not f.is_test_code), "")
        own = [
            frame
            for frame in frames
            if not _located(frame.path).is_installed
            or frame.is_test_code
            or frame.file.partition("/")[0] == tested
        ]
        return own or self.frames


def read(text: str) -> Traceback:
    text = _CAPTURED.split(text, maxsplit=1)[0] if " Captured " in text else text
    if "Current thread" in text and (dumped := _frames(text[text.index("Current thread") :])):
        return Traceback(dumped[:1], "")  # faulthandler begins with the innermost frame.
    parts = _CHAINED.split(text) if "above exception" in text else [text]
    link = _frames(parts.pop())
    frames, root = list(link), ""
    while parts:
        joint, earlier = parts.pop(), parts.pop()
        # A handler that raises passes its exception on. One that fails has a bug of its own.
        if joint.startswith("During") and not _passes_on(link, _frames(earlier)):
            break
        link, root = _frames(earlier), earlier
        frames += link
    return Traceback(frames, root)


def _passes_on(later: list[Frame], earlier: list[Frame]) -> bool:
    if not later or not earlier:
        return False
    last, handler = later[-1], earlier[0]
    return last.raises and (last.path, last.function) == (handler.path, handler.function)


def _frames(text: str) -> list[Frame]:
    frames, start = [], 0
    for found in _FRAME.finditer(text):
        path = found["path"] or found["pytest_path"]
        line = int((found["line"] or found["pytest_line"])[:9])
        function = found["function"] or found["pytest_function"]
        if function or found["path"]:
            below = _SOURCE_BELOW.match(text, found.end())
            frames.append(Frame(path, line, function or "", below[1] if below else ""))
        else:
            # pytest's long form shows the function's source, and then says where it is.
            source = text[start : found.start()]
            function, arguments = next(reversed(_DEFINITION.findall(source)), ("", None))
            statement = " ".join("".join(_POINTED_AT.findall(source)[-1:]).split())
            frames.append(Frame(path, line, function, statement, arguments))
        start = found.end()
    return frames
