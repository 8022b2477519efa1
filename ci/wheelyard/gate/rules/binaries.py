"""Whether each ELF file is one that the tag's machines can map."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from wheelyard.gate.facts import Linux, Wheel
from wheelyard.gate.fault import REBUILD, Fault, Rule
from wheelyard.gate.rules._fixtures import is_test_data
from wheelyard.wheel.binaries.elf import Elf
from wheelyard.wheel.layout import module_name
from wheelyard.wheel.policy import Policy, libc_of

RULES = {
    "elf-machine": Rule(
        "A binary is for another CPU, word size, byte order or float ABI than the tag.",
        "Build with the target's compiler, and keep other binaries out of the wheel.",
    ),
    "elf-libc": Rule(
        "A binary is linked to another C library than the tag promises.",
        "Build it for that platform, and keep prebuilt binaries for others out of the wheel.",
    ),
    "elf-damaged": Rule("A shared library is not a valid ELF file.", REBUILD),
    "elf-isa": Rule(
        "A binary is marked as needing more than its CPU's baseline.",
        "Drop -march from the global flags.",
    ),
    "executable-stack": Rule(
        "A library asks for an executable stack, which current loaders refuse.",
        "Link with -Wl,-z,noexecstack, or give each assembly file a .note.GNU-stack section.",
    ),
    "page-alignment": Rule(
        "A binary cannot be mapped with the architecture's largest pages.",
        "Link with -Wl,-z,max-page-size=65536.",
    ),
}
_SHARED_LIBRARY = re.compile(r"\.so(\.\d+)*$")


def wheel_faults(wheel: Wheel) -> Iterator[Fault]:
    if not (wheel.policies or wheel.name.is_pure):
        return
    scan = wheel.zip.scan
    for member, problem in sorted(scan.bad_binaries.items()):
        yield Fault("elf-damaged", member, problem, harmless=not _SHARED_LIBRARY.search(member))
    for member, elf in scan.binaries.items():
        if elf.loadable and wheel.name.is_pure:
            message = f"it is for {elf.arch}, but the tag says any"
            yield Fault("elf-machine", member, message, harmless=not module_name(member, elf))
    own = {scan.every_binary[member][1] for member in scan.binaries.keys() & scan.every_binary}
    for rule, members in (("macho-machine", scan.machos), ("pe-machine", scan.pes)):
        for member in members:
            found, module = scan.every_binary[member]
            if module and module not in own:
                # Python passes over a .pyd elsewhere, so it can be one system's optional speed-up.
                message = f"it is for {found}, but the tag says {wheel.name.platform}"
                yield Fault(rule, member, message, harmless=member.endswith(".pyd") and bool(own))


def linux_faults(linux: Linux) -> Iterator[Fault]:
    for member, elf in linux.wheel.zip.scan.binaries.items():
        if member in linux.binaries:
            yield from _file_faults(member, elf, linux)
        elif elf.loadable:
            # Firmware, GPU code and test data are ELF too, and nothing loads them.
            used = _is_used(member, elf, linux)
            if used or not any(each.is_for(elf) for each in linux.wheel.policies):
                yield _misfit(member, elf, linux.policy)._replace(harmless=not used)


def _misfit(member: str, elf: Elf, policy: Policy) -> Fault:
    linked = libc_of(elf)
    if linked and policy.libc and policy.cpu and elf.runs_on(policy.cpu):
        message = f"it is linked to {linked.name}, but {policy.name} has {policy.libc.name}"
        return Fault("elf-libc", member, message)
    message = f"it is for {elf.arch}, but the tag says {policy.platform.arch}"
    return Fault("elf-machine", member, message)


def _is_used(member: str, elf: Elf, linux: Linux) -> bool:
    """Whether this platform would load the file, having no build of its own in its place."""
    if module := module_name(member, elf):
        return module not in linux.modules.values()
    name = PurePosixPath(member).name
    if any(PurePosixPath(own).name == name for own in linux.binaries):
        return False
    needed = any(name in own.needed for own in linux.binaries.values())
    return needed or not linux.binaries or ".data/scripts/" in member


def _file_faults(member: str, elf: Elf, linux: Linux) -> Iterator[Fault]:
    policy = linux.policy
    if (cpu := policy.cpu) and elf.page_size < cpu.largest_page:
        found = f"its segments are aligned to {elf.page_size} bytes"
        yield Fault("page-alignment", member, f"{found}, and {cpu.name} needs {cpu.largest_page}")
    if elf.raised_isa:
        yield Fault("elf-isa", member, f"it is marked as needing {elf.raised_isa}")
    # The kernel grants a program the stack that it asks for.
    if elf.executable_stack and not elf.is_program:
        refused = not policy.libc or policy.libc.refuses_executable_stack
        harmless = not refused or is_test_data(member, linux)
        yield Fault("executable-stack", member, "it asks for an executable stack", harmless)
