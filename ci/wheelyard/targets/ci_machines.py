"""What the forges call their machines."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from wheelyard.targets.cpus import CPUS

SYSTEMS = ("linux", "macos", "windows")
_INTEL, _ARM = "x86_64", "aarch64"
USUAL_CPU = _INTEL

GITHUB_LABELS = {
    ("linux", _INTEL): "ubuntu-latest",
    ("linux", _ARM): "ubuntu-24.04-arm",
    ("macos", _INTEL): "macos-15-intel",
    ("macos", _ARM): "macos-15",
    ("windows", _INTEL): "windows-latest",
    ("windows", _ARM): "windows-11-arm",
}
# GitLab has one CPU for each of these two systems. The others' wheels are cross-compiled.
GITLAB_TAGS = {
    ("linux", _ARM): "saas-linux-small-arm64",
    ("macos", _INTEL): "saas-macos-medium-m1",
    ("macos", _ARM): "saas-macos-medium-m1",
    ("windows", _INTEL): "saas-windows-medium-amd64",
    ("windows", _ARM): "saas-windows-medium-amd64",
}
_CPU_IN_LABEL = {
    r"(?<![a-z])(arm(64)?|aarch64|m[1-9])\b": _ARM,
    r"intel|x64|x86|amd64|macos-(1[0-3]|.*-large)": _INTEL,
    "riscv": "riscv64",
    **{name: name for name in CPUS},
}
_REPORTED = {("macos", _ARM): "arm64", ("windows", _ARM): "ARM64", ("windows", _INTEL): "AMD64"}


@dataclass(frozen=True)
class CiMachine:
    system: str
    cpu: str = USUAL_CPU

    @staticmethod
    def labelled(labels: Sequence[str]) -> "CiMachine":
        text = " ".join(labels).lower()
        system = next((each for each in SYSTEMS[1:] if each in text), SYSTEMS[0])
        cpus = (cpu for pattern, cpu in _CPU_IN_LABEL.items() if re.search(pattern, text))
        return CiMachine(system, next(cpus, _ARM if system == "macos" else _INTEL))

    @property
    def reported_cpu(self) -> str:
        """As `platform.machine()` gives it there."""
        return _REPORTED.get((self.system, self.cpu), self.cpu)

    @property
    def github_arch(self) -> str:
        return {_INTEL: "X64", _ARM: "ARM64"}.get(self.cpu, self.cpu)


# A Mac of either kind may be the one that someone runs cibuildwheel on.
USUAL_MACHINES = (*map(CiMachine, SYSTEMS), CiMachine("macos", _ARM))
