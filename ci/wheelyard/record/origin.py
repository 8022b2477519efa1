"""Which source a run built."""

from typing import Literal

from msgspec import Struct


class LocalFile(Struct, frozen=True):
    """A file that was built, and whose content is not recorded because it may be private."""

    name: str
    """From the repository's top. `%` and bytes that are not UTF-8 are percent-encoded."""
    sha256: str
    kind: Literal["file", "program", "link"] = "file"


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
    local_files: tuple[LocalFile, ...] = ()
    """Untracked files, and those whose edits `git status` hides."""

    @property
    def identity(self) -> str:
        if self.kind == "sdist":
            return f"sdist-{self.sha256[:12]}"
        return (self.commit[:12] or "no-commit") + ("-dirty" if self.dirty else "")
