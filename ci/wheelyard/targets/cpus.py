"""The CPUs, one row each."""

import platform
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Cpu:
    name: str
    """As in wheel tags and `uname -m`."""
    elf_machine: int
    """`e_machine` in an ELF header."""
    bits: Literal[32, 64]
    byte_order: Literal["little", "big"]
    largest_page: int
    """The largest page size among the kernels in use."""
    multiarch: str
    """Debian's name for its glibc, which also ends a CPython module's suffix."""
    loader: str
    """The path of glibc's loader."""
    family: str = ""
    """As Meson names it. A CPU without one is known to the gate alone."""
    engine: str = ""
    """Its name in container images."""
    debian: str = ""
    conda: str = ""
    """conda-forge's folder for it, where that has a compiler and libraries."""
    standalone: str = ""
    """Its name in uv's list of Pythons, where python-build-standalone has builds for it."""
    qemu: str = ""
    cuda: str = ""
    """Its folder in the CUDA toolkit."""
    bazel: tuple[str, str] | None = None
    """Where Bazel has other names for it: as a constraint, and for `--cpu`."""
    runs_on: str = ""
    """A wider CPU that runs its programs without an emulator."""
    long_double: int = 16
    """In bytes, as is `max_align`."""
    max_align: int = 16
    has_x87: bool = False

    @property
    def triplet(self) -> str:
        """Starts the names of Debian's compilers for it."""
        return self.multiarch.replace("i386", self.name)

    @property
    def bazel_names(self) -> tuple[str, str]:
        return self.bazel or (self.name, self.name)

    @property
    def musl_multiarch(self) -> str:
        return self.multiarch.replace("-gnu", "-musl")

    @property
    def elf_machine_bytes(self) -> bytes:
        return self.elf_machine.to_bytes(2, self.byte_order)


_4K, _64K = 2**12, 2**16
CPUS = {
    cpu.name: cpu
    for cpu in (
        Cpu(
            "x86_64",
            62,
            64,
            "little",
            _4K,
            "x86_64-linux-gnu",
            "/lib64/ld-linux-x86-64.so.2",
            family="x86_64",
            engine="amd64",
            debian="amd64",
            conda="linux-64",
            standalone="x86_64",
            cuda="x86_64-linux",
            bazel=("x86_64", "k8"),
            has_x87=True,
        ),
        Cpu(
            "aarch64",
            183,
            64,
            "little",
            _64K,
            "aarch64-linux-gnu",
            "/lib/ld-linux-aarch64.so.1",
            family="aarch64",
            engine="arm64",
            debian="arm64",
            conda="linux-aarch64",
            standalone="aarch64",
            qemu="aarch64",
            cuda="sbsa-linux",
        ),
        Cpu(
            "ppc64le",
            21,
            64,
            "little",
            _64K,
            "powerpc64le-linux-gnu",
            "/lib64/ld64.so.2",
            family="ppc64",
            debian="ppc64el",
            standalone="powerpc64le",
            qemu="ppc64le",
            bazel=("ppc64le", "ppc"),
        ),
        Cpu(
            "s390x",
            22,
            64,
            "big",
            _4K,
            "s390x-linux-gnu",
            "/lib/ld64.so.1",
            family="s390x",
            debian="s390x",
            standalone="s390x",
            qemu="s390x",
            max_align=8,
        ),
        Cpu(
            "riscv64",
            243,
            64,
            "little",
            _4K,
            "riscv64-linux-gnu",
            "/lib/ld-linux-riscv64-lp64d.so.1",
            family="riscv64",
            debian="riscv64",
            standalone="riscv64gc",
            qemu="riscv64",
        ),
        Cpu(
            "armv7l",
            40,
            32,
            "little",
            _4K,
            "arm-linux-gnueabihf",
            "/lib/ld-linux-armhf.so.3",
            family="arm",
            debian="armhf",
            standalone="armv7",
            qemu="arm",
            bazel=("armv7", "armhf"),
            long_double=8,
            max_align=8,
        ),
        Cpu(
            "i686",
            3,
            32,
            "little",
            _4K,
            "i386-linux-gnu",
            "/lib/ld-linux.so.2",
            family="x86",
            debian="i386",
            bazel=("x86_32", "piii"),
            runs_on="x86_64",
            long_double=12,
            has_x87=True,
        ),
        # The gate meets these in wheels from elsewhere. Nothing is built for them.
        Cpu("armv6l", 40, 32, "little", _4K, "arm-linux-gnueabihf", "/lib/ld-linux-armhf.so.3"),
        Cpu("ppc64", 21, 64, "big", _64K, "powerpc64-linux-gnu", "/lib64/ld64.so.1"),
        Cpu(
            "loongarch64",
            258,
            64,
            "little",
            _4K,
            "loongarch64-linux-gnu",
            "/lib64/ld-linux-loongarch-lp64d.so.1",
        ),
    )
}
HOST_ARCH = platform.machine()
