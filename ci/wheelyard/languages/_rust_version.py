"""Which release of Rust a project asks for."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wheelyard.config.values import RUST_CHANNEL
from wheelyard.errors import UsageError
from wheelyard.languages import Wish
from wheelyard.source.project import read_pyproject, table

_TOOLCHAIN_FILES = ("rust-toolchain", "rust-toolchain.toml")


@dataclass(frozen=True)
class Asked:
    channel: str = "stable"
    """As rustup names it."""
    at_least: str = "1"
    with_source: bool = False
    """The standard library's, which only a nightly can build."""


def asked_by(wish: Wish) -> Asked:
    if (chosen := wish.settings.rust_version) != "auto":
        return Asked(chosen)
    least = max(_least_versions(wish.project), key=numbers, default="1")
    files = (folder / name for folder in _upwards(wish.project) for name in _TOOLCHAIN_FILES)
    if not (path := next(filter(Path.is_file, files), None)):
        return Asked(at_least=least)
    toolchain = _toolchain_in(path)
    channel = toolchain.get("channel", "" if "path" in toolchain else "stable")
    # It may end in the machine that its author had.
    if not (found := re.fullmatch(rf"({RUST_CHANNEL})(-[a-z]\w*(-\w+){{2,3}})?", str(channel))):
        raise UsageError(
            f"{path.name}: {channel or toolchain['path']!r} is not a release of Rust",
            "Name one such as 1.90.0, stable or nightly-2026-01-15, there or in WY_RUST_VERSION.",
        )
    wants_source = "rust-src" in str(toolchain.get("components"))
    return Asked(found[1], least, wants_source and found[1].startswith("nightly"))


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def _toolchain_in(path: Path) -> dict[str, Any]:
    text = path.read_text("utf-8-sig", "replace").strip()
    if not path.suffix and "[" not in text and "=" not in text:
        return {"channel": text}
    if not isinstance(toolchain := read_toml(path).get("toolchain"), dict):
        raise UsageError(f"{path.name} has no [toolchain] table", 'Give it channel = "1.90.0".')
    return toolchain


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig")) if path.is_file() else {}
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} cannot be read: {error}", "It must be TOML, in UTF-8.") from None


def _upwards(project: Path) -> list[Path]:
    """As far as the top of the checkout: what lies above that is not the commit's."""
    folders = [project, *project.parents]
    top = next((n for n, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    return folders[: top + 1]


def _least_versions(project: Path) -> Iterator[str]:
    named = table(read_pyproject(project), "tool", "maturin").get("manifest-path", "Cargo.toml")
    for path in (project / str(named), *(folder / "Cargo.toml" for folder in _upwards(project))):
        manifest = read_toml(path)
        for part in (manifest, manifest.get("workspace")):
            match part:
                case {"package": {"rust-version": str(least)}} if re.fullmatch(r"1[\d.]*", least):
                    yield least
