"""Docker and Podman, through their command lines."""

import json
import os
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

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
        self, *args: str | Path, timeout: float = _ANSWER_SECONDS, sink: process.Sink | None = None
    ) -> process.Completed:
        return process.run([self.program, *args], timeout=timeout, capture=not sink, sink=sink)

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

    def user_arguments(self) -> list[str]:
        """Makes what a container writes belong to the caller."""
        if os.geteuid() != 0 and _is_rootless(self):
            # There, the container's root is the caller.
            return ["--user", "0:0"]
        return ["--user", f"{os.geteuid()}:{os.getegid()}"]


@cache
def _is_rootless(engine: Engine) -> bool:
    field = "{{.Host.Security.Rootless}}" if engine.program == "podman" else "{{.SecurityOptions}}"
    answer = engine.call("info", "--format", field).text
    return answer == "true" or "rootless" in answer
