"""Gives a wheel another version, name or tags without compressing it again."""

import csv
import io
import re
import stat
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from wheelyard.errors import UsageError
from wheelyard.system.files import replacing
from wheelyard.wheel import dirty_mark, metadata
from wheelyard.wheel.archive import CHUNK, Archive, BadArchive, is_folder, is_readable
from wheelyard.wheel.moves import Move, follow
from wheelyard.wheel.name import WheelName, escaped
from wheelyard.wheel.writer import Attributes, Content, ZipWriter

_TAG = re.compile(r"([a-z]\w*(\.[a-z]\w*)*-\w+(\.\w+)*-)?\w+(\.\w+)*", re.ASCII)


@dataclass(frozen=True)
class Stamp:
    """What to change. Empty fields keep what the wheel has."""

    name: str = ""
    version: str = ""
    build: str = ""
    tag: str = ""
    epoch: int | None = None
    """Sorts the members and gives them this time and normal modes."""
    replacements: Mapping[str, Path] = field(default_factory=dict)
    """New content by member name. A name that the wheel lacks is added."""
    dirty: bool = False
    """Adds the dirty mark. No stamp takes it away."""
    siblings: Sequence[Move] = ()
    """The other packages of the release, which its requirements follow."""

    def applied_to(self, old: WheelName) -> WheelName:
        python, abi, platform = (self.tag or old.tag).split("-")
        project = escaped(self.name or old.project)
        version = self.version or old.version
        return WheelName(project, version, self.build or old.build, python, abi, platform)


def name_of(wheel: Path) -> WheelName:
    try:
        return WheelName.parse(wheel.name)
    except ValueError:
        raise UsageError(
            f"{wheel} is not named as a wheel", "Expected name-version-python-abi-platform.whl."
        ) from None


def stamp(wheel: Path, folder: Path, change: Stamp) -> Path:
    new = change.applied_to(name_of(wheel))
    result = folder / str(new)
    if result.exists() and result.samefile(wheel):
        raise UsageError(f"the result would replace {wheel}", "Choose another output folder.")
    with Archive(wheel) as archive, replacing(result) as scratch, scratch.open("wb") as stream:
        _Rewrite(archive, new, change, ZipWriter(stream)).run()
    return result


class _Rewrite:
    def __init__(self, archive: Archive, new: WheelName, change: Stamp, writer: ZipWriter) -> None:
        self._archive, self._new, self._change, self._writer = archive, new, change, writer
        self._old_info = metadata.dist_info_of(archive)
        self._record = io.StringIO()
        self._rows = csv.writer(self._record, lineterminator="\n")

    def run(self) -> None:
        archive, info = self._archive, self._old_info
        if len(archive.by_name) != len(archive.members):
            raise BadArchive(archive.path, "two of its members have the same name")
        # Recorded hashes are carried over, not computed: the gate must still see a damaged member.
        recorded = {row[0]: (row[1], row[2]) for row in metadata.record_rows(archive, info)}
        edited = {
            f"{info}/METADATA": _edit_metadata(archive.read(f"{info}/METADATA"), self._change),
            f"{info}/WHEEL": _edit_wheel_file(
                archive.read(f"{info}/WHEEL"), self._new, self._change
            ),
        }
        for member in self._ordered():
            name = self._renamed(member.filename)
            if (data := edited.get(member.filename)) is not None:
                self._writer.add(name, self._attributes(member), len(data), [data])
                self._rows.writerow((name, metadata.record_hash([data]), len(data)))
            elif path := self._change.replacements.get(member.filename):
                size = path.stat().st_size
                self._writer.add(name, self._attributes(member), size, read_chunks(path))
                self._rows.writerow((name, metadata.record_hash(read_chunks(path)), size))
            else:
                self._copy(member, name, recorded.get(member.filename))
        for lost in sorted(
            recorded.keys() - archive.by_name.keys() - self._change.replacements.keys()
        ):
            if not lost.endswith(("/", *metadata.SIGNATURES)):
                self._rows.writerow((self._renamed(lost), *recorded[lost]))
        record = archive.by_name[f"{info}/RECORD"]
        self._rows.writerow((self._renamed(record.filename), "", ""))
        data = self._record.getvalue().encode()
        self._writer.add(
            self._renamed(record.filename), self._attributes(record), len(data), [data]
        )
        self._writer.finish()

    def _copy(self, member: zipfile.ZipInfo, name: str, row: tuple[str, str] | None) -> None:
        if not is_readable(member):
            raise BadArchive(self._archive.path, f"{name} is neither stored nor deflated")
        content = Content(member.compress_type, member.CRC, member.compress_size, member.file_size)
        self._writer.copy(name, self._attributes(member), content, self._archive.compressed(member))
        if row and not is_folder(member):
            self._rows.writerow((name, *row))

    def _ordered(self) -> list[zipfile.ZipInfo]:
        dropped = {f"{self._old_info}/{name}" for name in ("RECORD", *metadata.SIGNATURES)}
        members = [member for member in self._archive.members if member.filename not in dropped]
        added = sorted(self._change.replacements.keys() - self._archive.by_name.keys())
        members += [_new_member(name, self._change.replacements[name]) for name in added]
        if self._change.epoch is not None:
            members = sorted((m for m in members if not is_folder(m)), key=lambda m: m.filename)
        return sorted(members, key=lambda m: m.filename.startswith(f"{self._old_info}/"))

    def _attributes(self, member: zipfile.ZipInfo) -> Attributes:
        if self._change.epoch is None:
            return Attributes.of(member)
        return Attributes.normal(self._change.epoch, bool(member.external_attr >> 16 & 0o100))

    def _renamed(self, name: str) -> str:
        top, slash, rest = name.partition("/")
        stem, _, kind = top.rpartition(".")
        old_stem = self._old_info.removesuffix(".dist-info")
        if slash and kind in ("dist-info", "data") and escaped(stem) == escaped(old_stem):
            return f"{self._new.project}-{self._new.version}.{kind}/{rest}"
        return name


