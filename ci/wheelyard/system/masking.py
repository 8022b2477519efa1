"""Keeps secrets and CI commands out of everything that wheelyard prints or stores."""

import os
import re
import shutil
from collections.abc import Iterator
from functools import lru_cache
from html import escape, unescape
from pathlib import Path
from urllib.parse import quote, unquote

MASK = "***"
_SHORTEST_SECRET = 6
_SHORTEST_TOKEN = 12
_SECRET_NAME = re.compile(
    r"(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|APIKEY|JWT"
    r"|(API|ACCESS|PRIVATE|SECRET|SIGNING|DEPLOY|STORAGE|LICENSE|SSH)_KEY)(_|$)"
    r"|_(PASS|PWD|PAT|KEY|KEY_(BASE64|B64))$|(^|_)AUTH(?!OR(?!I[SZ]ATION))",
    re.IGNORECASE,
)
_HARMLESS_NAME = re.compile(
    r"_(URL|URI|FILE|PATH|DIR|NAME|SOCK|METHOD|TYPE|MODE|ENABLED|PUBLIC_KEY)$"
    r"|^GOOGLE_APPLICATION_CREDENTIALS$"
)
_SECRET_ADDRESS_NAME = re.compile(
    r"WEB_?HOOK(_UR[LI])?$|WEB_?HOOK_UR[LI]_|(^|_)DSN$|CONN(ECTION)?_?STR", re.IGNORECASE
)
_USER_INFO = re.compile(r"://([^/\s'\"]{1,2048})@")
_CONNECTION_SECRET = re.compile(r"(?:password|pwd|key|signature)=([^;&\s]+)", re.IGNORECASE)
_QUERY_SECRET = re.compile(
    r"([?&|](?:[\w-]{0,20}(?:token|signature|password|secret|api_?key)|key|sig)=)[^&|\s'\"<>\\]+",
    re.IGNORECASE,
)
# Each starts with fixed letters, which `re` finds many times quicker than one of several choices.
_TOKENS = tuple(
    map(
        re.compile,
        (
            r"pypi-Ag[\w-]{20,}",
            r"g(?:h[pousr]_[A-Za-z0-9]{30,}|ithub_pat_\w{30,}|lpat-[\w-]{20,})",
            r"ya29\.[\w.-]{20,}",
            r"xox[abprs]-[\w-]{20,}",
        ),
    )
)
_HEADER = re.compile(
    r"""(authorization\\?['"]?[:=,] *b?\\?['"]?(?:bearer|basic|token) +"""
    r"|bearer +(?=[\w.~+/-]*\d[\w.~+/-]*[a-z]|[\w.~+/-]{20}|[a-z][\w.~+/-]{4,}\d))[\w.~+/=-]+",
    re.IGNORECASE,
)
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|#x1B\[[0-9;]*m")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_ASCII_CONTROL = {code: None for code in range(128) if _CONTROL.match(chr(code))}
_learned: set[str] = set()


def is_secret_name(name: str) -> bool:
    if _SECRET_ADDRESS_NAME.search(name):
        return True
    return bool(_SECRET_NAME.search(name)) and not _HARMLESS_NAME.search(name)


def learn(secret: str) -> None:
    """Masks a value that did not come from the environment, such as a minted token."""
    _learned.add(secret)
    known_secrets.cache_clear()


@lru_cache(maxsize=1)
def known_secrets() -> tuple[str, ...]:
    values = _learned | {value for name, value in os.environ.items() if is_secret_name(name)}
    # Programs print the parts of a secret too.
    for value in tuple(values):
        values.update(_CONNECTION_SECRET.findall(value), re.findall(r"^\w+ (\S{12,})$", value))
    for value in (*os.environ.values(), *_learned):
        values.update(_secrets_in_urls(value))
    # Logs are masked a line at a time, so each line of a long secret counts as one.
    lines = {line.strip() for value in values for line in value.splitlines()}
    long_enough = (line for line in lines if len(line) >= _SHORTEST_SECRET)
    forms = {form for line in long_enough for form in (line, quote(os.fsencode(line), safe=""))}
    return tuple(sorted(forms, key=len, reverse=True))


def _secrets_in_urls(text: str) -> Iterator[str]:
    for info in _USER_INFO.findall(text):
        user, _, password = info.partition(":")
        if password not in ("", "x-oauth-basic"):
            yield from (password, unquote(password))
        elif len(user) >= _SHORTEST_TOKEN:
            yield user


