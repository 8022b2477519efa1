"""One Python and one architecture."""

import platform
import re
import sys
from dataclasses import dataclass

PYTHONS = ("3.10", "3.11", "3.12", "3.13", "3.14", "3.14t")
ARCHES = ("x86_64", "aarch64")
HOST_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
HOST_ARCH = platform.machine()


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
    def cross(self) -> bool:
        return self.arch != HOST_ARCH

    @property
    def env_names(self) -> tuple[str, ...]:
        """The project's envs that apply to this target without being asked for."""
        return ("default", "py" + self.python.replace(".", ""), f"linux_{self.arch}")


def is_automatic_env(name: str) -> bool:
    return bool(re.fullmatch(r"default|py3\d+t?|linux_(x86_64|aarch64)", name))
