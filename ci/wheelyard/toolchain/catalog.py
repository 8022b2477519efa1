"""The components that every platform shares."""

from collections.abc import Sequence

from wheelyard.targets.cpus import Cpu
from wheelyard.targets.interpreters import Interpreter
from wheelyard.targets.platform import Platform
from wheelyard.toolchain.component import Component, FromConda


def tools(host: Cpu) -> Component:
    specs = ("bats-core", "ccache", "cmake", "make", "ninja", "patchelf", "pkg-config")
    return Component(f"tools-{host.name}", (FromConda(host.conda, specs),), layer="tools")


def python(interpreter: Interpreter, cpu: Cpu) -> Component:
    specs = (f"python {interpreter.version}.*", f"python_abi * *_{interpreter.abi}")
    name = f"python-{interpreter.name}-{cpu.name}"
    return Component(name, (FromConda(cpu.conda, specs),), "cpython", layer="pythons")


def native_packages(specs: Sequence[str], platform: Platform) -> Component:
    want = FromConda(platform.cpu.conda, tuple(specs), ".".join(map(str, platform.floor)))
    return Component("native", (want,), follows_fixes=True)