def mask(text: str) -> str:
    for secret in known_secrets():
        text = text.replace(secret, MASK)
    if "://" in text:
        text = _USER_INFO.sub(lambda found: found[0] if found[1] == "git" else f"://{MASK}@", text)
        text = _QUERY_SECRET.sub(rf"\1{MASK}", text)
    lower = text.lower()
    if "bearer " in lower or "authorization" in lower:
        text = _HEADER.sub(rf"\1{MASK}", text)
    for token in _TOKENS:
        text = token.sub(MASK, text)
    return text


def printable(text: str) -> str:
    """With no colour codes or control characters, and not yet masked."""
    if "\x1b" in text or "#x1B" in text:
        text = _COLOUR.sub("", text)
    # On ASCII, which long logs mostly are, this is six times as fast.
    return text.translate(_ASCII_CONTROL) if text.isascii() else _CONTROL.sub("", text)


def plain(text: str) -> str:
    """Masked text with no colour codes or control characters."""
    return mask(printable(text))


def inert(text: str) -> str:
    """Plain text that a CI runner cannot take for one of its commands."""
    text = plain(text).replace("##[", "## [")
    return re.sub(r"(?m)^([^\S\n]*):(?=:)", r"\1: ", text) if "::" in text else text


_XML_PART = re.compile(
    r"<!\[CDATA\[(?P<cdata>.*?)(?=]]>|\Z)(?:]]>)?|<!--(?P<comment>.*?)(?=-->|\Z)(?:-->)?|<\?[^<>]*>"
    r"""|(?P<tag><(?:[^<>"']++|"[^<"]*+"|'[^<']*+')*+>)|(?P<text>[^<]+|<[^<]*)""",
    re.DOTALL,
)
_XML_ATTRIBUTE = re.compile(r"""(?<=\s)([\w:.-]++)(\s*=\s*)(["'])(.*?)\3""", re.DOTALL)
_VERDICT_ATTRIBUTES = ("tests", "failures", "errors", "skipped", "disabled", "status", "result")
_UNMASKED_ATTRIBUTES = (*_VERDICT_ATTRIBUTES, "time", "line")
_WIDE = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}
_OVERLAP = 16384


def copy_masked(source: Path, target: Path) -> None:
    """For reports. In XML only text is masked, so the markup and the verdicts survive."""
    encoding = _encoding_of(source)
    if not _holds_a_secret(source, encoding):
        shutil.copyfile(source, target)
        return
    errors = "replace" if encoding in _WIDE.values() else "surrogateescape"
    text = source.read_bytes().decode(encoding, errors)
    is_xml = re.match(r"[\ufeff\s]*<", text) or source.suffix == ".xml"
    masked = _XML_PART.sub(_masked_part, text) if is_xml else _masked_attachment(text)
    target.write_bytes(masked.encode(encoding, errors))


def _encoding_of(path: Path) -> str:
    with path.open("rb") as stream:
        start = stream.read(100)
    if re.search(rb"(?i)^<\?xml[^>]*encoding=.(iso-8859-1|latin-?1|windows-1252)\b", start):
        return "latin-1"
    return _WIDE.get(start[:2], "utf-8")


def _holds_a_secret(path: Path, encoding: str) -> bool:
    text = ""
    with path.open(encoding=encoding, errors="replace") as stream:
        while chunk := stream.read(2**20):
            text = text[-_OVERLAP:] + chunk
            if any(mask(form) != form for form in {text, unescape(text)}):
                return True
    return False


def _masked_attachment(text: str) -> str:
    for secret in known_secrets():
        text = text.replace(escape(secret), MASK).replace(escape(secret, quote=False), MASK)
    return mask(text)


def _masked_part(part: re.Match[str]) -> str:
    if part.lastgroup == "tag":
        return _XML_ATTRIBUTE.sub(_masked_attribute, part[0])
    if part.lastgroup == "text":
        return _masked_escaped(part[0], in_attribute=False)
    if not part.lastgroup:
        return part[0]
    start, end = (edge - part.start() for edge in part.span(part.lastgroup))
    return part[0][:start] + mask(part[part.lastgroup]) + part[0][end:]


def _masked_attribute(found: re.Match[str]) -> str:
    name, equals, mark, value = found.groups()
    if name in _UNMASKED_ATTRIBUTES:
        return found[0]
    return f"{name}{equals}{mark}{_masked_escaped(value, in_attribute=True)}{mark}"


def _masked_escaped(written: str, *, in_attribute: bool) -> str:
    text = unescape(written)
    if (masked := mask(text)) == text:
        return written
    # References suit whatever encoding the file declares. Bytes that are not UTF-8 stay.
    referenced = r"[^ -~\udc80-\udcff]" if in_attribute else r"[^\n -~\udc80-\udcff]"
    escaped = escape(masked, quote=in_attribute)
    return re.sub(referenced, lambda found: f"&#{ord(found[0])};", escaped)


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
