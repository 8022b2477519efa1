"""Finds the folders that sit beside the package in a checkout, and inside it once installed."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]
_ROOT = PACKAGE if (PACKAGE / "envs").is_dir() else PACKAGE.parents[1]

ENVS = _ROOT / "envs"
DOCKER = _ROOT / "docker"
