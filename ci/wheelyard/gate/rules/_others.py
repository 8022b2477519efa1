"""What the rules for macOS and for Windows share."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from wheelyard.gate.facts import Mac, Wheel, Windows
from wheelyard.gate.fault import Fault
from wheelyard.gate.rules._fixtures import is_fixture

_OPENS_LIBRARIES = re.compile(rb"\b(CDLL|PyDLL|WinDLL|LoadLibrary\w*|load_library|dlopen)\(")


def misfits(facts: Mac | Windows, misfit: str, damaged: str, promised: str) -> Iterator[Fault]:
    """An error only where the machine would load the file, having no build of its own for it."""
    wheel, scan = facts.wheel, facts.wheel.zip.scan
    for member, problem in sorted((scan.bad_binaries | scan.bad_others).items()):
        is_loaded = member.endswith(facts.library_suffixes) and not is_fixture(member, wheel)
        yield Fault(damaged, member, problem, harmless=not is_loaded)
    for member, (found, module) in scan.every_binary.items():
        if member not in facts.binaries:
            if module:
                is_loaded = module not in facts.modules.values()
            else:
                is_loaded = not facts.binaries or ".data/scripts/" in member
                if not is_loaded and _has_counterpart(member, facts):
                    continue
            yield Fault(misfit, member, f"it is for {found}, not for {promised}", not is_loaded)


def _has_counterpart(member: str, facts: Mac | Windows) -> bool:
    name = posixpath.basename(member)
    return any(posixpath.basename(each) == name for each in facts.binaries)


def opener_of(wheel: Wheel) -> str:
    """A Python file that opens libraries by itself."""
    return next((m for m, code in wheel.texts.items() if _OPENS_LIBRARIES.search(code)), "")


def extends_a_dependency(libraries: Iterable[str], wheel: Wheel) -> bool:
    """Whether one of the libraries is named after a requirement, as torch's and pyarrow's are."""
    stems = " ".join(posixpath.basename(each).lower().partition(".")[0] for each in libraries)
    names = (re.split(r"[^a-z0-9]", each.lower())[0] for each in wheel.requirements)
    return any(len(name) > 2 and name in stems for name in (n.removeprefix("py") for n in names))
