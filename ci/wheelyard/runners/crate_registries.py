"""The user's settings for where cargo gets its crates, in a form that every runner can use."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from wheelyard.errors import UsageError

# The other tables say how to compile, which must not depend on the machine.
_TABLES = ("source", "registries", "registry", "net", "http", "credential-alias")
_PATHS = ("directory", "local-registry", "cainfo")
_VARIABLES = (
    *("CARGO_NET_*", "CARGO_HTTP_*", "CARGO_REGISTRY_DEFAULT"),
    *(f"CARGO_REGISTRIES_*_{key}" for key in ("INDEX", "PROTOCOL", "CREDENTIAL_PROVIDER")),
    "CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS",
)


@dataclass(frozen=True)
class Registries:
    variables: Mapping[str, str]
    config: Mapping[str, Any]
    """For a config.toml. It has no tokens, since those can also publish."""

    @property
    def paths(self) -> list[Path]:
        """What the settings name on this machine."""
        tables = [self.config.get("http", {}), *self.config.get("source", {}).values()]
        named = [each[k] for each in tables if isinstance(each, dict) for k in _PATHS if k in each]
        named.append(self.variables.get("CARGO_HTTP_CAINFO", ""))
        return [Path(each) for each in named if os.path.isabs(str(each)) and os.path.exists(each)]


def registries_for(project: Path) -> Registries:
    config: dict[str, Any] = {}
    for path in reversed(list(_files(project))):
        try:
            document = tomllib.loads(path.read_text("utf-8-sig"))
        except (ValueError, RecursionError) as error:
            raise UsageError(
                f"{path} cannot be read: {error}", "It must be TOML, as cargo takes it."
            ) from None
        tables = {key: document[key] for key in _TABLES if isinstance(document.get(key), dict)}
        config = _merged(config, tables, path.parent.parent)
    variables = {
        name: value
        for name, value in os.environ.items()
        if any(fnmatchcase(name, pattern) for pattern in _VARIABLES)
    }
    return Registries(variables, config)


def _files(project: Path) -> Iterator[Path]:
    """The strongest first. The project's own comes along with the snapshot."""
    home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo").absolute()
    for folder in dict.fromkeys((*(each / ".cargo" for each in project.parents), home)):
        found = (folder / name for name in ("config", "config.toml"))
        if path := next(filter(os.path.isfile, found), None):
            yield path


def _merged(weak: Mapping[str, Any], strong: Mapping[str, Any], base: Path) -> dict[str, Any]:
    merged = dict(weak)
    for key, value in strong.items():
        if isinstance(value, dict):
            below = weak.get(key)
            merged[key] = _merged(below if isinstance(below, dict) else {}, value, base)
        elif key not in ("token", "secret-key"):
            merged[key] = str(base / str(value)) if key in _PATHS else value
    return merged
