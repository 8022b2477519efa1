"""Size limits, and growth since a baseline."""

import heapq
from collections.abc import Iterator

from wheelyard.gate.facts import Sdist, Zip
from wheelyard.gate.fault import Fault, Rule
from wheelyard.gate.size import over
from wheelyard.system.units import format_size

RULES = {
    "size": Rule(
        "The file is larger than the limit.",
        "Strip or drop the largest members, or raise WY_MAX_WHEEL_SIZE.",
    ),
    "size-unpacked": Rule(
        "The members add up to more than the limit.",
        "Strip or drop the largest members, or raise WY_MAX_UNPACKED_SIZE.",
    ),
    "size-growth": Rule(
        "The file grew by more than `--max-growth`.", "Look at what grew, or allow more growth."
    ),
}
_MEMBERS_SHOWN = 5


def sdist_faults(sdist: Sdist) -> Iterator[Fault]:
    size, limit = sdist.path.stat().st_size, sdist.settings.max_wheel_size
    if limit is not None and size > limit:
        yield Fault("size", "", over(size, limit))


def zip_faults(zipped: Zip) -> Iterator[Fault]:
    archive, settings, growth = zipped.archive, zipped.settings, zipped.growth
    if (limit := settings.max_wheel_size) is not None and archive.size > limit:
        yield Fault("size", "", over(archive.size, limit) + _largest(zipped, packed=True))
    if (limit := settings.max_unpacked_size) is not None and archive.unpacked_size > limit:
        message = over(archive.unpacked_size, limit) + _largest(zipped, packed=False)
        yield Fault("size-unpacked", "", f"unpacked, {message}")
    if growth and growth.allowed is not None and growth.bytes > growth.allowed:
        yield Fault("size-growth", "", f"it may grow by {growth.allowed:,} bytes: {growth.account}")


def _largest(zipped: Zip, *, packed: bool) -> str:
    archive, binaries = zipped.archive, zipped.scan.binaries
    lines = ["", "largest members:"]
    for member in heapq.nlargest(
        _MEMBERS_SHOWN, archive.members, key=lambda m: m.compress_size if packed else m.file_size
    ):
        debug = binaries[member.filename].debug_bytes if member.filename in binaries else 0
        lines.append(
            f"  {member.filename}: {format_size(member.compress_size)} packed, "
            f"{format_size(member.file_size)} unpacked"
            + (f", of which {format_size(debug)} is debug info" if debug else "")
        )
    total = sum(elf.debug_bytes for elf in binaries.values())
    return "\n".join([*lines, f"debug info in all: {format_size(total)} unpacked"])
