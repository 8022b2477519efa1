"""A target's settings, as cibuildwheel's options. The project's own options go first."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from wheelyard.builders.handoff.inside.commands import FOLDER
from wheelyard.builders.handoff.inside.main import PROJECT_MARK, TOP_MARK
from wheelyard.builders.handoff.own_options import OwnOptions, Table
from wheelyard.config.settings import Config
from wheelyard.errors import UsageError
from wheelyard.system.masking import is_secret_name, mask
from wheelyard.targets.identifiers import image_for, repair_command, runs_processes

_PREFIX = f"{TOP_MARK}/{FOLDER}/prefix"
_SEARCH_PATHS = {
    "CMAKE_PREFIX_PATH": "",
    "PKG_CONFIG_PATH": "/lib/pkgconfig",
    **dict.fromkeys(("CPATH", "INCLUDE"), "/include"),
    **dict.fromkeys(("LIBRARY_PATH", "LIB"), "/lib"),
}
_FROM_CONDA = ("native_packages", "build_tools")
"""A project with options of its own installs these by itself."""
_NOT_CARRIED = (*_FROM_CONDA, "artifacts", "debug_symbols")


@dataclass
class Translation:
    shared: Table
    """The project's table, as the configuration file begins."""
    overrides: list[Table] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    """For cibuildwheel's own process."""
    passed: list[str] = field(default_factory=list)
    """Patterns for the variables that enter a container."""
    commands: Table = field(default_factory=dict)
    """For inside/commands.py."""
    has_tests: bool = False
    """Whether the wheel fails unless tests have run."""
    left_out: list[str] = field(default_factory=list)
    """What the user should know is not carried over."""


def translate(
    project: Path,
    package: str,
    config: Config,
    forced: Mapping[str, str],
    *,
    tests: bool,
    number: int,
) -> Translation:
    """`package` is the project's folder, from the repository's top.

    `forced` variables beat the project's. `number` tells the target from others in its file.
    """
    return _Translator(OwnOptions(project, config), package, config, number).run(forced, tests)


