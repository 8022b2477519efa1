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
        # Hashes spare a second call. For a path or a URL, they would leave the file in uv's cache.
        by_name = not options and not any("/" in each for each in requirements)
        pins = _compile(workspace, purpose, [wanted, *options], python, with_hashes=by_name)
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
    workspace: Workspace,
    purpose: str,
    arguments: Sequence[str | Path],
    python: Path | None,
    *,
    with_hashes: bool,
) -> list[str]:
    # An older release with a wheel is better than compiling the newest.
    hashes = ["--generate-hashes"] if with_hashes else []
    done = run_compile(workspace, python, *arguments, "--only-binary=:all:", *hashes)
    if done.ok and with_hashes:
        workspace.hashed.update({(python, pin): entry for pin, entry in entries(done).items()})
    if not done.ok and not is_network_fault(done):
        done = run_compile(workspace, python, *arguments)
    if not done.ok:
        siblings.require_none_missed(workspace, purpose, done.output)
        raise uv_failure(f"cannot resolve the {purpose} requirements", done)
    return [pin.replace(str(workspace.folder), WORK) for pin in entries(done)]


def entries(done: Completed) -> dict[str, str]:
    """Each pin that uv printed, and its line with any hashes."""
    lines = (line.strip() for line in done.text.replace("\\\n", "").splitlines())
    kept = [line for line in lines if line and not line.startswith("#")]
    return {line.partition(" --hash=")[0].rstrip(): line for line in kept}


def is_network_fault(done: Completed) -> bool:
    """uv has one exit status for these and for a requirement that cannot be met."""
    return bool(_NETWORK_FAULT.search(done.output))


def uv_failure(doing: str, done: Completed) -> WheelyardError:
    message = f"{doing}:\n{done.last_lines() or done.ending}"
    if is_network_fault(done):
        return InfraError(message, "Check the network, the index settings and the disk.")
    return WorkError(message)
