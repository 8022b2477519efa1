"""One call of cibuildwheel in a repository's CI, and how to find it in a script."""

import itertools
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml
from packaging.version import Version

from wheelyard.onboarding.existing.expressions import UNKNOWN_TEXT

MAX_BYTES = 2**20
UPLOAD = re.compile(r"gh-action-pypi-publish|twine upload|\b(uv|hatch|pdm|poetry|flit) publish\b")
_PROGRAM = re.compile(r"cibuildwheel(\[\w+\])?((==|@)\S+)?")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*", re.ASCII | re.DOTALL)
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\})")
_SETTING_OPTIONS = {"--platform": "CIBW_PLATFORM", "--enable": "CIBW_ENABLE"}
_OPTIONS = (*_SETTING_OPTIONS, "--archs", "--only", "--config-file", "--output-dir")
_BUILDS_NOTHING = {
    "install",
    "add",
    "echo",
    "import",
    "--print-build-identifiers",
    "--help",
    "--version",
}


@dataclass(frozen=True)
class Call:
    where: str = ""
    """The file and the job. Empty for cibuildwheel as someone would run it by hand."""
    labels: tuple[str, ...] = ()
    """The runner's. Empty if they cannot be known."""
    env: Mapping[str, str] = field(default_factory=dict)
    folder: str = "."
    """Where it starts, from the top of the repository."""
    package: str = "."
    config_file: str = ""
    only: str = ""
    version: str = ""
    """Of the cibuildwheel that it pins."""
    set_up: tuple[str, ...] = ()
    """Other steps of its job that run the repository's scripts."""
    on_release: bool = False
    on_pull_request: bool = False
    keeps_wheels: bool = True

    @property
    def major(self) -> int | None:
        return int(self.version.split(".")[0]) if self.version else None


@dataclass(frozen=True)
class Existing:
    calls: list[Call] = field(default_factory=list)
    uploaders: list[str] = field(default_factory=list)
    """The files that upload to an index."""
    unread: list[str] = field(default_factory=list)


class _Loader(yaml.SafeLoader):
    """`on` stays a word, and 3.10 a text."""


_Loader.yaml_implicit_resolvers = {
    first: [(tag, form) for tag, form in found if tag.endswith((":null", ":merge"))]
    for first, found in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
_Loader.add_implicit_resolver("tag:yaml.org,2002:bool", re.compile("(true|false)$"), "tf")
_Loader.add_constructor("!reference", lambda loader, node: None)


def load(data: str | bytes) -> dict[str, Any]:
    """The ValueError says why it cannot be read."""
    if len(data) > MAX_BYTES:
        raise ValueError(f"it is over the limit of {MAX_BYTES >> 20} MiB")
    try:
        return table(yaml.load(data, _Loader))
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(" ".join(str(error).split())[:200]) from None


def text_in(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        return stream.read(MAX_BYTES + 1)


def table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def pinned_version(text: str) -> str:
    """A hash names its version in the comment beside it."""
    found = re.findall(
        r"cibuildwheel(?:\[\w+\])?(?:[=~]=|@v|@[0-9a-f]{40} *# *v?)(\d+(?:\.\d+)+)", text
    )
    return str(max(found, key=Version, default=""))


def commands(script: str) -> Iterator[list[str]]:
    """The words of each command that is not indented, as one inside an `if` would be."""
    for line in re.sub(r"\\\n\s*", " ", script).splitlines():
        words = shlex.shlex(line, posix=True, punctuation_chars=";&|>")
        words.whitespace_split = True
        command: list[str] = []
        try:
            for word in () if line[:1].isspace() and "cibuildwheel" not in line else words:
                if word in ("&&", ";", "||", "|"):
                    yield command
                    command = []
                else:
                    command.append(word)
        except ValueError:
            continue
        yield command


def substituted(text: str, env: Mapping[str, str]) -> str:
    if re.search(r"\$\(|`", text):
        return UNKNOWN_TEXT
    return _VARIABLE.sub(lambda found: env.get(found[1] or found[2], UNKNOWN_TEXT), text)


def assignments(words: list[str], env: Mapping[str, str]) -> dict[str, str]:
    pairs = (word.split("=", 1) for word in words if _ASSIGNMENT.fullmatch(word))
    return {name: substituted(value, env) for name, value in pairs}


def calls_in(script: str, base: Call) -> Iterator[Call]:
    for words in commands(script):
        if words[:1] == ["export"]:
            base = replace(base, env={**base.env, **assignments(words, base.env)})
        elif words[:1] == ["cd"] and len(words) == 2:
            base = replace(base, folder=str(Path(base.folder, substituted(words[1], base.env))))
        for flag, inner in itertools.pairwise(words):
            # As in `bash -c` and `cmd /c`.
            if flag.lstrip("-/") in ("c", "lc", "ec") and flag[0] in "-/":
                yield from calls_in(inner.replace("\\", "/"), base)
        places = [n for n, word in enumerate(words) if _PROGRAM.fullmatch(word)]
        if places and _BUILDS_NOTHING.isdisjoint(words):
            env = {**base.env, **assignments(words[: places[-1]], base.env)}
            arguments = [substituted(word, env) for word in words[places[-1] + 1 :]]
            yield _with_arguments(replace(base, env=env), arguments)


def _with_arguments(call: Call, arguments: list[str]) -> Call:
    given: dict[str, str] = {}
    package, rest = ".", iter(arguments)
    for word in rest:
        name, equals, value = word.partition("=")
        if name in _OPTIONS:
            value = value if equals else next(rest, "")
            given[name] = f"{given.get(name, '')} {value}".strip()
        elif ">" in word:
            break
        elif not word.startswith("-") and not word.isdecimal():
            package = word
    env = {**call.env, **{v: given[k] for k, v in _SETTING_OPTIONS.items() if k in given}}
    if "--archs" in given:
        env = {k: v for k, v in env.items() if not k.startswith("CIBW_ARCHS")}
        env["CIBW_ARCHS"] = given["--archs"]
    only, config_file = given.get("--only", ""), given.get("--config-file", "")
    return replace(call, env=env, package=package, only=only, config_file=config_file)
