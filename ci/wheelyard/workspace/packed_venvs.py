"""Keeps installed venvs between runs."""

from collections.abc import Sequence
from pathlib import Path

from wheelyard.workspace import venvs
from wheelyard.workspace.workspace import Workspace


def tool_venv(workspace: Workspace, purpose: str, wanted: Sequence[str]) -> Path:
    """A venv of the build's Python, with these requirements."""
    return venvs.reusable(workspace, venvs.resolve(workspace, purpose, wanted))
