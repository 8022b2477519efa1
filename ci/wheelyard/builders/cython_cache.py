"""Puts the cache of Cython's output into a build's venv."""

from pathlib import Path

from wheelyard.toolchain.contribution import Contribution
from wheelyard.workspace.venvs import Venv
from wheelyard.workspace.workspace import Workspace

_INSIDE = Path(__file__).parent / "inside"


def contribution(workspace: Workspace, venv: Venv) -> Contribution:
    site = venv.site.relative_to(workspace.folder)
    folders = str(workspace.caches.compiler.compiler_cache_dir / "cython"), str(workspace.folder)
    names = ("wheelyard_start.py", "wheelyard_cython.py")
    files = {f"{site}/{name}": (_INSIDE / name).read_text("utf-8") for name in names}
    files[f"{site}/wheelyard.pth"] = f"import wheelyard_start as s; s.await_cython{folders!a}\n"
    return Contribution(files=files)
