"""What every machine of a Linux platform has. The lists are auditwheel's."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache
from importlib.util import find_spec
from pathlib import Path, PurePosixPath

from wheelyard.targets.cpus import CPUS, Cpu
from wheelyard.targets.platform import Platform
from wheelyard.wheel import exports
from wheelyard.wheel.binaries.elf import Elf, VersionNeed
from wheelyard.wheel.name import LinuxPlatform

_LOADER = "ld.so"


@dataclass(frozen=True)
class Libc:
    """A C library, and the habits of its loader."""

    name: str
    own_names: Mapping[str, str]
    """Patterns for its files whose names differ by CPU, each with the name that policies use."""
    signs: str
    """Matches a needed library or a loader that only this libc has."""
    in_every_python: tuple[str, ...]
    """The libraries that any build of Python has loaded, so that modules need not name them."""
    other_tabled: tuple[str, ...]
    """The other libraries whose symbols the package's tables hold."""
    inherits_runpath: bool
    """Whether a RUNPATH, like an RPATH, serves the libraries of its libraries."""
    knows_sonames: bool
    """Whether a library that was opened by its path then satisfies a need for its soname."""
    refuses_executable_stack: bool

    @property
    def tabled(self) -> tuple[str, ...]:
        return self.in_every_python + self.other_tabled

    def system_name(self, library: str) -> str:
        fitting = (name for each, name in self.own_names.items() if re.fullmatch(each, library))
        return next(fitting, library)

    def version_name(self, release: str) -> str:
        return f"{self.name.upper()}_{release}"


_GLIBC = Libc(
    "glibc",
    own_names={r"ld-linux.*|ld64\.so\.[12]": _LOADER},
    signs=r"lib(c|m)\.so\.6|libpthread\.so\.0|libdl\.so\.2|librt\.so\.1|ld-linux.*|ld64\.so\.[12]",
    in_every_python=(
        *(_LOADER, "libc.so.6", "libm.so.6"),
        *("libpthread.so.0", "libdl.so.2", "libutil.so.1"),
    ),
    other_tabled=(
        *("librt.so.1", "libresolv.so.2", "libnsl.so.1", "libanl.so.1", "libmvec.so.1"),
        *("libstdc++.so.6", "libgcc_s.so.1", "libatomic.so.1", "libz.so.1"),
    ),
    inherits_runpath=False,
    knows_sonames=True,
    refuses_executable_stack=True,
)
_MUSL_FILES = r"libc\.so|(libc\.|ld-)musl-\w+\.so\.1"
_MUSL = Libc(
    "musl",
    own_names={_MUSL_FILES: "libc.so"},
    signs=_MUSL_FILES,
    in_every_python=("libc.so",),
    other_tabled=("libz.so.1",),
    inherits_runpath=True,
    knows_sonames=False,
    refuses_executable_stack=False,
)
LIBCS = {"manylinux": _GLIBC, "musllinux": _MUSL}
_BROUGHT_ALONG = {"libstdc++.so.6": ("libgcc_s.so.1",)}
FIRST_MINOR_THAT_NAMES_MUSL = 11


def libc_of(elf: Elf) -> Libc | None:
    """None for a file that is static, or needs no libc."""
    names = (*elf.needed, PurePosixPath(elf.loader).name)
    linked = (each for each in LIBCS.values() if any(re.fullmatch(each.signs, n) for n in names))
    return next(linked, None)


