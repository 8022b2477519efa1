"""Makes the project's packages come from the venv, whatever a test runner puts on sys.path."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

SITE = os.path.dirname(__file__)


class InstalledOnly:
    def __init__(self, installed: list[str], own: list[str], project: str) -> None:
        self._installed, self._own, self._project = installed, own, project + os.sep

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if path is not None:
            return None
        if name in self._installed and (spec := PathFinder.find_spec(name, [SITE])):
            if spec.loader is None or spec.origin is None:
                # A namespace package would look through sys.path again.
                spec.submodule_search_locations = [os.path.join(SITE, name)]
            return spec
        if (name in self._own or self._is_wanted_by_the_wheel()) and self._is_in_source(name):
            message = f"No module named {name!r}: it is in the source, but not in the wheel"
            raise ModuleNotFoundError(message, name=name)
        return None

    def _is_wanted_by_the_wheel(self) -> bool:
        """By an import statement. Code that loads a module by name may be given a test's."""
        frame = sys._getframe(2)
        while frame.f_back and frame.f_code.co_filename.startswith("<frozen importlib"):
            frame = frame.f_back
        inside = frame.f_code.co_filename.replace(SITE + os.sep, "", 1)
        if inside.partition(os.sep)[0].partition(".")[0] not in self._installed:
            return False
        from opcode import opmap

        return frame.f_code.co_code[frame.f_lasti] == opmap["IMPORT_NAME"]

    def _is_in_source(self, name: str) -> bool:
        if not (spec := PathFinder.find_spec(name)):
            return False
        places = [spec.origin] if spec.origin else spec.submodule_search_locations or ()
        return all(os.path.abspath(place).startswith(self._project) for place in places)


def install(installed: list[str], own: list[str], project: str) -> None:
    sys.meta_path.insert(0, InstalledOnly(installed, own, project))
