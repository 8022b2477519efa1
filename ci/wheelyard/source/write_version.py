"""Writes a nightly's version into the snapshot, so that the package reports it."""

import re
from collections.abc import Sequence
from pathlib import Path

from packaging.version import Version

from wheelyard.errors import UsageError
from wheelyard.source.project import read_pyproject, table

_DEFINE = re.compile(rb"(?m)^([ \t]*#[ \t]*define[ \t]+(\w*VERSION\w*)[ \t]+\(?)(\d+|\"[^\"\n]*\")")
_ASSIGNMENT = re.compile(
    rb"(?i)(\b\w*version\w*[\"']?[ \t]*(?::[ \t]*\w+[ \t]*)?[=:][ \t]*[\"']?)(\d[\w.!+-]*)"
)


def version_variables(version: str) -> dict[str, str]:
    """For the tools that would otherwise ask git."""
    names = ("SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION", "WY_WHEEL_VERSION")
    return dict.fromkeys(names, version) if version else {}


def write_version(project: Path, old: Version, new: Version, files: Sequence[str]) -> None:
    if "version" in table(read_pyproject(project), "project"):
        import tomlkit

        path = project / "pyproject.toml"
        document = tomlkit.parse(path.read_text("utf-8-sig"))
        document["project"]["version"] = str(new)
        _replace(path, tomlkit.dumps(document).encode())
    for name in files:
        path = project / name
        if not path.is_file():
            raise UsageError(f"WY_VERSION_FILES: {name} is not in the project", "Check the path.")
        if (text := with_version(path.read_bytes(), old, new)) is None:
            raise UsageError(
                f"WY_VERSION_FILES: {name} does not hold the version {old}",
                'Expected `__version__ = "..."`, `#define X_MAJOR_VERSION n`, '
                "or the version alone.",
            )
        _replace(path, text)


def _replace(path: Path, content: bytes) -> None:
    """Never through a link, which might lead back into the checkout."""
    mode = path.stat().st_mode
    path.unlink()
    path.write_bytes(content)
    path.chmod(mode)


def with_version(text: bytes, old: Version, new: Version) -> bytes | None:
    """None if the text holds no version. Other versions in it, such as an ABI's, are left."""
    found = False

    def is_ours(value: bytes) -> bool:
        try:
            return (
                Version(value.decode()).base_version == old.base_version
                or Version(value.decode()) == old
            )
        except ValueError:
            return False

    def assign(match: re.Match[bytes]) -> bytes:
        nonlocal found
        if not is_ours(match[2]):
            return match[0]
        found = True
        return match[1] + str(new).encode()

    numbers = {b"MAJOR": "major", b"MINOR": "minor", b"PATCH": "micro", b"MICRO": "micro"}

    def family(name: bytes) -> bytes:
        return re.sub(rb"MAJOR|MINOR|PATCH|MICRO|SUFFIX", b"", name).replace(b"_", b"")

    defines = _DEFINE.findall(text)
    others = {
        family(name)
        for _, name, value in defines
        for word, part in numbers.items()
        if word in name and value.isdigit() and int(value) != getattr(old, part)
    }

    def define(match: re.Match[bytes]) -> bytes:
        nonlocal found
        name, value = match[2], match[3]
        part = next((part for word, part in numbers.items() if word in name), None)
        if family(name) in others:
            return match[0]
        if part and value.isdigit():
            replacement = str(getattr(new, part))
        elif b"SUFFIX" in name and not value.isdigit():
            replacement = f'"{new.public.removeprefix(new.base_version)}"'
        elif not value.isdigit() and is_ours(value.strip(b'"')):
            replacement = f'"{new}"'
        else:
            return match[0]
        found = True
        return match[1] + replacement.encode()

    alone = text.removeprefix(b"\xef\xbb\xbf").strip()
    if len(alone) < 100 and is_ours(alone):
        return text.replace(alone, str(new).encode())
    result = _ASSIGNMENT.sub(assign, _DEFINE.sub(define, text))
    return result if found else None