@dataclass(frozen=True)
class Policy:
    platform: LinuxPlatform
    versions: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """By family, such as GLIBCXX. The libc's own numbers follow from the platform."""
    libraries: frozenset[str] = frozenset()
    forbidden: Mapping[str, list[str]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return str(self.platform)

    @property
    def libc(self) -> Libc | None:
        """None for a bare `linux_*` tag, which promises nothing."""
        return LIBCS.get(self.platform.family)

    @property
    def cpu(self) -> Cpu | None:
        return CPUS.get(self.platform.arch)

    def is_for(self, elf: Elf) -> bool:
        """Whether the file is for this CPU and this libc."""
        same_cpu = elf.runs_on(self.cpu) if self.cpu else elf.arch not in CPUS
        return elf.loadable and same_cpu and (not self.libc or libc_of(elf) in (None, self.libc))

    def own(self, binaries: Mapping[str, Elf]) -> dict[str, Elf]:
        return {member: elf for member, elf in binaries.items() if self.is_for(elf)}

    def provides(self, library: str) -> bool:
        return not self.libc or self.libc.system_name(library) in {*self.libraries, _LOADER}

    def has_loader(self, path: str) -> bool:
        if self.libc is _MUSL:
            return bool(re.fullmatch(r"/lib/ld-musl-\w+\.so\.1", path))
        return not self.libc or not self.cpu or path == self.cpu.loader

    def multiarch(self, python_minor: int) -> tuple[str, ...]:
        """What may end the suffix of a CPython module. Empty if the CPU is unknown."""
        if not self.cpu:
            return ()
        if self.libc is _GLIBC or python_minor < FIRST_MINOR_THAT_NAMES_MUSL:
            return (self.cpu.multiarch,)
        musl = self.cpu.musl_multiarch
        return (musl,) if self.libc else (self.cpu.multiarch, musl)

    def is_another_cpus(self, multiarch: str | None) -> bool:
        """PyPy spells some CPUs its own way, so only a name that is known to be wrong counts."""
        cpus = (cpu for cpu in CPUS.values() if multiarch in (cpu.multiarch, cpu.musl_multiarch))
        named = {cpu.multiarch for cpu in cpus}
        return bool(named) and self.cpu is not None and self.cpu.multiarch not in named

    def has_version(self, version: str) -> bool:
        """Takes a symbol version, such as GLIBC_2.25. A tag's two numbers cover any third."""
        family, _, number = version.partition("_")
        if self.libc and family == self.libc.name.upper() and re.fullmatch(r"\d+(\.\d+)+", number):
            return tuple(map(int, number.split(".")[:2])) <= self.platform.libc_version
        return family not in self.versions or number in self.versions[family]

    def too_new(self, elf: Elf) -> Iterator[VersionNeed]:
        for need in elf.version_needs:
            if need.library in self.libraries and not self.has_version(need.version):
                yield need

    def forbidden_symbols(self, elf: Elf) -> list[str]:
        banned = {symbol for library in elf.needed for symbol in self.forbidden.get(library, ())}
        return sorted(elf.imports & (banned | {"PyFPE_jbuf"})) if self.libc else []

    def in_reach(self, needed: Collection[str], *, in_python: bool) -> set[str]:
        """The system's libraries whose symbols a file sees, by the names that the tables use."""
        assert self.libc
        names = {self.libc.system_name(each) for each in needed}
        names |= {other for each in names for other in _BROUGHT_ALONG.get(each, ())}
        return names.union(self.libc.in_every_python if in_python else self.libc.own_names.values())

    def untabled(self, libraries: Collection[str]) -> bool:
        """Whether any of them has symbols that the tables do not know."""
        return not self.libc or any(each not in self.libc.tabled for each in libraries)

    @property
    def is_tabled(self) -> bool:
        """Whether it is known which symbols its libraries have."""
        return bool(self.libc) and exports.has_system(self.platform.family, self.platform.arch)

    def homes(self, symbol: str) -> Mapping[str, str]:
        """The system's libraries that ever had the symbol, each with the first version that did."""
        table = exports.of_system(self.platform.family, self.platform.arch)
        if symbol not in table and self.libc is _MUSL:
            # Its loader binds open64 to open, and so on.
            symbol = re.sub(r"64(?=(_r)?$)", "", symbol)
        return table.get(symbol, {})


@cache
def _published(family: str, arch: str) -> tuple[Policy, ...]:
    """Oldest first. A CPU that auditwheel does not know gets the libraries that all CPUs have."""
    # Importing auditwheel takes longer than checking a small wheel.
    spec = find_spec("auditwheel")
    assert spec and spec.origin
    data = json.loads((Path(spec.origin).parent / f"policy/{family}-policy.json").read_bytes())
    entries = [each for each in data if each["symbol_versions"]]
    found = (
        Policy(
            LinuxPlatform(family, each["name"].partition("_")[2], arch),
            {k: frozenset(v) for k, v in each["symbol_versions"].get(arch, {}).items()},
            frozenset(each["lib_whitelist"]),
            each["blacklist"],
        )
        for each in [e for e in entries if arch in e["symbol_versions"]] or entries
    )
    return tuple(sorted(found, key=lambda policy: policy.platform.libc_version))


def policy_of(platform: LinuxPlatform) -> Policy:
    """A floor with no published policy gets the next older one, or else the oldest.

    Either way, the libc's own symbol versions are those of the floor.
    """
    if platform.family not in LIBCS:
        return Policy(platform)
    known = _published(platform.family, platform.arch)
    older = [each for each in known if each.platform.libc_version <= platform.libc_version]
    return replace(older[-1] if older else known[0], platform=platform)


def policy_for(platform: Platform) -> Policy:
    """For a platform that is built for, where `policy_of` takes a wheel's tag."""
    return policy_of(LinuxPlatform(platform.family, platform.floor_name, platform.cpu.name))


def oldest_tag(binaries: Collection[Elf], policy: Policy) -> str:
    """Empty for musl, whose symbols carry no versions to tell it by."""
    if not binaries or policy.libc is _MUSL or _MUSL in map(libc_of, binaries):
        return ""
    oldest = _oldest_policy(binaries, policy.platform.arch)
    return oldest.name if oldest else f"linux_{policy.platform.arch}"


def _oldest_policy(binaries: Collection[Elf], arch: str) -> Policy | None:
    """The oldest manylinux policy that system libraries allow, as `auditwheel show` finds it."""
    known = _published("manylinux", arch)
    system = {name for policy in known for name in policy.libraries}
    for policy in known:
        if not any(
            any(policy.too_new(elf))
            or policy.forbidden_symbols(elf)
            or any(name in system and not policy.provides(name) for name in elf.needed)
            for elf in binaries
        ):
            return policy
    return None


def is_excluded(library: str, patterns: Collection[str]) -> bool:
    return is_a_drivers(library) or any(fnmatchcase(library, pattern) for pattern in patterns)


def is_a_drivers(library: str) -> bool:
    """NVIDIA's must match the kernel's module, so only the user's own copy will do."""
    return bool(re.match(r"lib(cuda|cudadebugger|nvcuvid|nvoptix|nvidia-[\w-]+)\.so\b", library))
