"""A pytest plugin: each pytest run leaves a JUnit file of its own in $WY_JUNIT_DIR."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import Any

import pytest

# A pytest that the tests themselves start is not part of the result.
os.environ["PYTEST_PLUGINS"] = ",".join(
    name for name in os.environ.get("PYTEST_PLUGINS", "").split(",") if name not in ("", __name__)
)
FOLDER = os.environ["WY_JUNIT_DIR"]
REPORT = os.path.join(FOLDER, f"pytest-{time.time_ns()}.xml")
# It is left behind if pytest does not get to its end, as when native code calls exit(0).
UNFINISHED = REPORT + ".unfinished"
_left_early = False


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> None:
    """With `--pyargs pkg`, pytest would load pkg/conftest.py from the source and then again."""
    with open(UNFINISHED, "w"):
        pass
    given = early_config.known_args_namespace
    if given.pyargs:
        installed = {
            each: os.path.join(os.path.dirname(__file__), each) for each in given.file_or_dir
        }
        given.file_or_dir = [
            installed[each] if os.path.isdir(installed[each]) else each
            for each in given.file_or_dir
        ]


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    if not getattr(config.option, "xmlpath", None):
        config.option.xmlpath = REPORT


@pytest.hookimpl(hookwrapper=True)
def pytest_sessionfinish(session: Any) -> Iterator[None]:
    yield
    written = os.path.join(session.config.invocation_params.dir, session.config.option.xmlpath)
    if not os.path.abspath(written).startswith(FOLDER + os.sep):
        with suppress(FileNotFoundError):
            shutil.copyfile(written, REPORT)


def pytest_keyboard_interrupt() -> None:
    """pytest.exit() comes here too, whatever status it asks for."""
    global _left_early
    _left_early = True


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main() -> Generator[None, Any, None]:
    outcome = yield
    if not outcome.excinfo and not _left_early:
        with suppress(FileNotFoundError):
            os.remove(UNFINISHED)
