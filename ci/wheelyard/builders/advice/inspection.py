"""What a workspace can tell an advisor."""

from wheelyard.builders.advice import Advisor
from wheelyard.builders.advice.sources import Sources
from wheelyard.builders.backends.config_programs import MISSES
from wheelyard.workspace import native
from wheelyard.workspace.workspace import Workspace

_MOST_BYTES = 2**20


def advisor_for(workspace: Workspace, sources: Sources) -> Advisor:
    platform = workspace.toolchain.platform
    locked = workspace.components.get("native")
    installed = {package.name for package in locked.lock.packages} if locked else set()
    installed.update(map(native.name_of, workspace.settings.build_tools))
    system = workspace.toolchain.system
    return Advisor(platform, sources, installed, native.has_packages(platform), system)


def pkg_config_misses(workspace: Workspace) -> str:
    path = workspace.folder / MISSES
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open(encoding="utf-8", errors="replace") as stream:
        return stream.read(_MOST_BYTES)
