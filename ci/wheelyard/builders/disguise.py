"""Makes the build's Python describe the target, to every backend and to every child of theirs."""

from enum import Enum
from pathlib import Path

from wheelyard.platforms import family_of
from wheelyard.targets.target import DEFAULT_PLATFORM
from wheelyard.toolchain import described
from wheelyard.toolchain.contribution import Contribution
from wheelyard.toolchain.executors import Direct
from wheelyard.toolchain.installer.finish.cpython import START_UP
from wheelyard.toolchain.layout import Toolchain

_SCRIPT = Path(__file__).parent / "inside/disguise.py"
_NEED_FILE = "needs-target-python"


class Need(Enum):
    """Why a build needs the target's own Python."""

    IMPORT = "imports"
    LOAD = "loads"
    RUN = "runs"


def contribution(toolchain: Toolchain) -> Contribution:
    python, cpu, work = toolchain.python, toolchain.platform.cpu, toolchain.work
    if python == toolchain.build_python:
        return Contribution()
    executor, platform = toolchain.executor, toolchain.platform
    is_another_libc = platform.family != DEFAULT_PLATFORM
    description = {
        "machine": cpu.name,
        "bits": cpu.bits,
        "byte_order": cpu.byte_order,
        "elf_machine": b"" if isinstance(executor, Direct) else cpu.elf_machine_bytes,
        "mark": b"" if isinstance(executor, Direct) else executor.library_mark.encode(),
        "libc": family_of(platform).libc_version(platform) if is_another_libc else None,
        "pyconfig": str(python.include / "pyconfig.h"),
        "libraries": list(map(str, toolchain.library_folders)),
        "need_file": str(work / _NEED_FILE),
        "variables": {
            **(described.differences(toolchain) if python.is_described else {}),
            "ABIFLAGS": python.interpreter.abi_flags,
            "EXT_SUFFIX": python.extension_suffix,
            "SOABI": python.soabi,
            "MULTIARCH": python.multiarch,
            "HOST_GNU_TYPE": toolchain.compiler.triplet,
            "INCLUDEPY": str(python.include),
            "CONFINCLUDEPY": str(python.include),
        },
    }
    site = toolchain.build_venv.relative_to(work) / "lib"
    site /= toolchain.build_python.interpreter.folder
    return Contribution(
        files={
            "scripts/disguise.py": f"{_SCRIPT.read_text('utf-8')}\ndisguise({description!a})\n",
            # pip's build isolation hides the library's own sitecustomize.
            f"{site}/site-packages/wheelyard-disguise.pth": START_UP,
        },
        variables={
            "_WHEELYARD_DISGUISE": str(work / "scripts/disguise.py"),
            "_PYTHON_HOST_PLATFORM": f"linux-{cpu.name}",
        },
    )


def noted_need(toolchain: Toolchain) -> tuple[Need, str] | None:
    """What a disguised Python tried and could not do, and with which file."""
    path = toolchain.work / _NEED_FILE
    if path.is_symlink() or not path.is_file():
        return None
    kind, _, file = path.read_text("utf-8", "replace").partition(" ")
    return Need(kind), Path(file).name
