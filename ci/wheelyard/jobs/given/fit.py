"""Which targets can install a given wheel."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wheelyard.source.project import Identity
from wheelyard.targets.cpus import HOST_ARCH
from wheelyard.targets.interpreters import HOST_PYTHON, PYTHONS
from wheelyard.targets.target import ARCHES, Target
from wheelyard.wheel.archive import BadArchive
from wheelyard.wheel.metadata import wheel_metadata
from wheelyard.wheel.name import WheelName

_EMULATED_GLIBC = (2, 28)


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
    arch, is_runnable = _machine_for(name)
    if not arch:
        return Fit(why_not=f"{name.platform} does not run here")
    identity = Identity()
    with suppress(BadArchive):
        identity = Identity(requires_python=wheel_metadata(path).get("requires_python", ""))
    wanted = pythons or dict.fromkeys((HOST_PYTHON, *PYTHONS))
    candidates = (Target(python, arch) for python in wanted)
    fitting = [each for each in candidates if name.runs_on(each) and identity.admits(each)]
    if not fitting:
        return Fit(
            why_not=f"none of Python {', '.join(pythons or PYTHONS)} fits {name.python}-{name.abi}"
        )
    if not is_runnable:
        why_not = f"{name.platform} needs another machine, or a newer glibc than there is here"
        return Fit(fitting[0], why_not=why_not)
    return Fit(fitting[0], fitting if pythons else fitting[:1])


def _machine_for(name: WheelName) -> tuple[str, bool]:
    """The wheel's CPU, or "" if no target has its platform, and whether it can run here."""
    tags = [each for each in name.linux if each.family != "musllinux" and each.arch in ARCHES]
    if not tags:
        return (HOST_ARCH, True) if name.is_pure else ("", False)
    arch, needed = tags[0].arch, min(each.libc_version for each in tags)
    if arch != HOST_ARCH:
        return arch, HOST_ARCH == "x86_64" and needed <= _EMULATED_GLIBC
    here = (os.confstr("CS_GNU_LIBC_VERSION") or "glibc 0").split()[1]
    return arch, needed <= tuple(map(int, here.split(".")[:2]))
