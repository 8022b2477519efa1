"""The built-in jobs, and the project's changes to them in wheelyard.yaml."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import yaml

from wheelyard.config.values import one_of, project_path
from wheelyard.errors import UsageError, suggest
from wheelyard.system import resources
from wheelyard.targets.cpus import HOST_ARCH
from wheelyard.targets.identifiers import target_of
from wheelyard.targets.interpreters import Interpreter, buildable_python
from wheelyard.targets.target import EVERY_ARCH, PLATFORMS, PURE, Target, label_of

FILE = "wheelyard.yaml"
STEPS = ("lint", "build", "test", "publish")
MAX_BYTES = 256 * 2**10
_AXES = ("python", "platform", "arch", "variant")


@dataclass(frozen=True)
class Matrix:
    python: tuple[str, ...] = ()
    platform: tuple[str, ...] = ()
    arch: tuple[str, ...] = ()
    variant: tuple[str, ...] = ()
    exclude: tuple[dict[str, tuple[str, ...]], ...] = ()
    identifiers: tuple[str, ...] = ()
    """Further targets, as cibuildwheel names them."""

    def identifiers_within(self, axes: Mapping[str, tuple[str, ...]]) -> tuple[str, ...]:
        """Those that are left when a job or the command line narrows the matrix."""
        chosen = {axis: values for axis, values in axes.items() if values and axis != "variant"}
        return tuple(
            name
            for name in self.identifiers
            if all(getattr(target_of(name), axis) in values for axis, values in chosen.items())
        )

    def targets(self, default: Target) -> list[Target]:
        return [target for target in self.crossed(default) if not target.why_absent]

    def crossed(self, default: Target) -> list[Target]:
        """Oldest Python first, which is the order that abi3 builds rely on."""
        every = (
            Target(python, arch, variant, platform)
            for variant in self.variant or ("",)
            for platform in self.platform or (default.platform,)
            for arch in ((HOST_ARCH,) if platform == PURE else self.arch or (default.arch,))
            for python in sorted(self.python or (default.python,), key=Interpreter.parse)
        )
        has_axes = any(getattr(self, axis) for axis in _AXES) or not self.identifiers
        targets = [target for target in every if has_axes and not self.excludes(target)]
        targets = list(dict.fromkeys([*targets, *map(target_of, self.identifiers)]))
        places = list(dict.fromkeys(target.without_python for target in targets))
        return sorted(targets, key=lambda t: (places.index(t.without_python), t.interpreter))

    def excludes(self, target: Target) -> bool:
        return any(
            all(getattr(target, a) in values for a, values in rule.items())
            for rule in self.exclude
            if not (target.is_pure and "arch" in rule)
        )


@dataclass(frozen=True)
class Check:
    """One entry under `lint`."""

    name: str
    files: tuple[str, ...]
    run: str = ""
    bats: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()


@dataclass(frozen=True)
class Member:
    """One entry under `packages`."""

    folder: str
    matrix: Matrix = field(default_factory=Matrix)
    """Narrows a job's, apart from `variant` and the platform `any`, which are its own."""


@dataclass(frozen=True)
class Job:
    name: str
    steps: tuple[str, ...] = ("build", "test")
    envs: tuple[str, ...] = ()
    matrix: Matrix = field(default_factory=Matrix)
    expect: tuple[str, ...] = ()
    """Patterns for files from elsewhere, such as macOS wheels, that a whole set includes."""
    checks: tuple[Check, ...] = ()
    packages: tuple[Member, ...] = ()


BUILT_IN = {
    "presubmit": Job("presubmit", ("lint", "build", "test"), ("cache_read",)),
    "continuous": Job("continuous"),
    "nightly": Job("nightly", ("build", "test", "publish"), ("nightly",)),
    "release": Job("release", ("build", "test", "publish"), ("release",)),
}


