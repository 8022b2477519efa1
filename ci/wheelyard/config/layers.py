"""Decides which env files apply to a target, and resolves them to settings."""

import datetime
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from wheelyard.config import bash
from wheelyard.config.near_misses import point_out_near_misses
from wheelyard.config.settings import (
    BUILD_NAMES,
    HANDED_OUT,
    MACHINE_OWN,
    NAMES,
    SHARED,
    STAGING_NAMES,
    Config,
    parse_setting,
    parse_settings,
)
from wheelyard.errors import UsageError, suggest
from wheelyard.record.run import Source, Value
from wheelyard.system import masking, resources
from wheelyard.system.credentials import without_credentials
from wheelyard.targets.target import HOST_TARGET, Target, is_automatic_env

_AXES = {"WY_PYTHON": "python", "WY_PLATFORM": "platform", "WY_ARCH": "arch"}
_OF_A_PACKAGE = ("WY_VERSION", "WY_NIGHTLY_NAME", "WY_NIGHTLY_BUMP")


def _today() -> str:
    return datetime.datetime.now(datetime.UTC).strftime("%Y%m%d")


@dataclass(frozen=True)
class Layers:
    """What the user asked for, before any target is known."""

    root: Path
    output: Path
    envs: tuple[str, ...] = ()
    overrides: Mapping[str, Value] = field(default_factory=dict)
    today: str = field(default_factory=_today)
    recorded: Mapping[str, Value] | None = None
    """Values from a plan or a run record. They take the place of the project's automatic envs."""
    temporary_root: bool = False
    """The root is an unpacked sdist, so relative folders must not start from it."""
    needs: Collection[str] = NAMES
    """The recorded settings that will be acted on, and so must not have been withheld."""

    def overriding(self, origin: str, **values: str) -> "Layers":
        added = {name: Value(value, origin) for name, value in values.items()}
        return replace(self, overrides={**self.overrides, **added})

    def resolve(self, target: Target | None = None, *, package: str = "") -> Config:
        """With no target, the envs may choose one by setting WY_PYTHON, WY_PLATFORM and WY_ARCH."""
        if target:
            fixed = {name: getattr(target, axis) for name, axis in _AXES.items()}
            return self.overriding(Source.TARGET, **fixed)._source(target)
        given = {name: self.overrides[name] for name in _AXES if name in self.overrides}
        chosen = replace(HOST_TARGET, **{_AXES[n]: parse_setting(n, v) for n, v in given.items()})
        config = self._source(chosen := replace(chosen, package=package))
        if config.target == chosen:
            return config
        choice = {name: config.values[name] for name in _AXES}
        return replace(self, overrides={**self.overrides, **choice})._source(config.target)

    def _source(self, target: Target) -> Config:
        # Envs are project code, and `stage` reads them while it holds credentials.
        environment = {
            name: value
            for name, value in without_credentials(os.environ).items()
            if not name.startswith("WY_")
        }
        environment.pop("BASH_ENV", None)
        environment.setdefault("HOME", str(Path.home()))
        environment |= {
            "WY_PROJECT_DIR": str(self.root),
            "WY_PACKAGE": target.package,
            "WY_OUTPUT_DIR": str(self.output),
            "WY_HOST_PYTHON": HOST_TARGET.python,
            "WY_HOST_ARCH": HOST_TARGET.arch,
            "WY_TODAY": self.today,
        }
        forced = {name: each.value for name, each in self.overrides.items()}
        sourced = bash.source_layers(self._files(target), self.root, environment, forced)
        for name, each in sourced.values.items():
            _require_known(name, each.origin)
        for name, value in sourced.exports.items():
            if masking.is_secret_name(name):
                masking.learn(value)
        values = {**sourced.values, **self.overrides}
        values |= self._recorded_in_place_of(values)
        if unset := [name for name in NAMES if name not in values]:
            raise UsageError(f"an env unsets {unset[0]}", "Assign it a value instead.")
        values = {name: values[name] for name in NAMES}
        settings = parse_settings(
            values, Path.cwd() if self.temporary_root else self.root, self.output
        )
        if is_default(values["WY_COMPILER_CACHE_DIR"]):
            folder = settings.cache_dir / "ccache"
            values["WY_COMPILER_CACHE_DIR"] = Value(
                str(folder), values["WY_COMPILER_CACHE_DIR"].origin
            )
            settings = replace(settings, compiler_cache_dir=folder)
        return Config(
            settings,
            values,
            sourced.exports,
            target.variant,
            self.root,
            raw=target.raw,
            package=target.package,
        )

    def _recorded_in_place_of(self, values: Mapping[str, Value]) -> dict[str, Value]:
        wanted = {
            name: each
            for name, each in (self.recorded or {}).items()
            if name in values and is_default(values[name]) and not is_default(each)
        }
        # A replay pins the defaults too. Where one was withheld, today's default stands in.
        _refuse_withheld(
            {n: v for n, v in wanted.items() if n in self.needs and Source.DEFAULTS not in v.origin}
        )
        return {name: each for name, each in wanted.items() if not each.is_withheld}

    def _files(self, target: Target) -> list[Path]:
        own = list(dict.fromkeys((self.root / "envs", self.root / target.package / "envs")))
        files = [resources.ENVS / "defaults"]
        names = self.envs
        if self.recorded is None:
            for folder in own:
                point_out_near_misses(folder, self.envs)
                files += [folder / name for name in target.env_names if (folder / name).is_file()]
            names += (target.variant,) if target.variant else ()
        for name in names:
            # Sourcing a file twice would double whatever it appends.
            files += [path for path in self._named(name, own) if path not in files]
        return files

    def _named(self, name: str, own: Sequence[Path]) -> list[Path]:
        folders = (resources.ENVS, *own)
        if "/" not in name and (found := [f / name for f in folders if (f / name).is_file()]):
            return found
        if Path(name).is_file():
            return [Path(name).resolve()]
        known = {path.name for folder in folders for path in folder.glob("*") if path.is_file()}
        hint = suggest(name, known - {"defaults"})
        if is_automatic_env(name):
            hint = "To choose a target, use --python, --platform and --arch."
        raise UsageError(f"there is no env named {name!r}, built in or in {folders[1]}", hint)


