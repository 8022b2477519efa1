"""Resolves requirements and makes venvs with uv, inside a workspace."""

import re
from collections.abc import Sequence
from pathlib import Path

from wheelyard.errors import InfraError, WheelyardError, WorkError
from wheelyard.system.files import (
    is_plain,
    locked,
    remove_tree,
    short_hash,
    write_script,
    write_whole,
)
from wheelyard.system.masking import mask
from wheelyard.system.process import Completed
from wheelyard.toolchain import cross
from wheelyard.wheel.binaries.elf import MAGIC
from wheelyard.workspace.workspace import Workspace

_NETWORK_FAULT = re.compile(
    r"(?i)error sending request|dns error|connection (refused|reset)|operation timed out"
    r"|HTTP status server error|No space left on device|Network connectivity is disabled"
)
_STATE = ".wheelyard-contents"
# Pins are recorded, and the work folder is gone by the time they are replayed.
_WORK = "${WORK}"


def create(workspace: Workspace, folder: Path, *, for_target: bool) -> Path:
    """`for_target` takes the target's own Python, which is emulated in a cross build."""
    chain = workspace.toolchain
    target = chain.target
    home = chain.prefix("python" if for_target else "build_python") / "bin"
    remove_tree(folder)
    site_packages(workspace, folder).mkdir(parents=True)
    (folder / "bin").mkdir()
    (folder / "pyvenv.cfg").write_text(
        f"home = {home}\ninclude-system-site-packages = false\n", "utf-8"
    )
    python = folder / "bin/python"
    if for_target and target.cross:
        write_script(folder / "bin/emulate", cross.emulator_script(chain))
        write_script(python, cross.launcher_script(folder / "bin/emulate", home / "python"))
    else:
        python.symlink_to(home / "python")
    for alias in ("python3", f"python{target.version}"):
        (folder / "bin" / alias).symlink_to("python")
    return folder


def site_packages(workspace: Workspace, venv: Path) -> Path:
    return venv / f"lib/python{workspace.settings.python}/site-packages"


def resolve(
    workspace: Workspace,
    purpose: str,
    requirements: Sequence[str],
    *,
    venv: Path | None = None,
    constraints: Path | None = None,
    leave_out: str = "",
) -> list[str]:
    """Exact versions for the venv's Python, or else for the build's."""
    if purpose in workspace.pinned:
        pins = list(workspace.pinned[purpose])
    elif requirements:
        pins = _compile(workspace, purpose, requirements, venv, constraints, leave_out)
    else:
        pins = []
    workspace.used[purpose] = [mask(pin) for pin in pins]
    return pins


def _compile(
    workspace: Workspace,
    purpose: str,
    requirements: Sequence[str],
    venv: Path | None,
    constraints: Path | None,
    leave_out: str,
) -> list[str]:
    wanted = workspace.folder / f"{purpose}.in"
    write_whole(wanted, "\n".join(requirements).encode())
    python = (venv or workspace.toolchain.prefix("build_python")) / "bin/python"
    argv: list[str | Path] = ["uv", "pip", "compile", "--python", python, wanted]
    argv += ["--quiet", "--no-header", "--no-annotate", *_index_flags(workspace)]
    argv += ["--constraint", constraints] if constraints else []
    argv += ["--no-emit-package", leave_out] if leave_out else []
    # An older release with a wheel is better than compiling the newest.
    done = workspace.run(workspace.command([*argv, "--only-binary", ":all:"], capture=True))
    if not done.ok and not _NETWORK_FAULT.search(done.output):
        done = workspace.run(workspace.command(argv, capture=True))
    if not done.ok:
        raise _failure(f"cannot resolve the {purpose} requirements", done)
    lines = (line.strip() for line in done.text.splitlines())
    pins = [line for line in lines if line and not line.startswith("#")]
    return [pin.replace(str(workspace.folder), _WORK) for pin in pins]


def _index_flags(workspace: Workspace) -> list[str]:
    """uv has no variable for this."""
    is_offline = workspace.env.get("PIP_NO_INDEX", "").lower() in ("1", "true", "yes", "on")
    return ["--no-index"] if is_offline else []


