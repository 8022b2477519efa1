"""Secrets that were packed by mistake. No message shows any part of one."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from wheelyard.gate.facts import Package
from wheelyard.gate.fault import Fault, Rule
from wheelyard.gate.rules._fixtures import is_fixture

RULES = {
    "credential-file": Rule(
        "A member is a file of credentials, such as `.env`, `.pypirc` or a private key.",
        "Keep it out of the package. If it was ever published, revoke what it holds.",
    ),
    "credential-token": Rule(
        "A text member holds what looks like a live access token.",
        "Take it out and revoke it. If it is made up, waive this rule for that member.",
    ),
}


class _Token(NamedTuple):
    kind: str
    start: bytes
    """Looking for plain bytes is many times quicker than a pattern."""
    rest: bytes


_TOKENS = (
    _Token("a PyPI token", b"pypi-Ag", rb"[\w-]{50,}"),
    *(_Token("a GitHub token", b"gh%c_" % kind, rb"[A-Za-z0-9]{36,}") for kind in b"pous"),
    _Token("a GitHub token", b"github_pat_", rb"\w{60,}"),
    _Token("a GitLab token", b"glpat-", rb"[\w-]{20,}"),
    _Token("an AWS access key", b"AKIA", rb"[A-Z0-9]{16}(?![\w+/])"),
    _Token("a Slack token", b"xox", rb"[bp]-\d{8,}-[\w-]{24,}"),
    _Token("a Stripe key", b"sk_live_", rb"[A-Za-z0-9]{24,}"),
    _Token("an npm token", b"npm_", rb"[A-Za-z0-9]{36}\b"),
)
_PLACEHOLDER = re.compile(
    rb"(?i)example|sample|dummy|fake|your|redacted|changeme|xxxxx|00000|123456|abcdef"
)
_FEWEST_DISTINCT_CHARACTERS = 9
_HEADERS = (".h", ".hpp", ".cuh", ".inc")
_REFERENCE = re.compile(rb"\$|<|\{\{|%\(")
_AWS_SECRET = re.compile(rb"(?<![\w+/])(?=\S*[a-z])(?=\S*[A-Z])[A-Za-z0-9+/]{40}(?![\w+/])")

_ENV_FILE = re.compile(r"\.env(\.(?!.*(example|sample|template|tpl|dist|default|schema|in$)).+)?")
_ASSIGNMENT = re.compile(rb"(?m)^[ \t]*(?:export +)?([\w.]+)[ \t]*=[ \t]*[\"']?([^\s\"'#]+)")
_PLAIN_NAME = re.compile(rb"(?i).*(PATH|DIR|HOME|VERSION|PORT|DEBUG|LEVEL|ENV)")
# By the end of the path: where such a file has its secret.
_LOGINS = {
    (".pypirc",): rb"(?mi)^[ \t]*password[ \t]*[=:][ \t]*(\S+)",
    (".netrc", "_netrc"): rb"\bpassword\s+(\S+)",
    (".git-credentials",): rb"://([^/\s]+)@",
    (".npmrc",): rb"_(?:authToken|auth|password)[ \t]*=[ \t]*[\"']?(\S+)",
    (".aws/credentials",): rb"(?i)aws_secret_access_key[ \t]*=[ \t]*(\S+)",
    (".docker/config.json",): rb'"auth"\s*:\s*"([^"]+)"',
    (".pgpass",): rb"(?m)^(?:[^:#\n]*:){4}(\S+)",
}
_LOGIN_NAMES = tuple(f"/{name}" for names in _LOGINS for name in names)
_KEY = rb"-----BEGIN [A-Z ]*PRIVATE KEY-----"
_KEY_FILE = re.compile(rb"\s*" + _KEY + rb"\s+[A-Za-z0-9+/]{40}")
_CERTIFICATE = re.compile(r"(\.crt|\.cer|cert\.pem)$")
_SERVICE_ACCOUNT = re.compile(rb'"private_key"\s*:\s*"' + _KEY + rb"\\n[A-Za-z0-9+/]{40}")


def wants_text(member: str, data: bytes) -> bool:
    # Libraries' public headers are most of a large wheel's text.
    if "/include/" in member and member.endswith(_HEADERS):
        return False
    return _is_named_for_secrets(member) or _is_key(member, data) or any(_tokens_in(data))


def package_faults(package: Package) -> Iterator[Fault]:
    for member, data in package.texts.items():
        for_tests = is_fixture(member, package)
        if not for_tests:
            yield from _file_faults(member, b"\n".join(data.splitlines()), package)
        # Tests hold made-up tokens, but a developer's own .env beside them holds real ones.
        made_up = for_tests and not _is_named_for_secrets(member)
        for kind, offset, is_whole in _tokens_in(data):
            line = data.count(b"\n", 0, offset) + 1
            yield Fault(
                "credential-token", member, f"line {line} has {kind}", made_up or not is_whole
            )


def _is_named_for_secrets(member: str) -> bool:
    name = member.rpartition("/")[2]
    return f"/{member}".endswith(_LOGIN_NAMES) or bool(_ENV_FILE.fullmatch(name))


def _is_key(member: str, data: bytes) -> bool:
    return bool(
        _KEY_FILE.match(data) or (member.endswith(".json") and _SERVICE_ACCOUNT.search(data))
    )


def _file_faults(member: str, data: bytes, package: Package) -> Iterator[Fault]:
    if _is_key(member, data):
        # A key that comes with a certificate is shipped on purpose, as for a local server.
        folder = posixpath.dirname(member)
        beside = (each for each in package.members if posixpath.dirname(each) == folder)
        paired = b"BEGIN CERTIFICATE" in data or any(map(_CERTIFICATE.search, beside))
        yield Fault("credential-file", member, "it is a private key", harmless=paired)
    if _ENV_FILE.fullmatch(member.rpartition("/")[2]):
        given = [name for name, value in _ASSIGNMENT.findall(data) if not _REFERENCE.match(value)]
        if given:
            plain = all(map(_PLAIN_NAME.fullmatch, given))
            yield Fault("credential-file", member, "it sets environment variables", harmless=plain)
    for names, secret in _LOGINS.items():
        values = re.findall(secret, data) if f"/{member}".endswith(names) else ()
        if any(not _REFERENCE.match(value) for value in values):
            yield Fault("credential-file", member, "it holds a password or a token")


def _tokens_in(data: bytes) -> Iterator[tuple[str, int, bool]]:
    """The first of each kind: what it is, where, and whether it would work by itself."""
    for token in _TOKENS:
        if token.start not in data:
            continue
        for found in re.finditer(token.start + b"(" + token.rest + b")", data):
            starts_a_word = not data[found.start() - 1 : found.start()].isalnum()
            is_random = len(set(found[1])) >= _FEWEST_DISTINCT_CHARACTERS
            if starts_a_word and is_random and not _PLACEHOLDER.search(found[1]):
                # The name of an AWS key is no secret: signed URLs show it.
                near = data[max(0, found.start() - 500) : found.end() + 500]
                yield (
                    token.kind,
                    found.start(),
                    token.start != b"AKIA" or bool(_AWS_SECRET.search(near)),
                )
                break
