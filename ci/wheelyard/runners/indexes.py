"""The package indexes that the user has set for pip or uv, in a form that every runner can use.

In order, the first to name an index wins: variables, the project's uv settings, the user's and the
machine's uv.toml, and pip's files.
"""

import configparser
import os
import sys
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from wheelyard.errors import UsageError

_PIP_KEYS = ("index-url", "extra-index-url", "find-links", "trusted-host", "no-index", "cert")
_UV_KEYS = (
    *("index", "index-url", "extra-index-url", "find-links", "no-index", "index-strategy"),
    *("allow-insecure-host", "native-tls", "system-certs", "keyring-provider"),
)
_PIP_TO_UV = {
    "PIP_INDEX_URL": "UV_INDEX_URL",
    "PIP_EXTRA_INDEX_URL": "UV_EXTRA_INDEX_URL",
    "PIP_TRUSTED_HOST": "UV_INSECURE_HOST",
    "PIP_CERT": "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE": "SSL_CERT_FILE",
}


@dataclass(frozen=True)
class Indexes:
    variables: Mapping[str, str]
    """The given ones, with those for pip and uv filled in."""
    uv_settings: Mapping[str, Any]
    """For a uv.toml."""

    @property
    def folders(self) -> list[Path]:
        """Indexes and links that lie on this machine."""
        places = [*self.uv_settings.get("find-links", ()), self.uv_settings.get("index-url", "")]
        places += [each.get("url", "") for each in self.uv_settings.get("index", ())]
        places += self.variables.get("UV_FIND_LINKS", "").split(",")
        paths = (unquote(each[7:]) if each.startswith("file://") else each for each in places)
        return [Path(each) for each in paths if os.path.isabs(each) and os.path.exists(each)]


def indexes_for(given: Mapping[str, str], project: Path) -> Indexes:
    """`given` holds the variables that commands would see."""
    uv: dict[str, Any] = {}
    for settings in _uv_settings(project):
        for key, value in settings.items():
            uv[key] = [*uv.get(key, ()), *value] if isinstance(value, list) else uv.get(key, value)
    from_files = pip_variables()
    defaults = [each.get("url") for each in uv.get("index", ()) if each.get("default")]
    if default := next(iter(defaults), uv.get("index-url")):
        from_files["PIP_INDEX_URL"] = default
    variables = {**from_files, **given}
    for pips, uvs in _PIP_TO_UV.items():
        # uv's own entry has a name, by which it finds its credentials.
        if variables.get(pips) and variables[pips] != default:
            variables.setdefault(uvs, variables[pips])
    # pip passes over a folder that is not there. uv would fail.
    links = variables.get("PIP_FIND_LINKS", "").split()
    if links := [_anchored(e, Path.cwd()) for e in links if "://" in e or os.path.exists(e)]:
        uv["find-links"] = [*links, *uv.get("find-links", ())]
    if variables.get("PIP_NO_INDEX", "").lower() in ("1", "true", "yes", "on"):
        uv["no-index"] = True
    return Indexes(variables, uv)


def pip_variables() -> dict[str, str]:
    """What pip's files say of indexes."""
    if (named := os.environ.get("PIP_CONFIG_FILE", "")) == os.devnull:
        return {}
    system, user = _config_folders()
    files = [*(folder / "pip/pip.conf" for folder in system), Path("/etc/pip.conf")]
    if not os.path.exists(named):
        files += [Path.home() / ".pip/pip.conf", user / "pip/pip.conf"]
    files += [Path(os.environ.get("VIRTUAL_ENV", sys.prefix), "pip.conf"), Path(named)]
    parser = configparser.ConfigParser(interpolation=None)
    for path in files:
        try:
            parser.read(path, "utf-8-sig")
        except (configparser.Error, UnicodeDecodeError) as error:
            raise UsageError(f"{path} cannot be read: {error}", "Mend it, as pip needs.") from None
    return {
        f"PIP_{key.upper().replace('-', '_')}": " ".join(value.split())
        for section in filter(parser.has_section, ("global", "install"))
        for key, value in parser.items(section)
        if key.replace("_", "-") in _PIP_KEYS
    }


def _config_folders() -> tuple[list[Path], Path]:
    system = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
    return list(map(Path, system)), Path(
        os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    )


def _uv_settings(project: Path) -> Iterator[dict[str, Any]]:
    """The strongest first."""
    if named := os.environ.get("UV_CONFIG_FILE"):
        yield from _uv_file(Path(named).absolute())
    elif not os.environ.get("UV_NO_CONFIG"):
        names = ("uv.toml", "pyproject.toml")
        nearest = (list(_uv_file(d / name)) for d in (project, *project.parents) for name in names)
        yield from next(filter(None, nearest), ())
        system, user = _config_folders()
        for folder in (user, *system, Path("/etc")):
            yield from _uv_file(folder / "uv/uv.toml")


def _uv_file(path: Path) -> Iterator[dict[str, Any]]:
    if not os.path.isfile(path):
        return
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
        if path.name == "pyproject.toml" and (table := table.get("tool", {}).get("uv")) is None:
            return
        for part in (table.get("pip", {}), table):
            kept = {key: value for key, value in part.items() if key in _UV_KEYS}
            for each in kept.get("index", ()):
                each["url"] = _anchored(each["url"], path.parent)
            if "find-links" in kept:
                kept["find-links"] = [_anchored(each, path.parent) for each in kept["find-links"]]
            yield kept
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise UsageError(
            f"{path} cannot be read: {error}", "It must be TOML, with settings as uv takes them."
        ) from None


def _anchored(place: str, folder: Path) -> str:
    return place if "://" in place else os.path.normpath(folder / place)
