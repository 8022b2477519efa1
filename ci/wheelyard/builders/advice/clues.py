"""What compilers, linkers and build systems print when something is missing."""

import re
from collections.abc import Iterator, Sequence

from wheelyard.toolchain.package_map import CONFIG_PROGRAM, File, Kind

_Patterns = Sequence[tuple[Kind, str]]
_NAME = r"([\w.+-]*[\w+])"
_PATH = r"([\w./+-]+)"
_OPEN, _CLOSE = "['\"`\u2018]", "['\"\u2019]"

_STOPS: _Patterns = (
    ("header", rf"fatal error: {_PATH}: No such file or directory"),
    ("header", rf"fatal error: '{_PATH}' file not found"),
    ("header", rf"ERROR: \S+ header '{_PATH}' not found"),
    ("library", rf"(?:cannot find|unable to find library) -l(?::lib)?{_NAME}"),
    ("library", rf"unable to find (?:dynamic )?system library '{_NAME}'"),
    ("library", rf"ERROR: \S+ (?:shared or static |shared |static )?library '{_NAME}' not found"),
    ("library", r"\blib([\w.+-]+?)\.so[\d.]*: cannot open shared object file"),
    ("library", r"cannot bundle a library: \S+ needs lib([\w.+-]+?)\.so"),
    ("cmake", rf"ERROR: Dependency (?:lookup for )?['\"]?{_NAME}['\"]? (?:not found|with method)"),
    ("cmake", rf"^  Could NOT find {_NAME}"),
    ("cmake", rf"Could not find a package configuration file provided by\s+\"{_NAME}\""),
    ("pkg-config", rf"required packages were not found:\s+- {_NAME}"),
    ("pkg-config", rf"Package requirements \({_NAME}[^)]*\) were not met"),
    ("pkg-config", rf"The system library `{_NAME}` required by crate"),
    ("pkg-config", rf"PackageNotFoundError: {_NAME} not found"),
    ("program", rf"ERROR: Program '{_NAME}[^']*' not found"),
    ("program", rf"command '{_NAME}' failed: No such file"),
    ("program", rf"^FileNotFoundError: .* No such file or directory: '{_NAME}'"),
    ("program", rf"ERROR: Unknown compiler\(s\): \[\['{_NAME}'"),
    ("program", rf"^make(?:\[\d+\])?: {_NAME}: (?:No such file|Command not found)"),
)
_NO_COMPILER = {
    "No CMAKE_Fortran_COMPILER": "gfortran",
    "No CMAKE_CUDA_COMPILER": "nvcc",
    "Failed to find nvcc": "nvcc",
    "can't find Rust compiler": "rustc",
    "Cargo, the Rust package manager, is not installed": "cargo",
}
_MISSES: _Patterns = (
    ("header", r"^checking (?:for )?([\w./+-]+\.h\w*)(?: usability| presence)?\.\.\. no"),
    ("header", r"Looking for (?:C\+\+ include )?([\w./+-]+\.h\w*) - not found"),
    ("header", rf"(?:Has header \"{_PATH}\" ?|Check usable header \"{_PATH}\" ?): NO"),
    ("library", rf"^checking for \w+ in -l{_NAME}\.\.\. no"),
    ("library", rf"^Library {_NAME} found: NO"),
    ("cmake", rf"^-- Could NOT find {_NAME}"),
    ("cmake", rf"^(?:Run-time d|D)ependency {_NAME} found: NO"),
    ("pkg-config", rf"(?:No package '{_NAME}' found|Package '{_NAME}',.* not found)"),
    ("program", rf": {_NAME}: (?:command )?not found"),
    ("program", rf"^Program {_NAME} found: NO"),
)
_UNDECLARED = re.compile(
    rf"error: (?:implicit declaration of function|call to undeclared function|unknown type name"
    rf"|use of undeclared identifier) {_OPEN}(\w+)"
    rf"|error: {_OPEN}(?:::|std::)?(\w+){_CLOSE} (?:undeclared|was not declared|has not been decl)"
    rf"|error: invalid use of undefined type {_OPEN}struct (\w+)"
    rf"|undefined reference to {_OPEN}(\w+)|undefined symbol: (\w+)"
)
_COMPLAINT = re.compile(
    r"(?i)not? (be )?found|n[o']t (find|locate)|unable to|missing|\binstall(ed)?\b|is required"
)
_TRACEBACK_FRAME = re.compile(r'\s+File "|\s{4}')
_LAST_LINES = 40
_NO_MODULE = re.compile(r"^ModuleNotFoundError: No module named '(\w+)", re.MULTILINE)


def stops(output: str) -> list[File]:
    """What a tool could not go on without. The build as a whole may have."""
    compilers = (File("program", name) for sign, name in _NO_COMPILER.items() if sign in output)
    return [*_found(_STOPS, output), *compilers]


def misses(output: str) -> list[File]:
    """What was looked for and not found, in the order of the looking."""
    return _found(_MISSES, output)


def _found(patterns: _Patterns, output: str) -> list[File]:
    places = (
        (match.start(), File(kind, next(filter(None, match.groups()))))
        for kind, pattern in patterns
        for match in re.finditer(pattern, output, re.MULTILINE)
    )
    return list(dict.fromkeys(file for _, file in sorted(places)))


def asked_of_pkg_config(arguments: str) -> list[File]:
    """The modules in the arguments of some calls."""
    words = re.findall(r"(?<![^\s,])[A-Za-z][\w.+-]*", arguments)
    return [File("pkg-config", word) for word in dict.fromkeys(words)]


def ending(output: str) -> list[str]:
    """The last lines, without those of tracebacks."""
    return [line for line in output.splitlines() if not _TRACEBACK_FRAME.match(line)][-_LAST_LINES:]


def complaints(output: str) -> list[str]:
    """The words with which a build script says, in its own way, that something is missing."""
    said = (line for line in ending(output) if len(line) < 300 and _COMPLAINT.search(line))
    return list(dict.fromkeys(re.findall(r"[A-Za-z][\w+-]*(?:\.h\b)?", " ".join(said))))


def named_in(words: Sequence[str]) -> Iterator[File]:
    """The words that can only be a file's name."""
    for word in words:
        if CONFIG_PROGRAM.fullmatch(word):
            yield File("program", word)
        elif word.endswith(".h"):
            yield File("header", word)
        elif re.fullmatch(r"lib(?!rar)[\w+-]+", word):
            yield File("cmake", word)


def undeclared(output: str) -> list[str]:
    return list(dict.fromkeys(n for names in _UNDECLARED.findall(output) for n in names if n))


def python_modules(output: str) -> list[str]:
    return list(dict.fromkeys(_NO_MODULE.findall(output)))
