"""Linux with glibc."""

import os
from collections.abc import Iterator, Mapping

from wheelyard.config.settings import TargetSettings
from wheelyard.errors import UsageError
from wheelyard.platforms import Installed, _linux
from wheelyard.targets.cpus import CPUS, Cpu
from wheelyard.targets.interpreters import Interpreter
from wheelyard.targets.platform import Platform
from wheelyard.toolchain import catalog
from wheelyard.toolchain.component import Component, FromDebian, Role
from wheelyard.toolchain.executors import Direct, Executor
from wheelyard.toolchain.layout import Compiler

# Each floor, with the last symbol versions that its policy allows of gcc's runtimes.
_FLOORS = {
    (2, 17): {"GLIBCXX": "3.4.19", "CXXABI": "1.3.7", "GCC": "4.8.0"},
    (2, 28): {"GLIBCXX": "3.4.24", "CXXABI": "1.3.11", "GCC": "7.0.0"},
    (2, 31): {"GLIBCXX": "3.4.28", "CXXABI": "1.3.12", "GCC": "7.0.0"},
    (2, 34): {"GLIBCXX": "3.4.29", "CXXABI": "1.3.13", "GCC": "11.0"},
    (2, 39): {"GLIBCXX": "3.4.33", "CXXABI": "1.3.15", "GCC": "14.0.0"},
}
_CHOICES = ((2, 17), (2, 28), (2, 34))
_LOWEST = {"armv7l": (2, 31), "riscv64": (2, 39)}
_FIRST_WITH_NEW_STRINGS = (2, 28)
# The newer std::string brings locale facets of its own, which corrupt an older runtime's.
_OLD_STRINGS = ("-U_GLIBCXX_USE_CXX11_ABI", "-D_GLIBCXX_USE_CXX11_ABI=0")
_PRIVATE = "-Wl,--exclude-libs,libstdc++.a:libstdc++_nonshared.a:libgcc.a"

_DEBIAN_GCC, _GCC_SUITE = "12", "bookworm"
# Here glibc's libraries became one, so that a newer glibc can no longer pass for an older.
_MERGED_GLIBC, _SUITE_BEFORE_IT = (2, 34), "bullseye"
_GCC_NEEDS = (
    *("libgmp10", "libisl23", "libmpc3", "libmpfr6", "libzstd1", "zlib1g", "libjansson4"),
    *("libbinutils", "libctf0", "libctf-nobfd0", "libgcc-s1", "libstdc++6", "patchelf"),
)
_ROOT = ("libc6", "libc-bin", "libcrypt1", "libgcc-s1", "libstdc++6", "libatomic1", "zlib1g")
_ROOT_SUITES = {(2, 36): "bookworm", (2, 41): "trixie"}
# Debian's habits, which the manylinux images do not have.
_NOT_AS_DEBIAN = ("-Wl,--no-as-needed", "-Wl,--build-id=none")


def floor(settings: TargetSettings) -> tuple[int, int]:
    major, minor = settings.manylinux.split("_")
    return max((int(major), int(minor)), _LOWEST.get(settings.arch, (0, 0)))


def multiarch(interpreter: Interpreter, cpu: Cpu) -> str:
    return cpu.multiarch


def libc_version(platform: Platform) -> tuple[str, str]:
    return "glibc", platform.floor_version


def standalone_libc(cpu: Cpu) -> str:
    return cpu.multiarch.rpartition("-")[2]


def uv_platform(platform: Platform) -> str:
    return f"{platform.cpu.name}-manylinux_2_28" if platform.cpu.conda else ""


def has_conda_packages(cpu: Cpu) -> bool:
    return bool(cpu.conda)


def components(platform: Platform, host: Cpu) -> dict[Role, Component]:
    _linux.require_buildable(cpu := platform.cpu, host)
    roles: dict[Role, Component] = {"compiler": _gcc(platform, host), **_linux.emulator(cpu, host)}
    if not cpu.conda or (cpu != host and platform.floor > _linux.EMULATED_GLIBC):
        roles["root"] = catalog.debian_root("glibc", cpu, _ROOT, _ROOT_SUITES[_roots_glibc(cpu)])
    return roles


