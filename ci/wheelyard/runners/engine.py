"""Docker and Podman, through their command lines."""

import json
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from wheelyard.errors import InfraError
from wheelyard.system import process

_WAY_OUT = "Or use the host runner, which needs no engine: --set WY_RUNNER=host"
_ANSWER_SECONDS = 120


@dataclass(frozen=True)
class Image:
    name: str
    id: str
    architecture: str
    labels: dict[str, str]


@dataclass(frozen=True)
class Engine:
    program: str

    def call(
        self,
        *args: str | Path,
        timeout: float = _ANSWER_SECONDS,
        sink: process.Sink | None = None,
        env: Mapping[str, str] | None = None,
    ) -> process.Completed:
        argv, whole = [self.program, *args], {**os.environ, **(env or {})}
        return process.run(argv, env=whole, timeout=timeout, capture=not sink, sink=sink)

    def require(self) -> None:
        if not shutil.which(self.program):
            raise InfraError(f"{self.program} is not installed", f"Install it. {_WAY_OUT}")
        if not (done := self.call("ps", "--quiet", "--last", "1")).ok:
            raise InfraError(
                f"{self.program} does not answer: {done.last_lines(5)}", f"Start it. {_WAY_OUT}"
            )

    def inspect(self, name: str) -> Image | None:
        if not shutil.which(self.program) or not (done := self.call("image", "inspect", name)).ok:
            self.require()
            return None
        found = json.loads(done.stdout)[0]
        identity = "sha256:" + found["Id"].removeprefix("sha256:")
        return Image(name, identity, found["Architecture"], found["Config"].get("Labels") or {})

    @property
    def is_podman(self) -> bool:
        """Also behind a program named docker."""
        return self.program == "podman" or "host" in _info(self)

    @property
    def user(self) -> str:
        """Makes what a container writes belong to the caller."""
        if os.geteuid() != 0 and _is_rootless(_info(self)):
            # There, the container's root is the caller.
            return "0:0"
        return f"{os.geteuid()}:{os.getegid()}"


@cache
def _info(engine: Engine) -> dict[str, Any]:
    done = engine.call("info", "--format", "{{json .}}")
    # Podman's shim first prints a line about itself.
    return dict(json.loads(done.text[done.text.index("{") :])) if done.ok else {}


def _is_rootless(info: Mapping[str, Any]) -> bool:
    podmans = info.get("host", {}).get("security", {}).get("rootless")
    return bool(podmans) or "name=rootless" in (info.get("SecurityOptions") or ())
