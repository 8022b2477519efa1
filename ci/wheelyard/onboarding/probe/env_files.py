"""Appends to the project's envs, and leaves all that was there as it is."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from wheelyard.config.settings import Config
from wheelyard.record.remedy import Remedy
from wheelyard.record.run import Source
from wheelyard.source.project import read_if_there

DEFAULT = "envs/default"
_WIDTH = 100


class _Addition(NamedTuple):
    remedy: Remedy
    env: str
    text: bytes


class EnvFiles:
    def __init__(self, project: Path) -> None:
        self._project = project
        self._additions: list[_Addition] = []

    @property
    def added(self) -> list[Remedy]:
        return [each.remedy for each in self._additions]

    @property
    def lines(self) -> list[tuple[str, str]]:
        return [(each.remedy.line, each.env) for each in self._additions]

    def add(self, remedies: Sequence[Remedy], config: Config) -> None:
        for remedy in remedies:
            path = self._project / (env := self._env_for(remedy, config))
            present = read_if_there(path)
            why = f"{remedy.why[0].upper()}{remedy.why[1:]}."
            comment = textwrap.wrap(why, _WIDTH, initial_indent="# ", subsequent_indent="# ")
            gap = [] if not present else [""] if present.endswith(b"\n") else ["", ""]
            ending = "\r\n" if b"\r\n" in present else "\n"
            text = ending.join([*gap, *comment, remedy.line, ""]).encode(errors="replace")
            path.parent.mkdir(exist_ok=True)
            with path.open("ab") as stream:
                stream.write(text)
            self._additions.append(_Addition(remedy, env, text))

    def take_back_to(self, count: int) -> None:
        """Only its own text goes, as the user may be editing the file too."""
        while len(self._additions) > count:
            _, env, text = self._additions.pop()
            before, _, after = (self._project / env).read_bytes().rpartition(text)
            (self._project / env).write_bytes(before + after)

    def _env_for(self, remedy: Remedy, config: Config) -> str:
        """The default one, unless a later one would overrule it."""
        value = config.values.get(remedy.setting)
        is_set = value and value.source is Source.ENV_FILE and f"{DEFAULT}:" not in value.origin
        if not is_set and remedy.setting not in config.exports:
            return DEFAULT
        envs = (f"envs/{name}" for name in reversed(config.target.env_names))
        return next((env for env in envs if (self._project / env).is_file()), DEFAULT)
