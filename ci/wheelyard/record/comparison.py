"""How a project's wheels differ from its last release."""

import shlex
from collections.abc import Iterable

from msgspec import Struct

PRESENT, GONE = "present", "gone"


class Difference(Struct, frozen=True):
    what: str
    where: str
    before: str
    after: str
    word: str = ""
    """What acknowledges it in WY_ACKNOWLEDGE. Empty if nothing has to."""
    is_acknowledged: bool = False

    @property
    def is_refused(self) -> bool:
        return bool(self.word) and not self.is_acknowledged

    @property
    def subject(self) -> str:
        return f"{self.what} on {self.where}" if self.where else self.what

    def __str__(self) -> str:
        if self.after == GONE:
            return f"{self.subject} is gone"
        return f"{self.subject} goes from {self.before} to {self.after}"


class Comparison(Struct, frozen=True):
    project: str
    version: str
    """The last release's."""
    destination: str
    differences: tuple[Difference, ...] = ()


def line_to_add(differences: Iterable[Difference]) -> str:
    return f"WY_ACKNOWLEDGE+=({shlex.join(dict.fromkeys(each.word for each in differences))})"
