"""Writes the table of which package holds each header, library and `*-config` program.

It reads the packages in mapped_packages.txt and all that they depend on, and compares the C
library's headers from one floor to the next.
"""

import argparse
import contextlib
import json
import lzma
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import msgspec
from rattler import package_streaming

from wheelyard.targets.cpus import CPUS, HOST_ARCH
from wheelyard.toolchain.component import FromConda
from wheelyard.toolchain.installer.sources import Package, Unsolvable, conda
from wheelyard.toolchain.package_map import TABLE, offered_by

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import tools

FAMILY, FLOORS = "manylinux", ("2_17", "2_28")
LISTED = Path(__file__).with_name("mapped_packages.txt")
# The compiler brings these itself, and no wheel links to the others.
NOT_LIBRARIES = re.compile(
    r"_.*|lib(gcc|gomp|stdcxx|gfortran|sanitizer|python|llvm|clang).*|python.*|tk|pip|perl.*"
    r"|(sysroot|kernel-headers|gcc|gxx|binutils|ld_impl|font-|fonts-).*"
)
DECLARED = re.compile(
    r"^\s*#\s*define\s+(\w+)|^(?:extern [^(;]|\w[\w *])[\w\s*]*?\b(\w+) *\("
    r"|^\s+([A-Z]\w+)\s*[,=]|^struct (\w+)|\b(\w+_t);",
    re.MULTILINE,
)
KERNEL_DRIVERS = ("drm", "misc", "mtd", "rdma", "scsi", "sound", "video", "xen")
EVERYDAY_HEADERS = (
    *("dirent", "endian", "fcntl", "grp", "math", "netdb", "netinet/in", "signal", "stdio"),
    *("stdlib", "string", "sys/mman", "sys/socket", "sys/stat", "sys/time", "time", "unistd"),
)


def closure(names: list[str], mirrors: dict[str, str], downloads: Path) -> dict[str, Package]:
    """Each is solved alone, as two libraries need not agree on a third."""
    found = {}
    for name in names:
        want = msgspec.to_builtins(FromConda(CPUS[HOST_ARCH].conda, (name,), floor="2.28"))
        try:
            found |= {each["name"]: each for each in conda.solve(want, mirrors, downloads)}
        except Unsolvable as error:
            print(f"{name} is left out: {error}", file=sys.stderr)
    order = [*(name for name in names if name in found), *sorted(found)]
    return {name: found[name] for name in order if not NOT_LIBRARIES.fullmatch(name)}


def contents(package: Package, mirrors: dict[str, str], downloads: Path) -> dict[str, list[str]]:
    archive = conda.fetch(package, mirrors, downloads)
    with tempfile.TemporaryDirectory() as folder:
        package_streaming.extract(archive, Path(folder))
        return {kind: sorted(names) for kind, names in offered_by(Path(folder)).items() if names}


def headers_of(floor: str) -> dict[str, Path]:
    (include,) = tools.compiler_prefix(HOST_ARCH, floor).glob("*/sysroot/usr/include")
    found = {str(path.relative_to(include)): path for path in include.rglob("*.h")}
    return {name: path for name, path in found.items() if name.split("/")[0] not in KERNEL_DRIVERS}


def declared_in(text: str) -> Iterator[str]:
    return (name for names in DECLARED.findall(text) for name in names if name)


def with_default_source(floor: str) -> str:
    """The headers as strict C sees them, once it has asked for the usual extensions."""
    (gcc,) = tools.compiler_prefix(HOST_ARCH, floor).glob("bin/*-gnu-gcc")
    argv = [gcc, "-std=c11", "-D_DEFAULT_SOURCE", "-E", "-dD", "-xc", "-"]
    source = "".join(f"#include <{name}.h>\n" for name in EVERYDAY_HEADERS)
    return subprocess.run(argv, input=source, text=True, capture_output=True, check=True).stdout


def gains(older: str, newer: str) -> dict[str, list[str]]:
    def new_names(before: str, after: str) -> set[str]:
        code = re.sub(r"/\*.*?\*/", "", before, flags=re.DOTALL)
        names = set(declared_in(after)) - set(re.findall(r"\w+", code))
        return {name for name in names if not name.startswith("_") or name.startswith("__NR_")}

    old, new = headers_of(older), headers_of(newer)
    names = new_names(*("".join(p.read_text("latin-1") for p in h.values()) for h in (old, new)))
    unlocked = new_names(with_default_source(older), with_default_source(newer))
    return {
        "headers": sorted(name for name in new.keys() - old if not name.startswith("bits/")),
        "names": sorted(names),
        "default_source": sorted(unlocked - names),
    }


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    settings = tools.default_settings()
    mirrors, downloads = {"conda": settings.conda_channel}, settings.cache_dir / "downloads"
    names = re.findall(r"^[^#\s]+", LISTED.read_text(), re.MULTILINE)
    # Downloads report their progress on stdout.
    with open(os.devnull, "w") as nowhere, contextlib.ExitStack() as stack:
        stack.callback(os.dup2, os.dup(1), 1)
        os.dup2(nowhere.fileno(), 1)
        solved = closure(names, mirrors, downloads)
        packages = {name: contents(each, mirrors, downloads) for name, each in solved.items()}
    c_library = headers_of(FLOORS[0]).keys()
    for files in packages.values():
        if "header" in files:
            files["header"] = [name for name in files["header"] if name not in c_library]
    table = {
        "packages": {name: files for name, files in packages.items() if files},
        "floors": {FAMILY: {newer: gains(older, newer) for older, newer in pairwise(FLOORS)}},
    }
    TABLE.write_bytes(lzma.compress(json.dumps(table, separators=(",", ":")).encode()))
    print(f"{len(table['packages'])} packages: {' '.join(table['packages'])}")


if __name__ == "__main__":
    main()
