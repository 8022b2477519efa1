"""Lets this machine's make and shells start the programs that a cross build has compiled."""

import sys

from wheelyard.errors import InfraError
from wheelyard.toolchain.component import INSTALLER
from wheelyard.toolchain.executors import SHIM, Direct
from wheelyard.workspace.workspace import Workspace

_SOURCE = INSTALLER / "finish/gcc/emulated_exec.c"


def make_startable(workspace: Workspace) -> dict[str, str]:
    """Returns the variables that do it, chiefly by preloading a library."""
    executor = workspace.toolchain.executor
    if isinstance(executor, Direct):
        return {}
    flags = [f"-DMACHINE={int.from_bytes(executor.cpu.elf_machine_bytes, sys.byteorder)}"]
    if executor.mark:
        flags += [f'-DLOADER="{executor.mark}"', "-DIS_THE_HOSTS_CPU=1"]
    shim, source = workspace.folder / "scripts" / f"host-{SHIM}", workspace.script(_SOURCE)
    argv = ("cc", "-fPIC", "-shared", *flags, "-o", str(shim), str(source), "-ldl")
    if not (done := workspace.run(workspace.command(argv, for_build_machine=True))).ok:
        raise InfraError(f"cannot compile {shim.name}:\n{done.last_lines()}")
    preloaded = f"{shim} {workspace.env.get('LD_PRELOAD', '')}".strip()
    variables = dict.fromkeys(("LD_PRELOAD", "_WHEELYARD_PRELOAD"), preloaded)
    # For ctypes. This machine's programs pass over libraries for another CPU.
    if not executor.mark and "LD_LIBRARY_PATH" not in workspace.config.exports:
        variables["LD_LIBRARY_PATH"] = ":".join(map(str, workspace.toolchain.library_folders))
    return variables
