"""Asks the channel about a package before the probe adds it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

from msgspec import structs

from wheelyard.builders.advice import PACKAGES
from wheelyard.config.request import Request
from wheelyard.config.settings import Settings
from wheelyard.errors import UsageError
from wheelyard.jobs import locking
from wheelyard.jobs.session import job_configs
from wheelyard.record.remedy import Remedy
from wheelyard.toolchain import catalog, package_map
from wheelyard.toolchain.component import Locked
from wheelyard.toolchain.install import installed
from wheelyard.toolchain.locks import lock_for
from wheelyard.toolchain.package_map import File, Kind
from wheelyard.workspace import lock_file, native, needs


class Packages:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._namesakes: dict[File, str] = {}
        self._refused: set[str] = set()
        self.notes: list[str] = []

    def usable(self, remedies: Sequence[Remedy], *, optional: bool) -> list[Remedy]:
        """An `optional` package is not worth a newer floor."""
        if not any(each.file for each in remedies):
            return [each for each in remedies if each.value]
        settings = native.with_external(job_configs(self._request)[0]).settings
        usable = []
        for remedy in remedies:
            if not remedy.value and remedy.file:
                remedy = self._with_namesake(remedy, settings)
            if remedy.setting != PACKAGES:
                usable.append(remedy)
            elif remedy.value and (steps := self._steps_to(remedy, settings, optional)):
                usable += steps
                settings = _adding(steps, settings)
        return usable

    def keep_locked(self) -> None:
        if (self._request.source / lock_file.NAME).exists():
            locking.lock(self._request)

    def _steps_to(self, remedy: Remedy, settings: Settings, optional: bool) -> list[Remedy]:
        if remedy.value in self._refused:
            return []
        platform = needs.platform_of(settings)
        floors = [] if optional else package_map.floors_above(platform)
        raised = (package_map.floor_remedy(platform, each, remedy.value) for each in floors)
        problems = []
        for steps in ([remedy], *([floor, remedy] for floor in raised)):
            try:
                _solved(_adding(steps, settings))
                return steps
            except UsageError as error:
                problems.append(error.message)
        self._refused.add(remedy.value)
        self.notes.append(f"{remedy.line} was not added: {problems[0]}")
        return []

    def _with_namesake(self, remedy: Remedy, settings: Settings) -> Remedy:
        """A package that is named after the file counts only if it really holds the file."""
        assert remedy.file
        file = File(cast(Kind, remedy.file[0]), remedy.file[1])
        if file not in self._namesakes:
            holders = (name for name in _names_for(file) if _holds(name, file, settings))
            self._namesakes[file] = next(holders, "")
            if not self._namesakes[file]:
                self.notes.append(f"none of {', '.join(_names_for(file))} has {file}")
        package = self._namesakes[file]
        return structs.replace(remedy, value=package, why=f"{file} is in the package {package}")


def _names_for(file: File) -> Iterator[str]:
    stem = re.sub(r"[^a-z0-9_.+-]", "", file.stem)
    yield from (f"lib{stem}", stem, f"lib{stem}-devel")


def _holds(package: str, file: File, settings: Settings) -> bool:
    platform = needs.platform_of(settings)
    newest = [package_map.floor_remedy(platform, f, "") for f in package_map.floors_above(platform)]
    alone = replace(settings, native_packages=(package,))
    for each in (alone, *(_adding([floor], alone) for floor in newest)):
        try:
            solved = _solved(each)
        except UsageError:
            continue
        with installed(solved, settings) as prefix:
            return package_map.holds(package_map.offered_by(prefix), file)
    return False


def _adding(remedies: Sequence[Remedy], settings: Settings) -> Settings:
    """The remedies are packages and floors."""
    for each in remedies:
        if each.setting == PACKAGES:
            settings = replace(settings, native_packages=(*settings.native_packages, each.value))
        else:
            settings = replace(settings, manylinux=each.value)
    return settings


def _solved(settings: Settings) -> Locked:
    component = catalog.native_packages(settings.native_packages, needs.platform_of(settings))
    return lock_for(component, settings, settings.cache_dir / "solutions")
