"""Points out files in envs/ that were meant as a layer, and are never read."""

import difflib
import re
from functools import cache
from pathlib import Path

from wheelyard.system import resources, terminal
from wheelyard.targets.cpus import CPUS
from wheelyard.targets.interpreters import PYTHONS
from wheelyard.targets.target import ARCHES, PLATFORMS, Target, is_automatic_env

_SUFFIXES = re.compile(r"(\.(sh|bash|env|txt|conf|cfg|ini|rc|toml|ya?ml))+$")
_SPELLINGS = (
    (r"[^a-z0-9~]", ""),
    (r"^(c?python|cp)(?=\d)", "py"),
    (r"^(many)?linux(?=.)", ""),
    *((f"^{cpu.engine}$", cpu.name.replace("_", "")) for cpu in CPUS.values() if cpu.engine),
)


@cache
def point_out_near_misses(folder: Path, asked_for: tuple[str, ...]) -> None:
    """Cached, so that a run says it once and not for each target."""
    # Any clone of wheelyard has the built-in envs there.
    copy = folder / "defaults"
    if copy.is_file() and copy.read_bytes() == (resources.ENVS / "defaults").read_bytes():
        return
    files = sorted(path for path in folder.glob("*") if path.is_file())
    for path in files:
        if path.name in (Path(name).name for name in asked_for):
            continue
        if (meant := _meant_by(path.name)) and not _is_sourced(path, files):
            terminal.warn(f"envs/{path.name} is not read. Did you mean to name it envs/{meant}?")


def _meant_by(name: str) -> str | None:
    built_in = {path.name for path in resources.ENVS.iterdir() if path.is_file()} - {"defaults"}
    if is_automatic_env(name) or name in built_in:
        return None
    automatic = {n for python in PYTHONS for arch in ARCHES for n in Target(python, arch).env_names}
    automatic.update(PLATFORMS)
    layers = {_simplified(each): each for each in automatic | built_in}
    if meant := layers.get(given := _simplified(name)):
        return meant
    # A longer name, such as default_gpu, is an env of its own, and default~ is a backup.
    typos = [
        simple
        for simple, each in layers.items()
        if each in automatic and abs(len(simple) - len(given)) <= 1 and not given.endswith("~")
    ]
    close = difflib.get_close_matches(given, typos, n=1, cutoff=0.85)
    return layers[close[0]] if close else None


def _simplified(name: str) -> str:
    name = _SUFFIXES.sub("", name.lower().strip())
    for pattern, usual in _SPELLINGS:
        name = re.sub(pattern, usual, name)
    return name


def _is_sourced(path: Path, files: list[Path]) -> bool:
    command = re.compile(rf"(source|\.) [^\n]*{re.escape(path.name)}")
    return any(command.search(each.read_text(errors="replace")) for each in files if each != path)
