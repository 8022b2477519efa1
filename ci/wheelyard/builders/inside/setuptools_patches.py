"""Every patch of setuptools' private parts. Each steps aside if what it patches has changed."""

import importlib
import inspect
import os
import re
import subprocess
import sys
import tempfile
import threading
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

# Before this, it needed the package `wheel` too.
_FIRST_THAT_NEEDS_NOTHING = (70, 1)
_WRAPPERS = os.path.join(os.path.dirname(os.path.dirname(__file__)), "bin")
_LIST_FILES = "--wheelyard-files"


class Needs(BaseException):
    """The requirements that setup.py asks for."""


def stop_for_requirements(backend: Any) -> bool:
    """Asking for them runs all of setup.py once more. Few projects have any, so the build asks."""
    meta: Any = sys.modules.get("setuptools.build_meta")
    if not meta or backend not in (meta, getattr(meta, "__legacy__", None)):
        return False
    setuptools = meta.setuptools
    if tuple(map(int, re.findall(r"\d+", setuptools.__version__))) < _FIRST_THAT_NEEDS_NOTHING:
        return False
    used = ("no_install_setup_requires", "SetupRequirementsError", "Distribution")
    install = getattr(setuptools, "_install_setup_requires", None)
    if not install or not all(hasattr(meta, name) for name in used):
        print("wheelyard: setuptools has changed build_meta, so setup.py runs twice")
        return False

    def stop_if_any(attributes: Any) -> None:
        try:
            with meta.Distribution.patch():
                install(attributes)
        except meta.SetupRequirementsError as asked:
            raise Needs(*asked.specifiers) from None

    @contextmanager
    def stopping() -> Iterator[None]:
        setuptools._install_setup_requires = stop_if_any
        yield

    meta.no_install_setup_requires = stopping
    return True


def compile_in_parallel(jobs: int, claims: str) -> None:
    """`claims` begins the names of files that all of the run's targets for this platform share."""
    # These are setuptools' own copy of distutils, which importing setuptools has put in place.
    compiler = "distutils.ccompiler", "CCompiler"
    if as_expected(*compiler, "_compile", "obj") and (
        found := as_expected(*compiler, "compile", "sources")
    ):
        patch_compile(found, jobs, claims)
        command = "distutils.command.build_ext", "build_ext"
        if found := as_expected(*command, "_build_extensions_serial"):
            patch_build_ext(found, jobs)


def as_expected(module: str, owner: str, method: str, *first_parameter: str) -> Any:
    """The class, if its method still starts with these parameters."""
    with suppress(ImportError, AttributeError, TypeError, ValueError):
        found = getattr(importlib.import_module(module), owner)
        if tuple(inspect.signature(getattr(found, method)).parameters)[1:2] == first_parameter:
            return found
    print(f"wheelyard: setuptools has changed {owner}.{method}, so fewer files compile at once")
    return None


def is_stock(compiler: Any) -> bool:
    # Replacements, such as those for CUDA, swap the compiler's command as they go.
    return "distutils" in getattr(compiler._compile, "__module__", "")


def lists_files(program: str) -> bool:
    """Other programs lie beside the compiler wrappers, such as ccache and nvcc."""
    if os.path.dirname(program) != _WRAPPERS or not os.path.isfile(program):
        return False
    with open(program, "rb") as stream:
        return _LIST_FILES.encode() in stream.read(2**16)


@contextmanager
def only_compiling(compiler: Any) -> Iterator[None]:
    """No header can appear meanwhile, so the compiler wrapper need look for new ones only once."""
    commands = compiler.compiler_so, getattr(compiler, "compiler_so_cxx", compiler.compiler_so)
    if threading.active_count() > 1 or not all(lists_files(each[0]) for each in commands):
        yield
        return
    listed = subprocess.check_output([commands[0][0], _LIST_FILES], text=True)
    os.environ["WHEELYARD_FILES"] = listed
    try:
        yield
    finally:
        del os.environ["WHEELYARD_FILES"]


def bulk(source: Any) -> int:
    """With what it includes from beside it: a short file may be a template's many instances."""
    size = 0
    with suppress(OSError), open(source, "rb") as stream:
        size = len(text := stream.read())
        for name in re.findall(rb'#include "([^"\0\n]+)"', text):
            with suppress(OSError):
                size += os.path.getsize(os.path.join(os.path.dirname(source), os.fsdecode(name)))
    return size


def unclaimed_first(sources: Sequence[Any], claims: str) -> Iterator[Any]:
    """What another target has begun will often be in the cache by the end. Fetching it then keeps
    the other cores busy while the last large file compiles."""
    later = []
    # Small files go last, so that no core waits long for another at the end.
    for source in sorted(sources, key=bulk, reverse=True):
        try:
            open(f"{claims}-{zlib.crc32(os.fsencode(source))}", "x").close()
        except OSError:
            later.append(source)
        else:
            yield source
    yield from later


def patch_compile(compiler_class: Any, jobs: int, claims: str) -> None:
    compile_serially = compiler_class.compile

    def compile_each(self: Any, sources: Any, *args: Any, **options: Any) -> Any:
        if len(sources) < 2 or not is_stock(self):
            return compile_serially(self, sources, *args, **options)
        turns, guard = unclaimed_first(sources, claims), threading.Lock()

        def compile_next(_: Any) -> tuple[Any, list[str]]:
            with guard:
                source = next(turns)
            return source, compile_serially(self, [source], *args, **options)

        with only_compiling(self), ThreadPoolExecutor(jobs) as pool:
            objects = dict(pool.map(compile_next, sources))
        return [path for source in sources for path in objects[source]]

    compiler_class.compile = compile_each


def patch_build_ext(build_ext: Any, jobs: int) -> None:
    build_serially = build_ext._build_extensions_serial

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
            with only_compiling(self.compiler), ThreadPoolExecutor(jobs) as pool:
                list(pool.map(warm, self.extensions))
        build_serially(self)

    build_ext._build_extensions_serial = warm_cache_then_build
