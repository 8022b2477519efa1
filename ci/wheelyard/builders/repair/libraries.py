"""Finds the libraries that a wheel needs and that not every machine of its platform has."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelyard.builders.failures import failure
from wheelyard.builders.repair import cxx_copy, paths
from wheelyard.errors import WorkError
from wheelyard.system.files import remove_tree, sha256_of, short_hash
from wheelyard.system.process import Argv
from wheelyard.wheel.binaries.elf import BadElf, Elf, read_elf
from wheelyard.wheel.policy import Policy, is_excluded
from wheelyard.workspace.workspace import Workspace

_FINDER = Path(__file__).with_name("find_library.sh")
_COMPILERS_OWN = (cxx_copy.NAME, "libgcc_s.so.1", "libatomic.so.1")


@dataclass(frozen=True)
class Library:
    name: str
    """As binaries ask for it."""
    file: Path
    """A copy, with no path into the builder."""
    elf: Elf
    origin: Path
    """A folder with about.json and licenses/, if it came from a package."""
    found_in: str
    sha256: str

    def unique_name(self, others: Mapping[str, "Library"]) -> str:
        """No other wheel's library of this name, nor the system's, can be taken for it."""
        below = sorted(each.sha256 for each in _closure(self, others))
        stem, dot, rest = self.name.partition(".so")
        return f"{stem}-{short_hash(*below)[:8]}{dot}{rest}"


def gather(workspace: Workspace, binaries: Mapping[str, Elf], policy: Policy) -> dict[str, Library]:
    inside = {Path(member).name for member in binaries} | {e.soname for e in binaries.values()}
    found: dict[str, Library] = {}
    waiting = [(member, elf, "") for member, elf in binaries.items()]
    for user, elf, folder in waiting:
        for name in _wanted(elf, policy, workspace.toolchain.library_folders):
            is_supplied = name in inside or is_excluded(name, workspace.settings.exclude_libraries)
            if name in found or is_supplied:
                continue
            rpaths = (each.replace("${ORIGIN}", "$ORIGIN") for each in elf.rpaths)
            if library := _fetch(
                workspace, name, [r.replace("$ORIGIN", folder or "/-") for r in rpaths]
            ):
                found[name] = library
                waiting.append((name, library.elf, library.found_in))
            else:
                raise WorkError(
                    f"cannot bundle a library: {user} needs {name}",
                    "Add its package to WY_NATIVE_PACKAGES, or the library to "
                    "WY_EXCLUDE_LIBRARIES if users have it.",
                )
    return found


def _wanted(elf: Elf, policy: Policy, folders: Sequence[Path]) -> Iterator[str]:
    """What the system lacks, and the build's own copy of what may be too old there."""
    outgrown = {need.library for need in policy.too_new(elf)}
    outgrown |= {name for name, banned in policy.forbidden.items() if elf.imports & set(banned)}
    for name in elf.needed:
        is_at_hand = name in _COMPILERS_OWN or any((each / name).is_file() for each in folders)
        if not policy.provides(name) or (name in outgrown and is_at_hand):
            yield name


def _fetch(workspace: Workspace, name: str, rpaths: Iterable[str]) -> Library | None:
    chain = workspace.toolchain
    remove_tree(folder := workspace.folder / f"library-{short_hash(name)}")
    search_system = "" if chain.compiler.sysroot else "1"
    machine = chain.platform.cpu.elf_machine_bytes.hex(" ")
    folders: Argv = (*rpaths, *chain.library_folders, *chain.compiler.runtime)
    argv: Argv = (
        "bash",
        "-O",
        "extglob",
        workspace.script(_FINDER),
        name,
        machine,
        folder,
        search_system,
    )
    if not (done := workspace.run(workspace.command([*argv, *folders], capture=True))).ok:
        raise failure(f"looking for {name}", done, workspace)
    if not done.text:
        return None
    file = workspace.produced(folder / "library")
    paths.scrub(file, chain)
    try:
        with file.open("rb") as stream:
            elf = read_elf(stream)
    except BadElf as error:
        raise WorkError(f"cannot bundle {done.text}/{name}: {error}", "Build it again.") from None
    return Library(
        name, file, elf, workspace.produced(folder / "origin"), done.text, sha256_of(file)
    )


def _closure(library: Library, others: Mapping[str, Library]) -> list[Library]:
    reached = [library]
    for each in reached:
        reached += [others[n] for n in each.elf.needed if n in others and others[n] not in reached]
    return reached
