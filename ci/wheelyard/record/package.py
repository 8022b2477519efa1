"""One package of a set, as plans and run records describe it."""

from msgspec import Struct


class Package(Struct, frozen=True):
    folder: str
    name: str
    """As its source has it."""
    project: str
    """As it is released. Like the two versions, this means what it does in a plan."""
    version: str = ""
    source_version: str = ""
    moved_from: tuple[str, ...] = ()
    """If the run sets its version: those that pins in its siblings' source may name."""
    build_needs: tuple[str, ...] = ()
    """The folders of the siblings among its build requirements."""
    stage: int = 0
    """Its build may use the wheels of earlier stages."""
