"""Makes venvs in a workspace, and installs into them with uv."""

import csv
import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import PathDistribution
from pathlib import Path

from wheelyard.errors import UsageError
from wheelyard.system.files import remove_tree, require_no_link, write_script
from wheelyard.system.process import Argv
from wheelyard.toolchain.executors import START_BYTES, Direct, launcher_script
from wheelyard.toolchain.layout import Python
from wheelyard.wheel.metadata import encode_digest
from wheelyard.workspace import pinned_files, siblings
from wheelyard.workspace.requirements import WORK, uv_failure
from wheelyard.workspace.workspace import Workspace


@dataclass(frozen=True)
class Venv:
    folder: Path
    python: Python
    emulator: Path | None
    """What starts its programs, where this machine cannot."""

    @property
    def site(self) -> Path:
        return self.folder / "lib" / self.python.interpreter.folder / "site-packages"

    @property
    def executable(self) -> Path:
        return self.folder / "bin/python"

    @property
    def base(self) -> Path:
        """A Python that this machine can start. uv remembers one whose path lasts."""
        return self.executable if self.emulator else self.python.executable

    def distributions(self) -> list[PathDistribution]:
        return [PathDistribution(info) for info in sorted(self.site.glob("*.dist-info"))]


def create(workspace: Workspace, folder: Path, *, for_target: bool) -> Venv:
    """`for_target` takes the target's own Python, and not the build's."""
    chain = workspace.toolchain
    if not (python := chain.real_python if for_target else chain.build_python):
        raise UsageError(
            "this needs the target's own Python, and WY_TARGET_PYTHON is none",
            "Set it to auto, or to an archive.",
        )
    venv = Venv(folder, python, chain.emulator if for_target else None)
    remove_tree(folder)
    venv.site.mkdir(parents=True)
    home = _launching_prefix(workspace, venv) if venv.emulator else python.prefix
    # Relocatable, so that its scripts can be packed for other workspaces.
    settings = f"home = {home}/bin\ninclude-system-site-packages = false\nrelocatable = true\n"
    (folder / "pyvenv.cfg").write_text(settings, "utf-8")
    _add_python(venv, folder / "bin")
    return venv


def _add_python(venv: Venv, folder: Path) -> None:
    folder.mkdir()
    if venv.emulator:
        write_script(folder / "python", launcher_script(venv.emulator, venv.python.executable))
    else:
        (folder / "python").symlink_to(venv.python.executable)
    for alias in ("python3", f"python{venv.python.interpreter.version}"):
        (folder / alias).symlink_to("python")


def _launching_prefix(workspace: Workspace, venv: Venv) -> Path:
    """The base of the venv, with a Python that this machine can start. So uv can make others."""
    remove_tree(prefix := workspace.folder / "emulated-python")
    prefix.mkdir()
    _add_python(venv, prefix / "bin")
    (prefix / "lib").symlink_to(venv.python.prefix / "lib")
    (prefix / "include").symlink_to(workspace.toolchain.python.linked / "include")
    return prefix


def install(workspace: Workspace, venv: Venv, pins: Sequence[str], *options: str) -> None:
    pins, lent = siblings.apart(workspace, pins)
    for wheel in lent:
        install_wheel(
            workspace,
            venv,
            siblings.installable(workspace, wheel, is_foreign=is_foreign(workspace, venv)),
        )
    if not pins:
        return
    text = "\n".join(pins).replace(WORK, str(workspace.folder))
    what: tuple[str | Path, ...] = (
        "--requirement",
        workspace.write(workspace.folder / "pins.txt", text.encode()),
        *pinned_files.refreshing(workspace, pins, venv.site),
        *options,
    )
    before = set(venv.site.iterdir())
    _pip_install(workspace, venv, *what)
    # uv keeps wheels unpacked, and does not look at them again.
    if damaged := _damaged(venv, [p for p in venv.site.glob("*.dist-info") if p not in before]):
        workspace.run(workspace.command(["uv", "cache", "clean", *damaged]))
        _pip_install(workspace, venv, *what, "--reinstall")


def install_wheel(workspace: Workspace, venv: Venv, wheel: Path) -> None:
    # Kept out of uv's cache, which would otherwise grow by every wheel ever built.
    _pip_install(workspace, venv, "--no-cache", wheel)


def wrap_programs(workspace: Workspace, venv: Venv) -> None:
    """Gives each of the target's programs in bin/ a launcher."""
    executor = workspace.toolchain.executor
    if not venv.emulator or isinstance(executor, Direct):
        return
    require_no_link(workspace.folder, venv.folder / "bin")
    for program in list((venv.folder / "bin").iterdir()):
        if not program.is_symlink() and program.is_file() and not program.name.startswith("."):
            with program.open("rb") as stream:
                header = stream.read(START_BYTES)
            if executor.runs(header):
                moved = program.rename(program.with_name(f".{program.name}.elf"))
                write_script(program, launcher_script(venv.emulator, moved))


def byte_compile(workspace: Workspace, venv: Venv) -> None:
    """With the build's Python, which writes the same bytecode many times faster than QEMU."""
    python = workspace.toolchain.build_python.executable
    folders = [venv.site]
    # An image has its libraries' bytecode, and cannot keep more.
    if venv.emulator and not workspace.image:
        folders.append(venv.python.prefix / "lib" / venv.python.interpreter.folder)
    unused = r"/lib/[^/]*/(test|idlelib|lib2to3)/"
    argv: Argv = (python, "-W", "ignore", "-m", "compileall", "-qq", "-x", unused, *folders)
    # A file that does not compile is for the import to report.
    workspace.runner.run(workspace.command(argv), len)


def is_foreign(workspace: Workspace, venv: Venv) -> bool:
    """Whether its Python is the build's, and not the target's."""
    return venv.python == workspace.toolchain.build_python != workspace.toolchain.python


def _pip_install(workspace: Workspace, venv: Venv, *what: str | Path) -> None:
    argv = ("uv", "pip", "install", "--no-deps", "--python", venv.executable, *what)
    command = workspace.command(argv, for_build_machine=is_foreign(workspace, venv))
    if not (done := workspace.run(command)).ok:
        raise uv_failure("cannot install", done)


def _damaged(venv: Venv, infos: Sequence[Path]) -> list[str]:
    """The packages whose files are not what their RECORD says. Two may both claim a file."""
    claims: defaultdict[str, dict[str, Path]] = defaultdict(dict)
    for info in infos:
        with (info / "RECORD").open(encoding="utf-8", newline="") as record:
            for name, digest, _ in filter(None, csv.reader(record)):
                if digest.startswith("sha256="):
                    claims[name][digest.rstrip("=")] = info
    return sorted(
        {
            info.name.partition("-")[0]
            for name, owners in claims.items()
            if _digest(venv.site / name) not in owners
            for info in owners.values()
        }
    )


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            return encode_digest("sha256", hashlib.file_digest(stream, "sha256").digest())
    except FileNotFoundError:
        return ""
