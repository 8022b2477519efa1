"""The components that toolchains are made of, and what each is solved from."""

from dataclasses import dataclass

from wheelyard.config.settings import Settings
from wheelyard.targets.target import HOST_ARCH, PYTHONS, Target

SUBDIRS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
GCC = "14"


@dataclass(frozen=True)
class Component:
    name: str
    arch: str
    """What its programs run on."""
    specs: tuple[str, ...]
    glibc: str = "2.17"


def tools(host: str = HOST_ARCH) -> Component:
    specs = ("bats-core", "ccache", "cmake", "make", "ninja", "patchelf", "pkg-config")
    return Component(f"tools-{host}", host, specs)


def compiler(arch: str, manylinux: str, host: str = HOST_ARCH) -> Component:
    subdir = SUBDIRS[arch]
    specs = (f"gcc_impl_{subdir}={GCC}", f"gxx_impl_{subdir}={GCC}")
    glibc = manylinux.replace("_", ".")
    sysroot = f"sysroot_{subdir}={glibc}"
    return Component(f"gcc-{arch}-{manylinux}-on-{host}", host, (*specs, sysroot), glibc)


def python(version: str, arch: str) -> Component:
    target = Target(version, arch)
    specs = (f"python {target.version}.*", f"python_abi * *_{target.abi}")
    return Component(f"python-{version}-{arch}", arch, specs)


def emulator() -> Component:
    # glibc 2.28, so that today's dependency wheels load.
    specs = ("qemu-execve-aarch64", "sysroot_linux-aarch64=2.28")
    return Component("qemu-aarch64-on-x86_64", "x86_64", specs, glibc="2.28")


def native_packages(settings: Settings) -> Component:
    glibc = settings.manylinux.replace("_", ".")
    return Component("native", settings.arch, settings.native_packages, glibc)


def for_target(settings: Settings) -> dict[str, Component]:
    """By role. `python` is the target's own; `build_python` runs on this machine."""
    roles = {
        "tools": tools(),
        "compiler": compiler(settings.arch, settings.manylinux),
        "python": python(settings.python, settings.arch),
        "build_python": python(settings.python, HOST_ARCH),
    }
    return roles | ({"emulator": emulator()} if settings.arch != HOST_ARCH else {})


def everything() -> list[Component]:
    pairs = (("x86_64", "x86_64"), ("aarch64", "x86_64"), ("aarch64", "aarch64"))
    return [
        *(tools(host) for host in SUBDIRS),
        *(compiler(arch, glibc, host) for arch, host in pairs for glibc in ("2_17", "2_28")),
        *(python(version, arch) for arch in SUBDIRS for version in PYTHONS),
        emulator(),
    ]
