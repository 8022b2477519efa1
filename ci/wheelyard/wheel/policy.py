"""The manylinux policies, from auditwheel's data."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from importlib.util import find_spec
from pathlib import Path, PurePosixPath

from wheelyard.wheel.binaries.elf import Elf, VersionNeed

_LOADER = re.compile(r"ld-linux.*|ld64\.so\.[12]")


@dataclass(frozen=True)
class Policy:
    name: str
    glibc: tuple[int, ...]
    versions: Mapping[str, frozenset[str]]
    libraries: frozenset[str]
    forbidden: Mapping[str, list[str]]

    def provides(self, library: str) -> bool:
        return library in self.libraries or bool(_LOADER.fullmatch(library))

    def too_new(self, elf: Elf) -> Iterator[VersionNeed]:
        for need in elf.version_needs:
            family, _, version = need.version.partition("_")
            known = self.versions.get(family)
            if need.library in self.libraries and known is not None and version not in known:
                yield need

    def forbidden_symbols(self, elf: Elf) -> list[str]:
        banned = {symbol for library in elf.needed for symbol in self.forbidden.get(library, ())}
        return sorted(elf.imports & (banned | {"PyFPE_jbuf"}))


@cache
def policies(arch: str) -> tuple[Policy, ...]:
    """Oldest first."""
    # Importing auditwheel takes longer than checking a small wheel.
    spec = find_spec("auditwheel")
    assert spec and spec.origin
    data = json.loads((Path(spec.origin).parent / "policy/manylinux-policy.json").read_bytes())
    found = (
        Policy(
            name=f"{each['name']}_{arch}",
            glibc=tuple(map(int, each["name"].split("_")[1:])),
            versions={k: frozenset(v) for k, v in each["symbol_versions"][arch].items()},
            libraries=frozenset(each["lib_whitelist"]),
            forbidden=each["blacklist"],
        )
        for each in data
        if arch in each["symbol_versions"]
    )
    return tuple(sorted(found, key=lambda policy: policy.glibc))


def policy_for(glibc: tuple[int, ...], arch: str) -> Policy | None:
    """For a glibc between two policies: the older one, with the glibc versions up to the tag's."""
    older = [policy for policy in policies(arch) if policy.glibc <= glibc]
    if not older or older[-1].glibc == glibc:
        return older[-1] if older else None
    base = older[-1]
    newer = {f"{glibc[0]}.{minor}" for minor in range(base.glibc[1], min(glibc[1], 999) + 1)}
    versions = {**base.versions, "GLIBC": base.versions["GLIBC"] | newer}
    name = f"manylinux_{glibc[0]}_{glibc[1]}_{arch}"
    return Policy(name, glibc, versions, base.libraries, base.forbidden)


def oldest_policy(binaries: Collection[Elf], arch: str) -> Policy | None:
    """The verdict of `auditwheel show`, as far as system libraries decide it."""
    system = {name for policy in policies(arch) for name in policy.libraries}
    for policy in policies(arch):
        if not any(
            any(policy.too_new(elf))
            or policy.forbidden_symbols(elf)
            or any(name in system and not policy.provides(name) for name in elf.needed)
            for elf in binaries
        ):
            return policy
    return None


def missing_libraries(
    binaries: Mapping[str, Elf], policy: Policy, excluded: Collection[str]
) -> Iterator[tuple[str, str]]:
    """(member, library) for each need that neither the wheel nor every such system meets."""
    bundled = {PurePosixPath(member).name for member in binaries}
    bundled |= {elf.soname for elf in binaries.values()}
    for member, elf in binaries.items():
        for library in elf.needed:
            supplied = library in bundled or policy.provides(library)
            if not supplied and not any(fnmatchcase(library, pattern) for pattern in excluded):
                yield member, library


def installed_path(member: str) -> str:
    return re.sub(r"^[^/]+\.data/(platlib|purelib)/", "", member)


def leaves_install(member: str, rpath: str) -> bool:
    """Whether an RPATH entry points outside the folder that the wheel is installed in."""
    origin, *steps = rpath.split("/")
    if origin not in ("$ORIGIN", "${ORIGIN}"):
        return True
    depth = installed_path(member).count("/")
    for step in steps:
        depth += -1 if step == ".." else step not in ("", ".")
        if depth < 0:
            return True
    return False
