"""The version that the package itself reports."""

import ast
from collections.abc import Iterator

from packaging.utils import canonicalize_version

from wheelyard.gate.facts import Wheel
from wheelyard.gate.fault import Fault, Rule
from wheelyard.wheel.modules import Modules, at_module_level

RULES = {
    "version-stale": Rule(
        "A nightly or a local label changed the wheel's version, but not its `__version__`.",
        "Name the file in WY_VERSION_FILES, or read the version from importlib.metadata. "
        "If it is compiled from numbers alone, which have no room for `.dev` or a label, "
        "set WY_WAIVE=version-stale.",
    ),
}
_VERSION_MODULES = ("_version", "version", "__version__", "__about__", "about", "_meta")
_MAX_STEPS = 10


def wheel_faults(wheel: Wheel) -> Iterator[Fault]:
    for package in wheel.own_packages if wheel.stale_version else ():
        for module in (package, *(f"{package}.{name}" for name in _VERSION_MODULES)):
            member, value = _literal(wheel.modules, module, "__version__", _MAX_STEPS)
            if value and canonicalize_version(value) == canonicalize_version(wheel.stale_version):
                message = f"__version__ is still {value}, but the wheel is {wheel.version}"
                yield Fault("version-stale", member, message)


def _literal(modules: Modules, module: str, name: str, steps: int) -> tuple[str, str]:
    """The string that a module's name ends up with, and the member that spells it out."""
    found = ("", "")
    tree = modules.tree(module) if steps else None
    # What a handler assigns is only a fallback.
    for node in at_module_level(tree, skipping=(ast.ExceptHandler,)) if tree else ():
        if isinstance(node, ast.ImportFrom):
            for alias in (each for each in node.names if (each.asname or each.name) == name):
                found = _literal(modules, modules.source_of(node, module), alias.name, steps - 1)
        elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign) and node.value:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            if any(isinstance(each, ast.Name) and each.id == name for each in targets):
                is_whole = not isinstance(node, ast.AugAssign)
                found = _value(modules, module, node.value, steps - 1) if is_whole else ("", "")
    return found


def _value(modules: Modules, module: str, value: ast.expr, steps: int) -> tuple[str, str]:
    match value:
        case ast.Constant(value=str(text)):
            return modules.members[module], text
        case ast.Name(id=name):
            return _literal(modules, module, name, steps)
        case ast.Attribute(value=ast.Name(id=sibling), attr=name):
            package = module if modules.is_package(module) else module.rpartition(".")[0]
            return _literal(modules, f"{package}.{sibling}", name, steps)
    return "", ""
