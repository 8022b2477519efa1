"""The components that every platform shares."""

import os
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from urllib.parse import unquote, urlsplit

from wheelyard.errors import UsageError
from wheelyard.system.files import sha256_of, short_hash
from wheelyard.targets.cpus import CPUS, Cpu
from wheelyard.targets.interpreters import Interpreter
from wheelyard.targets.platform import Platform
from wheelyard.toolchain.component import Component, FromArchive, FromConda, FromDebian, FromUv

DEBIAN = "trixie"
"""The release that programs come from."""
_DEBIANS_PYPY = Interpreter("pypy", 11)
_CONDA_HAS_TOOLS = "linux-64"
_BUILD_MACHINES_FLOOR = "2.28"
_UV_SOURCES = ("UV_PYTHON_DOWNLOADS_JSON_URL", "UV_PYTHON_INSTALL_MIRROR", "UV_PYPY_INSTALL_MIRROR")


def tools(host: Cpu) -> Component:
    name, common = f"tools-{host.name}", ("ccache", "cmake", "make", "patchelf")
    if host.conda == _CONDA_HAS_TOOLS:
        specs = ("bats-core", *common, "ninja", "pkg-config")
        return Component(name, (FromConda(host.conda, specs),), layer="tools")
    packages = ("bats", *common, "cmake-data", "ninja-build", "pkgconf-bin")
    want = FromDebian(host.debian, packages, DEBIAN, with_libraries=True)
    return Component(name, (want,), "debian_tools", {"multiarch": host.multiarch}, "tools")


def packaged_python(interpreter: Interpreter, cpu: Cpu) -> Component | None:
    """conda-forge's CPython, or Debian's PyPy. The channel may yet lack a version."""
    name = f"python-{interpreter.name}-{cpu.name}"
    if interpreter.is_cpython and cpu.conda:
        specs = (f"python {interpreter.version}.*", f"python_abi * *_{interpreter.abi}")
        wants = (FromConda(cpu.conda, specs),)
        return Component(name, wants, "cpython", layer="pythons", interpreter=interpreter)
    if interpreter != _DEBIANS_PYPY:
        return None
    packages = ("pypy3", "pypy3-lib", "pypy3-dev", "patchelf")
    want = FromDebian(cpu.debian, packages, DEBIAN, with_libraries=True)
    options = {"multiarch": cpu.multiarch}
    return Component(name, (want,), "debian_pypy", options, "pythons", interpreter=interpreter)


def standalone_python(interpreter: Interpreter, cpu: Cpu, libc: str) -> Component:
    """From uv's list. `libc` is as that names it."""
    request = f"{interpreter.implementation}@{interpreter.version}{interpreter.abi_flags}"
    listing = short_hash(version("uv"), *(os.environ.get(name, "") for name in _UV_SOURCES))
    want = FromUv(f"linux-{cpu.standalone or cpu.name}-{libc}", (request,), listing)
    name = f"standalone-{interpreter.name}-{cpu.name}-{libc}"
    return Component(name, (want,), "standalone", layer="lent", interpreter=interpreter)


def given_python(place: str, interpreter: Interpreter) -> Component:
    """`place` is an archive's path or URL, perhaps with its hash."""
    location, _, sha256 = place.partition("#sha256=")
    path = Path(unquote(urlsplit(location).path) if "://" in location else location)
    if "://" not in location and not path.is_file():
        raise UsageError(
            f"WY_TARGET_PYTHON: there is no file {path}",
            "Give auto, none, an archive's path, or its URL with #sha256=.",
        )
    want = FromArchive("this target", (path.name,), sha256.lower() or sha256_of(path))
    return Component("given-python", (want,), "standalone", layer="lent", interpreter=interpreter)


def debian_qemu(host: Cpu) -> Component:
    names = [cpu.qemu for cpu in CPUS.values() if cpu.qemu and not cpu.conda]
    want = FromDebian(host.debian, ("qemu-user",), DEBIAN)
    return Component(f"qemu-on-{host.name}", (want,), "debian_qemu", {"names": names}, "tools")


def debian_root(name: str, cpu: Cpu, packages: Sequence[str], suite: str = DEBIAN) -> Component:
    want = FromDebian(cpu.debian, tuple(packages), suite)
    return Component(f"{name}-{cpu.name}", (want,), "debian_root")


def build_tools(specs: Sequence[str], host: Cpu) -> Component:
    want = FromConda(host.conda, tuple(specs), _BUILD_MACHINES_FLOOR)
    return Component("build-tools", (want,), layer="lent", follows_fixes=True)


def native_packages(specs: Sequence[str], platform: Platform) -> Component:
    want = FromConda(platform.cpu.conda, tuple(specs), platform.floor_version)
    return Component("native", (want,), "pkg_config", layer="lent", follows_fixes=True)
