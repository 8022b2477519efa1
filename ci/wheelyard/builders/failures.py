"""Says why a command of the build failed, and what would mend it."""

import re

from wheelyard.builders.advice.clues import ending
from wheelyard.builders.advice.inspection import advisor_for, pkg_config_misses
from wheelyard.builders.advice.sources import Sources
from wheelyard.errors import InfraError, WheelyardError, WorkError
from wheelyard.record.remedy import Lacking, Remedy
from wheelyard.system.process import Completed
from wheelyard.workspace.workspace import Workspace

_COMPILER_ERROR = re.compile(
    r"^\S.*:\d+(:\d+)?: (fatal )?error[: ]|undefined reference to|ld: (cannot|error)"
    r"|: (fatal )?error (C|LNK)\d+:|^Undefined symbols for architecture"
)
_OTHER_TOOLS_ERROR = re.compile(r"CMake Error|error\[E\d+\]:|fatal: |\S*meson\.build:\S* ERROR")
_CANNOT_RUN = re.compile(r"^(ImportError|ModuleNotFoundError): |Exec format error", re.MULTILINE)
# A child may hide why it failed, as `make check` does.
_CHILD_FAILED = re.compile(
    r"^(subprocess\.CalledProcessError|g?make(\[\d+\])?: \*\*\*)", re.MULTILINE
)


def failure(what: str, done: Completed, workspace: Workspace) -> WheelyardError:
    output = done.shown.replace(f"{workspace.folder}/src/", "").replace(f"{workspace.folder}/", "")
    if "No space left on device" in output:
        return InfraError(f"{what} ran out of disk space", "Free some, or move WY_WORK_DIR.")
    if done.timed_out:
        return WorkError(f"{what} timed out:\n{done.last_lines(10)}", "Raise WY_BUILD_TIMEOUT.")
    message = f"{what} {done.ending}:\n{quoted_errors(output)}"
    advisor = advisor_for(workspace, Sources(workspace.folder / "src"))
    remedies = advisor.for_failure(output, pkg_config_misses(workspace))
    may_emulate = workspace.toolchain.emulator and workspace.settings.cross_python == "auto"
    if not remedies and may_emulate and _may_have_run_its_own(output):
        why = "the build may run what it has compiled, which takes the emulator"
        remedies = [Remedy(why, "WY_CROSS_PYTHON", "emulated", appends=False, is_guess=True)]
    return Lacking(message, remedies) if remedies else WorkError(message)


def _may_have_run_its_own(output: str) -> bool:
    is_explained = any(
        _COMPILER_ERROR.search(line) or _OTHER_TOOLS_ERROR.match(line)
        for line in output.splitlines()
    )
    return bool(_CANNOT_RUN.search(output) or (_CHILD_FAILED.search(output) and not is_explained))


def quoted_errors(output: str) -> str:
    """The compiler's errors if there are any, and else the end of the output."""
    lines = output.strip().splitlines()
    errors: dict[str, list[str]] = {}
    for n, line in enumerate(lines):
        if _COMPILER_ERROR.search(line):
            errors[line] = [line, *(s for s in lines[n + 1 : n + 3] if re.match(r" +\d* \|", s))]
    quoted = [line for block in list(errors.values())[:8] for line in block]
    quoted = quoted or ending(output.strip())[-20:]
    return "\n".join(line[:400] for line in quoted)
