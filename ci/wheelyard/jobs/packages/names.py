"""What a set's packages are called, for commands that build nothing."""

from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelyard.config.layers import Layers
from wheelyard.errors import UsageError
from wheelyard.jobs.definitions import FILE, load_jobs
from wheelyard.source import project as projects
from wheelyard.source.versions import nightly_name


@dataclass(frozen=True)
class Named:
    folder: str
    name: str
    nightly_name: str

    def answers_to(self, name: str) -> bool:
        return canonicalize_name(name) in map(canonicalize_name, (self.name, self.nightly_name))


def packages_in(layers: Layers) -> list[Named]:
    """Empty for a project that stands alone, and where its envs may not be run."""
    if layers.recorded is not None or b"packages" not in projects.read_if_there(layers.root / FILE):
        return []
    job = load_jobs(layers.root)["nightly"]
    overrides = {name: each for name, each in layers.overrides.items() if name != "WY_RELEASE"}
    nightly = replace(layers, envs=job.envs, overrides=overrides)
    found = []
    for folder in (each.folder for each in job.packages):
        name = name_of(layers.root / folder, folder)
        pattern = nightly.resolve(package=folder).settings.nightly_name
        found.append(Named(folder, name, nightly_name(pattern, name)))
    return found


def name_of(project: Path, folder: str) -> str:
    poetry = projects.table(projects.read_pyproject(project), "tool", "poetry")
    if not (name := projects.declared_name(project) or str(poetry.get("name", ""))):
        raise UsageError(
            f"the name of the package in {folder} must be known before anything is built",
            "Put `name` under [project] in its pyproject.toml, which git must not ignore.",
        )
    return name