def is_default(value: Value) -> bool:
    return value.source is Source.DEFAULTS


def carried_overrides(planned: Mapping[str, Value], own: Mapping[str, Value]) -> dict[str, Value]:
    """What the planner was told applies to every job, apart from facts about its own machine."""
    carried = {
        name: each
        for name, each in planned.items()
        if (each.source is Source.OPTION or (each.source is Source.ENVIRONMENT and name in SHARED))
        and name not in (*MACHINE_OWN, *own)
    }
    # A part of a plan is built and then staged by its record. Only the plan itself is promoted.
    needed = (*BUILD_NAMES, *STAGING_NAMES)
    _refuse_withheld({name: each for name, each in carried.items() if name in needed})
    return {**{name: each for name, each in carried.items() if not each.is_withheld}, **own}


def _refuse_withheld(values: Mapping[str, Value]) -> None:
    if withheld := {name: each for name, each in values.items() if each.is_withheld}:
        listed = ", ".join(f"{n}={each.value!r} ({each.origin})" for n, each in withheld.items())
        options = " ".join(f"--set {name}=..." for name in withheld)
        raise UsageError(
            f"part of a recorded setting was withheld as a secret, so it cannot be used: {listed}",
            f"Give it again with {options}, or give its env with -e.",
        )


def _require_known(name: str, origin: str) -> None:
    if name not in NAMES and name not in HANDED_OUT:
        otherwise = "`wheelyard env` lists the settings. Give your own variables another prefix."
        raise UsageError(f"{origin}: {name} is not a setting", suggest(name, NAMES, otherwise))


def read_overrides(assignments: Sequence[str]) -> dict[str, Value]:
    """Exported WY_* variables, and then `--set NAME=VALUE`."""
    overrides = {
        name: Value(value, Source.ENVIRONMENT)
        for name, value in os.environ.items()
        if name.startswith("WY_") and name not in HANDED_OUT
    }
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise UsageError(f"--set {assignment} has no value", "Write --set WY_NAME=VALUE.")
        if name in HANDED_OUT:
            raise UsageError(f"--set: {name} is not a setting", "wheelyard sets it for commands.")
        overrides[name] = Value(value, Source.OPTION)
    for name, each in overrides.items():
        _require_known(name, each.origin)
    return overrides


def require_agreement(configs: Sequence[Config]) -> None:
    for config in configs[1:]:
        first_of_package = next(each for each in configs if each.package == config.package)
        for name in SHARED:
            first = first_of_package if name in _OF_A_PACKAGE else configs[0]
            attribute = name.removeprefix("WY_").lower()
            if getattr(config.settings, attribute) != getattr(first.settings, attribute):
                sides = (
                    f"{each.values[name].value!r} for {each.target.id} ({each.values[name].origin})"
                    for each in (first, config)
                )
                raise UsageError(
                    f"{name} is {' but '.join(sides)}",
                    "It must agree across a run's targets. Set it in an env that all of them use.",
                )
