"""Carries a project's [tool.cibuildwheel] options over to settings and a matrix."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from wheelyard.errors import UsageError
from wheelyard.targets.interpreters import Interpreter
from wheelyard.targets.target import Target

ARCHES = ("x86_64", "aarch64")

_OTHER_PLATFORMS = ("macos", "windows", "ios", "android", "pyodide", "linux")
_LISTS = {
    "test-requires": "WY_TEST_REQUIRES",
    "test-extras": "WY_TEST_EXTRAS",
    "test-groups": "WY_TEST_GROUPS",
    "environment-pass": "WY_PASS_ENV",
}
_NOT_NEEDED = {
    "build-frontend": "the backend is always called directly, with uv for installs",
    "test-sources": "tests run in a copy of the whole project",
    "enable": "add 3.14t to the matrix for free threading; there is no PyPy",
    "overrides": "put these in envs/py312, envs/linux_<arch> and so on",
    "test-skip": 'set WY_TEST_COMMAND="" in the env of that Python or architecture',
}
_SYSTEM_INSTALL = re.compile(r"\b(yum|dnf|apt|apt-get|apk|brew)\b")


@dataclass
class Carried:
    lines: list[str] = field(default_factory=list)
    """For envs/default."""
    left: dict[str, str] = field(default_factory=dict)
    """Each option that has no counterpart, with what to do."""
    arches: tuple[str, ...] = ARCHES
    build: list[str] = field(default_factory=lambda: ["*"])
    skip: list[str] = field(default_factory=list)

    def asks_for(self, python: Interpreter) -> bool:
        """Free threading needs support in the extension, so it takes a pattern that names it."""
        name = python.id.removeprefix("cp")
        return not python.free_threaded or any(name in pattern for pattern in self.build)

    def selects(self, target: Target) -> bool:
        name = f"{Interpreter.parse(target.python).id}-manylinux_{target.arch}"
        built, skipped = (
            any(fnmatchcase(name, p) for p in each) for each in (self.build, self.skip)
        )
        return built and not skipped and target.arch in self.arches


def carry_over(table: Mapping[str, Any]) -> Carried:
    try:
        return _carry_over(table)
    except (TypeError, ValueError) as error:
        raise UsageError(
            f"pyproject.toml: [tool.cibuildwheel] cannot be read: {error}",
            "Check that its quotes are closed, and that its lists hold strings.",
        ) from None


def _carry_over(table: Mapping[str, Any]) -> Carried:
    options = {key: value for key, value in table.items() if key not in _OTHER_PLATFORMS}
    options |= table.get("linux", {})
    carried = Carried()
    carried.left |= {
        name: "wheelyard builds for Linux only" for name in _OTHER_PLATFORMS[:-1] if name in table
    }

    def assign(name: str, value: str) -> None:
        carried.lines += [f"{name}={shlex.quote(value)}"] if value else []

    def commands(*keys: str) -> str:
        kept = []
        for key in keys:
            value = options.pop(key, "")
            text = " && ".join(value) if isinstance(value, list) else str(value)
            if _SYSTEM_INSTALL.search(text):
                carried.left[key] = "it installs system packages; use WY_NATIVE_PACKAGES"
            elif text:
                kept.append(_with_our_variables(text, in_tests="test" in key))
        return "\n".join(kept)

    assign("WY_BEFORE_BUILD", commands("before-all", "before-build"))
    assign(
        "WY_TEST_COMMAND",
        commands("before-test", "test-command") if options.get("test-command") else "",
    )
    for key, name in _LISTS.items():
        if words := _words(options.pop(key, []), commas=key in ("test-extras", "test-groups")):
            local = (re.sub(r"\{(project|package)\}/", "./", word) for word in words)
            carried.lines.append(f"{name}=({shlex.join(local)})")
    if settings := _pairs(options.pop("config-settings", {})):
        carried.lines.append(f"WY_CONFIG_SETTINGS=({shlex.join(f'{k}={v}' for k, v in settings)})")
    for name, value in _pairs(options.pop("environment", {})):
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            carried.left[f"environment {name}"] = "it is not a variable's name"
        elif re.search(r"\$[(\[]|`|\{project\}|\$\{(?!\w+(:-[^$}]*)?\})", value):
            carried.left[f"environment {name}"] = (
                "envs run on the host; set it in WY_BEFORE_BUILD's script"
            )
        else:
            expanded = re.sub(
                r"\$(?:(\w+)|\{(\w+)\})", r"${\1\2:-}", re.sub(r'(["\\])', r"\\\1", value)
            )
            carried.lines.append(f'export {name}="{expanded}"')
    images = {
        key: options.pop(key)
        for key in list(options)
        if key in (f"manylinux-{arch}-image" for arch in ARCHES)
    }
    assign("WY_MANYLINUX", "2_28" if any("2_28" in str(image) for image in images.values()) else "")
    for key, image in images.items():
        if image not in ("manylinux2014", "manylinux_2_28"):
            carried.left[key] = "set WY_IMAGE, with the docker env, if you need that image"
    excluded = re.findall(
        r"--exclude[ =]['\"]?([^\s'\"]+)", str(options.get("repair-wheel-command", ""))
    )
    assign("WY_EXCLUDE_LIBRARIES", shlex.join(excluded))
    carried.build = _selectors(options.pop("build", "*"))
    carried.skip = _selectors(options.pop("skip", ""))
    if arches := _words(options.pop("archs", [])):
        # The runners that the workflows name have the first CPU.
        chosen = {ARCHES[0] if arch.startswith(("auto", "native")) else arch for arch in arches}
        carried.arches = (
            tuple(arch for arch in ARCHES if arch in chosen or "all" in chosen) or ARCHES
        )
        if others := sorted(chosen - {*ARCHES, "all"}):
            carried.left["archs"] = f"there is no toolchain for {', '.join(others)}"
    carried.left |= {key: _NOT_NEEDED.get(key, "it has no counterpart") for key in options}
    return carried


def _with_our_variables(command: str, *, in_tests: bool) -> str:
    command = re.sub(r"\{(project|package)\}", "${WY_PROJECT_DIR}", command).replace(
        "{wheel}", "${WY_WHEEL}"
    )
    # In the test venv, pip is a command but no module.
    return re.sub(r"\bpython3? -m pip\b", "pip", command) if in_tests else command


def _words(value: Any, *, commas: bool = False) -> list[str]:
    if isinstance(value, list):
        return [str(each) for each in value]
    return shlex.split(str(value).replace(",", " ") if commas else str(value))


def _pairs(value: Any) -> list[tuple[str, str]]:
    if not isinstance(value, dict):
        return [word.partition("=")[::2] for word in _words(value)]
    return [
        (key, str(v))
        for key, each in value.items()
        for v in (each if isinstance(each, list) else [each])
    ]


def _selectors(value: Any) -> list[str]:
    patterns, expanded = _words(value), []
    while patterns:
        pattern = patterns.pop()
        if braces := re.search(r"\{([^{}]*)\}", pattern):
            patterns += [pattern.replace(braces[0], choice, 1) for choice in braces[1].split(",")]
        else:
            expanded.append(pattern)
    return expanded
