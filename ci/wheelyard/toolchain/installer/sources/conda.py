"""Packages from a conda channel, through rattler."""

import asyncio
import json
import re
import shutil
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import rattler
from rattler import exceptions

from ..download import download
from ..origins import record_origin
from . import Mirrors, Package, Unsolvable


def solve(want: Any, mirrors: Mirrors, downloads: Path) -> list[Package]:
    system = {"__glibc": want["floor"], "__linux": "4.18", "__unix": "0"}
    virtual = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in system.items()
    ]
    gateway = rattler.Gateway(cache_dir=downloads / "repodata")
    channels = [mirrors["conda"]]
    platforms = [rattler.Subdir(want["platform"]), rattler.Subdir("noarch")]

    async def versions(spec: str) -> set[rattler.Version]:
        found = await gateway.query(channels, platforms, [spec], recursive=False)
        return {rattler.Version(str(record.version)) for records in found for record in records}

    async def solving(specs: list[str]) -> list[rattler.RepoDataRecord]:
        if want["in_step"]:
            if not (common := set.intersection(*[await versions(spec) for spec in specs])):
                raise Unsolvable("the channel has no version of them all")
            specs = [f"{spec.split()[0]} =={max(common)}" for spec in specs]
        return await rattler.solve(
            channels, specs, gateway=gateway, platforms=platforms, virtual_packages=virtual
        )

    try:
        records = asyncio.run(solving(want["specs"]))
    except (exceptions.SolverError, exceptions.InvalidMatchSpecError) as error:
        raise Unsolvable(error) from None
    return [
        {
            "name": record.name.normalized,
            "version": str(record.version),
            "build": str(record.build),
            "subdir": str(record.subdir),
            "extension": ".conda" if record.file_name.endswith(".conda") else ".tar.bz2",
            "size": record.size or 0,
            "sha256": (record.sha256 or b"").hex(),
        }
        for record in sorted(records, key=lambda record: record.name.normalized)
        if not any(fnmatchcase(record.name.normalized, each) for each in want["without"])
    ]


def fetch(package: Package, mirrors: Mirrors, downloads: Path) -> Path:
    base = rattler.Channel(mirrors["conda"]).base_url.rstrip("/")
    url = "{0}/{subdir}/{name}-{version}-{build}{extension}".format(base, **package)
    return download(url, package["sha256"], downloads)


def unpack(archives: Sequence[tuple[Package, Path]], prefix: Path) -> None:
    records = []
    for each, path in archives:
        build = rattler.BuildString(each["build"])
        record = rattler.PackageRecord(each["name"], each["version"], build, 0, each["subdir"])
        records.append(
            rattler.RepoDataRecord(record, path.name, path.as_uri(), path.parent.as_uri())
        )
    subdirs = (each["subdir"] for each, _ in archives if each["subdir"] != "noarch")
    # rattler would trust what an earlier install unpacked, so it keeps nothing.
    unpacked = prefix / ".unpacked"
    asyncio.run(
        rattler.install(
            records,
            prefix,
            cache_dir=unpacked,
            platform=rattler.Subdir(next(subdirs, str(rattler.Subdir.current()))),
            execute_link_scripts=False,
            show_progress=False,
        )
    )
    for package, _ in archives:
        stem = "{name}-{version}-{build}".format(**package)
        installed = json.loads((prefix / f"conda-meta/{stem}.json").read_bytes())
        if libraries := [name for name in installed["files"] if re.search(r"\.so(\.|$)", name)]:
            info = Path(installed["extracted_package_dir"], "info")
            licence = json.loads((info / "index.json").read_bytes()).get("license", "")
            qualifiers = "build={build}&channel=conda-forge&subdir={subdir}".format(**package)
            purl = f"pkg:conda/{package['name']}@{package['version']}?{qualifiers}"
            record_origin(prefix, package, purl, licence, info / "licenses", libraries)
    shutil.rmtree(unpacked)
