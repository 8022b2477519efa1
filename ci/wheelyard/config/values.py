"""Turns a setting's text into its type. Each ValueError says what was expected."""

import datetime
import re
import shlex
from collections.abc import Callable
from urllib.parse import urlsplit

from packaging.version import InvalidVersion, Version

from wheelyard.system.units import parse_size

LANGUAGES = ("rust", "fortran", "cuda")
"""Those that a build only has if it needs them."""
RUST_CHANNEL = r"1\.\d+(?:\.\d+)?|stable|(?:beta|nightly)(?:-\d{4}-\d\d-\d\d)?"


def words(text: str) -> tuple[str, ...]:
    if "\N{NO-BREAK SPACE}" in text:
        raise ValueError("plain spaces; \\xa0 is a no-break space, as pasted from a web page")
    try:
        return tuple(word for word in shlex.split(text) if word)
    except ValueError:
        raise ValueError("a list of words with balanced quotes, or a bash array") from None


def flag(text: str) -> bool:
    if text.lower() not in ("0", "1", "true", "false", "yes", "no"):
        raise ValueError("1 or 0")
    return text.lower() in ("1", "true", "yes")


def flag_or_auto(text: str) -> bool | None:
    try:
        return None if text == "auto" else flag(text)
    except ValueError:
        raise ValueError("1, 0 or auto") from None


def one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return text

    return parse


def matching(pattern: str, expected: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII | re.DOTALL):
            raise ValueError(expected)
        return text

    return parse


def each(parse: Callable[[str], str]) -> Callable[[str], tuple[str, ...]]:
    return lambda text: tuple(map(parse, words(text)))


def limit(text: str) -> int | None:
    return None if text == "none" else parse_size(text)


def job_count(text: str) -> int | None:
    matching(r"auto|[1-9]\d{0,3}", "auto, or a whole number from 1")(text)
    return None if text == "auto" else int(text)


def date(text: str) -> str:
    try:
        datetime.datetime.strptime(matching(r"[1-9]\d{7}", "")(text), "%Y%m%d")
    except ValueError:
        raise ValueError("a date as YYYYMMDD, such as 20260131") from None
    return text


def version(text: str) -> str:
    try:
        return text and str(Version(text))
    except InvalidVersion:
        raise ValueError("a PEP 440 version, such as 1.3.0") from None


def store_uri(text: str) -> str:
    """The stores themselves say which schemes there are."""
    if "://" in text and not re.fullmatch(
        r"[a-z][a-z0-9]*://[a-z0-9][a-z0-9._-]*(/[^\r\n]*)?", text
    ):
        raise ValueError("gs://bucket/prefix, s3://bucket/prefix, or a folder")
    return text


def required_store_uri(text: str) -> str:
    return store_uri(matching(r".+", "gs://bucket/prefix, s3://bucket/prefix, or a folder")(text))


def web_url(text: str) -> str:
    if text and (not re.match(r"https?://[^/\s]", text) or urlsplit(text).username):
        raise ValueError("an http(s) URL without credentials, which belong in twine's variables")
    return text


def upload_url(text: str) -> str:
    return text if text == "testpypi" else web_url(text)


def named_index(text: str) -> str:
    matching(r"\w+=[^,]+(,[^,]+)?", "name=UPLOAD_URL or name=UPLOAD_URL,INDEX_URL")(text)
    upload, _, index = text.partition("=")[2].partition(",")
    upload_url(upload)
    web_url(index)
    return text


def name_pattern(text: str) -> str:
    """A project's name, in which `{name}` stands for each package's own."""
    project_name(text.replace("{name}", "name"))
    return text


acknowledgement = matching(
    r"(platform|python|module|floor|size):\S+", "words as a refusal gives them, such as python:3.9"
)
project_name = matching(
    r"([A-Za-z0-9]([\w.-]*[A-Za-z0-9])?)?", "a project name of letters, digits, dots and dashes"
)
python_archive = matching(
    r"(?!.*://)[^#]+|.+#sha256=[\da-fA-F]{64}", "auto, none, a path, or a URL with #sha256=HASH"
)
forge_release = matching(
    r"git(hub|lab)(:\w[\w.-]*(/\.?\w[\w.-]*)+)?",
    "github or gitlab, or as in github:OWNER/REPOSITORY",
)
build_number = matching(r"(\d[A-Za-z0-9_.]*)?", "a build tag that starts with a digit, such as 1")
project_path = matching(r"(?!/|(.*/)?\.\.(/|$)).*", "a path inside the project, relative to it")
