"""GitHub's `${{ }}` expressions, as far as they can be known without running the workflow."""

import json
import math
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

UNKNOWN_TEXT = "\ufffc"
"""Stands in a text for a part that only a run could tell."""


class Partial(dict[str, Any]):
    """A context that has more in it than is known here."""


class _Unknown:
    pass


UNKNOWN = _Unknown()
_EMBEDDED = re.compile(r"\$\{\{((?:'[^']*'|[^'])*?)\}\}")
_TOKEN = re.compile(r"'(?:[^']|'')*'|-?\d+(?:\.\d+)?(?![\w-])|[\w-]+|&&|\|\||[=!<>]=|\S")
_LITERALS = {"true": True, "false": False, "null": None}
_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def text_of(value: Any) -> str:
    if value is UNKNOWN or isinstance(value, dict | list):
        return UNKNOWN_TEXT
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:g}" if isinstance(value, float) else "" if value is None else str(value)


def expand(value: Any, contexts: Mapping[str, Any]) -> Any:
    """A text that is one expression keeps that expression's type. `x || 'y'` guesses y."""
    if not isinstance(value, str):
        return value
    if (found := _EMBEDDED.match(value.strip())) and found.end() == len(value.strip()):
        return _evaluate(found[1], contexts, guess=True)
    return _EMBEDDED.sub(lambda each: text_of(_evaluate(each[1], contexts, guess=True)), value)


def may_hold(condition: Any, contexts: Mapping[str, Any]) -> bool:
    """For an `if:`."""
    if not isinstance(condition, str):
        return condition is not False
    found = _EMBEDDED.fullmatch(condition.strip())
    return _is_true(_evaluate(found[1] if found else condition, contexts, guess=False))


def _evaluate(source: str, contexts: Mapping[str, Any], *, guess: bool) -> Any:
    parser = _Parser(_TOKEN.findall(source), contexts, guess)
    try:
        value = parser.either()
    except (ValueError, TypeError, LookupError, RecursionError):
        return UNKNOWN
    return UNKNOWN if parser.tokens else value


def _is_true(value: Any) -> bool:
    return isinstance(value, dict | list) or bool(value)


def _is_unknown(*values: Any) -> bool:
    return any(v is UNKNOWN or (isinstance(v, str) and UNKNOWN_TEXT in v) for v in values)


def _number(value: Any) -> float:
    try:
        return float(value or 0)
    except (TypeError, ValueError):
        return math.nan


def _compare(sign: str, left: Any, right: Any) -> Any:
    if _is_unknown(left, right):
        return UNKNOWN
    if isinstance(left, str) and isinstance(right, str):
        return _COMPARISONS[sign](left.lower(), right.lower())
    return _COMPARISONS[sign](_number(left), _number(right))


def _member(value: Any, key: Any) -> Any:
    if _is_unknown(value, key) or key == "*":
        return UNKNOWN
    if isinstance(value, list) and isinstance(key, float):
        return value[int(key)] if 0 <= key < len(value) else None
    if not isinstance(value, dict):
        return None
    found = (each for name, each in value.items() if str(name).lower() == text_of(key).lower())
    return next(found, UNKNOWN if isinstance(value, Partial) else None)


def _contains(whole: Any, part: Any) -> bool:
    if isinstance(whole, list):
        return any(_compare("==", each, part) is True for each in whole)
    return text_of(part).lower() in text_of(whole).lower()


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "contains": _contains,
    "startswith": lambda whole, part: text_of(whole).lower().startswith(text_of(part).lower()),
    "endswith": lambda whole, part: text_of(whole).lower().endswith(text_of(part).lower()),
    "format": lambda form, *parts: re.sub(
        r"\{(\d+)\}|\{\{|\}\}", lambda m: text_of(parts[int(m[1])]) if m[1] else m[0][0], form
    ),
    "join": lambda parts, between=",": (
        between.join(map(text_of, parts)) if isinstance(parts, list) else text_of(parts)
    ),
    "fromjson": lambda text: json.loads(text_of(text)),
    "always": lambda: True,
}


class _Parser:
    """Evaluates as it reads. The methods go from the weakest operator to the strongest."""

    def __init__(self, tokens: list[str], contexts: Mapping[str, Any], guess: bool) -> None:
        self.tokens, self._contexts, self._guess = tokens[::-1], contexts, guess

    def _take(self, *wanted: str) -> str:
        return self.tokens.pop() if self.tokens and self.tokens[-1] in wanted else ""

    def _closed(self, value: Any, bracket: str) -> Any:
        if not self._take(bracket):
            raise ValueError(bracket)
        return value

    def either(self) -> Any:
        value = self._both()
        while self._take("||"):
            other = self._both()
            if not _is_true(value) or (value is UNKNOWN and self._guess and other):
                value = other
        return value

    def _both(self) -> Any:
        value = self._comparison()
        while self._take("&&"):
            other = self._comparison()
            if _is_true(value) and not (value is UNKNOWN and _is_true(other)):
                value = other
        return value

    def _comparison(self) -> Any:
        value = self._negation()
        while sign := self._take(*_COMPARISONS):
            value = _compare(sign, value, self._negation())
        return value

    def _negation(self) -> Any:
        if self._take("!"):
            return UNKNOWN if (value := self._negation()) is UNKNOWN else not _is_true(value)
        value = self._atom()
        while mark := self._take(".", "["):
            key = self.tokens.pop() if mark == "." else self._closed(self.either(), "]")
            value = _member(value, key)
        return value

    def _atom(self) -> Any:
        token = self.tokens.pop()
        if token == "(":
            return self._closed(self.either(), ")")
        if token[0] == "'":
            return token[1:-1].replace("''", "'")
        if re.match(r"-?\d", token):
            return float(token)
        if self._take("("):
            return self._call(token.lower())
        return _LITERALS.get(token, self._contexts.get(token.lower(), UNKNOWN))

    def _call(self, name: str) -> Any:
        arguments = []
        while not self._take(")"):
            arguments.append(self.either())
            self._take(",")
        if name not in _FUNCTIONS or _is_unknown(*arguments):
            return UNKNOWN
        return _FUNCTIONS[name](*arguments)
