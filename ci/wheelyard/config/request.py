"""What the user asked for on the command line."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from wheelyard.config.layers import Layers
from wheelyard.record.run import Value


@dataclass(frozen=True)
class Request:
    source: Path
    output: Path
    envs: tuple[str, ...] = ()
    overrides: Mapping[str, Value] = field(default_factory=dict)
    pythons: tuple[str, ...] = ()
    platforms: tuple[str, ...] = ()
    arches: tuple[str, ...] = ()
    own_files: tuple[Path, ...] = ()
    """Files given on the command line, such as a plan, which are no part of the source."""
    debugging: bool = False
    """Nothing may be uploaded, not even to the shared compiler cache."""

    def layers(self, root: Path, job_envs: tuple[str, ...] = ()) -> Layers:
        """`root` is the project's folder: for an sdist, where it is unpacked."""
        envs = job_envs + self.envs
        return Layers(root, self.output, envs, self.overrides, temporary_root=self.source.is_file())

    def setting(self, origin: str, **values: str) -> "Request":
        added = {name: Value(value, origin) for name, value in values.items()}
        return replace(self, overrides={**self.overrides, **added})
