"""Builds nightlies of real projects from their sdists, and checks them with other tools."""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import zipfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urljoin

import requests
from twine.utils import DEFAULT_REPOSITORY

from wheelyard.release.publishers.package_index import simple_url_for

DOWNLOADS = Path(__file__).parents[1] / ".tools/downloads"
PINS = json.loads(Path(__file__).with_name("corpus.json").read_bytes())


@dataclass(frozen=True)
class Project:
    name: str
    settings: tuple[str, ...] = ()


CORPUS = (
    *map(Project, ("markupsafe", "ujson", "kiwisolver", "msgpack", "contourpy")),
    *map(Project, ("zstandard", "bottleneck")),
    # These compile `__version__` from three numbers, so it cannot be a nightly's.
    *(Project(name, ("WY_WAIVE=version-stale",)) for name in ("brotli", "mapbox-earcut")),
    Project("pyyaml", ("WY_NATIVE_PACKAGES=yaml", "WY_CHECK_IMPORTS='from yaml import CLoader'")),
)


def index_url() -> str:
    return (os.environ.get("PIP_INDEX_URL") or simple_url_for(DEFAULT_REPOSITORY)).rstrip("/")


def download(key: str, pins: dict[str, list[str]] = PINS) -> Path:
    """A pinned file, by its key in corpus.json."""
    filename, sha256 = pins[key]
    if not (path := DOWNLOADS / filename).exists():
        project = key.partition(":")[0]
        page = requests.get(f"{index_url()}/{project}/", timeout=120)
        link = re.search(rf'href="([^"#]*{re.escape(filename)})', page.text)
        if not link:
            sys.exit(f"the index does not list {filename}")
        content = requests.get(urljoin(page.url, link[1]), timeout=600).content
        if hashlib.sha256(content).hexdigest() != sha256:
            sys.exit(f"{filename} does not have its pinned SHA-256")
        DOWNLOADS.mkdir(parents=True, exist_ok=True)
        scratch = path.with_name(f"{os.getpid()}.partial")
        scratch.write_bytes(content)
        scratch.replace(path)
    return path


def output_of(*argv: str | Path) -> str:
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True).stdout


def unpack(name: str, folder: Path, pins: dict[str, list[str]] = PINS) -> Path:
    """Returns the project's folder."""
    folder.mkdir(exist_ok=True)
    output_of("tar", "--no-same-owner", "-xf", download(name, pins), "-C", folder)
    return next(folder.iterdir())


def verify(wheel: Path, scratch: Path) -> None:
    """A second opinion, from auditwheel and readelf."""
    shown = " ".join(output_of(sys.executable, "-m", "auditwheel", "show", wheel).split())
    verdict = re.search(r'platform tag: "manylinux_2_(\d+)_(\w+)"', shown)
    assert verdict and int(verdict[1]) <= 17 and wheel.stem.endswith(verdict[2]), shown
    with zipfile.ZipFile(wheel) as archive:
        for member in (name for name in archive.namelist() if re.search(r"\.so(\.|$)", name)):
            facts = output_of("readelf", "-hldW", archive.extract(member, scratch))
            for rpaths in re.findall(r"Library r(?:un)?path: \[(.*)\]", facts):
                assert all(each.startswith("$ORIGIN") for each in rpaths.split(":")), member
            if verdict[2] == "aarch64":
                assert "AArch64" in facts and "x86_64" not in member, member
                assert set(re.findall(r"LOAD .* (0x\w+)", facts)) == {"0x10000"}, member


def install_with_pip(output: Path, wheel: Path, scratch: Path) -> None:
    name, version, python, *_ = wheel.name.split("-")
    platform = wheel.stem.rpartition(".")[2]
    output_of(
        *(sys.executable, "-m", "pip", "--isolated", "install", "--quiet", "--pre", "--no-index"),
        *("--find-links", output / "store/final/index.html", "--no-deps", "--target", scratch),
        *(
            "--python-version",
            python[2:],
            "--platform",
            platform,
            "--root-user-action=ignore",
            name,
        ),
    )
    assert (scratch / f"{name}-{version}.dist-info").is_dir()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these projects")
    parser.add_argument("--python", default="3.12,3.13")
    parser.add_argument("--arch", default="x86_64")
    args = parser.parse_args()
    if unknown := set(args.names) - {project.name for project in CORPUS}:
        parser.error(f"not in the corpus: {', '.join(unknown)}")
    failed = []
    for project in (each for each in CORPUS if each.name in args.names or not args.names):
        began = time.monotonic()
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder, "output")
            command = [sys.executable, "-m", "wheelyard", "run", "nightly", download(project.name)]
            command += ["--python", args.python, "--arch", args.arch, "-o", output]
            if subprocess.run(
                [*command, *(f"--set={each}" for each in project.settings)]
            ).returncode:
                failed.append(project.name)
                continue
            for number, wheel in enumerate(sorted(output.glob("wheels/*.whl"))):
                verify(wheel, Path(folder, "unpacked"))
                install_with_pip(output, wheel, Path(folder, f"installed-{number}"))
        print(f"{project.name}: passed in {time.monotonic() - began:.0f} s\n", flush=True)
    print(f"failed: {', '.join(failed)}" if failed else "the corpus passed")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
