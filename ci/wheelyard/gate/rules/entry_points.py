"""Console scripts and other entry points."""

import ast
import re
import sys
from collections.abc import Iterator

from wheelyard.gate.facts import Wheel
from wheelyard.gate.fault import FIX_METADATA, Fault, Rule
from wheelyard.wheel.metadata import EntryPoint, parse_entry_points
from wheelyard.wheel.modules import at_module_level, lineage

RULES = {
    "entry-points": Rule("entry_points.txt is not strict INI with valid names.", FIX_METADATA),
    "entry-point-target": Rule(
        "An entry point names a module or an attribute that is not there.",
        "Correct the entry point, or put the module that was left out into the wheel.",
    ),
}
# Code with any of these can make modules, or names, that its text does not show.
_MAKES_MODULES = {"modules", "path_hooks", "__path__", "exec"}
_MAKES_NAMES = {"modules", "__getattr__", "__dict__", "globals", "locals", "vars", "exec", "*"}


def wants_text(member: str, data: bytes) -> bool:
    return member.endswith(".py") and b"meta_path" in data


def wheel_faults(wheel: Wheel) -> Iterator[Fault]:
    member, data = wheel.zip.described_by("entry_points.txt")
    try:
        entries = parse_entry_points(data or b"")
    except ValueError as error:
        yield Fault("entry-points", member, str(error))
        return
    for entry in entries:
        if entry.is_script and not re.fullmatch(r"[\w.-]+", entry.name):
            yield Fault("entry-points", member, f"{entry.name!r} is not a valid script name")
        elif entry.is_script and not re.fullmatch(r"[\w.-]+\s*:\s*[\w.]+\s*(\[.*\])?", entry.value):
            yield Fault("entry-points", member, f"{entry.name} must point to module:function")
        elif problem := _certain_problem(entry, wheel):
            yield Fault("entry-point-target", entry.name, f"{entry.value}: {problem}")


def _certain_problem(entry: EntryPoint, wheel: Wheel) -> str:
    """Whatever is in doubt is left to the install check."""
    # Some groups use the value as plain data.
    if not entry.is_script and entry.module.partition(".")[0] not in wheel.modules:
        return ""
    if entry.module not in wheel.modules:
        absent = _is_absent(entry.module, wheel)
        return f"the wheel has no module {entry.module}" if absent else ""
    name = entry.attribute.partition(".")[0]
    tree = wheel.modules.tree(entry.module)
    if not name or not tree or f"{entry.module}.{name}" in wheel.modules:
        return ""
    if name in _globals_of(tree) or _MAKES_NAMES & _words_of(tree):
        return ""
    return f"{wheel.modules.members[entry.module]} does not define {name}"


def _is_absent(module: str, wheel: Wheel) -> bool:
    modules, names = wheel.modules, lineage(module)
    hooks_imports = any(wants_text(*each) for each in wheel.texts.items())
    if hooks_imports or any(member.endswith(".pth") for member in wheel.members):
        return False
    parents = [name for name in names if name in modules.members]
    if not parents:
        return not wheel.requirements and names[0] not in sys.stdlib_module_names
    trees = [modules.tree(name) for name in parents]
    if any(not tree or _MAKES_MODULES & _words_of(tree) for tree in trees):
        return False
    # An extension module can register submodules under any name that it holds.
    missing = next(name for name in names if name not in modules).encode()
    archive = wheel.zip.archive
    compiled = (
        archive.by_name[m] for m, elf in wheel.zip.scan.binaries.items() if elf.module_inits
    )
    return not any(missing in chunk for member in compiled for chunk in archive.chunks(member))


def _words_of(tree: ast.Module) -> set[str]:
    words = (getattr(node, key, None) for node in ast.walk(tree) for key in ("id", "attr", "name"))
    return {word for word in words if isinstance(word, str)}


def _globals_of(tree: ast.Module) -> set[str]:
    names = {name for node in ast.walk(tree) if isinstance(node, ast.Global) for name in node.names}
    for node in at_module_level(tree):
        if isinstance(node, ast.alias):
            names.add((node.asname or node.name).partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(name := getattr(node, "name", None), str):
            names.add(name)
    return names
