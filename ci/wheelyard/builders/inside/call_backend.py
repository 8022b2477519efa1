"""Calls a PEP 517 hook, with setuptools made to use every core.

Usage: call_backend.py REQUEST_JSON. The answer is written to the file that the request names.
"""

import gc
import importlib
import json
import os
import sys
import tempfile
import traceback
from typing import Any


def load_backend(name: str, backend_path: list[str]) -> Any:
    sys.path[:0] = map(os.path.abspath, backend_path)
    module, _, attributes = name.partition(":")
    backend = importlib.import_module(module)
    for attribute in filter(None, attributes.split(".")):
        backend = getattr(backend, attribute)
    return backend


def further_requirements(backend: Any, request: Any) -> list[str]:
    """Asked in a fork: hooks expect a fresh process, and this saves importing the backend twice."""
    kind = "sdist" if request["hook"] == "sdist" else "wheel"
    if not (hook := getattr(backend, f"get_requires_for_build_{kind}", None)):
        return []
    with tempfile.TemporaryFile("w+") as answer:
        if not (child := os.fork()):
            try:
                json.dump(list(hook(request["settings"])), answer)
                answer.flush()
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        if os.waitpid(child, 0)[1]:
            sys.exit(1)
        answer.seek(0)
        return list(json.load(answer))


def answer_to(request: Any, patches: Any) -> Any:
    backend = load_backend(request["backend"], request["backend_path"])
    asks_as_it_builds = request["ask_requirements"] and patches.stop_for_requirements(backend)
    if request["ask_requirements"] and not asks_as_it_builds:
        needs = further_requirements(backend, request)
        if needs:
            return {"needs": needs}
    if "setuptools" in sys.modules and request["jobs"] > 1:
        patches.compile_in_parallel(request["jobs"], request["claims"])
    hook = backend.build_sdist if request["hook"] == "sdist" else backend.build_wheel
    if request["hook"] == "metadata":
        hook = getattr(backend, "prepare_metadata_for_build_wheel", hook)
    try:
        return {"made": hook(request["folder"], request["settings"])}
    except patches.Needs as stop:
        return {"needs": list(stop.args)}


def main() -> None:
    if sys.implementation.name == "cpython":
        # A backend makes many objects that live to its end.
        gc.set_threshold(50_000)
    request = json.loads(sys.argv.pop(1))
    patches = importlib.import_module("setuptools_patches")
    del sys.path[0]
    answer = answer_to(request, patches)
    with open(request["answer"], "w") as stream:
        json.dump(answer, stream)
    if sys.implementation.name == "cpython":
        # Spares the collections at exit.
        gc.freeze()


if __name__ == "__main__":
    main()
