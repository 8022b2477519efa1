"""Moves the pins on siblings in one build's copy of pyproject.toml, for its sdist."""

from collections.abc import Sequence
from pathlib import Path

from wheelyard.source.project import read_pyproject, table
from wheelyard.system.files import write_whole
from wheelyard.wheel.moves import Move, follow


def move_pins(project: Path, moves: Sequence[Move]) -> None:
    if not any(each.version for each in moves) or not read_pyproject(project):
        return
    import tomlkit

    path = project / "pyproject.toml"
    document = tomlkit.parse(before := path.read_text("utf-8-sig"))
    lists = [
        table(document, "build-system").get("requires"),
        table(document, "project").get("dependencies"),
        *table(document, "project", "optional-dependencies").values(),
    ]
    for listed in (each for each in lists if isinstance(each, list)):
        for place, text in enumerate(listed):
            if (moved := follow(str(text), moves)) != text:
                listed[place] = moved
    if (after := tomlkit.dumps(document)) != before:
        write_whole(path, after.encode())
