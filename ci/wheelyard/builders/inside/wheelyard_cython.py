"""Keeps what Cython generates, for other Pythons, other platforms and later runs.

An entry is used only if the options agree, and every file that Cython read is still the same.
"""

from __future__ import annotations

import builtins
import fcntl
import glob
import hashlib
import json
import os
import re
import sys
import unicodedata
import zlib
from contextlib import suppress
from typing import Any

_NO_EFFECT = ("cache", "create_extension", "timestamps", "verbose", "quiet")
# These write more than the result says, or read what an earlier module wrote.
_NOT_KEPT = ("common_utility_include_dir", "gdb_debug", "np_pythran")
_OUTPUTS = ("c_file", "h_file", "i_file", "api_file", "listing_file", "main_source_file")
_IS_FOUND_BY_NAME = re.compile(r".*\.px[di]|__init__\.pyx?")
# A path is in code, where it may be compressed or counted, unless it is in a comment or a list.
_PATH_IN_CODE = re.compile(r'(?m)^(?![ \t]*(/?\*|"[^"\n]*"[,\n]|"[^"\n]*": ))[^\n]*\0')


class Places:
    """Swaps the folders that differ between builds for marks, and back."""

    def __init__(self, work: str) -> None:
        library = f"lib/python3.{sys.version_info[1]}/"
        self._marks = [(os.getcwd(), "\0here"), (work, "\0work"), (library, "\0lib")]

    def hide(self, text: str) -> str:
        for folder, mark in self._marks:
            text = text.replace(folder, mark)
        return text

    def show(self, text: str) -> str:
        for folder, mark in self._marks:
            text = text.replace(mark, folder)
        return text


def read(path: str) -> str:
    with open(path, encoding="utf-8", errors="surrogateescape", newline="") as stream:
        return stream.read()


