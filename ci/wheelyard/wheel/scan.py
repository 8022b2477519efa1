"""One pass over a wheel's members: their hashes, and what each binary needs."""

import hashlib
import os
import re
import tempfile
import zipfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain

from wheelyard.system import process
from wheelyard.wheel import text
from wheelyard.wheel.archive import MAX_TEXT_BYTES, Archive, BadArchive, is_folder, is_readable
from wheelyard.wheel.binaries import elf
from wheelyard.wheel.metadata import encode_digest
from wheelyard.wheel.text import TextFilter

_MAX_THREADS = 4
_SPOOL_IN_MEMORY = 8 * 2**20
_WORTH_A_THREAD = 2**18
_EXTENSION_MODULE = re.compile(r"\.((cpython-\w+|pypy\d+-pp\d+)-\w+-linux-\w+|abi3t?)\.so$")


@dataclass
class Scan:
    binaries: dict[str, elf.Elf] = field(default_factory=dict)
    bad_binaries: dict[str, str] = field(default_factory=dict)
    damaged: dict[str, str] = field(default_factory=dict)
    wrong_hashes: list[str] = field(default_factory=list)
    texts: dict[str, bytes] = field(default_factory=dict)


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
    else:
        if _EXTENSION_MODULE.search(name):
            found.bad_binaries[name] = "it is named as an extension module, but is no ELF file"
        is_text, start = keep and text.is_text(first), bytearray()
        for chunk in chain([first], chunks):
            digest.update(chunk)
            if is_text and len(start) < MAX_TEXT_BYTES:
                start += chunk
        if keep and is_text and keep(name, content := text.as_utf8(bytes(start))):
            found.texts[name] = content
    if recorded and encode_digest(algorithm, digest.digest()) != recorded.rstrip("="):
        found.wrong_hashes.append(name)
