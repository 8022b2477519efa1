"""Languages. Each file is one, with a function `contribution(toolchain, options)`."""

from dataclasses import dataclass
from pathlib import Path

from wheelyard.system.discovery import modules_in
from wheelyard.toolchain.contribution import Contribution
from wheelyard.toolchain.layout import Toolchain


@dataclass(frozen=True)
class Options:
    jobs: int
    shared: Path
    """The run's folder of locks and job slots."""
    debug_symbols: bool = False
    for_this_cpu: bool = False
    """Whether flags such as -march=native are obeyed."""


def contribution(toolchain: Toolchain, options: Options) -> Contribution:
    total = Contribution()
    for language in modules_in(__name__):
        total |= language.contribution(toolchain, options)
    return total
