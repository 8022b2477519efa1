"""Build systems' views of the target. Each file is one, with `contribution(toolchain, names)`."""

from collections.abc import Collection

from wheelyard.system.discovery import modules_in
from wheelyard.toolchain.contribution import Contribution
from wheelyard.toolchain.layout import Toolchain


def contribution(toolchain: Toolchain, requirements: Collection[str] = ()) -> Contribution:
    """`requirements` holds the normalised names of the build requirements."""
    total = Contribution()
    for backend in modules_in(__name__):
        total |= backend.contribution(toolchain, requirements)
    return total
