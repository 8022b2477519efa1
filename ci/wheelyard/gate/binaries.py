"""Names that the repair step still imports from here."""

from collections.abc import Mapping

from wheelyard.gate.rules.symbols import policy_faults as policy_faults
from wheelyard.wheel.binaries.elf import Elf
from wheelyard.wheel.name import LinuxPlatform
from wheelyard.wheel.policy import policy_of


def native_binaries(binaries: Mapping[str, Elf], arch: str) -> dict[str, Elf]:
    return policy_of(LinuxPlatform("linux", "", arch)).own(binaries)
