"""Lends a workspace the other wheels of its run, so that no index is ever asked for one.

uv resolves against stubs, which hold only metadata and fit every Python. Constraints tie each
sibling's name to its stub, wherever the name turns up. The real wheels are installed afterwards.
"""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.utils import canonicalize_name

from wheelyard.errors import WorkError
from wheelyard.system.files import require_no_link
from wheelyard.wheel.archive import Archive
from wheelyard.wheel.metadata import dist_info_of
from wheelyard.wheel.moves import Move, follow, name_in
from wheelyard.wheel.name import WheelName, escaped
from wheelyard.wheel.stamp import Stamp, stamp

if TYPE_CHECKING:
    from wheelyard.workspace.workspace import Workspace

_ANYWHERE = "py3-none-any"


@dataclass(frozen=True)
class Sibling:
    move: Move
    wheel: Path | None = None
    why_not: str = ""
    is_dispensable: bool = False
    """A requirement that names it is dropped: the version is asked for before any build."""

    @property
    def name(self) -> str:
        return canonicalize_name(self.move.name)

    @property
    def names(self) -> set[str]:
        return {self.name, canonicalize_name(self.move.old_name)}


def followed(workspace: "Workspace", requirements: Sequence[str]) -> list[str]:
    """The project's own requirements name siblings as its source does."""
    dropped = {name for each in workspace.siblings if each.is_dispensable for name in each.names}
    moves = [each.move for each in workspace.siblings]
    return [follow(text, moves) for text in requirements if name_in(text) not in dropped]


def constraints(workspace: "Workspace", own: str) -> list[str | Path]:
    """Options for uv. `own` names the wheel under test, which is given by its path."""
    if not workspace.siblings:
        return []
    lines = [
        f"{name} @ {stub.as_uri()}"
        for sibling in workspace.siblings
        for name, stub in _stubs(workspace, sibling)
        if name != canonicalize_name(own)
    ]
    listed = workspace.write(workspace.folder / "siblings.txt", "\n".join(lines).encode())
    return ["--constraint", listed]


def require_none_missed(workspace: "Workspace", purpose: str, complaint: str) -> None:
    """Explains a failure to resolve, if uv looked for a stub that is not there."""
    for sibling in workspace.siblings:
        for name in sibling.names:
            if f"/{_absent(workspace, name).name}" in re.sub(r"[\s│]", "", complaint):
                raise WorkError(
                    f"the {purpose} requirements need {sibling.move.name}, but {sibling.why_not}",
                    "A package of the set is never taken from an index.",
                )


def apart(workspace: "Workspace", pins: Sequence[str]) -> tuple[list[str], list[Path]]:
    """The pins that an index serves, and the wheels for the others."""
    names = {name for each in workspace.siblings for name in each.names}
    named = {pin: canonicalize_name(pin.partition(" @ ")[0].partition("[")[0]) for pin in pins}
    wheels = [s.wheel for s in workspace.siblings if s.wheel and s.name in named.values()]
    return [pin for pin in pins if named[pin] not in names], wheels


def installable(workspace: "Workspace", wheel: Path, *, is_foreign: bool) -> Path:
    """A cross build's Python gets the target's wheel, for its headers and libraries."""
    if not is_foreign:
        return workspace.bring(wheel)
    require_no_link(workspace.folder, folder := workspace.folder / "foreign")
    folder.mkdir(exist_ok=True)
    return stamp(wheel, folder, Stamp(tag=_ANYWHERE))


def _stubs(workspace: "Workspace", sibling: Sibling) -> Iterator[tuple[str, Path]]:
    if not sibling.wheel:
        yield from ((name, _absent(workspace, name)) for name in sibling.names)
        return
    version = WheelName.parse(sibling.wheel.name).version
    with Archive(sibling.wheel) as archive:
        metadata = archive.read(f"{dist_info_of(archive)}/METADATA")
    yield sibling.name, _stub(workspace, sibling.name, version, metadata)
    # A requirements file, or someone else's package, knows a renamed sibling by its old name.
    for old in sibling.names - {sibling.name}:
        extras = re.findall(r"(?mi)^Provides-Extra: *(\S+)", metadata.decode(errors="replace"))
        lines = ["Metadata-Version: 2.1", f"Name: {old}", f"Version: {version}"]
        lines.append(f"Requires-Dist: {sibling.name}")
        for extra in extras:
            lines.append(f"Provides-Extra: {extra}")
            lines.append(f'Requires-Dist: {sibling.name}[{extra}]; extra == "{extra}"')
        yield old, _stub(workspace, old, version, "\n".join([*lines, ""]).encode())


def _stub(workspace: "Workspace", name: str, version: str, metadata: bytes) -> Path:
    stem, packed = f"{escaped(name)}-{version}", io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(f"{stem}.dist-info/METADATA", metadata)
    place = workspace.folder / "siblings" / f"{stem}-{_ANYWHERE}.whl"
    return workspace.write(place, packed.getvalue())


def _absent(workspace: "Workspace", name: str) -> Path:
    return workspace.folder / "siblings" / f"{escaped(name)}-0-0absent-{_ANYWHERE}.whl"
