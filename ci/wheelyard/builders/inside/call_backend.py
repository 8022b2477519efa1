"""Calls a PEP 517 hook, with setuptools made to use every core.

Usage: call_backend.py REQUEST_JSON. The answer is written to the file that the request names.
"""

import importlib
import json
import os
import platform
import sys
import tempfile
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any


def load_backend(name: str, backend_path: list[str]) -> Any:
    sys.path[:0] = map(os.path.abspath, backend_path)
    module, _, attributes = name.partition(":")
    backend = importlib.import_module(module)
    for attribute in filter(None, attributes.split(".")):
        backend = getattr(backend, attribute)
    return backend


def pretend_machine(arch: str) -> None:
    """setup.py files choose their SIMD flags and sources by this."""
    real = platform.uname()
    pretended = type(real)(real.system, real.node, real.release, real.version, arch)
    platform.uname = lambda: pretended
    platform.machine = platform.processor = lambda: arch


def compile_in_parallel(jobs: int) -> None:
    # setuptools' own copy of distutils, which importing setuptools has put in place.
    compiler_class = importlib.import_module("distutils.ccompiler").CCompiler
    build_ext = importlib.import_module("distutils.command.build_ext").build_ext
    compile_serially = compiler_class.compile
    build_serially = build_ext._build_extensions_serial

    def is_stock(compiler: Any) -> bool:
        # Replacements, such as those for CUDA, swap the compiler's command as they go.
        return "distutils" in getattr(compiler._compile, "__module__", "")

    def compile_each(self: Any, sources: Any, *args: Any, **options: Any) -> Any:
        if len(sources) < 2 or not is_stock(self):
            return compile_serially(self, sources, *args, **options)
        with ThreadPoolExecutor(jobs) as pool:
            results = pool.map(lambda one: compile_serially(self, [one], *args, **options), sources)
            return [path for objects in results for path in objects]

    def warm_cache_then_build(self: Any) -> None:
        """Extensions may depend on one another, so only the cache is filled out of order."""

        def warm(extension: Any) -> None:
            sources = [
                s for s in map(str, extension.sources) if s.endswith((".c", ".cc", ".cpp", ".cxx"))
            ]
            macros = [*extension.define_macros, *((name,) for name in extension.undef_macros)]
            with tempfile.TemporaryDirectory() as folder, suppress(Exception):
                self.compiler.compile(
                    sources,
                    output_dir=folder,
                    macros=macros,
                    include_dirs=extension.include_dirs,
                    debug=self.debug,
                    extra_postargs=extension.extra_compile_args,
                )

        # A project's own build_extension may change the flags, and the work would be wasted.
        unchanged = type(self).build_extension.__module__.split(".")[0] in (
            "setuptools",
            "distutils",
            "Cython",
        )
        if len(self.extensions) > 1 and unchanged and is_stock(self.compiler):
            with ThreadPoolExecutor(jobs) as pool:
                list(pool.map(warm, self.extensions))
        build_serially(self)

    compiler_class.compile = compile_each
    build_ext._build_extensions_serial = warm_cache_then_build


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


def answer_to(request: Any) -> Any:
    if request["machine"]:
        pretend_machine(request["machine"])
    backend = load_backend(request["backend"], request["backend_path"])
    if request["ask_requirements"] and (needs := further_requirements(backend, request)):
        return {"needs": needs}
    if "setuptools" in sys.modules and request["jobs"] > 1:
        compile_in_parallel(request["jobs"])
    hook = backend.build_sdist if request["hook"] == "sdist" else backend.build_wheel
    if request["hook"] == "metadata":
        hook = getattr(backend, "prepare_metadata_for_build_wheel", hook)
    return {"made": hook(request["folder"], request["settings"])}


def main() -> None:
    request = json.loads(sys.argv.pop(1))
    del sys.path[0]
    answer = answer_to(request)
    with open(request["answer"], "w") as stream:
        json.dump(answer, stream)


if __name__ == "__main__":
    main()
