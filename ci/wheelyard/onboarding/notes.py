"""What `init` leaves for the user."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum, auto


class Weight(IntEnum):
    """The most important first."""

    STOPS_THE_RELEASE = auto()
    CHANGES_WHEELS = auto()
    SLOWER = auto()
    MINOR = auto()


@dataclass(frozen=True)
class Note:
    weight: Weight
    subject: str
    advice: str

    def __str__(self) -> str:
        """On one line, so that it can be a comment."""
        text = " ".join(f"{self.subject}: {self.advice}".split())
        return "".join(c if c.isprintable() else "?" for c in text)


def in_order(notes: Iterable[Note]) -> list[Note]:
    return sorted(dict.fromkeys(notes), key=lambda note: note.weight)
