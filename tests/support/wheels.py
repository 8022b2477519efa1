"""Wheels and sdists made to order, with the standard library's own zip and tar writers."""

import base64
import csv
import hashlib
import io
import tarfile
import warnings
import zipfile
from pathlib import Path

from packaging.tags import parse_tag


def record_row(name, data):
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return name, f"sha256={digest}", len(data)


def metadata_text(name, version, headers=(), body="", metadata_version="2.4"):
    lines = [
        f"Metadata-Version: {metadata_version}",
        f"Name: {name}",
        f"Version: {version}",
        *headers,
    ]
    return "\n".join(lines) + f"\n\n{body}"


def make_wheel(
    folder=".",
    name="demo",
    version="1.0",
    tag="py3-none-any",
    files=None,
    *,
    build="",
    after=None,
    **metadata,
):
    """`after` changes members once RECORD is written. None removes one."""
    stem = f"{name.replace('-', '_')}-{version}"
    info = f"{stem}.dist-info"
    tags = "".join(f"Tag: {each}\n" for each in sorted(map(str, parse_tag(tag))))
    members = {f"{name.replace('-', '_')}/__init__.py": ""} if files is None else {}
    members |= {
        f"{info}/METADATA": metadata_text(name, version, **metadata),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\n{tags}"
        + (f"Build: {build}\n" if build else ""),
    }
    members |= {key.replace("INFO", info): value for key, value in (files or {}).items()}
    members = {
        k: v.encode() if isinstance(v, str) else v for k, v in members.items() if v is not None
    }
    record = io.StringIO()
    csv.writer(record).writerows(
        [*(record_row(*each) for each in members.items()), (f"{info}/RECORD", "", "")]
    )
    members[f"{info}/RECORD"] = record.getvalue().encode()
    for key, value in (after or {}).items():
        key = key.replace("INFO", info)
        members[key] = value(members[key]) if callable(value) else value
    path = Path(folder, "-".join(filter(None, (stem, build, tag))) + ".whl").absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for key, value in members.items():
            if value is not None:
                archive.writestr(member(key), value)
    return path


def member(name, method=zipfile.ZIP_DEFLATED, **attributes):
    info = zipfile.ZipInfo(name, (2020, 2, 3, 4, 5, 6))
    info.compress_type = method
    info.external_attr = (0o100755 if "/scripts/" in name else 0o100644) << 16
    for key, value in attributes.items():
        setattr(info, key, value)
    return info


def append(wheel, info, data=b""):
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(wheel, "a") as archive:
        archive.writestr(info, data)
    return wheel


def edit_bytes(path, change):
    path.write_bytes(change(path.read_bytes()))
    return path


def make_sdist(folder=".", name="demo", version="1.0", files=None, **metadata):
    """The names of `files` start from the sdist's folder, unless they start with `/`."""
    path = Path(folder, f"{name}-{version}.tar.gz").absolute()
    with tarfile.open(path, "w:gz") as archive:
        for file, text in (
            ("PKG-INFO", metadata_text(name, version, **metadata)),
            ("pyproject.toml", ""),
            *(files or {}).items(),
        ):
            info = tarfile.TarInfo(file[1:] if file[0] == "/" else f"{name}-{version}/{file}")
            info.size = len(text.encode())
            archive.addfile(info, io.BytesIO(text.encode()))
    return path


def contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}
