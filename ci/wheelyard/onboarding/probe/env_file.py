"""Appends to the project's envs/default, and leaves all that was there as it is."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

from wheelyard.record.remedy import Remedy
from wheelyard.source.project import read_if_there

_WIDTH = 100


class EnvFile:
    def __init__(self, project: Path) -> None:
        self._path = project / "envs/default"
        self._texts: list[bytes] = []
        self.added: list[Remedy] = []

    def add(self, remedies: Sequence[Remedy]) -> None:
        self._path.parent.mkdir(exist_ok=True)
        for remedy in remedies:
            present = read_if_there(self._path)
            why = f"{remedy.why[0].upper()}{remedy.why[1:]}."
            comment = textwrap.wrap(why, _WIDTH, initial_indent="# ", subsequent_indent="# ")
            gap = [] if not present else [""] if present.endswith(b"\n") else ["", ""]
            ending = "\r\n" if b"\r\n" in present else "\n"
            text = ending.join([*gap, *comment, remedy.line, ""]).encode(errors="replace")
            with self._path.open("ab") as stream:
                stream.write(text)
            self._texts.append(text)
            self.added.append(remedy)

    def take_back_to(self, count: int) -> None:
        """Only its own text goes, as the user may be editing the file too."""
        while len(self.added) > count:
            self.added.pop()
            before, _, after = self._path.read_bytes().rpartition(self._texts.pop())
            self._path.write_bytes(before + after)
