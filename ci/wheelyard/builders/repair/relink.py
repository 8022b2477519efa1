"""Points binaries at the bundled libraries and at nothing outside the wheel."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from wheelyard.builders.failures import failure
from wheelyard.builders.repair import cxx_copy, paths
from wheelyard.builders.repair.libraries import Library
from wheelyard.system.files import remove_tree
from wheelyard.system.process import Argv
from wheelyard.wheel.archive import Archive
from wheelyard.wheel.binaries.elf import Elf
from wheelyard.wheel.layout import installed_path, leaves_install
from wheelyard.workspace.workspace import Workspace

# Nothing says how far the folder of scripts is from the libraries, so the program moves to them.
_LAUNCHER = """#!python
import os, sys, sysconfig

os.execv(os.path.join(sysconfig.get_path("platlib"), {!a}), sys.argv)
"""


def relink(
    workspace: Workspace,
    archive: Archive,
    binaries: Mapping[str, Elf],
    bundled: Mapping[str, Library],
    project: str,
) -> tuple[dict[str, Path], dict[str, Path]]:
    """Returns the members that are new or changed, and the debug files."""
    names = {name: library.unique_name(bundled) for name, library in bundled.items()}
    files: dict[str, Path] = {}
    debug_files: dict[str, Path] = {}
    commands: list[Argv] = []
    for name, library in bundled.items():
        files[f"{project}.libs/{names[name]}"] = library.file
        if cxx_copy.NAME in bundled and cxx_copy.NAME in (name, *library.elf.needed):
            cxx_copy.keep_apart(library.file, is_runtime=name == cxx_copy.NAME)
        # Before patchelf, whose layout some versions of strip would break.
        commands.append(["strip", "--strip-unneeded", library.file])
        commands.append(["patchelf", "--set-soname", names[name], library.file])
        beside = ["$ORIGIN"] if names.keys() & set(library.elf.needed) else []
        commands += _patches(library.file, library.elf, names, beside, as_runpath=False)

    remove_tree(folder := workspace.folder / "binaries")
    chain = workspace.toolchain
    may_hold_paths = bool(chain.native) or any(chain.user_prefix.glob("lib*/*"))
    for number, (member, elf) in enumerate(binaries.items()):
        needs_bundled = bool(names.keys() & set(elf.needed))
        rpaths = [rpath for rpath in elf.rpaths if not leaves_install(member, rpath)]
        splits = bool(elf.debug_bytes) and workspace.settings.debug_symbols
        changes = needs_bundled or splits or len(rpaths) != len(elf.rpaths)
        if not changes and not may_hold_paths:
            continue
        copy = _extract(archive, member, folder / str(number))
        if not paths.scrub(copy, chain) and not changes:
            continue
        if needs_bundled and (script := re.fullmatch(r"[^/]+\.data/scripts/(.+)", member)):
            moved = f"{project}.scripts/{script[1]}"
            files[member] = workspace.write(
                copy.with_name("launcher.py"), _LAUNCHER.format(moved).encode()
            )
            member, rpaths = moved, []
        if needs_bundled:
            way = posixpath.relpath(
                f"/{project}.libs", f"/{posixpath.dirname(installed_path(member))}"
            )
            rpaths.append(f"$ORIGIN/{way}")
        if cxx_copy.NAME in bundled and cxx_copy.NAME in elf.needed:
            cxx_copy.keep_apart(copy, is_runtime=False)
        if splits:
            debug = debug_files[member] = copy.with_name(f"{copy.name}.debug")
            commands.append(["objcopy", "--only-keep-debug", copy, debug])
            commands.append(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", copy])
        commands += _patches(
            copy, elf, names, rpaths, as_runpath=elf.uses_runpath and not needs_bundled
        )
        files[member] = copy
    _run_all(workspace, commands)
    return {member: workspace.produced(file) for member, file in files.items()}, debug_files


def _extract(archive: Archive, member: str, folder: Path) -> Path:
    folder.mkdir(parents=True)
    with (copy := folder / Path(member).name).open("xb") as stream:
        stream.writelines(archive.chunks(archive.by_name[member]))
    copy.chmod(0o755)
    return copy


def _patches(
    file: Path, elf: Elf, names: Mapping[str, str], rpaths: Sequence[str], *, as_runpath: bool
) -> Iterator[Argv]:
    if renamed := [name for name in elf.needed if name in names]:
        pairs = (word for name in renamed for word in ("--replace-needed", name, names[name]))
        yield ["patchelf", *pairs, file]
    if tuple(rpaths) == elf.rpaths and as_runpath == elf.uses_runpath:
        return
    if elf.rpaths:
        yield ["patchelf", "--remove-rpath", file]
    if rpaths:
        style = [] if as_runpath else ["--force-rpath"]
        yield ["patchelf", *style, "--set-rpath", ":".join(dict.fromkeys(rpaths)), file]


def _run_all(workspace: Workspace, commands: Sequence[Argv]) -> None:
    """As one script, since each command in a container costs a call to its engine."""
    if not commands:
        return
    text = "".join(f"{shlex.join(map(str, argv))}\n" for argv in commands)
    script = workspace.write(workspace.folder / "relink.sh", text.encode(errors="surrogateescape"))
    if not (done := workspace.run(workspace.command(["bash", "-ex", script]))).ok:
        raise failure("repairing the binaries", done, workspace)
