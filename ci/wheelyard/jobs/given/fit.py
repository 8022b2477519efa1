"""Which targets can install a given wheel."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from wheelyard.platforms import family_named
from wheelyard.source.project import Identity
from wheelyard.targets.cpus import CPUS
from wheelyard.targets.interpreters import HOST_PYTHON, PYTHONS
from wheelyard.targets.target import ARCHES, DEFAULT_PLATFORM, HOST_TARGET, Target
from wheelyard.wheel.archive import BadArchive
from wheelyard.wheel.metadata import wheel_metadata
from wheelyard.wheel.name import WheelName


@dataclass(frozen=True)
class Fit:
    target: Target | None = None
    """The one whose settings apply."""
    runs_on: Sequence[Target] = ()
    why_not: str = ""


def fit_of(path: Path, pythons: Sequence[str]) -> Fit:
    try:
        name = WheelName.parse(path.name)
    except ValueError:
        return Fit(why_not="it is not a wheel")
    machine, is_runnable = _machine_for(name)
    if not machine:
        return Fit(why_not=f"{name.platform} does not run here")
    identity = Identity()
    with suppress(BadArchive):
        identity = Identity(requires_python=wheel_metadata(path).get("requires_python", ""))
    wanted = pythons or dict.fromkeys((HOST_PYTHON, *PYTHONS))
    candidates = (replace(machine, python=python) for python in wanted)
    fitting = [each for each in candidates if name.runs_on(each) and identity.admits(each)]
    if not fitting:
        return Fit(
            why_not=f"none of Python {', '.join(pythons or PYTHONS)} fits {name.python}-{name.abi}"
        )
    is_runnable &= fitting[0].interpreter.is_cpython or machine == HOST_TARGET
    if not is_runnable:
        why_not = f"{name.platform} needs another machine, or a newer C library than there is here"
        return Fit(fitting[0], why_not=why_not)
    return Fit(fitting[0], fitting if pythons else fitting[:1])


def _machine_for(name: WheelName) -> tuple[Target | None, bool]:
    """A target on the wheel's platform, if there is one, and whether the wheel can run here."""
    known = [each for each in name.linux if each.arch in ARCHES]
    if not known:
        return (HOST_TARGET, True) if name.is_pure else (None, False)
    tag = min(known, key=lambda each: (each.family, each.libc_version))
    family = tag.family if tag.libc else DEFAULT_PLATFORM
    newest = family_named(family).newest_runnable(CPUS[tag.arch], CPUS[HOST_TARGET.arch])
    target = replace(HOST_TARGET, platform=family, arch=tag.arch)
    return target, bool(newest) and tag.libc_version <= newest
