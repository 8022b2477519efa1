"""What the Linux families have in common."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from wheelyard.errors import UsageError
from wheelyard.platforms import Installed
from wheelyard.targets.cpus import CPUS, Cpu
from wheelyard.toolchain import catalog
from wheelyard.toolchain.component import Component, FromConda, Role
from wheelyard.toolchain.executors import Executor, Loader, Qemu

CROSS_HOST = CPUS["x86_64"]
"""The only CPU that builds for others."""
EMULATED_GLIBC = (2, 28)
"""That of conda-forge's QEMU: new enough for today's dependency wheels to load."""
_GCC = {"x86_64": "14", "aarch64": "13"}
# By default QEMU plays an Armv8, and pip would take that for another platform.
_QEMU_OPTIONS = {"armv7l": ("-cpu", "cortex-a15")}


def require_buildable(cpu: Cpu, host: Cpu) -> None:
    if host not in (cpu, CROSS_HOST) or not host.conda:
        raise UsageError(
            f"an {host.name} machine cannot build or run {cpu.name} wheels",
            f"Use an {CROSS_HOST.name} machine, which builds for every CPU.",
        )


def conda_triplet(cpu: Cpu) -> str:
    return f"{cpu.name}-conda-linux-gnu"


def conda_gcc(cpu: Cpu, glibc: str, host: Cpu) -> FromConda:
    specs = (f"{name}_impl_{cpu.conda}={_GCC[host.name]}" for name in ("gcc", "gxx"))
    return FromConda(host.conda, (*specs, f"sysroot_{cpu.conda}={glibc}"), glibc)


def emulator(cpu: Cpu, host: Cpu) -> dict[Role, Component]:
    if host.name in (cpu.name, cpu.runs_on):
        return {}
    if not cpu.conda:
        return {"emulator": catalog.debian_qemu(host)}
    glibc = ".".join(map(str, EMULATED_GLIBC))
    want = FromConda(host.conda, (f"qemu-execve-{cpu.name}", f"sysroot_{cpu.conda}={glibc}"), glibc)
    return {"emulator": Component(f"qemu-{cpu.name}-on-{host.name}", (want,), "qemu")}


def executor(
    cpu: Cpu, host: Cpu, parts: Mapping[Role, Installed], loader: str, libraries: Sequence[Path]
) -> Executor:
    root = parts["root"].prefix if "root" in parts else parts["emulator"].prefix / "root"
    folders = (parts["compiler"].prefix / "wheelyard", *libraries)
    if "emulator" not in parts:
        return Loader(cpu, root, loader, folders, host)
    program = parts["emulator"].prefix / f"bin/qemu-{'execve-' if cpu.conda else ''}{cpu.qemu}"
    return Qemu(cpu, root, loader, folders, program, _QEMU_OPTIONS.get(cpu.name, ()))


def search_flags(*folders: Path) -> tuple[str, ...]:
    return tuple(flag for each in folders for flag in (f"-L{each}", f"-Wl,-rpath-link,{each}"))
