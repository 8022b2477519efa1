"""The machines that a wheel must work on."""

from dataclasses import dataclass

from wheelyard.targets.cpus import Cpu


@dataclass(frozen=True)
class Platform:
    family: str
    floor: tuple[int, int]
    """The oldest version of the family's C library."""
    cpu: Cpu

    @property
    def floor_name(self) -> str:
        return f"{self.floor[0]}_{self.floor[1]}"

    @property
    def floor_version(self) -> str:
        return f"{self.floor[0]}.{self.floor[1]}"

    @property
    def multiarch(self) -> str:
        return self.cpu.musl_multiarch if self.family == "musllinux" else self.cpu.multiarch

    @property
    def tag(self) -> str:
        return f"{self.family}_{self.floor_name}_{self.cpu.name}"
