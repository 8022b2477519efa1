"""Which source a run built."""

from typing import Literal

from msgspec import Struct


class Origin(Struct, frozen=True):
    kind: Literal["git", "folder", "sdist"]
    path: str
    epoch: int
    """The time given to everything in the wheel."""
    subfolder: str = ""
    commit: str = ""
    sha256: str = ""
    """Of the sdist, or of the uncommitted changes."""
    dirty: bool = False
    tags: tuple[str, ...] = ()
    """Tags on the commit and its ancestors, from which version tools work."""
    commit_tags: tuple[str, ...] = ()
    gaps: tuple[str, ...] = ()
    """Why the source is not its commit, whole. Nothing built from it may be published."""

    @property
    def identity(self) -> str:
        if self.kind == "sdist":
            return f"sdist-{self.sha256[:12]}"
        return (self.commit[:12] or "no-commit") + ("-dirty" if self.dirty else "")
