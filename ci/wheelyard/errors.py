"""The failures that wheelyard explains, each with its exit status."""

import difflib
from collections.abc import Iterable


class WheelyardError(Exception):
    """Says what failed and where; `hint` says what to try."""

    status = 1

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\n{self.hint}" if self.hint else self.message


class WorkError(WheelyardError):
    """A build, check or test failed, or a release was refused."""


class UsageError(WheelyardError):
    """The command line, the settings or an input file is wrong."""

    status = 2


class InfraError(WheelyardError):
    """The network, the container engine or the disk failed. Trying again may work."""

    status = 3


class Cancelled(BaseException):
    """Unwinds a worker thread after Ctrl-C."""


def suggest(word: str, known: Iterable[str], otherwise: str = "") -> str:
    choices = sorted(known)
    if close := difflib.get_close_matches(word, choices, n=1, cutoff=0.7):
        return f"Did you mean {close[0]}?"
    return otherwise or f"Choose from: {', '.join(choices)}."
