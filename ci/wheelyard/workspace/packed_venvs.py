"""Keeps installed venvs between runs. Each build, gate and test unpacks a copy of its own."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from wheelyard.system import process
from wheelyard.system.files import locked, replacing, sha256_of, short_hash
from wheelyard.workspace import pinned_files, requirements, venvs
from wheelyard.workspace.cache_folder import size_of
from wheelyard.workspace.venvs import Venv
from wheelyard.workspace.workspace import Workspace

_LIGHT_BYTES = 256 * 2**20
_OF_THE_TARGET = ("compiler", "python", "real_python", "emulator", "root")
_OF_THE_WORKSPACE = ("./pyvenv.cfg", "./bin/python", "./bin/python3", "./bin/python3.[0-9]*[0-9]")


def tool_venv(workspace: Workspace, purpose: str, wanted: Sequence[str]) -> Path:
    """A venv of the build's Python, with these requirements."""
    pins = requirements.resolve(workspace, purpose, wanted)
    return venv_with(workspace, workspace.folder / f"{purpose}-venv", pins).folder


def venv_with(
    workspace: Workspace, folder: Path, pins: Sequence[str], *, for_target: bool = False
) -> Venv:
    venv = venvs.create(workspace, folder, for_target=for_target)
    fill(workspace, venv, pins, for_target=for_target)
    venvs.wrap_programs(workspace, venv)
    return venv


def fill(
    workspace: Workspace,
    venv: Venv,
    pins: Sequence[str],
    *,
    for_target: bool,
    is_light: bool = False,
) -> None:
    """Installs into a new venv. A light pack has no bytecode, and is kept only if it is small."""
    packs, python = workspace.caches.environments, venv.base if for_target else None
    if not (packs and pins and (marks := pinned_files.identify(workspace, pins, python))):
        venvs.install(workspace, venv, pins)
        return
    stem = packs / _key(workspace, venv, [*marks, *["light"] * is_light])
    with locked(stem.with_suffix(".lock")):
        for pack in packs.glob(f"{stem.name}-*.tar"):
            if _unpack(pack, venv):
                return
            venvs.create(workspace, venv.folder, for_target=for_target)
        venvs.install(workspace, venv, pins)
        if not is_light:
            venvs.byte_compile(workspace, venv)
        if not is_light or size_of(venv.folder) <= _LIGHT_BYTES:
            _pack(venv, stem)


def _key(workspace: Workspace, venv: Venv, marks: Sequence[str]) -> str:
    told = [f"{name}={value}" for name, value in workspace.env.items() if name.startswith("UV_")]
    settings = [each.replace(str(workspace.folder), "") for each in sorted(told)]
    settings.append(repr(workspace.indexes.uv_settings))
    # Which wheels fit depends on the system that the Python runs on.
    unused = _OF_THE_TARGET if venvs.is_foreign(workspace, venv) else ()
    tools = [each.key for role, each in workspace.components.items() if role not in unused]
    image = workspace.image.id if workspace.image else ""
    return short_hash(str(venv.python.prefix), image, *tools, *settings, *marks)


def _pack(venv: Venv, stem: Path) -> None:
    """The name ends in the content's hash, by which damage shows."""
    left_out = [f"--exclude={pattern}" for pattern in _OF_THE_WORKSPACE]
    with replacing(pending := stem.with_suffix(".tar")) as scratch:
        is_whole = process.run(["tar", "-cf", scratch, *left_out, "."], cwd=venv.folder).ok
        scratch.touch()
    if is_whole:
        pending.replace(f"{stem}-{sha256_of(pending)}.tar")
    pending.unlink(missing_ok=True)


def _unpack(pack: Path, venv: Venv) -> bool:
    # Trimming the cache may remove it at any time.
    with suppress(FileNotFoundError):
        argv = ("tar", "--no-same-owner", "-xf", pack)
        if pack.stem.endswith(sha256_of(pack)) and process.run(argv, cwd=venv.folder).ok:
            os.utime(pack)
            return True
        pack.unlink()
    return False
