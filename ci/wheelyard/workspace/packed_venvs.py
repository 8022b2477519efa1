"""Keeps installed, byte-compiled venvs between runs. Each build unpacks a copy of its own."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from wheelyard.system import process
from wheelyard.system.files import locked, replacing, sha256_of, short_hash
from wheelyard.workspace import requirements, venvs
from wheelyard.workspace.venvs import Venv
from wheelyard.workspace.workspace import Workspace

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
    # What lies behind a path or a URL can change.
    is_fixed = all(re.fullmatch(r"[\w.-]+==\S+", pin) for pin in pins)
    if pins and is_fixed and (packs := workspace.caches.environments):
        stem = packs / _key(workspace, venv, pins)
        with locked(stem.with_suffix(".lock")):
            if not _unpack(stem, venv):
                venv = venvs.create(workspace, folder, for_target=for_target)
                venvs.install(workspace, venv, pins)
                venvs.byte_compile(workspace, venv)
                _pack(venv, stem)
    else:
        venvs.install(workspace, venv, pins)
    venvs.wrap_programs(workspace, venv)
    return venv


def _key(workspace: Workspace, venv: Venv, pins: Sequence[str]) -> str:
    indexes = [v for k, v in sorted(workspace.env.items()) if re.match("UV_.*(INDEX|LINKS)", k)]
    indexes.append(repr(workspace.indexes.uv_settings))
    # A requirement with no wheel is compiled, perhaps against the native packages.
    unused = _OF_THE_TARGET if venvs.is_foreign(workspace, venv) else ()
    tools = [each.key for role, each in workspace.components.items() if role not in unused]
    image = workspace.image.id if workspace.image else ""
    return short_hash(str(venv.python.prefix), image, *tools, *indexes, *pins)


def _pack(venv: Venv, stem: Path) -> None:
    """The name ends in the content's hash, by which damage shows."""
    left_out = [f"--exclude={pattern}" for pattern in _OF_THE_WORKSPACE]
    with replacing(pending := stem.with_suffix(".tar")) as scratch:
        is_whole = process.run(["tar", "-cf", scratch, *left_out, "."], cwd=venv.folder).ok
        scratch.touch()
    if is_whole:
        pending.replace(f"{stem}-{sha256_of(pending)}.tar")
    pending.unlink(missing_ok=True)


def _unpack(stem: Path, venv: Venv) -> bool:
    for pack in stem.parent.glob(f"{stem.name}-*.tar"):
        # Trimming the cache may remove it at any time.
        with suppress(FileNotFoundError):
            argv = ("tar", "--no-same-owner", "-xf", pack)
            if pack.stem.endswith(sha256_of(pack)) and process.run(argv, cwd=venv.folder).ok:
                os.utime(pack)
                return True
            pack.unlink()
    return False
