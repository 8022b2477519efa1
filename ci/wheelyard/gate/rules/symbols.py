"""Whether every symbol that a binary uses exists on the oldest system that the tag promises."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from wheelyard.gate.facts import Linux
from wheelyard.gate.fault import Fault, Rule
from wheelyard.gate.rules._fixtures import is_test_data
from wheelyard.system.units import some_of
from wheelyard.wheel import exports
from wheelyard.wheel.binaries.elf import Elf
from wheelyard.wheel.loader import Load
from wheelyard.wheel.policy import Policy

RULES = {
    "symbol-version": Rule(
        "A binary needs a newer system library than the tag promises.",
        "Compile that file with wheelyard's toolchain, or choose a newer floor.",
    ),
    "symbol-forbidden": Rule(
        "A binary uses a symbol that not every such system has.",
        "Avoid the symbol, or choose a newer floor.",
    ),
    "symbol-undefined": Rule(
        "Nothing that is loaded with a binary defines one of its symbols.",
        "Link the library that has it, add the source file that was left out, or avoid the symbol.",
    ),
}
_PYTHON_API = re.compile(r"_*(Py|PY_|HPy|pypy_)")
_SHARES_SYMBOLS = (b"RTLD_GLOBAL", b"setdlopenflags")
_SYMBOLS_SHOWN = 5


class _Gap(NamedTuple):
    reason: str
    certain: bool


def wants_text(member: str, data: bytes) -> bool:
    return member.endswith(".py") and any(sign in data for sign in _SHARES_SYMBOLS)


def linux_faults(linux: Linux) -> Iterator[Fault]:
    yield from policy_faults(linux.binaries, linux.policy)
    if linux.policy.is_tabled:
        yield from _Resolver(linux).faults()


def policy_faults(binaries: Mapping[str, Elf], policy: Policy) -> Iterator[Fault]:
    for member, elf in binaries.items():
        for need in policy.too_new(elf):
            named = [f"{symbol}@{need.version}" for symbol in sorted(need.symbols)]
            symbols = some_of(named, _SYMBOLS_SHOWN) or need.version
            message = f"{symbols} from {need.library} is too new for {policy.name}"
            yield Fault("symbol-version", member, message)
        for symbol in policy.forbidden_symbols(elf):
            yield Fault("symbol-forbidden", member, f"{policy.name} does not allow {symbol}")


class _Resolver:
    def __init__(self, linux: Linux) -> None:
        self._linux, self._policy = linux, linux.policy
        wheel = linux.wheel
        self._shares = any(wants_text(*each) for each in wheel.texts.items())
        self._has_dependencies = any("extra" not in r.partition(";")[2] for r in wheel.requirements)
        self._abi = wheel.name.abi
        self._is_known_python = wheel.name.python.startswith(("cp", "pp", "py"))

    def faults(self) -> Iterator[Fault]:
        wanted = {member: self._by_definers(elf) for member, elf in self._linux.binaries.items()}
        worst: dict[tuple[str, str], _Gap] = {}
        for load in self._linux.loads:
            unused = is_test_data(load.root, self._linux)
            for member, symbol, gap in self._gaps(load, wanted):
                if (member, symbol) not in worst or not worst[member, symbol].certain:
                    worst[member, symbol] = gap._replace(certain=gap.certain and not unused)
        symbols = defaultdict(list)
        for (member, symbol), gap in sorted(worst.items()):
            symbols[member, gap].append(symbol)
        for (member, gap), names in symbols.items():
            message = f"{some_of(names, _SYMBOLS_SHOWN)}: {gap.reason}"
            yield Fault("symbol-undefined", member, message, harmless=not gap.certain)

    def _by_definers(self, elf: Elf) -> dict[frozenset[str], list[str]]:
        """Leaves out symbols with a system library's version: the linker saw those there."""
        needs = (need for need in elf.version_needs if self._policy.provides(need.library))
        groups = defaultdict(list)
        for symbol in elf.imports.difference(*(need.symbols for need in needs)):
            groups[self._linux.definers.get(symbol, frozenset())].append(symbol)
        return groups

    def _gaps(
        self, load: Load, wanted: Mapping[str, Mapping[frozenset[str], list[str]]]
    ) -> Iterator[tuple[str, str, _Gap]]:
        in_python = not self._linux.binaries[load.root].is_program
        reach = self._policy.in_reach(load.outside, in_python=in_python)
        # Excluded libraries, a dependency's, the system's for graphics, or a Python like GraalPy.
        unseen = self._policy.untabled(reach) or (in_python and not self._is_known_python)
        for member in load.members:
            for definers, symbols in wanted[member].items():
                for symbol in symbols if definers.isdisjoint(load.members) else ():
                    if in_python and not definers and _PYTHON_API.match(symbol):
                        gap = self._python_gap(symbol, unseen)
                    else:
                        gap = self._gap(symbol, definers, reach, unseen)
                    if gap:
                        yield member, symbol, gap

    def _gap(
        self, symbol: str, definers: frozenset[str], reach: set[str], unseen: bool
    ) -> _Gap | None:
        policy = self._policy
        homes = policy.homes(symbol)
        on_floor = [library for library, since in homes.items() if policy.has_version(since)]
        if not reach.isdisjoint(on_floor):
            return None
        if definers:
            return None if unseen else self._unlinked_gap(definers)
        if on_floor:
            reason = f"{policy.name} has that in {on_floor[0]}, which is not linked"
        elif homes:
            reason = f"new in {min(homes.values())}, so not in {policy.name}"
        else:
            return None if unseen else self._nowhere_gap()
        return _Gap(reason, not (unseen or self._shares))

    def _unlinked_gap(self, definers: frozenset[str]) -> _Gap:
        """A program, or a binary that opens plugins, can lend its symbols to what it loads."""
        binaries = self._linux.binaries
        lent = self._shares or any(
            binaries[each].is_program or "dlopen" in binaries[each].imports for each in definers
        )
        return _Gap(f"defined in {min(definers)}, which is not linked", not lent)

    def _nowhere_gap(self) -> _Gap:
        reason = f"defined neither in the wheel, nor by Python, nor on {self._policy.name}"
        if self._has_dependencies:
            return _Gap(f"{reason}, so a dependency has to load it globally", certain=False)
        return _Gap(reason, not self._shares)

    def _python_gap(self, symbol: str, unseen: bool) -> _Gap | None:
        # There is no table for the stable ABI, which has its own rule, or for a newer Python.
        own = exports.of_pythons().get(self._abi)
        if own is None or symbol in own:
            return None
        if self._abi.startswith("pypy"):
            # PyPy adds symbols within one ABI, so only one that its headers rename is wrong.
            renamed = symbol.replace("Py", "PyPy", 1) in own
            return _Gap("CPython's, which this PyPy does not have", True) if renamed else None
        if symbol in exports.of_any_python():
            return _Gap(f"of another Python than {self._abi}", certain=True)
        if unseen:
            return None
        # A later bug-fix release can add private symbols.
        gap = self._nowhere_gap()
        return gap._replace(certain=gap.certain and not symbol.startswith("_"))
