"""How a project's wheels differ from its last release."""

from msgspec import Struct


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


class Comparison(Struct, frozen=True):
    project: str
    version: str
    """The last release's."""
    destination: str
    differences: tuple[Difference, ...] = ()
