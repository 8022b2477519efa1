"""A wheel's Python modules, as far as they can be understood without running them."""

import ast
from collections.abc import Callable, Iterable, Iterator
from importlib.util import resolve_name

from wheelyard.system.syntax import python_tree
from wheelyard.wheel.archive import OverLimit
from wheelyard.wheel.layout import installed_path

_SUFFIXES = (".py", ".pyc", ".so", ".pyd")
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)


class Modules:
    def __init__(self, members: Iterable[str], read: Callable[[str], bytes | None]) -> None:
        self._read = read
        self._trees: dict[str, ast.Module | None] = {}
        self.members: dict[str, str] = {}
        """By dotted name, the member that an import would load."""
        folders = set()
        # An extension module wins over a source file of its name.
        for member in sorted(members, key=lambda each: not each.endswith(".py")):
            folder, _, file = installed_path(member).rpartition("/")
            folders.add(package := folder.replace("/", "."))
            if file.endswith(_SUFFIXES):
                stem = file.partition(".")[0]
                self.members[package if stem == "__init__" else f"{package}.{stem}".lstrip(".")] = (
                    member
                )
        self.folders = {name for folder in folders if folder for name in lineage(folder)}
        """The dotted names of packages, with or without an `__init__`."""

    def __contains__(self, name: str) -> bool:
        return name in self.members or name in self.folders

    def is_package(self, name: str) -> bool:
        return "/__init__." in self.members.get(name, "")

    def tree(self, name: str) -> ast.Module | None:
        """None unless the module has source that this Python can parse."""
        if name not in self._trees:
            member = self.members.get(name, "")
            self._trees[name] = self._parse(member) if member.endswith(".py") else None
        return self._trees[name]

    def _parse(self, member: str) -> ast.Module | None:
        try:
            return None if (data := self._read(member)) is None else python_tree(data)
        except OverLimit:
            return None

    def source_of(self, statement: ast.ImportFrom, inside: str) -> str:
        """The module that a `from` statement in the module `inside` names."""
        package = inside if self.is_package(inside) else inside.rpartition(".")[0]
        try:
            return resolve_name("." * statement.level + (statement.module or ""), package)
        except ImportError:
            return ""

    def imports_of(self, name: str) -> Iterator[str]:
        """The wheel's modules that any statement of the module imports."""
        for node in ast.walk(tree) if (tree := self.tree(name)) else ():
            named = []
            if isinstance(node, ast.Import):
                named = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                source = self.source_of(node, name)
                named = [f"{source}.{alias.name}" for alias in node.names]
            yield from (each for one in named for each in lineage(one) if each in self.members)


def lineage(name: str) -> list[str]:
    """`a`, `a.b` and `a.b.c`, which importing `a.b.c` runs in turn."""
    parts = name.split(".")
    return [".".join(parts[: n + 1]) for n in range(len(parts))]


def at_module_level(node: ast.AST, skipping: tuple[type, ...] = ()) -> Iterator[ast.AST]:
    """In order, without the insides of functions and classes."""
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        if not isinstance(node, _SCOPES + skipping):
            waiting += reversed(list(ast.iter_child_nodes(node)))
