"""Resolves requirements to exact versions, with uv."""

import re
from collections.abc import Sequence
from pathlib import Path

from wheelyard.errors import InfraError, WheelyardError, WorkError
from wheelyard.system.masking import mask
from wheelyard.system.process import Completed
from wheelyard.workspace import siblings
from wheelyard.workspace.workspace import Workspace

WORK = "${WORK}"
"""In a pin: the work folder, which is gone by the time that the pin is replayed."""
_NETWORK_FAULT = re.compile(
    r"(?i)error sending request|dns error|connection (refused|reset)|operation timed out"
    r"|HTTP status server error|No space left on device|Network connectivity is disabled"
)


def resolve(
    workspace: Workspace,
    purpose: str,
    requirements: Sequence[str],
    *,
    python: Path | None = None,
    constraints: Path | None = None,
    leave_out: str = "",
) -> list[str]:
    """Exact versions for the target's `python`, or else for the build's."""
    if purpose in workspace.pins.requirements:
        pins = list(workspace.pins.requirements[purpose])
    elif requirements := siblings.followed(workspace, requirements):
        wanted = workspace.write(
            workspace.folder / f"{purpose}.in", "\n".join(requirements).encode()
        )
        options: list[str | Path] = ["--constraint", constraints] if constraints else []
        options += ["--no-emit-package", leave_out] if leave_out else []
        options += siblings.constraints(workspace, own=leave_out)
        pins = _compile(workspace, purpose, [wanted, *options], python)
    else:
        pins = []
    workspace.used[purpose] = [mask(pin) for pin in pins]
    return pins


def run_compile(workspace: Workspace, python: Path | None, *arguments: str | Path) -> Completed:
    chosen = python or workspace.toolchain.build_python.executable
    argv = ("uv", "pip", "compile", "--python", chosen, "--quiet", "--no-header", "--no-annotate")
    command = workspace.command([*argv, *arguments], capture=True, for_build_machine=not python)
    return workspace.run(command)


def _compile(
    workspace: Workspace, purpose: str, arguments: Sequence[str | Path], python: Path | None
) -> list[str]:
    # An older release with a wheel is better than compiling the newest.
    done = run_compile(workspace, python, *arguments, "--only-binary", ":all:")
    if not done.ok and not is_network_fault(done):
        done = run_compile(workspace, python, *arguments)
    if not done.ok:
        siblings.require_none_missed(workspace, purpose, done.output)
        raise uv_failure(f"cannot resolve the {purpose} requirements", done)
    lines = (line.strip() for line in done.text.splitlines())
    pins = [line for line in lines if line and not line.startswith("#")]
    return [pin.replace(str(workspace.folder), WORK) for pin in pins]


def is_network_fault(done: Completed) -> bool:
    """uv has one exit status for these and for a requirement that cannot be met."""
    return bool(_NETWORK_FAULT.search(done.output))


def uv_failure(doing: str, done: Completed) -> WheelyardError:
    message = f"{doing}:\n{done.last_lines() or done.ending}"
    if is_network_fault(done):
        return InfraError(message, "Check the network, the index settings and the disk.")
    return WorkError(message)
