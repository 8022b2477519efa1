"""Tries each import in a child process, so that a crash or a hang is only a result.

Usage: try_imports.py REQUEST_FILE. Prints a mark and a JSON list for each failure.
"""

import ctypes
import faulthandler
import importlib
import json
import os
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

RESULTS = os.fdopen(os.dup(1), "w")


def report(kind: str, subject: str, outcome: str, detail: str) -> None:
    line = json.dumps([kind, subject, outcome, detail[-4000:]])
    print(f"\n\0failure\0{line}", file=RESULTS, flush=True)


def attempt(
    kind: str, subject: str, action: Callable[[], object], seconds: float, then: Any = None
) -> None:
    """`then` runs in the same child, if the action succeeds."""
    with tempfile.TemporaryFile() as output:
        if not (child := os.fork()):
            os.dup2(output.fileno(), 1)
            os.dup2(output.fileno(), 2)
            faulthandler.enable()
            faulthandler.register(signal.SIGALRM, chain=True)
            signal.setitimer(signal.ITIMER_REAL, seconds)
            try:
                action()
            except BaseException as error:
                lines = traceback.format_exception(type(error), error, error.__traceback__)
                own = (__file__, "<frozen importlib", "importlib/__init__.py")
                report(
                    kind,
                    subject,
                    "error",
                    "".join(x for x in lines if not any(o in x for o in own)),
                )
            else:
                signal.setitimer(signal.ITIMER_REAL, 0)
                if then:
                    then()
            os.write(2, b"\0finished")
            os._exit(0)
        status = os.waitpid(child, 0)[1]
        output.seek(max(0, output.seek(0, os.SEEK_END) - 4000))
        said = output.read().decode(errors="replace")
    if os.WIFSIGNALED(status):
        ending = signal.Signals(os.WTERMSIG(status))
        outcome = "hang" if ending == signal.SIGALRM else "crash"
        report(kind, subject, outcome, said if outcome == "hang" else f"{ending.name}\n{said}")
    elif "\0finished" not in said:
        report(kind, subject, "crash", f"exit status {os.WEXITSTATUS(status)}\n{said}")


def import_installed(name: str, site: str) -> None:
    module = importlib.import_module(name)
    places = [getattr(module, "__file__", None) or "", *getattr(module, "__path__", ())]
    if any(places) and not any(os.path.realpath(p).startswith(site + os.sep) for p in places if p):
        raise ImportError(f"{name} came from {max(places)}, not from the wheel")


def load_extension(name: str, path: str) -> None:
    try:
        ctypes.CDLL(path)
    except OSError as error:
        # Its own package may load libraries for it first.
        try:
            importlib.import_module(name)
        except Exception:
            raise error from None


def load_script(name: str, attribute: str, needs_extra: bool) -> None:
    try:
        target = importlib.import_module(name)
    except ModuleNotFoundError as error:
        # A script may be offered only with an extra, and say so when that is missing.
        is_own = (error.name or "").partition(".")[0] == name.partition(".")[0]
        if needs_extra and not is_own:
            return
        raise
    for part in attribute.split("."):
        target = getattr(target, part)
    if not callable(target):
        raise TypeError(f"{name}:{attribute} cannot be called")


def check_version(name: str, stale: str, site: str) -> None:
    """One that is compiled in or computed shows only now."""
    module = sys.modules[name]
    with suppress(Exception):
        if str(module.__version__) == stale:
            report("version", os.path.relpath(module.__file__ or name, site), "error", stale)


def main() -> None:
    del sys.path[0]
    with open(sys.argv.pop(1), encoding="utf-8") as stream:
        request = json.load(stream)
    site, seconds = os.path.realpath(request["site"]), request["seconds"]

    def look_into(package: str) -> None:
        if package in request["versioned"]:
            check_version(package, request["stale_version"], site)
        for name, path in request["extensions"].items():
            if f"{name}.".startswith(f"{package}.") and name not in sys.modules:
                attempt("extension", path, partial(load_extension, name, f"{site}/{path}"), seconds)

    def try_all() -> None:
        for name in request["packages"]:
            importing = partial(import_installed, name, site)
            attempt("package", name, importing, seconds, partial(look_into, name))
        for script, *target in request["scripts"]:
            attempt("script", script, partial(load_script, *target), seconds)
        for statement in request["statements"]:
            attempt("statement", statement, partial(exec, statement, {}), seconds)

    if request["first"]:
        first = f"import {', '.join(request['first'])}"
        attempt("statement", first, partial(exec, first, {}), seconds, try_all)
    else:
        try_all()


if __name__ == "__main__":
    main()
