"""Packages from a Debian mirror, unpacked with no dpkg and none of their scripts."""

import io
import lzma
import os
import re
import shutil
import tarfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from email.message import Message
from email.parser import BytesHeaderParser
from functools import cache
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from packageurl import PackageURL
from packageurl.contrib.purl2url import get_download_url
from requests import HTTPError

from .. import ar
from ..download import chunks_of, download
from ..origins import record_origin
from . import Mirrors, Package, Unsolvable, Withdrawn

Found = TypeVar("Found")
_UNUSED = re.compile(r"usr/share/(man|locale|info|lintian|doc/[^/]+/(?!copyright$))")


def solve(want: Any, mirrors: Mirrors, downloads: Path) -> list[Package]:
    path = "dists/{suite}/main/binary-{platform}/Packages.xz".format(**want)
    index = _index(path, tuple(mirrors["debian"]))
    names, packages = list(want["specs"]), []
    for name in names:
        if not (entry := _entry(index, name)):
            raise Unsolvable(f"{want['suite']} has no {name} for {want['platform']}")
        packages.append(
            {
                "name": name,
                "version": entry["Version"].rpartition(":")[2],
                "build": entry["Architecture"],
                "subdir": entry["Filename"].rpartition("/")[0],
                "extension": ".deb",
                "size": int(entry["Size"]),
                "sha256": entry["SHA256"],
                "source": "debian",
            }
        )
        if want["with_libraries"]:
            needs = f",{entry.get('Pre-Depends', '')},{entry.get('Depends', '')}"
            libraries = dict.fromkeys(re.findall(r", ?(z?lib[\w.+-]+)", needs))
            names += [each for each in libraries if each not in names]
    return packages


@cache
def _index(path: str, mirrors: tuple[str, ...]) -> bytes:
    packed = _from_any(mirrors, path, lambda url: b"".join(chunks_of(url)))
    return b"\n\n" + lzma.decompress(packed)


def _entry(index: bytes, name: str) -> Message | None:
    """Of two versions, the newer stands last."""
    if (start := index.rfind(f"\n\nPackage: {name}\n".encode())) < 0:
        return None
    return BytesHeaderParser().parsebytes(index[start + 2 : index.find(b"\n\n", start + 2)])


def fetch(package: Package, mirrors: Mirrors, downloads: Path) -> Path:
    path = quote("{subdir}/{name}_{version}_{build}{extension}".format(**package), "/+~")
    return _from_any(mirrors["debian"], path, lambda u: download(u, package["sha256"], downloads))


def _from_any(mirrors: Sequence[str], path: str, get: Callable[[str], Found]) -> Found:
    """A mirror holds only the newest version of a package, and only the recent releases."""
    is_gone = False
    for mirror in mirrors or default_mirrors():
        try:
            return get(f"{mirror.rstrip('/')}/{path}")
        except FileNotFoundError:
            is_gone = True
        except OSError as error:
            answer = error.response if isinstance(error, HTTPError) else None
            if not (is_gone := is_gone or (answer is not None and answer.status_code == 404)):
                raise
    raise Withdrawn(f"no Debian mirror has {path}")


def default_mirrors() -> tuple[str, str]:
    """Debian's own, and the archive that its releases move to when they end."""
    url: str = get_download_url("pkg:deb/debian/hello@1")  # type: ignore[no-untyped-call]
    current = url.partition("/pool/")[0]
    return current, re.sub(r"//\w+", "//archive", current)


def unpack(archives: Sequence[tuple[Package, Path]], prefix: Path) -> None:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        contents = list(pool.map(lambda each: _extract(each[1], prefix), archives))
    for (package, _), files in zip(archives, contents, strict=True):
        if libraries := [name for name in files if re.search(r"\.so(\.|$)", name)]:
            name, arch = package["name"], {"arch": package["build"]}
            purl = PackageURL("deb", "debian", name, package["version"], arch).to_string()
            texts = prefix / "usr/share/doc" / name / "copyright"
            record_origin(prefix, package, purl, "", texts, libraries)


def _extract(path: Path, prefix: Path) -> list[str]:
    (data,) = (part for name, part in ar.members(path.read_bytes()) if name.startswith(b"data."))
    names = []
    with tarfile.open(fileobj=io.BytesIO(data), mode="r|*", bufsize=2**20) as files:
        for member in files:
            # As seen from the root, so that no name and no link leads out of the prefix.
            name = os.path.normpath(f"/{member.name}").lstrip("/")
            if member.isdir() or _UNUSED.match(name):
                continue
            names.append(name)
            (place := prefix / name).parent.mkdir(parents=True, exist_ok=True)
            if member.issym():
                target = os.path.normpath(Path("/", name).parent / member.linkname).lstrip("/")
                place.symlink_to(os.path.relpath(prefix / target, place.parent))
            elif member.islnk():
                place.hardlink_to(prefix / os.path.normpath(f"/{member.linkname}").lstrip("/"))
            elif content := files.extractfile(member):
                with place.open("wb") as stream:
                    shutil.copyfileobj(content, stream, 2**20)
                place.chmod(member.mode & 0o755)
    return names
