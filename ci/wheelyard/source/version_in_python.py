"""Changes the version in a Python module: strings, tuples, and what is computed from them."""

import ast
import codecs
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate

from wheelyard.source.project import parse_python, setup_arguments
from wheelyard.source.version_change import VersionChange, names_a_version, part, place_of
from wheelyard.source.version_in_text import Edit, edited

_SUFFIX = re.compile(r"\.?(a|b|rc|post|dev)\d+")


class Module:
    """Edits keep every other byte of the file."""

    def __init__(self, content: bytes, change: VersionChange) -> None:
        self._content, self._change = content, change
        code = content.removeprefix(codecs.BOM_UTF8)
        lengths = map(len, code.splitlines(keepends=True))
        self._line_starts = list(accumulate(lengths, initial=len(content) - len(code)))
        self.tree = parse_python(code)
        self._assigned = [pair for each in _statements(self.tree) for pair in _assignments(each)]
        self.edits: list[Edit] = []
        self.number_names: set[str] = set()
        """Constants that were changed, but cannot hold a `.dev` part."""

    @property
    def content(self) -> bytes:
        return edited(self._content, self.edits)

    def version_imports(self) -> Iterator[tuple[int, str]]:
        """The level and name of each module from which this one takes its version."""
        wanted = {"__version__", *self._sources_of_version()}
        for node in _statements(self.tree):
            if isinstance(node, ast.ImportFrom):
                for alias in node.names:
                    if (alias.asname or alias.name) in wanted:
                        yield node.level, node.module or alias.name

    def change_constants(self, *, is_listed: bool = False) -> None:
        """`is_listed` says that the file is known to hold the version, under whatever name."""
        aliases = {
            v.id for n, v in self._assigned if n == "__version__" and isinstance(v, ast.Name)
        }
        families: dict[str, list[tuple[str, ast.expr]]] = {}
        for name, value in self._assigned:
            if name in aliases or names_a_version(name):
                subject = "" if name in aliases else self._change.subject(name)
                families.setdefault(subject, []).append((name, value))
        edits = {subject: list(self._family_edits(each)) for subject, each in families.items()}
        found = {subject for subject in edits if edits[subject]}
        for subject in self._change.own_subjects(found, is_listed=is_listed):
            self.edits += [edit for _, edit in edits[subject]]
            self.number_names |= {name for name, _ in edits[subject] if name}

    def change_computed(self, number_names: Collection[str]) -> None:
        """`__version__ = ".".join(map(str, VERSION))` becomes the whole version, as a literal."""
        derived = set(number_names)
        for node in _statements(self.tree):
            if isinstance(node, ast.FunctionDef) and _names_in(node) & derived:
                derived.add(node.name)
            for name, value in _assignments(node):
                if _names_in(value) & derived:
                    derived.add(name)
                    if name == "__version__":
                        self.edits.append(self._replacing(value, f'"{self._change.new}"'))

    def change_setup_call(self) -> None:
        """A setup.py's VERSION may also name a download or a folder, so it stays."""
        for name, value in self._assigned:
            if name == "__version__":
                self.edits += self._string_edits(value)
        for value in setup_arguments(self.tree, "version"):
            self.edits.append(self._replacing(value, f'"{self._change.new}"'))

    def _sources_of_version(self) -> set[str]:
        values = (value for name, value in self._assigned if name == "__version__")
        return {name for value in values for name in _names_in(value)}

    def _family_edits(self, family: Sequence[tuple[str, ast.expr]]) -> Iterator[tuple[str, Edit]]:
        """Each edit comes with its constant's name, if that holds only numbers."""
        numbers = {}
        for name, value in family:
            if (place := place_of(name)) is None:
                yield from (("", edit) for edit in self._string_edits(value))
                yield from ((name, edit) for edit in self._tuple_edits(value))
            elif (number := _number(value)) is not None:
                numbers[place] = name, value, number
        if self._change.holds_numbers({place: each[2] for place, each in numbers.items()}):
            for place, (name, value, _) in numbers.items():
                yield name, self._renumbered(value, place)

    def _string_edits(self, value: ast.expr) -> Iterator[Edit]:
        match value:
            case ast.Constant(value=str(text)) if self._change.holds(text):
                start, end = self._span(value)
                quote = "'" if self._content[start:end].endswith(b"'") else '"'
                yield Edit(start, end, f"{quote}{self._change.spelled_like(text)}{quote}")

    def _tuple_edits(self, value: ast.expr) -> Iterator[Edit]:
        """The tuple keeps its length where it can, since callers unpack it."""
        match value:
            case ast.Tuple(elts=items) | ast.List(elts=items):
                pass
            case ast.Call(args=args, keywords=keywords):
                items = [*args, *(keyword.value for keyword in keywords)]
            case _:
                return
        numbers = [_number(item) for item in items]
        count = numbers.index(None) if None in numbers else len(numbers)
        release = ".".join(map(str, numbers[:count]))
        if count < 2 or not self._change.holds(release):
            return
        new = self._change.new
        edits = [self._renumbered(item, place) for place, item in enumerate(items[:count])]
        if any(new.release[count:]) and not isinstance(value, ast.Call):
            more = "".join(f", {number}" for number in new.release[count:])
            edits[-1] = edits[-1]._replace(text=edits[-1].text + more)
        yield from edits
        match items[count:]:
            case [ast.Constant(value=str(suffix)), *_] if _SUFFIX.fullmatch(suffix):
                # As setuptools-scm writes them: (1, 3, 0, "dev4", "gabc").
                words = [*new.public.removeprefix(new.base_version).split("."), new.local]
                tail = "".join(f', "{word}"' for word in words if word)
                yield Edit(self._span(items[count - 1])[1], self._span(items[-1])[1], tail)

    def _renumbered(self, value: ast.expr, place: int) -> Edit:
        start, end = self._span(value)
        number = str(part(self._change.new, place))
        return Edit(start, end, re.sub(r"\d+", number, self._content[start:end].decode()))

    def _replacing(self, node: ast.expr, text: str) -> Edit:
        return Edit(*self._span(node), text)

    def _span(self, node: ast.expr) -> tuple[int, int]:
        assert node.end_lineno and node.end_col_offset
        starts = self._line_starts
        return (
            starts[node.lineno - 1] + node.col_offset,
            starts[node.end_lineno - 1] + node.end_col_offset,
        )


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Those that run on import, also under `if` and `try`."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.If | ast.Try | ast.ExceptHandler):
            yield from _statements(child)
        elif isinstance(child, ast.stmt):
            yield child


def _assignments(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    match node:
        case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
            yield name, value
        case ast.Assign(targets=targets, value=value):
            for target in targets:
                if isinstance(target, ast.Name):
                    yield target.id, value
                elif isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
                    pairs = zip(target.elts, value.elts, strict=False)
                    yield from ((n.id, each) for n, each in pairs if isinstance(n, ast.Name))


def _names_in(node: ast.AST) -> set[str]:
    return {
        each.id if isinstance(each, ast.Name) else each.attr
        for each in ast.walk(node)
        if isinstance(each, ast.Name | ast.Attribute)
    }


def _number(node: ast.expr) -> int | None:
    text = str(node.value) if isinstance(node, ast.Constant) else ""
    return int(text) if text.isdecimal() else None