def install(workspace: Workspace, venv: Path, pins: Sequence[str]) -> None:
    if pins:
        listing = workspace.folder / "pins.txt"
        write_whole(listing, "\n".join(pins).replace(_WORK, str(workspace.folder)).encode())
        _pip_install(workspace, venv, "--requirement", listing)


def install_wheel(workspace: Workspace, venv: Path, wheel: Path) -> None:
    # Kept out of uv's cache, which would otherwise grow by every wheel ever built.
    _pip_install(workspace, venv, "--no-cache", wheel)


def byte_compile(workspace: Workspace, venv: Path) -> None:
    """With the native Python, which writes the same bytecode many times faster than QEMU."""
    python = workspace.toolchain.prefix("build_python") / "bin/python"
    argv = (python, "-W", "ignore", "-m", "compileall", "-qq", site_packages(workspace, venv))
    # A file that does not compile is for the import to report.
    workspace.runner.run(workspace.command(argv), len)


def _pip_install(workspace: Workspace, venv: Path, *what: str | Path) -> None:
    argv = ("uv", "pip", "install", "--no-deps", "--python", venv / "bin/python", *what)
    if not (done := workspace.run(workspace.command([*argv, *_index_flags(workspace)]))).ok:
        raise _failure("cannot install", done)
    if (emulator := venv / "bin/emulate").exists():
        for program in list((venv / "bin").iterdir()):
            if _is_aarch64_program(program):
                moved = program.rename(program.with_name(f".{program.name}.elf"))
                write_script(program, cross.launcher_script(emulator, moved))


def _is_aarch64_program(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or path.name.startswith("."):
        return False
    with path.open("rb") as stream:
        header = stream.read(20)
    return header.startswith(MAGIC) and header[18:] == b"\xb7\0"


def reusable(workspace: Workspace, pins: Sequence[str], *, for_target: bool = False) -> Path:
    """A venv that runs share, to save installing and byte-compiling the same tools again."""
    chain = workspace.toolchain
    # What lies behind a path or a URL can change. And tools such as numpy-config print the
    # venv's path with no quotes.
    is_fixed = all(re.fullmatch(r"[\w.-]+==\S+", pin) for pin in pins)
    if not is_fixed or not is_plain(workspace.cache):
        folder = workspace.folder / f"venv-{short_hash(str(for_target), *pins)}"
        venv = create(workspace, folder, for_target=for_target)
        install(workspace, venv, pins)
        return venv
    emulated = for_target and chain.target.cross
    roles = ("python", "emulator", "compiler") if emulated else ("build_python",)
    indexes = (
        value
        for name, value in sorted(workspace.env.items())
        if re.match("UV_.*(INDEX|LINKS)", name)
    )
    key = short_hash(chain.foreign_image, *(str(chain.prefix(r)) for r in roles), *indexes, *pins)
    venv = workspace.cache / f"envs/{key}"
    with locked(venv.with_suffix(".lock")):
        state = venv / _STATE
        # A build that installed something here has spoiled it for the others.
        if not state.exists() or state.read_text("utf-8") != _contents(workspace, venv):
            install(workspace, create(workspace, venv, for_target=for_target), pins)
            write_whole(state, _contents(workspace, venv).encode())
    return venv


def _contents(workspace: Workspace, venv: Path) -> str:
    names = (path.name for path in site_packages(workspace, venv).glob("*"))
    return "\n".join(sorted(name for name in names if name != "__pycache__"))


def has_binaries(workspace: Workspace, venv: Path) -> bool:
    wheel_files = site_packages(workspace, venv).glob("*.dist-info/WHEEL")
    return any(b"-none-any" not in path.read_bytes() for path in wheel_files)


def _failure(doing: str, done: Completed) -> WheelyardError:
    message = f"{doing}:\n{done.last_lines() or done.ending}"
    if _NETWORK_FAULT.search(done.output):
        return InfraError(message, "Check the network, the index settings and the disk.")
    return WorkError(message)
