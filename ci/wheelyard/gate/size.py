"""Size limits, and growth since a baseline."""

import heapq
import re
from collections import Counter
from collections.abc import Iterator, Mapping

from wheelyard.gate.rules import Fault
from wheelyard.system.units import format_size
from wheelyard.wheel.archive import Archive
from wheelyard.wheel.binaries.elf import Elf

_MEMBERS_SHOWN = 5


def over(size: int, limit: int) -> str:
    found, allowed = (f"{format_size(each)} ({each:,} bytes)" for each in (size, limit))
    return f"{found} is over the limit of {allowed}"


def size_faults(
    archive: Archive, binaries: Mapping[str, Elf], limit: int | None, unpacked_limit: int | None
) -> Iterator[Fault]:
    if limit is not None and archive.size > limit:
        yield Fault("size", "", over(archive.size, limit) + _largest(archive, binaries, True))
    if unpacked_limit is not None and archive.unpacked_size > unpacked_limit:
        message = over(archive.unpacked_size, unpacked_limit) + _largest(archive, binaries, False)
        yield Fault("size-unpacked", "", f"unpacked, {message}")


def _largest(archive: Archive, binaries: Mapping[str, Elf], packed: bool) -> str:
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


def growth(archive: Archive, baseline: Archive) -> str:
    before, after = _sizes(baseline), _sizes(archive)
    change = archive.size - baseline.size
    lines = [f"{'+' * (change >= 0)}{format_size(change)} since {baseline.path.name}"]
    for name, grown in (after - before).most_common(2 * _MEMBERS_SHOWN):
        lines.append(f"  +{format_size(grown)} {name}{'' if name in before else ' (new)'}")
    return "\n".join(lines)


def _sizes(archive: Archive) -> Counter[str]:
    """Without the parts of names that change from one version or Python to the next."""
    sizes: Counter[str] = Counter()
    for member in archive.members:
        name = re.sub(r"^[^/]+(?=\.(dist-info|data)/)", "*", member.filename)
        name = re.sub(r"-[0-9a-f]{8}(?=\.)|\.cpython-[^./]+", "", name)
        sizes[name] += member.compress_size
    return sizes
