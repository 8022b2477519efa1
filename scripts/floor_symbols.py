"""Writes the tables of what each floor's libraries and each Python export.

Run it when a new libc or Python is out. It needs apt-get, dpkg-deb, micromamba and readelf, and
reads the packages that floor_sources.toml names.
"""

import argparse
import getpass
import json
import lzma
import re
import subprocess
import tempfile
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path
from typing import Any

from wheelyard.targets.cpus import CPUS
from wheelyard.wheel.binaries.elf import MAGIC, read_elf
from wheelyard.wheel.exports import TABLES
from wheelyard.wheel.policy import LIBCS, Libc

SOURCES = tomllib.loads(Path(__file__).with_name("floor_sources.toml").read_text())
Table = dict[str, dict[str, dict[str, str]]]
"""By CPU, library and symbol: the version that first has it."""


def output_of(*argv: str | Path, cwd: Path | None = None) -> str:
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True, cwd=cwd).stdout


def conda_package(spec: str, scratch: Path) -> Path:
    prefix = Path(tempfile.mkdtemp(dir=scratch), "prefix")
    options = ("--yes", "--quiet", "--no-deps", "--channel", "conda-forge")
    output_of("micromamba", "create", *options, "--prefix", prefix, spec)
    return prefix


def debian_packages(source: dict[str, Any], mirror: str, scratch: Path) -> Iterator[Path]:
    """With lists of its own, so that the machine's apt is left as it is."""
    state = Path(tempfile.mkdtemp(dir=scratch))
    (state / "lists/partial").mkdir(parents=True)
    (state / "sources.list").write_text(f"deb {mirror} {source['suite']} main\n")
    names = [name.format(arch=arch) for name in source["debian"] for arch in source["arches"]]
    arches = {name.partition(":")[2] for name in names} - {""}
    settings = {
        "Dir::Etc::SourceList": state / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State::Lists": state / "lists",
        "Dir::State::Status": "/dev/null",
        "Dir::Cache": state,
        "APT::Sandbox::User": getpass.getuser(),
        "Acquire::Languages": "none",
        "Acquire::IndexTargets::deb::DEP-11::DefaultEnabled": "false",
        **({"APT::Architectures": ",".join(sorted(arches))} if arches else {}),
    }
    apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
    output_of(*apt, "update")
    output_of(*apt, "download", *names, cwd=state)
    for package in sorted(state.glob("*.deb")):
        output_of("dpkg-deb", "--extract", package, folder := package.with_suffix(""))
        yield folder


def binaries_in(folder: Path, *patterns: str) -> Iterator[Path]:
    for path in sorted({path for pattern in patterns for path in folder.rglob(pattern)}):
        if path.is_file() and not path.is_symlink() and path.read_bytes().startswith(MAGIC):
            yield path


def exported(path: Path) -> dict[str, list[str]]:
    """Each symbol with its versions."""
    found: dict[str, list[str]] = defaultdict(list)
    row = r"(?m)^ *\d+: \w+ +\w+ \w+ +(?:GLOBAL|WEAK|UNIQUE) .* \d+ ([^@\s]+)@*(\S*)$"
    for name, version in re.findall(row, output_of("readelf", "--dyn-syms", "--wide", path)):
        if not version.endswith("_PRIVATE"):
            found[name].append(version)
    return found


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version.rpartition("_")[2])))


def add_release(table: Table, folder: Path, libc: Libc, release: str, seen: dict[Any, str]) -> None:
    """`seen` holds the last release that was read for each CPU and library."""
    for path in binaries_in(folder, "lib*.so*", "ld*.so*"):
        with path.open("rb") as stream:
            elf = read_elf(stream)
        library = libc.system_name(elf.soname or path.name)
        if elf.arch not in CPUS or library not in libc.tabled:
            continue
        known = table.setdefault(elf.arch, {}).setdefault(library, {})
        previous, seen[elf.arch, library] = seen.get((elf.arch, library)), release
        for name, versions in exported(path).items():
            # A symbol that moved here from another library keeps its old versions too.
            if previous and any(versions):
                versions = [each for each in versions if numbers(each) > numbers(previous)]
            known.setdefault(name, min(versions, key=numbers, default=libc.version_name(release)))


def system_tables(mirror: str, scratch: Path) -> dict[str, Any]:
    tables: dict[str, Table] = defaultdict(dict)
    seen: dict[str, dict[Any, str]] = defaultdict(dict)
    for source in SOURCES["system"]:
        folders = [conda_package(spec, scratch) for spec in source.get("conda", ())]
        folders += debian_packages(source, mirror, scratch) if "debian" in source else ()
        for family, folder in product(source["tables"], folders):
            add_release(tables[family], folder, LIBCS[family], source["version"], seen[family])
    return {
        family: {
            cpu: {library: by_version(family, symbols) for library, symbols in libraries.items()}
            for cpu, libraries in table.items()
        }
        for family, table in tables.items()
    }


def by_version(family: str, symbols: dict[str, str]) -> dict[str, str]:
    names = defaultdict(list)
    for name, version in sorted(symbols.items()):
        for release, patterns in SOURCES["added"].get(family, {}).items():
            if any(fnmatchcase(name, pattern) for pattern in patterns):
                version = LIBCS[family].version_name(release)
        names[version].append(name)
    return {version: " ".join(each) for version, each in names.items()}


def python_table(mirror: str, scratch: Path) -> dict[str, str]:
    folders = {
        abi: [conda_package(f"python={spec}", scratch) for spec in specs]
        for abi, specs in SOURCES["python"].items()
    }
    for abi, source in SOURCES["pypy"].items():
        folders[abi] = list(debian_packages(source, mirror, scratch))
    return {abi: " ".join(sorted(python_api(each))) for abi, each in folders.items()}


def python_api(folders: list[Path]) -> set[str]:
    patterns = ("bin/python3*", "libpython3.*.so*", "libpypy3*.so")
    paths = (path for folder in folders for path in binaries_in(folder, *patterns))
    names = {name for path in paths for name in exported(path) if re.match(r"_*P[yY]", name)}
    assert names, f"there is no interpreter in {folders}"
    return names


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mirror", help="the address of a Debian mirror")
    mirror = parser.parse_args().mirror
    with tempfile.TemporaryDirectory() as folder:
        tables = system_tables(mirror, Path(folder))
        tables["index"] = {family: sorted(table) for family, table in tables.items()}
        tables["python"] = python_table(mirror, Path(folder))
    TABLES.mkdir(exist_ok=True)
    for name, table in tables.items():
        text = json.dumps(table, sort_keys=True)
        (TABLES / f"{name}.json.xz").write_bytes(lzma.compress(text.encode()))


if __name__ == "__main__":
    main()
