"""Makes the wheel's packages come from the venv, whatever a test runner puts on sys.path."""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

SITE = os.path.dirname(__file__)


class InstalledFirst:
    def __init__(self, names: list[str]) -> None:
        self._names = names

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._names or not (spec := PathFinder.find_spec(name, [SITE])):
            return None
        if spec.loader is None or spec.origin is None:
            # A namespace package would look through sys.path again.
            spec.submodule_search_locations = [os.path.join(SITE, name)]
        return spec


def install(names: list[str]) -> None:
    sys.meta_path.insert(0, InstalledFirst(names))
