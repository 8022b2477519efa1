"""What one wheel is built for."""

import re
from dataclasses import dataclass

from wheelyard.targets import cpus, interpreters

PYTHONS = ("3.10", "3.11", "3.12", "3.13", "3.14", "3.14t")
ARCHES = ("x86_64", "aarch64")
HOST_PYTHON = interpreters.HOST_PYTHON
HOST_ARCH = cpus.HOST_ARCH


@dataclass(frozen=True)
class Target:
    python: str
    arch: str
    variant: str = ""

    @property
    def id(self) -> str:
        return "-".join(filter(None, (self.abi, self.arch, self.variant)))

    @property
    def abi(self) -> str:
        return "cp" + self.python.replace(".", "")

    @property
    def interpreter(self) -> str:
        return self.abi.removesuffix("t")

    @property
    def version(self) -> str:
        return self.python.removesuffix("t")

    @property
    def env_names(self) -> tuple[str, ...]:
        """The project's envs that apply to this target without being asked for."""
        return ("default", "py" + self.python.replace(".", ""), f"linux_{self.arch}")


def is_automatic_env(name: str) -> bool:
    return bool(re.fullmatch(r"default|py3\d+t?|linux_(x86_64|aarch64)", name))
