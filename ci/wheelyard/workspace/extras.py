"""What only some builds need: further languages, and the programs of WY_BUILD_TOOLS."""

import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

from wheelyard import languages
from wheelyard.config.settings import Settings
from wheelyard.runners.crate_registries import Registries, registries_for
from wheelyard.runners.host_programs import is_hidden
from wheelyard.targets.cpus import CPUS, HOST_ARCH
from wheelyard.toolchain.component import Component, Role
from wheelyard.toolchain.contribution import Contribution
from wheelyard.toolchain.layout import Toolchain
from wheelyard.workspace.native import name_of
from wheelyard.workspace.needs import platform_of

_PYTHONS = re.compile(r"(python|pip|pydoc|idle|2to3|wheel)[\d.t-]*")


def components(settings: Settings, project: Path) -> dict[Role, Component]:
    wish = languages.Wish(settings, project, platform_of(settings), CPUS[HOST_ARCH])
    return languages.components(wish)


def only_named(settings: Settings) -> Settings:
    """For work that builds nothing of the project's."""
    return replace(settings, languages=tuple(n for n in settings.languages if n != "auto"))


def with_build_tools(ours: Contribution, toolchain: Toolchain, settings: Settings) -> Contribution:
    """A named package's programs take the place of ours. Those of its dependencies do not."""
    if not (prefix := toolchain.prefix_of("build_tools")):
        return ours
    records = (json.loads(path.read_bytes()) for path in prefix.glob("conda-meta/*.json"))
    named = set(map(name_of, settings.build_tools))
    own = {file for record in records if record["name"] in named for file in record["files"]}

    def is_shown(name: str) -> bool:
        misleads = name in ours.programs or is_hidden(name, ()) or _PYTHONS.fullmatch(name)
        return f"bin/{name}" in own or not misleads

    # Not links: many find their files by the path that they were called with.
    scripts: dict[str, Path | str] = {
        path.name: f'#!/bin/sh\nexec {shlex.quote(str(path))} "$@"\n'
        for path in prefix.glob("bin/*")
        if is_shown(path.name)
    }
    variables = {"WY_BUILD_TOOLS_PREFIX": str(toolchain.parts["build_tools"])}
    return ours | Contribution(scripts, variables=variables)


def registries(toolchain: Toolchain, project: Path) -> Registries:
    """Writes cargo's settings above the snapshot, where the project's own win over them."""
    if "rust" not in toolchain.parts:
        return Registries({}, {})
    if (found := registries_for(project)).config:
        import tomlkit

        Contribution(files={".cargo/config.toml": tomlkit.dumps(found.config)}).write(
            toolchain.work
        )
    return found
