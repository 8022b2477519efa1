"""What is known of a file once it has been read. Rules judge these, and change nothing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.metadata import RawMetadata

from wheelyard.config.settings import GateSettings
from wheelyard.targets.desktops import MacMachine
from wheelyard.wheel import layout
from wheelyard.wheel.archive import Archive, is_readable
from wheelyard.wheel.binaries.elf import Elf, Wanted
from wheelyard.wheel.binaries.macho import Slice
from wheelyard.wheel.binaries.pe import Pe
from wheelyard.wheel.loader import Load, every_load
from wheelyard.wheel.metadata import EntryPoint, parse_entry_points
from wheelyard.wheel.modules import Modules
from wheelyard.wheel.name import WheelName, escaped
from wheelyard.wheel.policy import Policy
from wheelyard.wheel.scan import Scan
from wheelyard.wheel.sdist import Tarball


@dataclass(frozen=True)
class Metadata:
    member: str
    data: bytes
    fields: RawMetadata


@dataclass(frozen=True)
class Package:
    """What a wheel and an sdist have in common."""

    path: Path
    settings: GateSettings
    project: str
    version: str
    """Like `project`, as the file's name spells it."""
    metadata: Metadata | None
    members: Collection[str]
    texts: Mapping[str, bytes]
    """The members that some subject's `wants_text` asked for."""

    @property
    def requirements(self) -> Sequence[str]:
        return self.metadata.fields.get("requires_dist", ()) if self.metadata else ()


@dataclass(frozen=True)
class Sdist(Package):
    tarball: Tarball


@dataclass(frozen=True)
class Baseline:
    wheel: Path
    max_growth: int | None = None


@dataclass(frozen=True)
class Growth:
    bytes: int
    allowed: int | None
    account: str


@dataclass(frozen=True)
class Zip:
    """What can be judged even if the file is not named as a wheel."""

    archive: Archive
    settings: GateSettings
    dist_info: str
    """Empty unless there is exactly one."""
    record: Sequence[Sequence[str]] | None
    """Path, hash and size. None if RECORD is missing or cannot be read."""
    record_problem: str
    scan: Scan
    growth: Growth | None

    def read(self, member: str) -> bytes | None:
        """None if the member is missing or damaged, which other rules report."""
        info = self.archive.by_name.get(member)
        sound = info and is_readable(info) and member not in self.scan.damaged
        return self.archive.read(member) if sound else None

    def described_by(self, name: str) -> tuple[str, bytes | None]:
        """A file of .dist-info: the member, and its content."""
        member = f"{self.dist_info}/{name}"
        return member, self.read(member) if self.dist_info else None


@dataclass(frozen=True)
class Wheel(Package):
    name: WheelName
    zip: Zip
    policies: Sequence[Policy]
    """The strictest that the tags promise, for each libc and CPU."""
    stale_version: str
    """What the source declared, if wheelyard gave the wheel another version."""

    @cached_property
    def top_level(self) -> list[str]:
        return layout.top_level(self.members)

    @cached_property
    def own_packages(self) -> list[str]:
        """Beside packages that are named for the project, any others are taken as vendored."""
        project = f"_{escaped(self.project)}_"
        names = {each: f"_{escaped(each)}_" for each in self.top_level}
        named = [each for each, name in names.items() if name in project or project in name]
        return named or self.top_level

    @cached_property
    def modules(self) -> Modules:
        return Modules(self.members, self.zip.read)

    @cached_property
    def entry_points(self) -> list[EntryPoint]:
        """Empty if the file cannot be read, which a rule reports."""
        try:
            return parse_entry_points(self.zip.described_by("entry_points.txt")[1] or b"")
        except ValueError:
            return []


@dataclass(frozen=True)
class Linux:
    """A wheel's binaries for one of its Linux platforms."""

    wheel: Wheel
    policy: Policy
    binaries: Mapping[str, Elf]

    @cached_property
    def modules(self) -> dict[str, str]:
        """The members that are extension modules, each with its dotted name."""
        names = {member: layout.module_name(member, elf) for member, elf in self.binaries.items()}
        return {member: name for member, name in names.items() if name}

    @cached_property
    def loads(self) -> list[Load]:
        return every_load(self.binaries, self.modules, self.policy)

    @cached_property
    def definers(self) -> dict[str, frozenset[str]]:
        """For each symbol that one binary imports and others define: those others."""
        wanted = Wanted({name for elf in self.binaries.values() for name in elf.imports})
        found: dict[str, frozenset[str]] = {}
        for member, elf in self.binaries.items():
            alone = frozenset([member])
            for name in wanted.defined_in(elf):
                found[name] = found[name] | alone if name in found else alone
        return found


@dataclass(frozen=True)
class Mac:
    """A wheel's binaries for one CPU of macOS."""

    wheel: Wheel
    machine: MacMachine
    library_suffixes = (".so", ".dylib")

    @cached_property
    def binaries(self) -> dict[str, Slice]:
        slices = {m: each.get(self.machine.cpu) for m, each in self.wheel.zip.scan.machos.items()}
        return {member: each for member, each in slices.items() if each and each.system == "macOS"}

    @cached_property
    def modules(self) -> dict[str, str]:
        return _modules_among(self.binaries, self.wheel)


@dataclass(frozen=True)
class Windows:
    """A wheel's binaries for one CPU of Windows."""

    wheel: Wheel
    machine: str
    """Its platform tag."""
    library_suffixes = (".pyd", ".dll")

    @cached_property
    def binaries(self) -> dict[str, Pe]:
        images = self.wheel.zip.scan.pes.items()
        return {member: each for member, each in images if each.runs_on(self.machine)}

    @cached_property
    def modules(self) -> dict[str, str]:
        return _modules_among(self.binaries, self.wheel)


def _modules_among(members: Collection[str], wheel: Wheel) -> dict[str, str]:
    every = wheel.zip.scan.every_binary
    return {member: every[member][1] for member in members if every[member][1]}