def _new_member(name: str, content: Path) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name)
    mode = 0o755 if content.stat().st_mode & 0o100 else 0o644
    member.external_attr = (stat.S_IFREG | mode) << 16
    return member


def read_chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as stream:
        while chunk := stream.read(CHUNK):
            yield chunk


def _edit_metadata(data: bytes, change: Stamp) -> bytes:
    old_name = "".join(metadata.header_values(data, "Name")[:1])

    def edit(key: bytes, value: bytes) -> bytes:
        if key == b"name":
            return change.name.encode() or value
        if key == b"version":
            return change.version.encode() or value
        return _edit_requirement(value, old_name, change) if key == b"requires-dist" else value

    return metadata.edit_headers(data, edit)


def _edit_requirement(value: bytes, old_name: str, change: Stamp) -> bytes:
    try:
        requirement = Requirement(re.sub(r"\r?\n", "", value.decode()))
    except (InvalidRequirement, UnicodeDecodeError):
        return value
    if canonicalize_name(requirement.name) != canonicalize_name(old_name):
        moved = follow(text := str(requirement), change.siblings)
        return value if moved == text else moved.encode()
    if not (change.name or change.version):
        return value
    requirement.name = change.name or requirement.name
    if requirement.specifier and change.version:
        requirement.specifier = SpecifierSet(f"=={change.version}")
    return str(requirement).encode()


def _edit_wheel_file(data: bytes, new: WheelName, change: Stamp) -> bytes:
    lines = [f"Tag: {tag}" for tag in sorted(map(str, new.tags))]
    lines += [f"Build: {new.build}"] if new.build else []
    if change.dirty and not metadata.header_values(data, dirty_mark.WHEEL_HEADER):
        lines.append(dirty_mark.WHEEL_LINE)
    return metadata.edit_headers(
        data,
        lambda key, value: None if key in (b"tag", b"build") else value,
        map(str.encode, lines),
    )


def for_tags(change: Stamp, wheel: Path, tags: tuple[str, ...]) -> list[Stamp]:
    """One stamp for each tag, which is a whole `python-abi-platform` or only a platform."""
    old = name_of(wheel)
    if len(tags) > 1 and not old.is_pure:
        raise UsageError(
            f"{wheel.name} is not a pure wheel, so it cannot serve several tags",
            "Give one --tag. It may be a dotted set.",
        )
    stamps = []
    for tag in dict.fromkeys(tags):
        if not _TAG.fullmatch(tag):
            raise UsageError(f"{tag!r} is not a tag", "Expected py3-none-win_amd64, or win_amd64.")
        stamps.append(replace(change, tag=tag if "-" in tag else f"{old.python}-{old.abi}-{tag}"))
    return stamps or [change]
