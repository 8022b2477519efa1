"""Settings that were written for an older cibuildwheel, and what that took for granted."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from cibuildwheel.architecture import Architecture
from cibuildwheel.options import ListFormat, Options
from cibuildwheel.platforms import ALL_PLATFORM_MODULES, get_build_identifiers
from cibuildwheel.selector import BuildSelector

WITH_313T = "3.4.0"
"""A release that still builds for the first free-threaded Python."""
_GONE_OPTIONS = ("free-threaded-support", "prerelease-pythons")
_GONE_GROUPS = ("cpython-freethreading", "cpython-experimental-riscv64")
_OLDEST_IMAGE = "manylinux2014"
_GONE_IMAGES = {
    **dict.fromkeys(("manylinux1", "manylinux2010", "manylinux_2_24"), _OLDEST_IMAGE),
    "musllinux_1_1": "musllinux_1_2",
}


def modernise(table: Any) -> list[str]:
    """Changes the table in place, and returns what it took out."""
    if isinstance(table, list):
        return [line for each in table for line in modernise(each)]
    dropped = []
    for key, value in list(table.items()) if isinstance(table, dict) else ():
        if key in _GONE_OPTIONS:
            dropped.append(f"{key} = {str(table.pop(key)).lower()}")
        elif key == "enable" and isinstance(value, str | list):
            groups = value.split() if isinstance(value, str) else value
            table[key] = [group for group in groups if group not in _GONE_GROUPS]
            dropped += [f"enable = {group}" for group in groups if group in _GONE_GROUPS]
        elif key.endswith("-image") and str(value) in _GONE_IMAGES:
            table[key] = _GONE_IMAGES[value]
            dropped.append(f"{key} = {value}")
        elif key in (*ALL_PLATFORM_MODULES, "overrides"):
            dropped += modernise(value)
    return dropped


def variables(env: Mapping[str, str], major: int | None) -> dict[str, str]:
    current = {
        name: _GONE_IMAGES.get(value, value) if name.endswith("_IMAGE") else value
        for name, value in env.items()
    }
    groups = [each for each in env.get("CIBW_ENABLE", "").split() if each not in _GONE_GROUPS]
    return current | {"CIBW_ENABLE": " ".join(groups + ["pypy", "pypy-eol"] * _is_second(major))}


def restore_defaults(options: Options, major: int | None) -> None:
    """Version 2 built on manylinux2014, and for 32 bits too."""
    if not _is_second(major) or options.platform != "linux":
        return
    defaults = options.reader.default_options
    defaults |= {key: _OLDEST_IMAGE for key, value in defaults.items() if value == "manylinux_2_28"}
    given = options.reader.get("archs", option_format=ListFormat(sep=" "), ignore_empty=True)
    has_32_bits = Architecture.native_arch("linux") is Architecture.x86_64
    if "auto" in re.split(r"[\s,]+", given) and has_32_bits:
        options.command_line_arguments.archs = f"{given} auto32"


def _is_second(major: int | None) -> bool:
    return major is not None and major < 3


def asks_for_free_threading(assignments: Iterable[str]) -> bool:
    asking = r"(?i)cpython-freethreading|free.threaded.support = (true|1)"
    return any(re.search(asking, each) for each in assignments)


def first_free_threaded(options: Options) -> list[str]:
    """The identifiers of 3.13t, which cibuildwheel no longer lists."""
    chosen, module = options.globals, ALL_PLATFORM_MODULES[options.platform]
    later = BuildSelector(build_config="cp314t-*", skip_config="")
    names = get_build_identifiers(module, later, chosen.architectures)
    return list(filter(chosen.build_selector, (n.replace("cp314t", "cp313t") for n in names)))