def write(path: str, text: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    scratch = f"{path}.{os.getpid()}"
    with open(scratch, "w", encoding="utf-8", errors="surrogateescape", newline="") as stream:
        stream.write(text)
    os.replace(scratch, path)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def meaning(path: str) -> str:
    """A file's content, with whatever in it Cython would ask the running Python about."""
    text = read(path)
    facts: list[object] = sorted(set(re.findall(r"\w+", text)).intersection(dir(builtins)))
    facts += [os.uname()] if "UNAME_" in text else []
    facts += [unicodedata.unidata_version] if "\\N{" in text else []
    return digest(f"{text}{facts}")


def findable(folders: list[str]) -> list[str]:
    """One of these that appears may take the place of a file that was read."""
    names = []
    for top in folders:
        for folder, below, files in os.walk(top):
            below[:] = [name for name in below if name.isidentifier()]
            names += [os.path.join(folder, n) for n in files if _IS_FOUND_BY_NAME.fullmatch(n)]
    return sorted(names)


def described(source: str, options: Any, name: Any, context: Any, work: str) -> str:
    import Cython
    from Cython import Utils
    from Cython.Compiler import Options

    site = os.path.dirname(os.path.dirname(Cython.__file__))
    project = os.environ.get("WY_PROJECT_DIR", "")
    # These tell one build of a version from another, and may patch Cython.
    scripts = (*glob.glob(f"{site}/[Cc]ython-*/direct_url.json"), *glob.glob(f"{project}/setup.py"))
    searched = [Utils.find_root_package_dir(source), *context.include_directories]
    plain = (each for each in vars(Options).items() if isinstance(each[1], (int, str, type(None))))
    facts = (
        (Cython.__version__, [read(path) for path in scripts]),
        # It compresses strings with what it finds, and orders sets by their hashes.
        (zlib.ZLIB_RUNTIME_VERSION, sys.version_info >= (3, 14), sys.hash_info.algorithm),
        (os.path.abspath(source), name, os.path.relpath(work)),
        sorted((k, repr(v)) for k, v in vars(options).items() if k not in _NO_EFFECT),
        sorted((k, v) for k, v in plain if not k.startswith("__")),
        (Options.get_directive_defaults(), findable(searched)),
        sorted(glob.glob(f"{site}/*.pxd") + glob.glob(f"{site}/*/__init__.pxd")),
    )
    return repr(facts)


class Cache:
    def __init__(self, main: Any, folder: str, work: str) -> None:
        self._main, self._generate = main, main.run_pipeline
        self._folder, self._work = folder, work
        self._opened: dict[str, bool] | None = None
        sys.addaudithook(self._note)

    def _note(self, event: str, arguments: Any) -> None:
        if event == "open" and self._opened is not None and isinstance(arguments[0], str):
            path = os.path.abspath(arguments[0])
            is_written = bool(arguments[2] & os.O_ACCMODE)
            self._opened[path] = self._opened.get(path, False) or is_written

    def run_pipeline(self, source: str, options: Any, name: Any = None, context: Any = None) -> Any:
        if not context or any(getattr(options, each, None) for each in _NOT_KEPT):
            return self._generate(source, options, name, context)
        places = Places(self._work)
        key = digest(places.hide(described(source, options, name, context, self._work)))
        os.makedirs(folder := os.path.join(self._folder, key), exist_ok=True)
        with open(os.path.join(folder, "lock"), "w") as lock:
            # Another target that wants the same waits for this one.
            fcntl.flock(lock, fcntl.LOCK_EX)
            os.utime(folder)
            for path in glob.glob(f"{glob.escape(folder)}/*.json"):
                if result := self._restored(path, places):
                    print(f"wheelyard: {os.path.basename(result.c_file)} comes from the cache")
                    result.embedded_metadata = options.embedded_metadata
                    return result
            opened: dict[str, bool] = {}
            self._opened = opened
            try:
                result = self._generate(source, options, name, context)
            finally:
                self._opened = None
            if not result.num_errors and result.c_file:
                self._keep(result, opened, folder, places)
            return result

    def _restored(self, path: str, places: Places) -> Any:
        with suppress(OSError, ValueError):
            text = read(path)
            if digest(text) != os.path.basename(path)[:64]:
                return None
            entry = json.loads(text)
            if any(meaning(places.show(name)) != was for name, was in entry["read"].items()):
                return None
            for name, content in entry["written"].items():
                write(places.show(name), places.show(content))
            result = self._main.CompilationResult()
            vars(result).update({k: v and places.show(v) for k, v in entry["result"].items()})
            return result
        return None

    def _keep(self, result: Any, opened: dict[str, bool], folder: str, places: Places) -> None:
        # Its own code and the standard library's are covered by the key.
        cython = os.path.dirname(os.path.dirname(self._main.__file__))
        covered = re.compile(rf"{re.escape(cython)}/(?!Includes/)|.*\.pyc(\.\d+)?$")
        library = os.path.dirname(os.__file__)
        files = [
            path
            for path in opened
            if os.path.isfile(path) and not covered.match(path) and not path.startswith(library)
        ]
        written = {places.hide(path): places.hide(read(path)) for path in files if opened[path]}
        code = written.get(places.hide(os.path.abspath(result.c_file)))
        if code and not _PATH_IN_CODE.search(code):
            named = {name: getattr(result, name, None) for name in _OUTPUTS}
            entry = {
                "read": {places.hide(path): meaning(path) for path in files if not opened[path]},
                "written": written,
                "result": {name: path and places.hide(path) for name, path in named.items()},
            }
            text = json.dumps(entry)
            write(os.path.join(folder, f"{digest(text)}.json"), text)


def take_over(main: Any, folder: str, work: str) -> None:
    code = getattr(getattr(main, "run_pipeline", None), "__code__", None)
    expected = ("source", "options", "full_module_name", "context")
    if code and code.co_varnames[: code.co_argcount] == expected:
        cache = Cache(main, folder, work)
        main.run_pipeline = lambda source, options, full_module_name=None, context=None: (
            cache.run_pipeline(source, options, full_module_name, context)
        )
    else:
        print("wheelyard: Cython has changed run_pipeline, so its output is not cached")
