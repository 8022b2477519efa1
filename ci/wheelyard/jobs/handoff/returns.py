"""Finds what the other machines sent back. No name or link in it is followed blindly."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wheelyard.builders.handoff.inside.main import LOG, RESULT
from wheelyard.builders.handoff.transcript import Transcript, read_transcript
from wheelyard.errors import UsageError, WorkError
from wheelyard.record.plan import Plan, Planned
from wheelyard.record.returned import Returned, plan_digest
from wheelyard.system import documents, terminal
from wheelyard.system.files import link_on_the_way, sha256_of
from wheelyard.system.masking import copy_masked
from wheelyard.targets.identifiers import identifier_of, is_platform_of
from wheelyard.wheel.name import WheelName

RERUN = "Run its job again, with this plan's handoff.pyz."


@dataclass(frozen=True)
class Return:
    """The folder of one run of cibuildwheel."""

    folder: Path
    facts: Returned

    @cached_property
    def transcript(self) -> Transcript:
        if not self._is_plain_file(path := self.folder / LOG):
            return read_transcript(())
        with path.open(encoding="utf-8", errors="replace") as lines:
            return read_transcript(lines)

    def wheel_for(self, planned: Planned) -> str:
        """The name of the wheel that serves the target, or ""."""
        names = [
            name for name in map(_parsed, self.facts.wheels) if name and _serves(name, planned)
        ]
        own = planned.target.interpreter.tag
        return str(max(names, key=lambda name: name.python == own, default=""))

    def verified(self, name: str) -> Path:
        path = self.folder / "wheels" / name
        if not self._is_plain_file(path) or sha256_of(path) != self.facts.wheels[name]:
            raise WorkError(f"{name} is gone, or has changed since it was built", RERUN)
        return path

    def copy_reports(self, identifier: str, folder: Path) -> None:
        reports = self.folder / "junit" / identifier
        for path in filter(self._is_plain_file, reports.rglob("*")):
            copy = folder / path.relative_to(reports)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy_masked(path, copy)

    def _is_plain_file(self, path: Path) -> bool:
        return path.is_file() and not link_on_the_way(self.folder, path)


class Returns:
    def __init__(self, folders: Sequence[Path], plan: Plan) -> None:
        self._plan, self._digest = plan, plan_digest(plan)
        self._found = list(_read(dict.fromkeys(path for each in folders for path in _walk(each))))

    def of(self, planned: Planned) -> Return:
        named = [each for each in self._found if planned.id in each.facts.has_tests]
        own = [each for each in named if each.facts.plan == self._digest]
        if len(own) > 1:
            places = " and ".join(str(each.folder) for each in own[:2])
            raise WorkError(f"there are two results, in {places}", "Give only the newer one.")
        if named and not own:
            theirs, ours = named[0].facts.commit, self._plan.source.identity
            whose = "plan of this commit" if theirs == ours else f"commit, {theirs}, than {ours}"
            raise WorkError(f"the results are for another {whose}", RERUN)
        if not own:
            raise WorkError("the job left no results", RERUN)
        return own[0]


def _walk(given: Path) -> Iterator[Path]:
    if not given.is_dir():
        raise UsageError(
            f"{given} is not a folder", "Give the folders that hold the output of handoff.pyz."
        )
    for folder, children, files in os.walk(given.resolve()):
        children.sort()
        if RESULT in files:
            children.clear()
            yield Path(folder)


def _read(folders: dict[Path, None]) -> Iterator[Return]:
    for folder in folders:
        try:
            yield Return(folder, documents.load(folder / RESULT, Returned))
        except UsageError as error:
            # Its targets fail for want of results, and the others are still worth a summary.
            terminal.warn(error.message)


def _parsed(name: str) -> WheelName | None:
    try:
        return None if "/" in name else WheelName.parse(name)
    except ValueError:
        return None


def _serves(name: WheelName, planned: Planned) -> bool:
    target = planned.target
    identifier, python = identifier_of(target), target.interpreter
    if not any(is_platform_of(identifier, each) for each in name.platforms):
        return False
    if identifier.startswith("gp"):
        return name.python in (f"graalpy3{python.minor}", "py3", "py2.py3")
    # Only PyPy itself knows the number of its ABI.
    return name.runs_on(target) or (not python.is_cpython and name.python == python.tag)
