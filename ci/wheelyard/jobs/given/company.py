"""Given wheels are installed with each other, and a set's with their siblings that lie near."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelyard.jobs.given.fit import Fit, fit_of
from wheelyard.jobs.packages.names import Named
from wheelyard.targets.interpreters import PYTHONS
from wheelyard.targets.places import floors_of, places_of
from wheelyard.targets.target import DEFAULT_PLATFORM, PURE, Target
from wheelyard.wheel.archive import BadArchive
from wheelyard.wheel.metadata import wheel_metadata
from wheelyard.wheel.moves import Move, parsed
from wheelyard.wheel.name import WheelName
from wheelyard.workspace.siblings import Sibling


@dataclass(frozen=True)
class Company:
    given: Sequence[Path]
    packages: Sequence[Named]
    _read: dict[Path, Sequence[str] | None] = field(default_factory=dict)

    def package_of(self, wheel: Path) -> str:
        name = wheel.name.partition("-")[0]
        return next((each.folder for each in self.packages if each.answers_to(name)), "")

    def fit(self, wheel: Path, pythons: Sequence[str]) -> Fit:
        """A wheel for several Pythons is tried on one that its siblings have."""
        fit = fit_of(wheel, pythons)
        if fit.runs_on and not pythons and any(p != wheel for p in self._near(wheel)):
            choices = [*fit.runs_on, *fit_of(wheel, PYTHONS).runs_on]
            best = max(choices, key=lambda each: len(self._fitting(wheel, each)))
            fit = replace(fit, target=best, runs_on=[best])
        if not (fit.target and (folder := self.package_of(wheel))):
            return fit
        runs_on = [replace(each, package=folder) for each in fit.runs_on]
        return replace(fit, target=replace(fit.target, package=folder), runs_on=runs_on)

    def siblings(self, wheel: Path, target: Target) -> list[Sibling]:
        """`wheel` may be the folder to look in, where there is no wheel under test."""
        fitting = self._fitting(wheel, target)
        if not fitting and not self.packages:
            return []
        lent = {name: Sibling(Move(name, name), path) for name, path in fitting.items()}
        why_not = f"no wheel of it for {replace(target, package='').id} is given, or lies beside"
        for package in self.packages:
            if package.folder == self.package_of(wheel):
                own = wheel.name.partition("-")[0]
                lent[own] = Sibling(Move(package.name, own), wheel)
            elif name := next((each for each in fitting if package.answers_to(each)), None):
                version = WheelName.parse(fitting[name].name).version
                lent[name] = Sibling(Move(package.name, name, version), fitting[name])
            else:
                lent[package.name] = Sibling(
                    Move(package.name, package.nightly_name), None, why_not
                )
        return list(lent.values())

    def _near(self, wheel: Path) -> list[Path]:
        folder = wheel if wheel.is_dir() else wheel.parent
        # One that failed its tests is among the rejected, apart from its siblings.
        folders = (folder, folder.parent / "wheels", folder.parent / "rejected")
        beside = (path for each in folders if self.packages for path in sorted(each.glob("*.whl")))
        return list(dict.fromkeys([*self.given, *filter(self.package_of, beside)]))

    def _fitting(self, wheel: Path, target: Target) -> dict[str, Path]:
        """By project. Outside a set, only versions that the wheel can use."""
        own, found = canonicalize_name(wheel.name.partition("-")[0]), dict[str, Path]()
        platform = DEFAULT_PLATFORM if target.is_pure else target.platform
        places = {PURE, *places_of(platform, target.arch)}
        others = [each for each in self._near(wheel) if each != wheel]
        texts = self._requirements(wheel) if others else ()
        needs = list(filter(None, map(parsed, texts or ())))
        for path in (each for each in others if self._requirements(each) is not None):
            name = WheelName.parse(path.name)
            project = canonicalize_name(name.project)
            is_here = any(place in places for tag in name.platforms for place in floors_of(tag))
            pins = [each.specifier for each in needs if canonicalize_name(each.name) == project]
            is_usable = not pins or any(p.contains(name.version, prereleases=True) for p in pins)
            is_wanted = project != own and (is_usable or self.package_of(path))
            if is_wanted and is_here and name.runs_on(target):
                found.setdefault(project, path)
        return found

    def _requirements(self, wheel: Path) -> Sequence[str] | None:
        if wheel not in self._read:
            self._read[wheel] = _requirements(wheel)
        return self._read[wheel]


def _requirements(wheel: Path) -> Sequence[str] | None:
    """None for what is no readable wheel, which the gate reports."""
    with suppress(ValueError, BadArchive):
        WheelName.parse(wheel.name)
        return wheel_metadata(wheel).get("requires_dist", ())
    return None
