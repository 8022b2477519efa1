"""Lays each target's lines out over as few envs and conditions as will do."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from wheelyard.onboarding.migration.translation import Lines
from wheelyard.targets.target import Target

_SHARED = "linux"

Key = tuple[str, str]


def lay_out(by_target: Mapping[Target, Lines]) -> dict[str, list[str]]:
    """The statements of each env, by its name."""
    platforms: dict[str, dict[Key, Lines]] = {}
    for target in sorted(by_target, key=lambda each: bool(each.raw)):
        own = platforms.setdefault(target.platform, {})
        own.setdefault((target.python, target.arch), by_target[target])
    linux = list(dict.fromkeys(target.platform for target in by_target if target.is_linux))
    # What is for Linux alone must not reach the other systems, even those that are added later.
    shared = _common([lines for name in linux for lines in platforms[name].values()])
    shared = shared if len(linux) > 1 else {}
    files = {_SHARED: list(shared.values())}
    for name, targets in platforms.items():
        done = shared if name in linux else {}
        rest = {
            key: {n: s for n, s in each.items() if n not in done} for key, each in targets.items()
        }
        files[name] = [f"source {_SHARED}"] * bool(done) + list(_statements(rest))
    return {name: statements for name, statements in files.items() if statements}


def _common(every: Sequence[Lines]) -> Lines:
    first = every[0] if every else {}
    return {n: s for n, s in first.items() if all(each.get(n) == s for each in every)}


def _statements(targets: Mapping[Key, Lines]) -> Iterator[str]:
    yield from (common := _common(list(targets.values()))).values()
    # Names that divide the targets in the same way share one `case`.
    divisions: dict[tuple[int, ...], list[str]] = {}
    for name in dict.fromkeys(n for lines in targets.values() for n in lines if n not in common):
        values = [lines.get(name) for lines in targets.values()]
        divisions.setdefault(tuple(map(values.index, values)), []).append(name)
    for names in divisions.values():
        bodies = {key: tuple(each[n] for n in names if n in each) for key, each in targets.items()}
        usual, *others = (body for body, _ in Counter(bodies.values()).most_common())
        yield "case $WY_PYTHON-$WY_ARCH in"
        for body in others:
            chosen = [key for key in bodies if bodies[key] == body]
            yield from _branch(" | ".join(_patterns(chosen, list(bodies))), body)
        yield from _branch("*", usual) if usual else ()
        yield "esac"


def _branch(pattern: str, body: Sequence[str]) -> list[str]:
    if len(body) > 1:
        return [f"  {pattern})", *(f"    {line}" for line in body), "    ;;"]
    return [" ".join((f"  {pattern})", *body, ";;"))]


def _patterns(chosen: Sequence[Key], every: Sequence[Key]) -> list[str]:
    def pattern(python: str, arch: str) -> str:
        if all(key in chosen for key in every if key[1] == arch):
            return f"*-{arch}"
        is_whole = all(key in chosen for key in every if key[0] == python)
        return f"{python}-{'*' if is_whole else arch}"

    return list(dict.fromkeys(pattern(*key) for key in chosen))
