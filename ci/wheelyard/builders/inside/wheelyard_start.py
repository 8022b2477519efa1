"""Runs as each Python of a build starts, so it imports nothing until Cython is imported."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class AwaitsCython:
    def __init__(self, cache: str, work: str) -> None:
        self._folders = cache, work

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "Cython.Compiler.Main":
            return None
        from importlib import import_module
        from importlib.machinery import PathFinder

        spec: Any = PathFinder.find_spec(name, path)
        load = spec.loader.exec_module

        def load_and_patch(module: Any) -> None:
            load(module)
            import_module("wheelyard_cython").take_over(module, *self._folders)

        spec.loader.exec_module = load_and_patch
        return spec


def await_cython(cache: str, work: str) -> None:
    if not any(isinstance(finder, AwaitsCython) for finder in sys.meta_path):
        sys.meta_path.insert(0, AwaitsCython(cache, work))
