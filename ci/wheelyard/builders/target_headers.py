"""Headers and libraries that build requirements bring for one platform, as NumPy's do."""

import re
from collections.abc import Sequence
from importlib.metadata import PathDistribution
from pathlib import Path

from wheelyard.platforms import family_of
from wheelyard.system.files import remove_tree
from wheelyard.targets.cpus import Cpu
from wheelyard.workspace import pinned_files, requirements, venvs
from wheelyard.workspace.packed_venvs import venv_with
from wheelyard.workspace.venvs import Venv
from wheelyard.workspace.workspace import Workspace

_SIZE = re.compile(rb"(?m)^(#define +\w*?SIZEOF_(\w+) +)\d+")
_WORDS = (b"LONG", b"INTP", b"UINTP", b"PY_INTPTR_T", b"VOID_P", b"SIZE_T", b"UINTPTR_T")


def fitting_folder(workspace: Workspace, venv: Venv, pins: Sequence[str]) -> Path:
    """Laid out as the build's venv is. The compiler reads from it in place of that."""
    chain, folder = workspace.toolchain, workspace.folder / "target-venv"
    compiled = [each for each in venv.distributions() if _has_compiled_headers(each)]
    if not compiled or not venvs.is_foreign(workspace, venv):
        return venv.folder
    if not chain.python.is_described and chain.real_python == chain.python:
        return venv_with(workspace, folder, pins, for_target=True).folder
    remove_tree(folder)
    (site := folder / venv.site.relative_to(venv.folder)).mkdir(parents=True)
    for each in compiled:
        if not _install_published(workspace, each, site):
            _copy_with_the_targets_sizes(each, venv.site, site, chain.platform.cpu)
    for source, mirror in ((venv.site, site), (venv.folder, folder)):
        for path in source.iterdir():
            if not (mirror / path.name).exists():
                (mirror / path.name).symlink_to(path)
    return folder


def _has_compiled_headers(package: PathDistribution) -> bool:
    files = package.read_text("RECORD") or ""
    is_pure = "-none-any" in (package.read_text("WHEEL") or "")
    return not is_pure and any(f"{suffix}," in files for suffix in (".h", ".hpp", ".a"))


def _install_published(workspace: Workspace, package: PathDistribution, site: Path) -> bool:
    chain = workspace.toolchain
    if not (platform := family_of(chain.platform).uv_platform(chain.platform)):
        return False
    pin = f"{package.name}=={package.version}"
    argv = (
        *("uv", "pip", "install", "--no-deps", "--only-binary=:all:", f"--target={site}"),
        *(f"--python={chain.build_python.executable}", f"--python-platform={platform}"),
        *pinned_files.refreshing(workspace, [pin], site),
        pin,
    )
    done = workspace.run(workspace.command(argv))
    if not done.ok and requirements.is_network_fault(done):
        raise requirements.uv_failure("cannot install", done)
    return done.ok


def _copy_with_the_targets_sizes(package: PathDistribution, old: Path, new: Path, cpu: Cpu) -> None:
    """Such headers differ between CPUs in the sizes that were measured when they were made."""
    sizes = dict.fromkeys(_WORDS, cpu.bits // 8)
    sizes |= dict.fromkeys((b"LONGDOUBLE", b"LONG_DOUBLE"), cpu.long_double)
    sizes[b"COMPLEX_LONGDOUBLE"] = 2 * cpu.long_double

    def resized(found: re.Match[bytes]) -> bytes:
        return found[1] + b"%d" % sizes[found[2]] if found[2] in sizes else found[0]

    for file in package.files or ():
        if ".." not in file.parts and file.suffix not in (".py", ".pyc", ".pyi", ".so"):
            (copy := new / file).parent.mkdir(parents=True, exist_ok=True)
            if file.suffix in (".h", ".hpp"):
                copy.write_bytes(_SIZE.sub(resized, (old / file).read_bytes()))
            else:
                copy.symlink_to(old / file)
