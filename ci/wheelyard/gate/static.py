"""The part of the gate that only reads a file: it needs no toolchain and runs no code."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from packaging.metadata import RawMetadata
from packaging.utils import parse_sdist_filename

from wheelyard.config.settings import GateSettings, Settings
from wheelyard.gate import facts, rules, size
from wheelyard.gate.facts import Baseline as Baseline
from wheelyard.gate.fault import Fault
from wheelyard.gate.rules import PypiMode
from wheelyard.record.run import Artifact, Finding
from wheelyard.system.files import sha256_of
from wheelyard.targets.desktops import mac_machines, windows_machines
from wheelyard.wheel import layout, metadata, policy
from wheelyard.wheel.archive import Archive, BadArchive, OverLimit
from wheelyard.wheel.metadata import EntryPoint
from wheelyard.wheel.module_names import extension_modules
from wheelyard.wheel.name import WheelName
from wheelyard.wheel.scan import scan
from wheelyard.wheel.sdist import read_tarball


@dataclass
class Inspection:
    path: Path
    faults: list[Fault] = field(default_factory=list)
    name: WheelName | None = None
    metadata: RawMetadata = field(default_factory=RawMetadata)
    sha256: str = ""
    oldest_tag: str = ""
    """The oldest platform tag that the binaries allow, where their symbol versions tell."""
    top_level: list[str] = field(default_factory=list)
    extensions: dict[str, str] = field(default_factory=dict)
    """Module names, each with its installed path."""
    entry_points: list[EntryPoint] = field(default_factory=list)
    stale_version: str = ""
    """The source's version, if the wheel has another."""
    own_packages: list[str] = field(default_factory=list)
    """Those of `top_level` whose `__version__` must not be `stale_version`."""
    hashes: dict[str, tuple[str, str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    not_run: bool = False

    @property
    def is_installable(self) -> bool:
        return self.name is not None and not any(
            rules.RULES[fault.rule].stops_install for fault in self.faults
        )

    @property
    def is_identified(self) -> bool:
        unusable = any(fault.rule in ("file-name", "metadata") for fault in self.faults)
        return "name" in self.metadata and not unusable

    def findings(self, settings: GateSettings, mode: PypiMode) -> list[Finding]:
        return rules.judge(self.path.name, self.faults, settings.waive, mode)

    def artifact(self, settings: GateSettings, path: str = "") -> Artifact:
        errors = rules.errors(self.findings(settings, "error"))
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
            pypi_faults=tuple(f"[{f.rule}] {f.message}" for f in errors if rules.is_pypis(f.rule)),
            not_run=self.not_run,
            modules=extension_modules(self.hashes) if self.name else None,
        )


def pypi_mode(settings: Settings, *, publishing: bool) -> PypiMode:
    if settings.pypi_rules is not None:
        return "error" if settings.pypi_rules else "off"
    if publishing:
        return "error" if settings.has_index else "off"
    return "warning"


def inspect(
    path: Path,
    settings: GateSettings,
    baseline: Baseline | None = None,
    *,
    source_version: str = "",
) -> Inspection:
    """Takes a wheel or an sdist. `source_version` is for a wheel whose version wheelyard set."""
    found = Inspection(path)
    try:
        if path.name.endswith(".tar.gz"):
            _inspect_sdist(found, settings)
        else:
            with Archive(path) as archive, ThreadPoolExecutor(1) as pool:
                digest = pool.submit(sha256_of, path)
                _inspect_wheel(found, _read_zip(archive, settings, baseline), source_version)
                found.sha256 = digest.result()
    except BadArchive as error:
        rule = "archive-limit" if isinstance(error, OverLimit) else "archive-damaged"
        found.faults.append(Fault(rule, "", error.problem))
    found.faults = list(dict.fromkeys(found.faults))
    return found


def _is_wanted(member: str, data: bytes) -> bool:
    return any(wants(member, data) for wants in rules.hooks("wants_text"))


def _inspect_sdist(found: Inspection, settings: GateSettings) -> None:
    try:
        parse_sdist_filename(found.path.name)
    except ValueError:
        found.faults.append(Fault("file-name", "", "expected name-version.tar.gz"))
        return
    project, _, version = found.path.name.removesuffix(".tar.gz").rpartition("-")
    tarball = read_tarball(found.path, _is_wanted)
    found.metadata, found.sha256 = metadata.parse_metadata(tarball.pkg_info), sha256_of(found.path)
    described = facts.Metadata("PKG-INFO", tarball.pkg_info, found.metadata)
    sdist = facts.Sdist(
        found.path, settings, project, version, described, tarball.members, tarball.texts, tarball
    )
    found.faults += rules.faults("package_faults", sdist)
    found.faults += rules.faults("sdist_faults", sdist)


def _read_zip(archive: Archive, settings: GateSettings, baseline: Baseline | None) -> facts.Zip:
    folders = metadata.dist_info_folders(archive)
    dist_info = folders[0] if len(folders) == 1 else ""
    record, problem = None, ""
    if dist_info and f"{dist_info}/RECORD" in archive.by_name:
        try:
            record = list(metadata.record_rows(archive, dist_info))
        except OverLimit:
            raise
        except BadArchive as error:
            problem = error.problem
    hashes = {path: digest for path, digest, _ in record or () if metadata.is_verifiable(digest)}
    growth = None
    if baseline:
        with Archive(baseline.wheel) as before:
            account = size.growth(archive, before)
        growth = facts.Growth(archive.size - before.size, baseline.max_growth, account)
    contents = scan(archive, hashes, _is_wanted)
    return facts.Zip(archive, settings, dist_info, record, problem, contents, growth)


def _inspect_wheel(found: Inspection, zipped: facts.Zip, source_version: str) -> None:
    found.hashes = {path: (digest, length) for path, digest, length in zipped.record or ()}
    found.faults += rules.faults("zip_faults", zipped)
    if zipped.growth and not any(fault.rule == "size-growth" for fault in found.faults):
        found.notes.append(zipped.growth.account)
    try:
        name = found.name = WheelName.parse(found.path.name)
    except ValueError as error:
        found.faults.append(Fault("file-name", "", str(error)))
        return
    member, data = zipped.described_by("METADATA")
    found.metadata = metadata.parse_metadata(data or b"")
    wheel = facts.Wheel(
        path=found.path,
        settings=zipped.settings,
        project=name.project,
        version=name.version,
        metadata=None if data is None else facts.Metadata(member, data, found.metadata),
        members=zipped.archive.by_name.keys(),
        texts=zipped.scan.texts,
        name=name,
        zip=zipped,
        policies=[policy.policy_of(each) for each in name.floors],
        stale_version=source_version if name.differs_from(source_version) else "",
    )
    found.top_level, found.own_packages = wheel.top_level, wheel.own_packages
    found.entry_points, found.stale_version = wheel.entry_points, wheel.stale_version
    found.faults += rules.faults("package_faults", wheel)
    found.faults += rules.faults("wheel_faults", wheel)
    macs, windows = mac_machines(name.platforms, name.python), windows_machines(name.platforms)
    if not (name.linux or macs or windows or name.is_pure):
        found.not_checked.append(f"binaries: {name.platform} is not Linux, macOS or Windows")
    for mac in macs:
        found.faults += rules.faults("mac_faults", facts.Mac(wheel, mac))
    for machine in windows:
        found.faults += rules.faults("windows_faults", facts.Windows(wheel, machine))
    for promised in wheel.policies:
        _inspect_binaries(found, wheel, promised)


def _inspect_binaries(found: Inspection, wheel: facts.Wheel, promised: policy.Policy) -> None:
    linux = facts.Linux(wheel, promised, promised.own(wheel.zip.scan.binaries))
    found.faults += rules.faults("linux_faults", linux)
    found.extensions |= {name: layout.installed_path(m) for m, name in linux.modules.items()}
    found.oldest_tag = found.oldest_tag or policy.oldest_tag(linux.binaries.values(), promised)
    if linux.binaries and promised.libc and not promised.is_tabled:
        found.not_checked.append(f"undefined symbols: there is no table for {promised.name}")
