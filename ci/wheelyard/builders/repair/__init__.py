"""Makes a freshly built wheel fit for every machine of its platform."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelyard.builders.repair import bills, libraries, notices
from wheelyard.builders.repair.relink import relink
from wheelyard.errors import WorkError
from wheelyard.wheel.archive import Archive
from wheelyard.wheel.binaries.elf import Elf
from wheelyard.wheel.metadata import dist_info_of
from wheelyard.wheel.name import WheelName
from wheelyard.wheel.policy import Policy, policy_for
from wheelyard.wheel.scan import scan
from wheelyard.workspace.workspace import Workspace


@dataclass(frozen=True)
class Repaired:
    """The stamp applies `replacements` and `tag`, so that the wheel is written only once more."""

    wheel: Path
    tag: str
    replacements: Mapping[str, Path]
    debug_files: Mapping[str, Path]


def repair(workspace: Workspace, wheel: Path) -> Repaired:
    platform = workspace.toolchain.platform
    policy = policy_for(platform)
    try:
        name = WheelName.parse(wheel.name)
    except ValueError as error:
        raise WorkError(f"the build made a file that is not named as a wheel: {error}") from None
    with Archive(wheel) as archive:
        binaries = _own_binaries(name, scan(archive, {}).binaries, policy)
        bundled = libraries.gather(workspace, binaries, policy)
        files, debug_files = relink(workspace, archive, binaries, bundled, name.project)
        files |= bills.without_work_folder(workspace, archive)
        if bundled:
            files |= notices.write(workspace, bundled.values(), name.project, dist_info_of(archive))
    tag = f"{name.python}-{name.abi}-{policy.platform.with_aliases}"
    return Repaired(wheel, tag, files, debug_files)


def _own_binaries(name: WheelName, binaries: Mapping[str, Elf], policy: Policy) -> dict[str, Elf]:
    own = policy.own(binaries)
    if own and name.is_pure:
        raise WorkError(
            f"{name} is tagged as pure Python, but holds {next(iter(own))}",
            "Declare the extension to the backend, so that it tags the wheel for its platform.",
        )
    if own:
        return own
    if foreign := next((member for member, elf in binaries.items() if elf.loadable), None):
        raise WorkError(
            f"{foreign} was compiled for {binaries[foreign].arch}, not for {policy.name}",
            "Make the build use $CC and $CXX, and keep earlier build products out of the source.",
        )
    raise WorkError(
        f"{name} is pure Python: it holds no compiled code",
        "If the extension is optional, the log shows why it was left out. A project with no "
        "extension is built with --platform any, or `platform: any` in wheelyard.yaml.",
    )
