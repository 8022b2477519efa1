"""Which target of a plan gives its wheel to a sibling's target."""

from collections.abc import Collection, Iterable

from wheelyard.record.plan import Plan, Planned
from wheelyard.record.run import TaskKind
from wheelyard.targets.target import DEFAULT_PLATFORM


def tested_on(plan: Plan, planned: Planned) -> str:
    """The platform of a task's machine. A pure wheel goes where its siblings' wheels work."""
    if not planned.target.is_pure:
        return planned.platform
    beside = [
        each.platform
        for each in _wheels(plan)
        if (each.python, each.arch) == (planned.python, planned.arch)
        if each.package != planned.package and each.target.is_linux
    ]
    return beside[0] if beside and DEFAULT_PLATFORM not in beside else DEFAULT_PLATFORM


def servers(plan: Plan, planned: Planned, *, for_build: bool = False) -> dict[str, Planned]:
    """By folder. `for_build` keeps to the packages that its build may use."""
    stages = {each.folder: each.stage for each in plan.packages}
    if not stages or planned.kind is TaskKind.LINT:
        return {}
    for_build = for_build or planned.kind is TaskKind.SDIST
    place, python = (tested_on(plan, planned), planned.arch), planned.target.interpreter

    def distance(other: Planned) -> tuple[object, ...]:
        # An older Python's wheel may be abi3.
        theirs = other.target.interpreter
        return (
            not other.target.is_pure and theirs != python,
            other.target.is_pure,
            not theirs.has_stable_abi,
            other.variant != planned.variant,
            bool(other.variant),
        )

    found: dict[str, Planned] = {}
    fitting = (
        each
        for each in _wheels(plan)
        if each.package != planned.package
        and (not for_build or stages[each.package] < stages[planned.package])
        and (
            each.target.is_pure
            or ((each.platform, each.arch) == place and each.target.interpreter <= python)
        )
    )
    for each in sorted(fitting, key=distance):
        found.setdefault(each.package, each)
    return found


def helpers(plan: Plan, ids: Collection[str]) -> list[Planned]:
    """The other targets whose wheels these need. They are built here too, and not shipped."""
    wanted = [each for each in plan.targets if each.id in ids]
    needed = {server.id: server for each in wanted for server in servers(plan, each).values()}
    waiting = list(needed.values())
    while waiting:
        for server in servers(plan, waiting.pop(), for_build=True).values():
            if server.id not in needed:
                needed[server.id] = server
                waiting.append(server)
    return [each for each in plan.targets if each.id in needed and each.id not in ids]


def joined(plan: Plan, slices: Iterable[Iterable[str]]) -> tuple[tuple[str, ...], ...]:
    """A job builds the native wheels that meet. It is cheaper to build a pure one again."""
    groups = {name: group for group in map(set, slices) for name in group}
    for planned in plan.own_targets:
        for server in servers(plan, planned).values():
            if not server.target.is_pure:
                both = groups[planned.id] | groups[server.id]
                groups.update(dict.fromkeys(both, both))
    ids = [each.id for each in plan.targets if each.id in groups]
    return tuple(dict.fromkeys(tuple(n for n in ids if n in groups[name]) for name in ids))


def _wheels(plan: Plan) -> list[Planned]:
    return [each for each in plan.own_targets if each.kind is TaskKind.WHEEL]
