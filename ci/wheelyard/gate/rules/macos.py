"""Whether each Mac that the tag admits can load the wheel's Mach-O files."""

import posixpath
import re
from collections.abc import Iterator

from wheelyard.gate.facts import Mac
from wheelyard.gate.fault import REBUILD, Fault, Rule
from wheelyard.gate.rules._fixtures import is_fixture
from wheelyard.gate.rules._others import extends_a_dependency, misfits, opener_of
from wheelyard.wheel import layout
from wheelyard.wheel.policy import is_excluded

RULES = {
    "macho-machine": Rule(
        "A macOS wheel's binary lacks a CPU that the tag names, or is for another system.",
        "Build it, and each library that it bundles, for every CPU of the tag.",
    ),
    "macho-damaged": Rule("A module or library is not a valid Mach-O file.", REBUILD),
    "macho-minimum": Rule(
        "A binary was built for a newer macOS than the tag promises.",
        "Build it and its libraries with the tag's MACOSX_DEPLOYMENT_TARGET, or raise that.",
    ),
    "macho-library": Rule(
        "A needed library is neither where the wheel's binary looks for it, nor part of macOS.",
        "Bundle it with delocate, or add it to WY_EXCLUDE_LIBRARIES if users have it.",
    ),
    "macho-python": Rule(
        "A module is linked to Python's own library, so it crashes under any other copy of Python.",
        "Link with -undefined dynamic_lookup. In CMake, link Python::Module, not Python::Python.",
    ),
    "macho-signature": Rule(
        "An arm64 binary has no signature, or was changed after signing, so macOS kills it.",
        "Run `codesign --force --sign -` on it after strip or install_name_tool.",
    ),
}
_SYSTEM_FOLDERS = ("/usr/lib/", "/System/Library/")
_PYTHON = re.compile(r"(/PythonT?3?\.framework/.*|/libpython3[\d.]*t?d?\.dylib)$")
_SIGNATURES = {"missing": "has no signature", "stale": "was changed after it was signed"}
_FIRST_WITH_ONE_NUMBER = 11


def mac_faults(mac: Mac) -> Iterator[Fault]:
    cpu, promised = mac.machine.cpu, mac.machine.oldest
    yield from misfits(mac, "macho-machine", "macho-damaged", f"macOS on {cpu}")
    for member, binary in mac.binaries.items():
        unused = member not in mac.modules and is_fixture(member, mac.wheel)
        if binary.oldest > promised:
            needs, has = ("{}.{}".format(*each) for each in (binary.oldest, promised))
            # A tag cannot say more than 14_0 for macOS 14.2.
            is_nearest = binary.oldest[0] == promised[0] >= _FIRST_WITH_ONE_NUMBER
            message = f"its {cpu} code is for macOS {needs} or later, but the tags admit {has}"
            yield Fault("macho-minimum", member, message, harmless=unused or is_nearest)
        if mac.machine.needs_signature and binary.signature != "valid":
            message = f"its {cpu} code {_SIGNATURES[binary.signature]}"
            yield Fault("macho-signature", member, message, harmless=unused)
    yield from _Loader(mac).faults()


class _Loader:
    """Follows dyld from each binary that nothing else in the wheel needs."""

    def __init__(self, mac: Mac) -> None:
        self._mac, self._binaries = mac, mac.binaries
        self._by_place = {layout.place_of(member): member for member in mac.binaries}
        self._by_name = {posixpath.basename(member): member for member in mac.binaries}

    def faults(self) -> Iterator[Fault]:
        needed = {posixpath.basename(n) for each in self._binaries.values() for n in each.needed}
        roots = [
            member
            for member, binary in self._binaries.items()
            if member in self._mac.modules
            or needed.isdisjoint(map(posixpath.basename, (member, binary.install_name)))
        ]
        loads = {root: self._load(root) for root in roots}
        reached = {member for members, _ in loads.values() for member in members}
        worst: dict[tuple[str, str], Fault] = {}
        for root, (_, unmet) in loads.items():
            for member, library in unmet:
                fault = self._fault(root, member, library, reached)
                if fault and ((member, library) not in worst or not fault.harmless):
                    worst[member, library] = fault
        yield from worst.values()

    def _load(self, root: str) -> tuple[list[str], list[tuple[str, str]]]:
        inherited: dict[str, list[str]] = {root: []}
        queue, unmet = [root], []
        for member in queue:
            binary = self._binaries[member]
            folders = [
                *(self._placed(each, member, root) for each in binary.rpaths),
                *inherited[member],
            ]
            for library in binary.needed:
                if any(library == self._binaries[each].install_name for each in queue):
                    continue
                places = [self._placed(library, member, root)]
                if library.startswith("@rpath/"):
                    rest = library.removeprefix("@rpath/")
                    places = [posixpath.normpath(f"{folder}/{rest}") for folder in folders]
                found = next((self._by_place[p] for p in places if p in self._by_place), "")
                if found and found not in inherited:
                    inherited[found] = folders
                    queue.append(found)
                elif not found and not any(place.startswith(_SYSTEM_FOLDERS) for place in places):
                    unmet.append((member, library))
        return queue, unmet

    def _placed(self, path: str, member: str, root: str) -> str:
        start, _, rest = path.partition("/")
        if start == "@executable_path" and self._binaries[root].is_program:
            member = root
        elif start != "@loader_path":
            return path
        return layout.from_origin(member, f"$ORIGIN/{rest}") or path

    def _fault(self, root: str, member: str, library: str, reached: set[str]) -> Fault | None:
        mac, name = self._mac, posixpath.basename(library)
        if any(is_excluded(each, mac.wheel.settings.exclude_libraries) for each in (name, library)):
            return None
        unused = root not in mac.modules and is_fixture(root, mac.wheel)
        if _PYTHON.search(library) and root in mac.modules:
            return Fault("macho-python", member, f"it needs {library}")
        message = f"it needs {library}"
        if bundled := self._by_name.get(name):
            message += f", which does not lead to {bundled}"
            # dyld takes a loaded library of the same install name.
            if self._binaries[bundled].install_name == library:
                first = opener_of(mac.wheel) or ("another module" if bundled in reached else "")
                message += f"; {first} may load it first" if first else ""
                unused = unused or bool(first)
        elif any(posixpath.basename(each) == name for each in mac.wheel.zip.scan.machos):
            message += f", and the wheel's has no {mac.machine.cpu} code"
        elif library.startswith("@") and self._looks_in_a_dependency(member):
            message, unused = f"{message}, which a dependency's wheel may have", True
        return Fault("macho-library", member, message, harmless=unused)

    def _looks_in_a_dependency(self, member: str) -> bool:
        binary, wheel = self._binaries[member], self._mac.wheel
        relative = [each for each in binary.needed if each.startswith("@")]
        folders = (self._placed(each, member, member) for each in binary.rpaths)
        # A search path into the install that the wheel does not fill is left for another to.
        is_open = any(
            folder.startswith(f"{layout.SITE}/")
            and not any(place.startswith(f"{folder}/") for place in self._by_place)
            for folder in folders
        )
        return bool(wheel.requirements) and (is_open or extends_a_dependency(relative, wheel))
