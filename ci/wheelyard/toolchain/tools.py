"""The build tools that every command finds on PATH."""

import shlex
from pathlib import Path

from wheelyard.toolchain.contribution import Contribution
from wheelyard.toolchain.executors import Direct
from wheelyard.toolchain.layout import Toolchain

# Only these. The prefix also holds curl-config and the like, which mislead.
_TOOLS = ("ccache", "cmake", "ctest", "make", "gmake", "ninja", "patchelf")
_NO_PYTEST = "error: pytest is not in this venv. Add it to WY_TEST_REQUIRES."


def contribution(toolchain: Toolchain, uv: Path) -> Contribution:
    tools = toolchain.tools / "bin"
    pips = ("pip", "pip3", f"pip{toolchain.python.interpreter.version}")
    programs: dict[str, Path | str] = {
        **{name: tools / name for name in _TOOLS},
        "uv": uv,
        "bats": f'#!/bin/sh\nexec {shlex.quote(str(tools / "bats"))} "$@"\n',
        # A venv's own come first. Without these, PATH would lead on to the user's own Python.
        **dict.fromkeys(pips, '#!/bin/sh\nexec uv pip "$@"\n'),
        **dict.fromkeys(("pytest", "py.test"), f"#!/bin/sh\necho '{_NO_PYTEST}' >&2\nexit 127\n"),
    }
    if isinstance(toolchain.executor, Direct):
        return Contribution(programs)
    programs["emulate"] = toolchain.executor.script()
    return Contribution(programs, variables={"WY_EMULATOR": str(toolchain.emulator)})
