"""What a language, a backend or an executor adds to a build, and the one place that writes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from wheelyard.system.files import require_no_link, write_script, write_whole


@dataclass(frozen=True)
class Contribution:
    programs: Mapping[str, Path | str] = field(default_factory=dict)
    """For PATH: a file to link to, or a script's text."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Texts, by their paths in the work folder."""
    variables: Mapping[str, str] = field(default_factory=dict)
    config_settings: tuple[tuple[str, str], ...] = ()
    """For the PEP 517 backend."""
    links: Mapping[str, Path] = field(default_factory=dict)
    """Paths in the work folder, each with what it leads to."""

    def __or__(self, other: "Contribution") -> "Contribution":
        return Contribution(
            {**self.programs, **other.programs},
            {**self.files, **other.files},
            {**self.variables, **other.variables},
            self.config_settings + other.config_settings,
            {**self.links, **other.links},
        )

    def write(self, work: Path) -> None:
        (work / "bin").mkdir(parents=True, exist_ok=True)
        for name, program in self.programs.items():
            if isinstance(program, Path):
                (work / "bin" / name).unlink(missing_ok=True)
                (work / "bin" / name).symlink_to(program)
            else:
                write_script(work / "bin" / name, program)
        for name, path in self.links.items():
            require_no_link(work, (work / name).parent).mkdir(parents=True, exist_ok=True)
            (work / name).unlink(missing_ok=True)
            (work / name).symlink_to(path)
        for name, text in self.files.items():
            write_whole(work / name, text.encode(errors="surrogateescape"))