def load_jobs(project: Path) -> dict[str, Job]:
    if not (path := project / FILE).is_file():
        if (project / "wheelyard.yml").is_file():
            raise UsageError("wheelyard.yml is not read", f"Rename it to {FILE}.")
        return dict(BUILT_IN)
    top = _mapping(_compose(path), ("matrix", "jobs", "lint", "packages"))
    shared = _matrix(top["matrix"], Matrix()) if "matrix" in top else Matrix()
    checks = tuple(_check(name, node) for name, node in _mapping(top.get("lint")).items())
    jobs = {name: replace(job, matrix=shared, checks=checks) for name, job in BUILT_IN.items()}
    for name, node in _mapping(top.get("jobs")).items():
        jobs[name] = _job(node, jobs.get(name, Job(name, matrix=shared, checks=checks)), project)
    # An sdist is one package, even if the set's file has got into it.
    packages = () if (project / "PKG-INFO").is_file() else _members(top.get("packages"), project)
    return {name: replace(job, packages=packages) for name, job in jobs.items()}


def find_job(project: Path, name: str) -> Job:
    if name not in (jobs := load_jobs(project)):
        raise UsageError(f"there is no job named {name!r}", suggest(name, jobs))
    return jobs[name]


def _compose(path: Path) -> yaml.Node | None:
    """Nodes keep their lines, and their text: an unquoted 3.10 never becomes the number 3.1."""
    if path.stat().st_size > MAX_BYTES:
        raise UsageError(f"{FILE} is over the limit of {MAX_BYTES >> 10} KiB")
    try:
        node: yaml.Node | None = yaml.compose(path.read_bytes(), yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = (
            "Indent with spaces, close every bracket, "
            "and quote values that start with * or hold `: `."
        )
        raise UsageError(f"{FILE}:{line}: {error.problem}", hint) from None
    except yaml.YAMLError as error:
        raise UsageError(f"{FILE}: {str(error).splitlines()[0]}", "Save it as UTF-8.") from None
    except RecursionError:
        raise UsageError(f"{FILE} is nested too deeply", "It needs at most six levels.") from None
    return node


def _mistake(node: yaml.Node, message: str, hint: str) -> UsageError:
    return UsageError(f"{FILE}:{node.start_mark.line + 1}: {message}", hint)


def _is_empty(node: yaml.Node | None) -> bool:
    return node is None or node.tag.endswith(":null")


def _mapping(node: yaml.Node | None, allowed: Collection[str] = ()) -> dict[str, yaml.Node]:
    if node is None or _is_empty(node):
        return {}
    if not isinstance(node, yaml.MappingNode):
        example = f"`{next(iter(allowed))}: ...`" if allowed else "`name:`"
        raise _mistake(
            node, "expected keys with values", f"Write lines such as {example}, with no dash."
        )
    found: dict[str, yaml.Node] = {}
    for key, value in node.value:
        name = _text(key)
        if allowed and name not in allowed:
            raise _mistake(key, f"{name!r} is not a key here", suggest(name, allowed))
        if name in found or not re.fullmatch(r"\w[\w.-]*", name):
            raise _mistake(
                key, f"{name!r} is repeated, or is no name", "Use each name once, with no spaces."
            )
        found[name] = value
    return found


def _text(node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode) or _is_empty(node):
        raise _mistake(node, "expected one value", "Write plain text here, in quotes if need be.")
    return str(node.value).strip()


def _items(node: yaml.Node | None) -> list[yaml.Node]:
    if node is None or _is_empty(node):
        return []
    return list(node.value) if isinstance(node, yaml.SequenceNode) else [node]


def _texts(node: yaml.Node | None, parse: Callable[[str], object] = str) -> tuple[str, ...]:
    for item in _items(node):
        try:
            parse(_text(item))
        except ValueError as expected:
            problem = f"{_text(item)!r} is not supported here"
            hint = f"Expected {expected}. Write several as [a, b]."
            raise _mistake(item, problem, hint) from None
    return tuple(map(_text, _items(node)))


def _axes(given: dict[str, yaml.Node]) -> dict[str, tuple[str, ...]]:
    parsers = {
        "python": buildable_python,
        "platform": one_of(*PLATFORMS),
        "arch": one_of(*EVERY_ARCH),
    }
    axes = {axis: _texts(given[axis], parsers.get(axis, str)) for axis in _AXES if axis in given}
    for item in _items(given.get("variant")):
        if not re.fullmatch(r"\w+", _text(item), re.ASCII):
            raise _mistake(
                item, f"{_text(item)!r} cannot name a variant", "Use letters, digits and _."
            )
    return axes


def _matrix(node: yaml.Node, base: Matrix) -> Matrix:
    given = _mapping(node, (*_AXES, "exclude", "identifiers"))
    axes = _axes(given)
    rules = tuple(_axes(_mapping(item, _AXES)) for item in _items(given.get("exclude")))
    python, platform, arch, variant = (axes.get(axis, getattr(base, axis)) for axis in _AXES)
    for item, rule in zip(_items(given.get("exclude")), rules, strict=True):
        if not rule or not set(rule.get("variant", ())) <= set(variant):
            raise _mistake(
                item,
                "this excludes no target of the matrix",
                "Name a python, platform, arch or variant in it.",
            )
    identifiers = base.identifiers_within(axes)
    if "identifiers" in given:
        identifiers = _texts(given["identifiers"], target_of)
    exclude = rules if "exclude" in given else base.exclude
    return Matrix(python, platform, arch, variant, exclude, identifiers)


def _job(node: yaml.Node, base: Job, project: Path) -> Job:
    given = _mapping(node, ("envs", "matrix", "steps", "expect"))
    steps = _texts(given["steps"], one_of(*STEPS)) if "steps" in given else base.steps
    if "build" not in steps and steps != ("lint",):
        raise _mistake(given["steps"], "these steps have no wheel to work on", "Add build.")
    for item in _items(given.get("envs")):
        places = (resources.ENVS, project / "envs", project)
        if not any((place / _text(item)).is_file() for place in places):
            known = {path.name for place in places[:2] for path in place.glob("*")} - {"defaults"}
            raise _mistake(
                item, f"there is no env named {_text(item)!r}", suggest(_text(item), known)
            )
    # Added to the built-in ones: a nightly job that lost its env would publish a release.
    envs = tuple(str(project / name) if "/" in name else name for name in _texts(given.get("envs")))
    return replace(
        base,
        steps=steps,
        envs=base.envs + envs,
        matrix=_matrix(given["matrix"], base.matrix) if "matrix" in given else base.matrix,
        expect=_texts(given.get("expect")),
    )


def _members(node: yaml.Node | None, project: Path) -> tuple[Member, ...]:
    members: dict[str, Member] = {}
    for item in _items(node):
        path, matrix = item, Matrix()
        if isinstance(item, yaml.MappingNode):
            given = _mapping(item, ("path", *_AXES, "exclude"))
            if "path" not in given:
                raise _mistake(item, "this package has no folder", "Add `path: FOLDER`.")
            path = given["path"]
            rest = [(key, value) for key, value in item.value if value is not path]
            matrix = _matrix(yaml.MappingNode(item.tag, rest, item.start_mark), matrix)
        for folder in _folders(path, project):
            if other := members.get(label_of(folder).lower()):
                problem = f"{folder} is listed twice, or would have the same ids as {other.folder}"
                raise _mistake(path, problem, "List each package once, or rename a folder.")
            members[label_of(folder).lower()] = Member(folder, matrix)
    return tuple(members.values())


def _folders(node: yaml.Node, project: Path) -> list[str]:
    """A pattern stands for the folders that hold a project."""
    text = _texts(node, project_path)[0] if isinstance(node, yaml.ScalarNode) else _text(node)
    if "*" in text:
        matches = sorted(project.glob(re.sub(r"\*+", "*", text)))
        found = [
            m for m in matches if any((m / n).is_file() for n in ("pyproject.toml", "setup.py"))
        ]
    else:
        found = [project / text] if text and (project / text).is_dir() else []
    if not found:
        known = [path.name for path in project.iterdir() if path.is_dir()]
        hint = suggest(text, known, f"Paths start from the folder of {FILE}.")
        raise _mistake(node, f"there is no package in {text!r}", hint)
    if not all(path.resolve().is_relative_to(project.resolve()) for path in found):
        raise _mistake(node, f"{text} leads out of the project", "Name a folder inside it.")
    return [str(path.resolve().relative_to(project.resolve())) for path in found]


def _check(name: str, node: yaml.Node) -> Check:
    given = _mapping(node, ("files", "run", "bats", "requires"))
    if ("run" in given) == ("bats" in given):
        raise _mistake(
            node, f"the check {name} needs either `run` or `bats`", "Give exactly one of them."
        )
    run = _text(given["run"]) if "run" in given else ""
    return Check(
        name,
        _texts(given.get("files")),
        run,
        _texts(given.get("bats")),
        _texts(given.get("requires")),
    )
