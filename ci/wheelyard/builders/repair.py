"""Makes a freshly built wheel a manylinux one."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelyard.builders.failures import failure
from wheelyard.errors import WorkError
from wheelyard.gate import binaries as binary_rules
from wheelyard.gate import rules
from wheelyard.system.files import write_script
from wheelyard.system.process import Argv
from wheelyard.wheel import policy as policies
from wheelyard.wheel.archive import Archive
from wheelyard.wheel.binaries.elf import Elf
from wheelyard.wheel.name import LinuxPlatform, WheelName
from wheelyard.wheel.scan import scan
from wheelyard.workspace import requirements
from wheelyard.workspace.packed_venvs import venv_with
from wheelyard.workspace.workspace import Workspace


@dataclass(frozen=True)
class Repaired:
    """The stamp applies `replacements` and `tag`, so that the wheel is written only once more."""

    wheel: Path
    tag: str
    replacements: Mapping[str, Path]
    debug_files: Mapping[str, Path]


def repair(workspace: Workspace, wheel: Path) -> Repaired:
    settings = workspace.settings
    platform = LinuxPlatform("manylinux", settings.manylinux, settings.arch)
    policy = policies.policy_for(platform.libc_version, platform.arch)
    assert policy
    try:
        name = WheelName.parse(wheel.name)
    except ValueError as error:
        raise WorkError(f"the build made a file that is not named as a wheel: {error}") from None
    binaries = _binaries(wheel, settings.arch)
    _require_native(name, binaries, wheel, settings.arch)
    faults = binary_rules.policy_faults(binaries, policy)
    if broken := rules.errors(rules.judge(wheel.name, faults, settings.waive)):
        raise WorkError(f"the wheel breaks the {policy.name} policy:\n{rules.describe(broken)}")
    # With nothing to bundle, auditwheel would only unpack and compress the wheel again.
    if missing := list(policies.missing_libraries(binaries, policy, settings.exclude_libraries)):
        wheel = _bundle(workspace, wheel, missing)
        binaries = _binaries(wheel, settings.arch)
    replacements, debug_files = _clean_binaries(workspace, wheel, binaries)
    tag = f"{name.python}-{name.abi}-{platform.with_aliases}"
    return Repaired(wheel, tag, replacements, debug_files)


def _binaries(wheel: Path, arch: str) -> dict[str, Elf]:
    with Archive(wheel) as archive:
        return binary_rules.native_binaries(scan(archive, {}).binaries, arch)


def _require_native(name: WheelName, binaries: Mapping[str, Elf], wheel: Path, arch: str) -> None:
    if binaries and not name.is_pure:
        return
    if binaries:
        raise WorkError(
            f"{wheel.name} is tagged as pure Python, but holds {next(iter(binaries))}",
            "Declare the extension to the backend, so that it tags the wheel for its platform.",
        )
    with Archive(wheel) as archive:
        foreign = [(m, elf.arch) for m, elf in scan(archive, {}).binaries.items() if elf.loadable]
    if foreign:
        raise WorkError(
            f"{foreign[0][0]} was compiled for {foreign[0][1]}, not for {arch}",
            "Make the build use $CC and $CXX, and keep earlier build products out of the source.",
        )
    raise WorkError(
        f"{wheel.name} is pure Python: it holds no compiled code",
        "If the extension is optional, the log shows why it was left out. A project with no "
        "extension needs no manylinux build: use `python -m build`, then `wheelyard publish`.",
    )


def _bundle(workspace: Workspace, wheel: Path, missing: list[tuple[str, str]]) -> Path:
    from importlib.metadata import version

    chain, folder = workspace.toolchain, workspace.folder / "repaired"
    # On the toolchain's Python, so that every runner compresses to the same bytes.
    wanted = [f"auditwheel=={version('auditwheel')}"]
    venv = venv_with(
        workspace,
        workspace.folder / "repair-venv",
        requirements.resolve(workspace, "repair", wanted),
    ).folder
    argv: list[str | Path] = [
        "auditwheel",
        "repair",
        "--no-update-tags",
        "--wheel-dir",
        folder,
        wheel,
    ]
    argv += [f"--exclude={pattern}" for pattern in workspace.settings.exclude_libraries]
    search = ":".join(map(str, chain.library_folders))
    script = workspace.folder / "repair.sh"
    if not chain.compiler.sysroot:
        write_script(script, f'AUDITWHEEL_LD_LIBRARY_PATH={search} exec "$@"\n')
    else:
        # Only the target's own libraries may be bundled, never this machine's.
        system = ":".join(map(str, chain.compiler.runtime))
        write_script(script, f'exec "$@" --ldpaths "{search}:{system}"\n')
    done = workspace.run(workspace.command(["bash", script, *argv], venv=venv))
    if done.ok:
        return workspace.produced(folder / wheel.name)
    if "could not be located" in done.output:
        absent = [each for each in missing if f'"{each[1]}"' in done.output]
        needs = "; ".join(f"{member} needs {library}" for member, library in absent)
        raise WorkError(
            f"cannot bundle a library: {needs or done.last_lines(1)}",
            rules.RULES["library-missing"].fix,
        )
    raise failure("auditwheel", done, workspace)


def _clean_binaries(
    workspace: Workspace, wheel: Path, binaries: Mapping[str, Elf]
) -> tuple[dict[str, Path], dict[str, Path]]:
    """Drops RPATHs that leave the wheel, and moves debug information out of it."""
    replacements, debug_files = {}, {}

    def run(argv: Argv) -> None:
        if not (done := workspace.run(workspace.command(argv))).ok:
            raise failure(str(argv[0]), done, workspace)

    with Archive(wheel) as archive:
        for number, (member, elf) in enumerate(binaries.items()):
            kept = [rpath for rpath in elf.rpaths if not policies.leaves_install(member, rpath)]
            split = bool(elf.debug_bytes) and workspace.settings.debug_symbols
            if len(kept) == len(elf.rpaths) and not split:
                continue
            copy = workspace.folder / f"binaries/{number}/{Path(member).name}"
            copy.parent.mkdir(parents=True)
            with copy.open("xb") as stream:
                stream.writelines(archive.chunks(archive.by_name[member]))
            if split:
                debug = debug_files[member] = copy.with_name(f"{copy.name}.debug")
                run(["objcopy", "--only-keep-debug", copy, debug])
                run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", copy])
            if len(kept) != len(elf.rpaths):
                run(["patchelf", "--remove-rpath", copy])
                if kept:
                    style = [] if elf.uses_runpath else ["--force-rpath"]
                    run(["patchelf", *style, "--set-rpath", ":".join(kept), copy])
            replacements[member] = workspace.produced(copy)
    return replacements, debug_files
