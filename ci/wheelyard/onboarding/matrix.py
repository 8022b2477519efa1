"""Writes any set of targets as a matrix: three axes, what to exclude, and raw identifiers."""

from collections.abc import Sequence
from dataclasses import dataclass

from wheelyard.source.project import Identity
from wheelyard.targets.ci_machines import USUAL_CPU
from wheelyard.targets.cpus import CPUS
from wheelyard.targets.interpreters import PYTHONS, Interpreter
from wheelyard.targets.target import ARCHES, DEFAULT_PLATFORM, EVERY_ARCH, PLATFORMS, Target

Axes = dict[str, Sequence[str]]


@dataclass(frozen=True)
class Written:
    axes: Axes
    exclude: list[Axes]
    identifiers: list[str]
    quick: Axes
    """For pull requests."""


def usual_targets(identity: Identity) -> list[Target]:
    """For a project that says nothing. Free threading and PyPy need support in the extension."""
    every = [
        Target(python, arch)
        for python in PYTHONS
        if Interpreter.parse(python).has_stable_abi
        for arch in ARCHES
        if CPUS[arch].conda
    ]
    return [target for target in every if identity.admits(target)] or every


def written(targets: Sequence[Target]) -> Written:
    named = {target for target in targets if not target.raw}
    axes: Axes = {
        "python": sorted({target.python for target in named}, key=Interpreter.parse),
        "platform": [name for name in PLATFORMS if any(t.platform == name for t in named)],
        "arch": [name for name in EVERY_ARCH if any(t.arch == name for t in named)],
    }
    raw = [target.raw for target in targets if target.raw]
    return Written(axes if named else {}, _excluded(named, axes), raw, _quick(named, axes))


def _excluded(wanted: set[Target], axes: Axes) -> list[Axes]:
    arches: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for platform in axes["platform"]:
        for arch in axes["arch"]:
            there = (Target(python, arch, platform=platform) for python in axes["python"])
            exist = [target for target in there if not target.why_absent]
            if left := tuple(target.python for target in exist if target not in wanted):
                arches.setdefault((platform, () if len(left) == len(exist) else left), []).append(
                    arch
                )
    platforms: dict[tuple[tuple[str, ...], tuple[str, ...]], list[str]] = {}
    for (platform, pythons), each in arches.items():
        platforms.setdefault((pythons, tuple(each)), []).append(platform)
    rules: list[Axes] = [
        {"python": pythons, "platform": names, "arch": cpus}
        for (pythons, cpus), names in platforms.items()
    ]
    return [
        {axis: values for axis, values in rule.items() if 0 < len(values) < len(axes[axis])}
        for rule in rules
    ]


def _quick(targets: set[Target], axes: Axes) -> Axes:
    if not targets:
        return {}
    places = sorted({(target.platform, target.arch) for target in targets})
    platform, arch = min(places, key=lambda p: (p[0] != DEFAULT_PLATFORM, p[1] != USUAL_CPU))
    pythons = [p for p in axes["python"] if Target(p, arch, platform=platform) in targets]
    pythons = [p for p in pythons if Interpreter.parse(p).has_stable_abi] or pythons
    ends = list(dict.fromkeys((pythons[0], pythons[-1])))
    return {"python": ends, "platform": [platform], "arch": [arch]}
