"""Linux with musl."""

from collections.abc import Iterator, Mapping

from wheelyard.config.settings import TargetSettings
from wheelyard.errors import UsageError
from wheelyard.platforms import Installed, _linux
from wheelyard.targets.cpus import CPUS, Cpu
from wheelyard.targets.interpreters import Interpreter
from wheelyard.targets.platform import Platform
from wheelyard.toolchain import catalog
from wheelyard.toolchain.component import Component, FromDebian, Role
from wheelyard.toolchain.executors import Executor
from wheelyard.toolchain.layout import Compiler
from wheelyard.wheel.policy import FIRST_MINOR_THAT_NAMES_MUSL

_FLOOR = (1, 2)
# Older than the musl that tests run on, so that wheels need none of the newest functions.
_SUITE = "bookworm"


def floor(settings: TargetSettings) -> tuple[int, int]:
    return _FLOOR


def multiarch(interpreter: Interpreter, cpu: Cpu) -> str:
    return cpu.multiarch if interpreter.minor < FIRST_MINOR_THAT_NAMES_MUSL else cpu.musl_multiarch


def libc_version(platform: Platform) -> tuple[str, str]:
    return "musl", platform.floor_version


def standalone_libc(cpu: Cpu) -> str:
    return "musl"


def uv_platform(platform: Platform) -> str:
    return f"{platform.cpu.name}-unknown-linux-musl"


def has_conda_packages(cpu: Cpu) -> bool:
    return False


def components(platform: Platform, host: Cpu) -> dict[Role, Component]:
    if not (cpu := platform.cpu).conda:
        ours = " and ".join(each.name for each in CPUS.values() if each.conda)
        raise UsageError(
            f"wheelyard builds musllinux wheels for {ours}, not for {cpu.name}",
            "Exclude this pair from the matrix, or leave it to cibuildwheel.",
        )
    _linux.require_buildable(cpu, host)
    wants = (
        _linux.conda_gcc(cpu, "2.17", host),
        FromDebian(cpu.debian, ("musl", "musl-dev"), _SUITE),
    )
    options = {
        "triplet": _linux.conda_triplet(cpu),
        "multiarch": cpu.musl_multiarch,
        "cpu": cpu.name,
        "is_the_hosts": cpu == host,
    }
    return {
        "compiler": Component(f"gcc-{cpu.name}-musl-on-{host.name}", wants, "musl_gcc", options),
        "root": catalog.debian_root("musl", cpu, ["musl"]),
        **_linux.emulator(cpu, host),
    }


def compiler(platform: Platform, installed: Installed, *, bundles_cxx: bool) -> Compiler:
    prefix, triplet = installed.linked, _linux.conda_triplet(platform.cpu)
    return Compiler(
        identity=installed.key,
        triplet=platform.cpu.musl_multiarch,
        stem=prefix / "bin" / triplet,
        sysroot=prefix / triplet / "sysroot",
        libc_flags=("-mmusl",),
        link_flags=_linux.search_flags(prefix / "wheelyard/lib"),
        runtime=(prefix / "wheelyard/lib",),
    )


def executor(platform: Platform, installed: Mapping[Role, Installed], host: Cpu) -> Executor:
    loader = f"/lib/ld-musl-{platform.cpu.name}.so.1"
    libraries = [installed["compiler"].prefix / "wheelyard/lib"]
    return _linux.executor(platform.cpu, host, installed, loader, libraries)


def newest_runnable(cpu: Cpu, host: Cpu) -> tuple[int, ...]:
    return _FLOOR if cpu.conda and host in (cpu, _linux.CROSS_HOST) else ()


def shipped() -> Iterator[tuple[Platform, Cpu]]:
    for cpu in (each for each in CPUS.values() if each.conda):
        for host in dict.fromkeys((_linux.CROSS_HOST, cpu)):
            yield Platform("musllinux", _FLOOR, cpu), host
