"""Which caches a target may use."""

from dataclasses import dataclass, replace
from pathlib import Path

from wheelyard.config.settings import CompilerCacheSettings, Settings
from wheelyard.system import terminal
from wheelyard.targets.target import DEFAULT_PLATFORM
from wheelyard.toolchain import ccache
from wheelyard.workspace.machine import Machine
from wheelyard.workspace.needs import platform_of


@dataclass(frozen=True)
class Caches:
    compiler: CompilerCacheSettings
    uv: Path
    uv_for_build: Path
    languages: Path
    """What cargo and Bazel download."""
    environments: Path | None
    """Packed venvs. No command of a project's is given this path."""


def caches_for(machine: Machine, settings: Settings) -> Caches:
    if settings.release:
        # A release uses nothing that another job or project could have written.
        own = replace(
            settings, compiler_cache_dir=machine.shared / "ccache", shared_cache_mode="off"
        )
        return Caches(own, *_uv_caches(machine.shared, settings), machine.shared / "kept", None)
    url = settings.shared_cache_url
    # A container may reach names that the host cannot.
    must_answer = url and settings.shared_cache_mode != "off" and settings.runner == "host"
    if must_answer and not machine.once(url, lambda: _answers(url)):
        settings = replace(settings, shared_cache_mode="off")
    folder = settings.cache_dir / ("host" if settings.runner == "host" else "containers")
    return Caches(settings, *_uv_caches(folder, settings), folder / "kept", folder / "envs")


def _uv_caches(folder: Path, settings: Settings) -> tuple[Path, Path]:
    """uv takes a wheel that it built for one C library as fit for any other."""
    family = platform_of(settings).family
    return folder / ("uv" if family == DEFAULT_PLATFORM else f"uv-{family}"), folder / "uv"


def _answers(url: str) -> bool:
    if not (reachable := ccache.is_reachable(url)):
        terminal.warn(f"the shared cache at {url} does not answer; building without it")
    return reachable