class _Translator:
    def __init__(self, own: OwnOptions, package: str, config: Config, number: int) -> None:
        self._own, self._config, self._settings = own, config, config.settings
        self._package, self._target, self._number = package, config.target, number
        self._result = Translation(own.table)

    def run(self, forced: Mapping[str, str], tests: bool) -> Translation:
        own, result, target = self._own, self._result, self._target
        self._refuse_what_would_build_something_else()
        result.passed = [*own.joined("environment-pass", " ").split(), *self._settings.pass_env]
        result.commands["variables"] = {
            "WY_TARGET": target.id,
            "WY_PYTHON": target.python,
            "WY_PLATFORM": target.platform,
            "WY_ARCH": target.arch,
            "WY_EMULATOR": "",
        }
        ours = {name: value for name, value in self._build_options() if not own.has(name)}
        self._override(own.exported)
        self._override(ours | self._test_options(tests))
        self._add_variables(dict(self._exports("before-build" in ours)), "prepend")
        self._add_variables(forced, "append")
        result.left_out += [
            f"WY_{name.upper()}"
            for name in _NOT_CARRIED
            if getattr(self._settings, name) and not (name in _FROM_CONDA and own.table)
        ]
        self._refuse_secrets(ours)
        return result

    def _refuse_secrets(self, ours: Table) -> None:
        """The kit is a CI artifact, which many can read."""
        commands, exported = self._result.commands, self._own.exported
        used = {
            "WY_BEFORE_BUILD": commands.get("before_build"),
            "WY_CONFIG_SETTINGS": ours.get("config-settings"),
            "WY_CONTAINER_ARGS": ours.get("container-engine"),
            "WY_TEST_COMMAND": commands.get("test"),
            "WY_TEST_REQUIRES": commands.get("test"),
            "WY_BUILD_REQUIRES": True,
        }
        texts = {name: self._config.values[name].value for name, is_used in used.items() if is_used}
        for name, text in (texts | {f"cibuildwheel's {k}": v for k, v in exported.items()}).items():
            if mask(text) != text:
                raise UsageError(
                    f"{name} holds a secret, which would be stored with {self._target.id}'s source",
                    "Give the job a variable, name it in WY_PASS_ENV, and use that in its place.",
                )

    def _refuse_what_would_build_something_else(self) -> None:
        if self._settings.build_command and not (self._own.table or self._own.exported):
            raise UsageError(
                f"cibuildwheel builds {self._target.id}, and cannot run WY_BUILD_COMMAND",
                f"If the PEP 517 backend serves there, empty it in envs/{self._target.platform}.",
            )

    def _override(self, options: Table) -> None:
        if options:
            self._result.overrides.append({"select": self._own.identifier, **options})

    def _call(self, step: str) -> str:
        return f'python "{{project}}/{FOLDER}/commands.py" {step} {self._own.identifier}'

    def _build_options(self) -> Iterator[tuple[str, object]]:
        settings, target = self._settings, self._target
        if settings.before_build and not self._own.has("before-all"):
            self._result.commands["before_build"] = settings.before_build
            yield "before-build", self._call("before-build")
        if settings.config_settings:
            yield "config-settings", shlex.join(settings.config_settings)
        if command := repair_command(target, settings.exclude_libraries):
            yield "repair-wheel-command", command
        if not target.is_linux:
            return
        option, image = image_for(target, settings.manylinux)
        if image := settings.image or image:
            yield option, image
        engine = "podman" if settings.runner == "podman" else "docker"
        if settings.container_args or engine != "docker":
            yield "container-engine", {"name": engine, "create_args": list(settings.container_args)}

    def _test_options(self, wanted: bool) -> Table:
        own, settings, result = self._own, self._settings, self._result
        is_own = own.has("test-command")
        command = own.joined("test-command", " && ") if is_own else settings.test_command
        if not (wanted and command) or own.skips_tests:
            return {"test-command": ""}
        if not runs_processes(self._target):
            # cibuildwheel tests only in a simulator of the machine's own CPU, so none are owed.
            result.left_out += [] if is_own else ["WY_TEST_COMMAND"]
            return {}
        result.has_tests = True
        result.commands |= {"own_test": command} if is_own else {"own_test": "", "test": command}
        options: Table = {"test-command": f'{self._call("test")} "{{wheel}}"'}
        if not is_own:
            ours = {
                "test-requires": list(self._test_requirements()),
                "test-extras": list(settings.test_extras),
                "test-groups": list(settings.test_groups),
            }
            options |= {name: each for name, each in ours.items() if each and not own.has(name)}
            # Where the project's are too, the command needs ours as well.
            both = {name: each for name, each in ours.items() if each and own.has(name)}
            if both:
                self._override({**both, "inherit": dict.fromkeys(both, "append")})
        return options

    def _test_requirements(self) -> Iterator[str]:
        """pip starts in the repository's top folder."""
        words = iter(self._settings.test_requires)
        for word in words:
            if word.startswith("-r"):
                yield f"-r{self._package}/{word.removeprefix('-r').strip() or next(words, '')}"
            else:
                yield f"./{self._package}/{word}" if word.startswith("./") else word

    def _exports(self, has_prefix: bool) -> Iterator[tuple[str, str]]:
        settings, result = self._settings, self._result
        if has_prefix and self._target.is_linux:
            yield "WY_PREFIX", "/usr/local"
        elif has_prefix:
            yield "WY_PREFIX", _PREFIX
            yield from ((name, _PREFIX + folder) for name, folder in _SEARCH_PATHS.items())
        if settings.build_constraints:
            for name in ("PIP_CONSTRAINT", "PIP_BUILD_CONSTRAINT", "UV_BUILD_CONSTRAINT"):
                yield name, f"{PROJECT_MARK}/{settings.build_constraints}"
            rule = {"test-environment": "prepend"}
            self._override({"test-environment": {"PIP_CONSTRAINT": ""}, "inherit": rule})
        for name, value in self._config.exports.items():
            if name == "PATH":
                result.left_out.append("PATH")
            elif name.startswith("CIBW_") and name not in self._own.variables:
                continue
            elif is_secret_name(name) or mask(value) != value:
                result.passed.append(name)
                result.left_out.append(f"the secret in {name}")
            elif name.startswith("CIBW_"):
                result.variables[name] = value
            else:
                yield name, value.replace(str(self._config.root), PROJECT_MARK)

    def _add_variables(self, variables: Mapping[str, str], rule: str) -> None:
        """Each goes by way of another, since cibuildwheel would read its text as shell code."""
        carriers = {name: f"WHEELYARD_{self._number}_{name}" for name in variables}
        self._result.variables |= {carriers[name]: value for name, value in variables.items()}
        self._result.passed += carriers.values()
        if carriers:
            environment = {name: f"${carrier}" for name, carrier in carriers.items()}
            self._override({"environment": environment, "inherit": {"environment": rule}})
