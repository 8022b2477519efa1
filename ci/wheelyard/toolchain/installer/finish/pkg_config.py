"""Makes a prefix's pkg-config modules usable without those that only static linking needs.

conda-forge keeps many libraries' modules in a package apart from the library itself, and
pkg-config refuses to say anything of a module unless it finds all that the module names.
"""

import re
from pathlib import Path

from . import rewrite

_REQUIREMENT = re.compile(rb"([^\s,<>=!]+)(?:\s*[<>=!]+\s*[^\s,]+)?")


def finish(prefix: Path) -> None:
    modules = [*prefix.glob("lib/pkgconfig/*.pc"), *prefix.glob("share/pkgconfig/*.pc")]
    present = {module.stem.encode() for module in modules}

    def those_present(line: re.Match[bytes]) -> bytes:
        kept = (found[0] for found in _REQUIREMENT.finditer(line[1]) if found[1] in present)
        return b"Requires.private: " + b", ".join(kept)

    for module in (each for each in modules if not each.is_symlink()):
        rewrite(module, re.sub(rb"(?m)^Requires\.private:(.*)", those_present, module.read_bytes()))
