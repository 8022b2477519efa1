"""Stand-ins for an older release of a shared library, which offer only the symbols it had."""

import re
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

Tool = Callable[..., str]
"""Runs one of the target's programs, such as `gcc`, and returns its output."""

# readelf's columns. Some CPUs add a note in brackets after the visibility.
_SYMBOL = re.compile(
    r"(?m)^ *\d+: (\w+) +(\w+) (\w+) +(\w+) +\w+ +(?:\[.*\] +)?\d+ ([^@\s]+)(@*)(\S*)$"
)
_TYPES = {"OBJECT": "object", "TLS": "tls_object"}


class Symbol(NamedTuple):
    """Of several with one name, the greatest is the one to link to."""

    is_default: bool
    number: tuple[int, ...]
    version: str
    type: str
    size: int
    address: str
    is_weak: bool


def tools_of(stem: Path, *compiler_flags: str) -> Tool:
    def run(name: str, *arguments: str | Path) -> str:
        flags = compiler_flags if name in ("gcc", "g++") else ()
        return subprocess.check_output([f"{stem}-{name}", *flags, *arguments], text=True)

    return run


def exported(tool: Tool, library: Path, newest: Mapping[str, str]) -> dict[str, Symbol]:
    """`newest` gives the last version of each family, such as GLIBCXX, that is to be offered."""
    found: dict[str, Symbol] = {}
    listing = tool("readelf", "--dyn-syms", "--wide", library)
    for address, size, kind, binding, name, signs, version in _SYMBOL.findall(listing):
        number = _parsed(version.rpartition("_")[2])
        limit = _parsed(newest.get(version.partition("_")[0], ""))
        if binding != "LOCAL" and (not version or () < number <= limit):
            weak = binding == "WEAK"
            symbol = Symbol(signs == "@@", number, version, kind, int(size, 0), address, weak)
            found[name] = max(symbol, found.get(name, symbol))
    return found


def _parsed(number: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\b\d+", number)))


def write_stub(tool: Tool, symbols: Mapping[str, Symbol], path: Path) -> None:
    """The file's name becomes its soname."""
    lines, versions = [], dict[str, list[str]]()
    first_at: dict[tuple[str, str], str] = {}
    for name, symbol in sorted(symbols.items()):
        versions.setdefault(symbol.version, []).append(name)
        kind = _TYPES.get(symbol.type, "function")
        lines += [f"{'.weak' if symbol.is_weak else '.globl'} {name}", f".type {name}, %{kind}"]
        if kind == "function":
            lines += [".text", ".balign 4", f"{name}: .zero 4"]
        elif (first := first_at.setdefault((kind, symbol.address), name)) != name:
            # A program that copies `environ` must get `__environ` with it.
            lines += [f".set {name}, {first}"]
        else:
            lines += [".bss" if kind == "object" else '.section .tbss,"awT",%nobits', ".balign 16"]
            lines += [f"{name}: .zero {max(symbol.size, 1)}", f".size {name}, {symbol.size}"]
    nodes = (
        f"{version} {{ {'; '.join(names)}; }};" for version, names in versions.items() if version
    )
    with tempfile.TemporaryDirectory() as scratch:
        (source := Path(scratch, "stub.s")).write_text("\n".join(lines) + "\n")
        (script := Path(scratch, "versions")).write_text("\n".join(nodes) or "{ global: *; };")
        path.unlink(missing_ok=True)
        flags = (f"-Wl,--version-script={script}", f"-Wl,-soname,{path.name}", "-Wa,--noexecstack")
        tool("gcc", "-shared", "-nostdlib", "-s", *flags, "-o", path, source)
