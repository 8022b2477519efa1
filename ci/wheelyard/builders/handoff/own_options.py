"""The project's own cibuildwheel options for one target, read by cibuildwheel's code."""

import tempfile
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import tomlkit
from cibuildwheel.errors import FatalError
from cibuildwheel.options import CONFIG_FILE_NAMES, DISALLOWED_OPTIONS, ListFormat, OptionsReader
from cibuildwheel.selector import TestSelector
from cibuildwheel.typing import PLATFORMS
from cibuildwheel.util.resources import DEFAULTS

from wheelyard.config.settings import Config
from wheelyard.errors import UsageError
from wheelyard.source.project import table
from wheelyard.targets.identifiers import cibuildwheel_platform, identifier_of

Table = dict[str, Any]
_CHOSEN_BY_THE_PLAN = ("BUILD", "SKIP", "ENABLE", "ARCHS", "PLATFORM", "OUTPUT_DIR", "ALLOW_EMPTY")


def as_toml(options: Table) -> str:
    return tomlkit.dumps({"tool": {"cibuildwheel": options}})


class OwnOptions:
    def __init__(self, project: Path, config: Config) -> None:
        self.identifier, platform = (
            identifier_of(config.target),
            cibuildwheel_platform(config.target),
        )
        file, self.table = _read(project, config.settings.cibuildwheel_config)
        """What all targets share."""
        given, names = _exported(config.exports, platform), _option_names()
        self.exported = {names[name]: value for name, value in given.items() if name in names}
        """From the envs' `CIBW_` variables, which beat the file."""
        self.variables = {f"CIBW_{name}": v for name, v in given.items() if name not in names}
        """Those that have no form in a file, or that only the project's scripts read."""
        if "test-skip" in self.exported:
            self.table["test-skip"] = self.exported.pop("test-skip")
        self._where = f"{file} and the CIBW_ variables" if self.exported else file
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "options.toml")
            path.write_text(as_toml(self._whole()), "utf-8")
            try:
                self._reader = OptionsReader(
                    path,
                    platform=platform,  # type: ignore[arg-type]
                    env={},
                    disallow=DISALLOWED_OPTIONS,
                )
            except (FatalError, AttributeError, TypeError) as error:
                raise self._refusal(error) from None
        self._reader.current_identifier = self.identifier

    def _whole(self) -> Table:
        if not isinstance(overrides := self.table.get("overrides", []), list):
            return self.table
        return self.table | {"overrides": [*overrides, {"select": "*", **self.exported}]}

    def _refusal(self, error: BaseException) -> UsageError:
        return UsageError(
            f"{self._where}: cibuildwheel refuses these options: {error}",
            f"Correct them. They are needed for {self.identifier}.",
        )

    def has(self, name: str) -> bool:
        reader = self._reader
        tables = [reader.config_options, reader.config_platform_options]
        tables += [each.options for each in reader.active_config_overrides]
        return any(name in each for each in tables)

    def joined(self, name: str, separator: str) -> str:
        try:
            return self._reader.get(name, option_format=ListFormat(sep=separator))
        except FatalError as error:
            raise self._refusal(error) from None

    @property
    def skips_tests(self) -> bool:
        return not TestSelector(skip_config=self.joined("test-skip", " "))(self.identifier)


def _read(project: Path, named: str) -> tuple[str, Table]:
    present = (name for name in CONFIG_FILE_NAMES if (project / name).is_file())
    if not (name := named or next(present, "")):
        return "the envs", {}
    try:
        document = tomllib.loads((project / name).read_text("utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        hint = "It must be TOML, in UTF-8. WY_CIBUILDWHEEL_CONFIG starts from the project."
        raise UsageError(f"{name} cannot be read: {error}", hint) from None
    options = dict(table(document, "tool", "cibuildwheel"))
    if document and not options and Path(name).name != "pyproject.toml" and "tool" not in document:
        raise UsageError(f"{name} has no [tool.cibuildwheel]", "Put the options under that line.")
    return name, options


@cache
def _option_names() -> dict[str, str]:
    """By what follows `CIBW_` in each one's variable."""
    defaults = tomllib.loads(DEFAULTS.read_text("utf-8"))["tool"]["cibuildwheel"]
    names = {*defaults, "inherit"} - PLATFORMS
    return {name.upper().replace("-", "_"): name for name in names}


def _exported(exports: Mapping[str, str], platform: str) -> dict[str, str]:
    """Without `CIBW_` and the platform's suffix."""
    general, specific = {}, {}
    for variable, value in exports.items():
        if variable.startswith("CIBW_"):
            name = variable.removeprefix("CIBW_")
            stem, _, suffix = name.rpartition("_")
            if suffix.lower() == platform:
                specific[stem] = value
            elif suffix.lower() not in PLATFORMS:
                general[name] = value
    return {k: v for k, v in (general | specific).items() if k not in _CHOSEN_BY_THE_PLAN}
