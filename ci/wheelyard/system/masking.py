"""Keeps secrets and CI commands out of everything that wheelyard prints or stores."""

import os
import re
from functools import lru_cache
from html import escape
from pathlib import Path
from urllib.parse import quote

MASK = "***"
_SHORTEST_SECRET = 6
_SECRET_NAME = re.compile(
    r"(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS|APIKEY|JWT"
    r"|(API|ACCESS|PRIVATE|SIGNING|DEPLOY|STORAGE|LICENSE)_KEY)(_|$)|_(PASS|PWD|PAT)$",
    re.IGNORECASE,
)
_PLACE_NAME = re.compile(r"_(URL|URI|FILE|PATH|DIR|NAME)$|^GOOGLE_APPLICATION_CREDENTIALS$")
_USER_INFO = re.compile(r"(?<=://)[^/\s'\"]{1,2048}(?=@)")
_SHAPES = re.compile(
    r"pypi-Ag[\w-]{20,}|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}"
    r"|ya29\.[\w.-]{20,}"
)
_QUERY_SECRET = re.compile(
    r"([?&|](?:[\w-]{0,20}(?:token|signature|password|secret)|key|sig)=)[^&|\s'\"]+", re.IGNORECASE
)
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|#x1B\[[0-9;]*m")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_learned: set[str] = set()


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _PLACE_NAME.search(name)


def learn(secret: str) -> None:
    """Masks a value that did not come from the environment, such as a minted token."""
    _learned.add(secret)
    known_secrets.cache_clear()


@lru_cache(maxsize=1)
def known_secrets() -> tuple[str, ...]:
    values = _learned | {value for name, value in os.environ.items() if is_secret_name(name)}
    for value in os.environ.values():
        values.update(info.partition(":")[2] for info in _USER_INFO.findall(value))
    # Logs are masked a line at a time, so each line of a long secret counts as one.
    lines = {line.strip() for value in values for line in value.splitlines()}
    forms = {form for line in lines for form in (line, quote(os.fsencode(line), safe=""))}
    return tuple(sorted((f for f in forms if len(f) >= _SHORTEST_SECRET), key=len, reverse=True))


def mask(text: str) -> str:
    for secret in known_secrets():
        text = text.replace(secret, MASK)
    if "://" in text:
        text = _USER_INFO.sub(lambda found: "git" if found[0] == "git" else MASK, text)
        text = _QUERY_SECRET.sub(rf"\1{MASK}", text)
    return _SHAPES.sub(MASK, text)


def plain(text: str) -> str:
    """Masked text with no colour codes or control characters."""
    return mask(_CONTROL.sub("", _COLOUR.sub("", text)))


def inert(text: str) -> str:
    """Plain text that a CI runner cannot take for one of its commands."""
    text = plain(text).replace("##[", "## [")
    return re.sub(r"(?m)^([^\S\n]*):(?=:)", r"\1: ", text) if "::" in text else text


def copy_masked(source: Path, target: Path) -> None:
    """For reports, whose encoding and markup must survive: only known values are replaced."""
    forms = {
        os.fsencode(f)
        for s in known_secrets()
        for f in (s, escape(s), escape(s, quote=False), escape(s).replace("&#x27;", "'"))
    }
    secrets = sorted(forms, key=len, reverse=True)
    held = b""
    with source.open("rb") as given, target.open("wb") as copy:
        while chunk := given.read(2**20):
            held += chunk
            for secret in secrets:
                held = held.replace(secret, MASK.encode())
            # The end may be the start of a secret.
            safe = max(0, len(held) - (len(secrets[0]) if secrets else 0))
            copy.write(held[:safe])
            held = held[safe:]
        copy.write(held)


class LineMasker:
    """Masks a stream by whole lines, so that a secret split across writes is still caught."""

    _LONGEST_LINE = 1 << 20
    _HELD_BACK = 8192

    def __init__(self) -> None:
        self._pending = b""

    def feed(self, chunk: bytes) -> str:
        whole, newline, self._pending = (self._pending + chunk).rpartition(b"\n")
        text = _readable(whole + newline)
        if len(self._pending) > self._LONGEST_LINE:
            endless = _readable(self._pending)
            self._pending = endless[-self._HELD_BACK :].encode()
            text += endless[: -self._HELD_BACK]
        return text

    def finish(self) -> str:
        rest, self._pending = self._pending, b""
        return _readable(rest) + "\n" if rest else ""


def _readable(data: bytes) -> str:
    return plain(data.decode(errors="replace"))
