"""Sets the matrix beside the wheels of the project's last published release."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from packaging.version import Version

from wheelyard.source.project import admits
from wheelyard.targets.target import Target
from wheelyard.wheel.fitting import is_for_platform, is_for_python
from wheelyard.wheel.name import WheelName

_HEADINGS = ("Platform", "Published", "Our targets", "No longer built")


@dataclass(frozen=True)
class Comparison:
    version: Version
    rows: list[tuple[str, str, str, str]]
    lost: list[str]
    """Apart from those for Pythons that the project no longer admits."""


def compare(
    files: Iterable[str], targets: Sequence[Target], requires_python: str = ""
) -> Comparison | None:
    """None if no wheel was ever published."""
    wheels = []
    for name in files:
        with suppress(ValueError):
            wheels.append(WheelName.parse(name))
    if not wheels:
        return None
    last = max((Version(w.version) for w in wheels), key=lambda v: (not v.is_prerelease, v))
    published = [wheel for wheel in wheels if Version(wheel.version) == last]
    lost = [wheel for wheel in published if not any(_serves(t, wheel) for t in targets)]
    rows = [_HEADINGS]
    for family in dict.fromkeys([*(t.platform for t in targets), *map(_family, published)]):
        before = sum(_family(wheel) == family for wheel in published)
        now = sum(target.platform == family for target in targets)
        gone = _summary([wheel for wheel in lost if _family(wheel) == family], published, targets)
        rows.append((family, str(before), str(now), gone))
    return Comparison(last, rows, [str(w) for w in lost if _is_admitted(w, requires_python)])


def _is_admitted(wheel: WheelName, requires_python: str) -> bool:
    found = re.fullmatch(r"[cp]p(\d)(\d+)", wheel.python)
    if not found or wheel.serves_several_pythons:
        return True
    return admits(requires_python, ".".join(found.groups()))


def _family(wheel: WheelName) -> str:
    if wheel.linux:
        return wheel.linux[0].family
    start = wheel.platform.split("_")[0]
    others = {"macosx": "macos", "win": "windows", "win32": "windows", "pyemscripten": "pyodide"}
    return others.get(start, start)


def _serves(target: Target, wheel: WheelName) -> bool:
    return is_for_platform(wheel, target) and is_for_python(wheel, target)


def _summary(
    lost: Sequence[WheelName], published: Sequence[WheelName], targets: Sequence[Target]
) -> str:
    """A CPU that has no target at all is named once, and so is a Python."""
    names = []
    for wheel in lost:
        python = wheel.abi if wheel.abi.startswith("cp") else wheel.python
        place = re.sub(r"^[a-z]+[\d_]*_(?=[a-z])", "", wheel.platforms[0])
        if not any(is_for_platform(wheel, target) for target in targets):
            names.append(place)
        elif all(
            w in lost for w in published if (w.abi, _family(w)) == (wheel.abi, _family(wheel))
        ):
            names.append(python)
        else:
            names.append(f"{python} on {place}")
    return ", ".join(dict.fromkeys(names)) or "-"
