"""Finds the files of a folder in which each file adds one thing: a store, a rule, a platform."""

from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType


def names_in(package: str) -> list[str]:
    """Without importing them. A name that starts with an underscore is a helper's."""
    found = iter_modules(import_module(package).__path__)
    return sorted(each.name for each in found if not each.name.startswith("_"))


def modules_in(package: str) -> list[ModuleType]:
    return [import_module(f"{package}.{name}") for name in names_in(package)]
