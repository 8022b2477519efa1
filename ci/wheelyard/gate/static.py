"""The part of the gate that only reads a file: it needs no toolchain and runs no code."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from packaging.metadata import RawMetadata
from packaging.utils import parse_sdist_filename

from wheelyard.config.settings import Settings
from wheelyard.gate import binaries, description, pypi, rules, size, structure
from wheelyard.gate.rules import Fault, PypiMode
from wheelyard.record.run import Artifact, Finding
from wheelyard.system.files import sha256_of
from wheelyard.wheel import metadata, policy
from wheelyard.wheel.archive import Archive, BadArchive, OverLimit
from wheelyard.wheel.name import WheelName
from wheelyard.wheel.scan import scan


@dataclass(frozen=True)
class Baseline:
    wheel: Path
    max_growth: int | None = None


@dataclass
class Inspection:
    path: Path
    faults: list[Fault] = field(default_factory=list)
    name: WheelName | None = None
    metadata: RawMetadata = field(default_factory=RawMetadata)
    sha256: str = ""
    glibc: str = ""
    """The oldest manylinux tag that the binaries allow."""
    top_level: list[str] = field(default_factory=list)
    extensions: dict[str, str] = field(default_factory=dict)
    """Module names, each with its installed path."""
    hashes: dict[str, tuple[str, str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)

    @property
    def is_installable(self) -> bool:
        fatal = ("archive-", "dist-info", "file-name", "metadata", "wheel-file", "data-folder")
        return self.name is not None and not any(f.rule.startswith(fatal) for f in self.faults)

    @property
    def is_identified(self) -> bool:
        unusable = any(fault.rule in ("file-name", "metadata") for fault in self.faults)
        return "name" in self.metadata and not unusable

    def findings(self, settings: Settings, mode: PypiMode) -> list[Finding]:
        return rules.judge(self.path.name, self.faults, settings.waive, mode)

    def artifact(self, settings: Settings, path: str = "") -> Artifact:
        refusals = rules.errors(self.findings(settings, "error"))
        return Artifact(
            name=self.path.name,
            kind="wheel" if self.name else "sdist",
            size=self.path.stat().st_size,
            sha256=self.sha256,
            project=self.metadata["name"],
            version=self.metadata["version"],
            path=path,
            size_limit=settings.max_wheel_size,
            requires_python=self.metadata.get("requires_python", ""),
            requires_dist=tuple(self.metadata.get("requires_dist", ())),
            extras=tuple(self.metadata.get("provides_extra", ())),
            pypi_faults=tuple(f"[{f.rule}] {f.message}" for f in refusals if f.rule[:5] == "pypi-"),
        )


def pypi_mode(settings: Settings, *, publishing: bool) -> PypiMode:
    if settings.pypi_rules is not None:
        return "error" if settings.pypi_rules else "off"
    if publishing:
        return "error" if settings.has_index else "off"
    return "warning"


def inspect(path: Path, settings: Settings, baseline: Baseline | None = None) -> Inspection:
    """Takes a wheel or an sdist."""
    found = Inspection(path)
    try:
        if path.name.endswith(".tar.gz"):
            found.faults.extend(_sdist_faults(found, settings))
        else:
            with Archive(path) as archive, ThreadPoolExecutor(1) as pool:
                digest = pool.submit(sha256_of, path)
                found.faults.extend(_wheel_faults(found, archive, settings))
                if baseline:
                    found.faults.extend(_growth_faults(found, archive, baseline))
                found.sha256 = digest.result()
    except BadArchive as error:
        rule = "archive-limit" if isinstance(error, OverLimit) else "archive-damaged"
        found.faults.append(Fault(rule, "", error.problem))
    return found


def _sdist_faults(found: Inspection, settings: Settings) -> Iterator[Fault]:
    try:
        version = str(parse_sdist_filename(found.path.name)[1])
    except ValueError:
        yield Fault("file-name", "", "expected name-version.tar.gz")
        return
    data = metadata.sdist_metadata(found.path)
    found.metadata, found.sha256 = metadata.parse_metadata(data), sha256_of(found.path)
    project = found.path.name.rpartition("-")[0]
    yield from description.identity_faults(found.metadata, project, version, "PKG-INFO")
    yield from pypi.project_faults(project, version)
    yield from pypi.metadata_faults(data, found.metadata, "PKG-INFO")
    file_size, limit = found.path.stat().st_size, settings.max_wheel_size
    if limit is not None and file_size > limit:
        yield Fault("size", "", size.over(file_size, limit))


def _wheel_faults(found: Inspection, archive: Archive, settings: Settings) -> Iterator[Fault]:
    try:
        found.name = WheelName.parse(archive.path.name)
    except ValueError as error:
        yield Fault("file-name", "", str(error))
    yield from structure.zip_faults(archive)
    folders = metadata.dist_info_folders(archive)
    if len(folders) == 1:
        yield from _record_faults(found, archive, folders[0])
    else:
        yield Fault("dist-info", ", ".join(folders), f"there are {len(folders)} .dist-info folders")
    verifiable = {m: row[0] for m, row in found.hashes.items() if structure.is_verifiable(row[0])}
    contents = scan(archive, verifiable)
    yield from (Fault("archive-damaged", *each) for each in sorted(contents.damaged.items()))
    for member in sorted(contents.wrong_hashes):
        yield Fault("record-hash", member, "its content does not match the hash in RECORD")
    for member in sorted(contents.obfuscated):
        yield Fault("pypi-obfuscated", member, "PyPI refuses obfuscated code")
    yield from size.size_faults(
        archive, contents.binaries, settings.max_wheel_size, settings.max_unpacked_size
    )
    if not (name := found.name):
        return
    yield from pypi.name_faults(name)
    if len(folders) == 1:
        sound = archive.by_name.keys() - contents.damaged.keys()
        yield from _description_faults(found, archive, folders[0], name, sound)
    found.top_level = _top_level(archive)
    if not (name.linux or name.is_pure):
        found.not_checked.append(f"binaries: {name.platform} is not a Linux platform")
        return
    yield from binaries.binary_faults(name, contents, settings.exclude_libraries)
    for arch in {each.arch for each in name.linux}:
        native = binaries.native_binaries(contents.binaries, arch)
        modules = {binaries.module_name(member, elf): member for member, elf in native.items()}
        found.extensions = {m: policy.installed_path(path) for m, path in modules.items() if m}
        if any(each.family == "musllinux" for each in name.linux):
            found.not_checked.append("symbol versions and needed libraries: the wheel is for musl")
        elif native:
            oldest = policy.oldest_policy(native.values(), arch)
            found.glibc = oldest.name if oldest else f"linux_{arch}"


def _record_faults(found: Inspection, archive: Archive, dist_info: str) -> Iterator[Fault]:
    if f"{dist_info}/RECORD" not in archive.by_name:
        return
    try:
        found.hashes = {
            row[0]: (row[1], row[2]) for row in metadata.record_rows(archive, dist_info)
        }
    except OverLimit:
        raise
    except BadArchive as error:
        yield Fault("record-unreadable", f"{dist_info}/RECORD", error.problem)
    else:
        yield from structure.record_faults(archive, dist_info, found.hashes)


def _description_faults(
    found: Inspection, archive: Archive, dist_info: str, name: WheelName, sound: set[str]
) -> Iterator[Fault]:
    yield from description.dist_info_faults(archive, dist_info, name)
    if (member := f"{dist_info}/WHEEL") in sound:
        yield from description.wheel_file_faults(archive.read(member), member, name)
    if (member := f"{dist_info}/entry_points.txt") in sound:
        yield from description.entry_point_faults(archive.read(member), member)
    if (member := f"{dist_info}/METADATA") in sound:
        data = archive.read(member)
        raw = found.metadata = metadata.parse_metadata(data)
        yield from description.identity_faults(raw, name.project, name.version, member)
        yield from description.python_faults(data, name, member)
        yield from pypi.metadata_faults(data, raw, member)
        yield from pypi.license_faults(raw, dist_info, archive.by_name)


def _growth_faults(found: Inspection, archive: Archive, baseline: Baseline) -> Iterator[Fault]:
    with Archive(baseline.wheel) as before:
        account = size.growth(archive, before)
    if baseline.max_growth is not None and archive.size - before.size > baseline.max_growth:
        yield Fault("size-growth", "", f"it may grow by {baseline.max_growth:,} bytes: {account}")
    else:
        found.notes.append(account)


def _top_level(archive: Archive) -> list[str]:
    """Importable names. Under a namespace package, these are the packages inside it."""
    paths = {policy.installed_path(name) for name in archive.by_name}
    code = [path.split("/") for path in paths if path.endswith((".py", ".so"))]
    packages = {tuple(parts[:-1]) for parts in code if parts[-1].startswith("__init__.")}
    names = set()
    for *folders, file in code:
        depths = (n for n in range(1, len(folders) + 1) if tuple(folders[:n]) in packages)
        if depth := next(depths, 0):
            parts = folders[:depth]
        elif folders:
            parts = folders[:1]
        else:
            # A plain lib*.so is a library. If it is a module, the extension check loads it.
            parts = (
                [] if file.count(".") == 1 and file.endswith(".so") else [file.partition(".")[0]]
            )
        if parts and all(part.isidentifier() for part in parts) and parts != ["__main__"]:
            names.add(".".join(parts))
    if not packages and all(len(parts) > 1 for parts in code):
        # An empty namespace imports nothing. Beside a real package, these may be stray scripts.
        depth = min(map(len, code), default=0)
        modules = ([*parts[:-1], parts[-1].removesuffix(".py")] for parts in code)
        names |= {
            ".".join(parts)
            for parts in modules
            if len(parts) == depth and all(map(str.isidentifier, parts)) and parts[-1] != "__main__"
        }
    return sorted(names)
