"""Words for a size that is over its limit, and for growth since a baseline."""

import re
from collections import Counter

from wheelyard.system.units import format_size
from wheelyard.wheel.archive import Archive

_MEMBERS_SHOWN = 10


def over(size: int, limit: int) -> str:
    found, allowed = (f"{format_size(each)} ({each:,} bytes)" for each in (size, limit))
    return f"{found} is over the limit of {allowed}"


def growth(archive: Archive, baseline: Archive) -> str:
    before, after = _sizes(baseline), _sizes(archive)
    change = archive.size - baseline.size
    lines = [f"{'+' if change >= 0 else ''}{format_size(change)} since {baseline.path.name}"]
    for name, grown in (after - before).most_common(_MEMBERS_SHOWN):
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
