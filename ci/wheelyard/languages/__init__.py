"""Languages. Each file is one, with a function `contribution(toolchain, options)`.

One that not every build has also says whether a project `uses` it, and which `components` it needs.
"""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from wheelyard.config.settings import Settings
from wheelyard.config.values import LANGUAGES
from wheelyard.errors import UsageError
from wheelyard.system.discovery import modules_in
from wheelyard.targets.cpus import Cpu
from wheelyard.targets.platform import Platform
from wheelyard.toolchain.component import Component, Role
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
    kept: Path = Path()
    """A folder for downloads that are worth keeping between runs."""
    compiled: Path = Path()
    """The compiler cache's folder."""


@dataclass(frozen=True)
class Wish:
    """What a language's components depend on."""

    settings: Settings
    project: Path
    platform: Platform
    host: Cpu


class Unsupported(UsageError):
    """There is no compiler for this language and platform."""


def components(wish: Wish) -> dict[Role, Component]:
    """A language that was only guessed at may be one that the project can do without."""
    asked = wish.settings.languages
    found: dict[Role, Component] = {}
    for name in LANGUAGES:
        language = import_module(f"{__name__}.{name}")
        try:
            if name in asked or ("auto" in asked and language.uses(wish)):
                found |= language.components(wish)
        except Unsupported:
            if name in asked:
                raise
    if wish.settings.compiler == "clang":
        found |= import_module(f"{__name__}.clang").components(wish)
    return found


def shipped(platform: Platform, host: Cpu) -> list[Component]:
    """Those that have locks in the package, where the channel has them."""
    every = (
        each.shipped(platform, host) for each in modules_in(__name__) if hasattr(each, "shipped")
    )
    return [component for components in every for component in components]


def contribution(toolchain: Toolchain, options: Options) -> Contribution:
    total = Contribution()
    for language in modules_in(__name__):
        total |= language.contribution(toolchain, options)
    return total
