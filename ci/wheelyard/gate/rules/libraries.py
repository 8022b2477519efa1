"""Whether the loader finds every library that a binary needs."""

import posixpath
import re
from collections.abc import Iterator

from wheelyard.gate.facts import Linux
from wheelyard.gate.fault import Fault, Rule
from wheelyard.gate.rules._fixtures import is_test_data
from wheelyard.system.units import some_of
from wheelyard.wheel import layout
from wheelyard.wheel.loader import Load, Unmet
from wheelyard.wheel.modules import lineage
from wheelyard.wheel.policy import is_excluded

RULES = {
    "library-missing": Rule(
        "A needed library is neither in the wheel nor on every such system.",
        "Add it to WY_NATIVE_PACKAGES to bundle it, or to WY_EXCLUDE_LIBRARIES if users have it.",
    ),
    "library-unreachable": Rule(
        "A needed library is in the wheel, but not on the binary's search path.",
        "Give the binary an RPATH from $ORIGIN to the library's folder.",
    ),
    "rpath": Rule(
        "A binary looks for libraries outside the install folder.",
        "Remove the entry with patchelf, or build with wheelyard, which does.",
        "warning",
    ),
}
_OPENS_LIBRARIES = re.compile(rb"\b(CDLL|PyDLL|LoadLibrary|load_library|dlopen)\(")
_LISTS_FILES = re.compile(rb"\b(r?glob|listdir|iterdir|scandir|walk)\(")
_SETS_SEARCH_PATH = b"LD_LIBRARY_PATH"
_MAX_MODULES_FOLLOWED = 40


def wants_text(member: str, data: bytes) -> bool:
    signs = (b"DLL(", b"ibrary(", b"dlopen(", _SETS_SEARCH_PATH)
    is_code = member.endswith((".py", ".sh")) or data.startswith(b"#!")
    return is_code and any(sign in data for sign in signs)


def linux_faults(linux: Linux) -> Iterator[Fault]:
    for member, elf in linux.binaries.items():
        if outside := [each for each in elf.rpaths if layout.leaves_install(member, each)]:
            shown = some_of([each or "an empty entry" for each in outside], 1)
            yield Fault("rpath", member, f"its RPATH has {shown}")
        if elf.is_program and elf.loader and not linux.policy.has_loader(elf.loader):
            message = f"it needs the loader {elf.loader}"
            yield Fault("library-missing", member, message, harmless=is_test_data(member, linux))
    # A library is as broken as the worst way in which it is loaded.
    worst: dict[tuple[str, str], Fault] = {}
    for load in linux.loads:
        for unmet in load.unmet:
            key = unmet.member, unmet.library
            settled = key in worst and not worst[key].harmless
            if not settled and not is_excluded(
                unmet.library, linux.wheel.settings.exclude_libraries
            ):
                worst[key] = (_unreachable if unmet.elsewhere else _missing)(unmet, load, linux)
    yield from worst.values()


def _missing(unmet: Unmet, load: Load, linux: Linux) -> Fault:
    message = f"it needs {unmet.library}"
    # The install check shows whether the dependency has it.
    if linux.wheel.requirements and any(_is_anothers(each, linux) for each in unmet.searched):
        message += ", which a dependency's wheel may have"
        return Fault("library-missing", unmet.member, message, harmless=True)
    return Fault("library-missing", unmet.member, message, is_test_data(load.root, linux))


def _is_anothers(folder: str, linux: Linux) -> bool:
    """Whether the folder lies outside the wheel's own packages, as one in a namespace can."""
    if not folder.startswith(f"{layout.SITE}/"):
        return folder == posixpath.dirname(posixpath.dirname(layout.SITE))
    modules, name = linux.wheel.modules, folder.removeprefix(f"{layout.SITE}/").replace("/", ".")
    own = name in modules.folders or any(map(modules.is_package, lineage(name)))
    return not own


def _unreachable(unmet: Unmet, load: Load, linux: Linux) -> Fault:
    message = f"it needs {unmet.library}, and its search path does not lead to {unmet.elsewhere}"
    if posixpath.basename(unmet.elsewhere) != unmet.library and "/" not in unmet.library:
        message = f"it needs {unmet.library}, which the wheel has only as {unmet.elsewhere}"
    if excuse := _other_way_in(unmet, load, linux):
        return Fault("library-unreachable", unmet.member, f"{message}; {excuse}", harmless=True)
    return Fault("library-unreachable", unmet.member, message, is_test_data(load.root, linux))


def _other_way_in(unmet: Unmet, load: Load, linux: Linux) -> str:
    """What may have the library loaded all the same."""
    texts, libc = linux.wheel.texts, linux.policy.libc
    if linux.binaries[load.root].is_program:
        starters = (member for member, code in texts.items() if _SETS_SEARCH_PATH in code)
        return next((f"{member} may set a search path" for member in starters), "")
    if libc and libc.knows_sonames and linux.binaries[unmet.elsewhere].soname == unmet.library:
        stem = re.split(r"[.-]", posixpath.basename(unmet.elsewhere))[0].removeprefix("lib")
        mention = re.compile(rb"""(lib|["'])%b\b""" % re.escape(stem.encode()))
        for member, code in texts.items():
            if _OPENS_LIBRARIES.search(code) and (
                mention.search(code) or _LISTS_FILES.search(code)
            ):
                return f"{member} may load it first"
    hosts = {
        other.root
        for other in linux.loads
        if unmet.elsewhere in other.members
        and not any(each.library == unmet.library for each in other.unmet)
    }
    if load.root in linux.modules:
        hosts = _loaded_before(linux.modules[load.root], hosts, linux)
    return f"{min(hosts)} may load it first" if hosts else ""


def _loaded_before(module: str, hosts: set[str], linux: Linux) -> set[str]:
    """Those of `hosts` that the module's packages may have loaded by the time it is imported."""
    modules = linux.wheel.modules
    queue = [name for name in lineage(module)[:-1] if name in modules.members]
    for name in queue if hosts else ():
        member = modules.members[name]
        if member in hosts:
            return {member}
        if len(queue) > _MAX_MODULES_FOLLOWED or _loads_by_name(member, linux):
            return hosts
        queue += (each for each in dict.fromkeys(modules.imports_of(name)) if each not in queue)
    return set()


def _loads_by_name(member: str, linux: Linux) -> bool:
    code = linux.wheel.zip.read(member) if member.endswith(".py") else None
    return bool(
        code and (_OPENS_LIBRARIES.search(code) or re.search(rb"import_module|__import__", code))
    )