def compiler(platform: Platform, installed: Installed, *, bundles_cxx: bool) -> Compiler:
    cpu, prefix, own = platform.cpu, installed.linked, installed.linked / "wheelyard"
    if bundles_cxx and not cpu.conda:
        raise UsageError(
            f"WY_CXX_RUNTIME: there is no C++ runtime to bundle for {cpu.name}", "Use auto there."
        )
    folders = [own / "lib", *([] if bundles_cxx else [own / "system-c++"])]
    link_flags = (*_linux.search_flags(*folders), _PRIVATE)
    has_old_strings = not bundles_cxx and platform.floor < _FIRST_WITH_NEW_STRINGS
    if cpu.conda:
        triplet = _linux.conda_triplet(cpu)
        sysroot = prefix / triplet / "sysroot"
        runtime = [sysroot / "lib64", sysroot / "usr/lib64", own / "runtime", prefix / "lib"]
    else:
        triplet, prefix, link_flags = cpu.triplet, prefix / "usr", link_flags + _NOT_AS_DEBIAN
        sysroot = prefix / triplet
        runtime = [sysroot / "lib"]
    return Compiler(
        identity=installed.key,
        triplet=triplet,
        stem=prefix / "bin" / triplet,
        sysroot=sysroot,
        last_flags=_OLD_STRINGS if has_old_strings else (),
        link_flags=link_flags,
        runtime=tuple(runtime),
    )


def executor(platform: Platform, installed: Mapping[Role, Installed], host: Cpu) -> Executor:
    if (cpu := platform.cpu) == host:
        return Direct()
    gcc = installed["compiler"].prefix
    root = installed.get("root")
    system = [root.prefix / lib / cpu.multiarch for lib in ("lib", "usr/lib")] if root else []
    return _linux.executor(cpu, host, installed, cpu.loader, [*system, gcc / "wheelyard/runtime"])


def newest_runnable(cpu: Cpu, host: Cpu) -> tuple[int, ...]:
    if cpu == host:
        here = (os.confstr("CS_GNU_LIBC_VERSION") or "glibc 0").split()[1]
        return tuple(map(int, here.split(".")[:2]))
    if host != _linux.CROSS_HOST:
        return ()
    return _linux.EMULATED_GLIBC if cpu.conda else _roots_glibc(cpu)


def shipped() -> Iterator[tuple[Platform, Cpu]]:
    for cpu in (each for each in CPUS.values() if each.family):
        floors = dict.fromkeys(max(each, _LOWEST.get(cpu.name, each)) for each in _CHOICES)
        for host in dict.fromkeys((_linux.CROSS_HOST, *([cpu] if cpu.conda else []))):
            yield from ((Platform("manylinux", each, cpu), host) for each in floors)


def _roots_glibc(cpu: Cpu) -> tuple[int, int]:
    return min(each for each in _ROOT_SUITES if each >= _LOWEST.get(cpu.name, each))


def _gcc(platform: Platform, host: Cpu) -> Component:
    cpu, glibc = platform.cpu, platform.floor_version
    name = f"gcc-{cpu.name}-{platform.floor_name}-on-{host.name}"
    newest = {"GLIBC": glibc, **_FLOORS[platform.floor]}
    if cpu.conda:
        options = {"triplet": _linux.conda_triplet(cpu), "newest": newest}
        return Component(name, (_linux.conda_gcc(cpu, glibc, host),), "gcc", options)

    def for_target(*packages: str) -> tuple[str, ...]:
        return tuple(f"{each}-{cpu.debian}-cross" for each in packages)

    programs = (*(f"{each}-{_DEBIAN_GCC}" for each in ("cpp", "gcc", "g++")), "binutils")
    gcc = (
        *(f"{each}-{cpu.triplet}" for each in programs),
        *for_target(f"libgcc-{_DEBIAN_GCC}-dev", f"libstdc++-{_DEBIAN_GCC}-dev"),
        *for_target("libgcc-s1", "libstdc++6"),
        *(f"libc6-{host.debian}-cross", *_GCC_NEEDS),
    )
    sysroot = for_target("libc6", "libc6-dev", "linux-libc-dev", "libgomp1", "libatomic1")
    # The package that holds the licence of those last two.
    suite, base = _GCC_SUITE, f"gcc-{_DEBIAN_GCC}-cross-base"
    if platform.floor < _MERGED_GLIBC:
        suite, base = _SUITE_BEFORE_IT, "gcc-10-cross-base"
    sysroot += (base, f"{base}-ports")
    wants = FromDebian(host.debian, gcc, _GCC_SUITE), FromDebian(host.debian, sysroot, suite)
    options = {"triplet": cpu.triplet, "host": host.multiarch, "newest": newest}
    return Component(name, wants, "debian_gcc", options)
