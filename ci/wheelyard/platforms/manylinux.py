"""Linux with glibc."""

from collections.abc import Iterator, Mapping

from wheelyard.config.settings import TargetSettings
from wheelyard.errors import UsageError
from wheelyard.platforms import Installed
from wheelyard.targets.cpus import CPUS, Cpu
from wheelyard.targets.interpreters import Interpreter
from wheelyard.targets.platform import Platform
from wheelyard.toolchain import catalog
from wheelyard.toolchain.component import Component, FromConda, Role
from wheelyard.toolchain.executors import Direct, Executor, Qemu
from wheelyard.toolchain.layout import Compiler

_GCC = "14"
# Each floor, with the last symbol versions that its policy allows of the C++ runtime.
_FLOORS = {
    (2, 17): {"GLIBCXX": "3.4.19", "CXXABI": "1.3.7"},
    (2, 28): {"GLIBCXX": "3.4.24", "CXXABI": "1.3.11"},
}
_FIRST_WITH_NEW_STRINGS = (2, 28)
# The newer std::string brings locale facets of its own, which corrupt an older runtime's.
_OLD_STRINGS = ("-U_GLIBCXX_USE_CXX11_ABI", "-D_GLIBCXX_USE_CXX11_ABI=0")
_EMULATING_HOST = CPUS["x86_64"]
EMULATED_GLIBC = (2, 28)
"""New enough for today's dependency wheels to load."""


def floor(settings: TargetSettings) -> tuple[int, int]:
    major, minor = settings.manylinux.split("_")
    return int(major), int(minor)


def multiarch(interpreter: Interpreter, cpu: Cpu) -> str:
    return cpu.multiarch


def components(interpreter: Interpreter, platform: Platform, host: Cpu) -> dict[Role, Component]:
    cpu = platform.cpu
    if host not in (cpu, _EMULATING_HOST):
        raise UsageError(
            f"an {host.name} machine cannot build or run {cpu.name} wheels",
            f"Use an {_EMULATING_HOST.name} machine, which can do both.",
        )
    roles: dict[Role, Component] = {
        "compiler": _gcc(platform, host),
        "python": catalog.python(interpreter, cpu),
    }
    if cpu != host:
        roles["emulator"] = _qemu(cpu, host)
    return roles


def compiler(platform: Platform, installed: Installed, *, bundles_cxx: bool) -> Compiler:
    triplet, prefix = _triplet(platform.cpu), installed.linked
    sysroot, own = prefix / triplet / "sysroot", prefix / "wheelyard"
    folders = [own / "lib", *([] if bundles_cxx else [own / "system-c++"])]
    link_flags = [flag for each in folders for flag in (f"-L{each}", f"-Wl,-rpath-link,{each}")]
    has_old_strings = not bundles_cxx and platform.floor < _FIRST_WITH_NEW_STRINGS
    return Compiler(
        identity=installed.key,
        triplet=triplet,
        stem=prefix / "bin" / triplet,
        sysroot=sysroot,
        last_flags=_OLD_STRINGS if has_old_strings else (),
        link_flags=(*link_flags, "-Wl,--exclude-libs,libstdc++.a:libstdc++_nonshared.a:libgcc.a"),
        runtime=(sysroot / "lib64", sysroot / "usr/lib64", own / "runtime", prefix / "lib"),
    )


def executor(platform: Platform, installed: Mapping[Role, Installed]) -> Executor:
    if "emulator" not in installed:
        return Direct()
    qemu, gcc = installed["emulator"].prefix, installed["compiler"].prefix
    program = qemu / f"bin/qemu-execve-{platform.cpu.name}"
    return Qemu(
        program, platform.cpu, qemu / "root", (gcc / "wheelyard", gcc / "wheelyard/runtime")
    )


def shipped() -> Iterator[tuple[Platform, Cpu]]:
    for cpu in (each for each in CPUS.values() if each.conda):
        for host in dict.fromkeys((_EMULATING_HOST, cpu)):
            yield from ((Platform("manylinux", each, cpu), host) for each in _FLOORS)


def _triplet(cpu: Cpu) -> str:
    return f"{cpu.name}-conda-linux-gnu"


def _gcc(platform: Platform, host: Cpu) -> Component:
    cpu, glibc = platform.cpu, ".".join(map(str, platform.floor))
    specs = (f"gcc_impl_{cpu.conda}={_GCC}", f"gxx_impl_{cpu.conda}={_GCC}")
    want = FromConda(host.conda, (*specs, f"sysroot_{cpu.conda}={glibc}"), glibc)
    name = f"gcc-{cpu.name}-{platform.floor_name}-on-{host.name}"
    options = {"triplet": _triplet(cpu), "newest": _FLOORS[platform.floor]}
    return Component(name, (want,), "gcc", options)


def _qemu(cpu: Cpu, host: Cpu) -> Component:
    glibc = ".".join(map(str, EMULATED_GLIBC))
    want = FromConda(host.conda, (f"qemu-execve-{cpu.name}", f"sysroot_{cpu.conda}={glibc}"), glibc)
    return Component(f"qemu-{cpu.name}-on-{host.name}", (want,), "qemu")
