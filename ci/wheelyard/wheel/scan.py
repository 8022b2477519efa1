"""One pass over a wheel's members: their hashes, and what each binary needs."""

import hashlib
import os
import re
import tempfile
import zipfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import IO

from wheelyard.system import process
from wheelyard.wheel import layout, text
from wheelyard.wheel.archive import MAX_TEXT_BYTES, Archive, BadArchive, is_folder, is_readable
from wheelyard.wheel.binaries import elf, macho, pe
from wheelyard.wheel.metadata import encode_digest
from wheelyard.wheel.text import TextFilter

_MAX_THREADS = 4
_NO_BINARY = "it is named as an extension module, but is no binary"
_SPOOL_IN_MEMORY = 8 * 2**20
_WORTH_A_THREAD = 2**18
_EXTENSION_MODULE = re.compile(r"\.((cpython-\w+|pypy\d+-pp\d+)-\w+-linux-\w+|abi3t?)\.so$")
_OTHER_SYSTEMS_MODULE = re.compile(r"\.[\w-]+-(darwin\.so|win\w+\.pyd)$")


@dataclass
class Scan:
    binaries: dict[str, elf.Elf] = field(default_factory=dict)
    machos: dict[str, dict[str, macho.Slice]] = field(default_factory=dict)
    pes: dict[str, pe.Pe] = field(default_factory=dict)
    bad_binaries: dict[str, str] = field(default_factory=dict)
    bad_others: dict[str, str] = field(default_factory=dict)
    """Like `bad_binaries`, for what would be Mach-O or PE."""
    damaged: dict[str, str] = field(default_factory=dict)
    wrong_hashes: list[str] = field(default_factory=list)
    texts: dict[str, bytes] = field(default_factory=dict)

    @cached_property
    def every_binary(self) -> dict[str, tuple[str, str]]:
        """Of any format: what it is for, and its dotted name if it is an extension module."""
        found = {
            member: (f"Linux on {each.arch}", layout.module_name(member, each))
            for member, each in self.binaries.items()
            if each.loadable
        }
        for member, slices in self.machos.items():
            machines = " and ".join(f"{each.system} on {each.cpu}" for each in slices.values())
            inits = {name for each in slices.values() for name in each.module_inits}
            found[member] = machines, layout.module_with_inits(member, inits)
        for member, image in self.pes.items():
            found[member] = image.cpu, layout.module_with_inits(member, image.module_inits, ".pyd")
        return found


def scan(archive: Archive, hashes: Mapping[str, str], keep: TextFilter | None = None) -> Scan:
    """`hashes` holds RECORD's `algorithm=digest` for the members that are to be verified.

    `keep` chooses the text members whose content the result holds.
    """
    found = Scan()
    members = [m for m in archive.members if is_readable(m) and not is_folder(m)]
    large = sorted(
        (m for m in members if m.file_size >= _WORTH_A_THREAD), key=lambda m: -m.file_size
    )

    def visit(member: zipfile.ZipInfo) -> None:
        process.pause(0)
        try:
            _scan_member(archive, member, hashes.get(member.filename), keep, found)
        except BadArchive as error:
            found.damaged[member.filename] = error.problem

    # Inflating and hashing release the GIL, but small members are mostly Python's own work.
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), _MAX_THREADS)) as pool:
        in_threads = pool.map(visit, large)
        for member in members:
            if member.file_size < _WORTH_A_THREAD:
                visit(member)
        list(in_threads)
    found.binaries = dict(sorted(found.binaries.items()))
    found.machos, found.pes = dict(sorted(found.machos.items())), dict(sorted(found.pes.items()))
    found.texts = dict(sorted(found.texts.items()))
    return found


def _scan_member(
    archive: Archive,
    member: zipfile.ZipInfo,
    recorded: str | None,
    keep: TextFilter | None,
    found: Scan,
) -> None:
    name = member.filename
    algorithm = (recorded or "sha256").partition("=")[0]
    digest = hashlib.new(algorithm)
    chunks = archive.chunks(member)
    first = next(chunks, b"")
    if first.startswith(elf.MAGIC):
        with tempfile.SpooledTemporaryFile(_SPOOL_IN_MEMORY) as spool:
            for chunk in chain([first], chunks):
                digest.update(chunk)
                spool.write(chunk)
            try:
                found.binaries[name] = elf.read_elf(spool)  # type: ignore[arg-type]
            except elf.BadElf as error:
                found.bad_binaries[name] = str(error)
    elif pe.is_pe(name, first) or (macho.is_macho(first) and not name.endswith(".a")):
        with tempfile.NamedTemporaryFile() as file:
            for chunk in chain([first], chunks):
                digest.update(chunk)
                file.write(chunk)
            file.flush()
            _read_other_systems(name, first, file, found)
    else:
        if _EXTENSION_MODULE.search(name):
            found.bad_binaries[name] = _NO_BINARY
        elif _OTHER_SYSTEMS_MODULE.search(name):
            found.bad_others[name] = _NO_BINARY
        is_text, start = keep and text.is_text(first), bytearray()
        for chunk in chain([first], chunks):
            digest.update(chunk)
            if is_text and len(start) < MAX_TEXT_BYTES:
                start += chunk
        if keep and is_text and keep(name, content := text.as_utf8(bytes(start))):
            found.texts[name] = content
    if recorded and encode_digest(algorithm, digest.digest()) != recorded.rstrip("="):
        found.wrong_hashes.append(name)


def _read_other_systems(name: str, start: bytes, file: IO[bytes], found: Scan) -> None:
    try:
        if not macho.is_macho(start):
            if not (image := pe.read_pe(file)).is_portable or image.module_inits:
                found.pes[name] = image
        elif slices := macho.read_macho(file):
            found.machos[name] = slices
    except (macho.BadMachO, pe.BadPe) as error:
        found.bad_others[name] = str(error)
