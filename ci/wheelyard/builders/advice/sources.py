"""Finds the extension modules that a project has sources for, and the headers that they need."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

_COMPILED = (".c", ".cc", ".cpp", ".cxx", ".pyx")
_INCLUDED = (".h", ".hh", ".hpp", ".hxx", ".pxd", ".pxi")
_NOT_SHIPPED = re.compile(
    r"\..*|_?(tests?|testing|examples?|samples?|demos?|docs?|bench(marks?)?|contrib)"
    r"|_?(third_?party|3rdparty|vendor(ed)?|extern(al)?|deps|subprojects)"
)
_MODULE = re.compile(rb"PyInit_(\w+)\s*\(|(?:PYBIND11|NB|BOOST_PYTHON)_MODULE\s*\(\s*(\w+)")
_DIRECTIVE = re.compile(
    r"^[ \t]*(?:#[ \t]*(?P<guard>ifndef\s+(?P<name>\w+)\s+#\s*define\s+(?P=name)\b)"
    r"|#[ \t]*(?P<opens>if)|#[ \t]*(?P<closes>endif)"
    r"|(?:#[ \t]*include|include|cdef\s+extern\s+from)\s*[<\"']+(?P<file>[\w./+-]+)"
    r"|(?:from\s+[\w.]*?(?P<owner>\w+)\s+cimport|(?:from\s+\S+\s+)?cimport\s+[\w.]*?(?P<pxd>\w+)\s))",
    re.MULTILINE,
)


class Sources:
    def __init__(self, project: Path) -> None:
        self.project = project
        self._by_name: defaultdict[str, list[Path]] = defaultdict(list)
        for folder, below, names in os.walk(project):
            below[:] = sorted(name for name in below if name != ".git")
            for name in (each for each in sorted(names) if each.endswith(_COMPILED + _INCLUDED)):
                if not (path := Path(folder, name)).is_symlink() and path.is_file():
                    self._by_name[name].append(path)

    @cached_property
    def modules(self) -> dict[str, Path]:
        """The last part of each module's name, with the file that defines it."""
        found: dict[str, Path] = {}
        for path in (path for paths in self._by_name.values() for path in paths):
            folders = path.relative_to(self.project).parts[:-1]
            if path.suffix not in _COMPILED or any(map(_NOT_SHIPPED.fullmatch, folders)):
                continue
            if path.suffix == ".pyx":
                found[path.stem] = path
            elif b"PyInit_" in (code := path.read_bytes()) or b"_MODULE" in code:
                for names in _MODULE.findall(code):
                    found.setdefault(b"".join(names).decode(), path)
        return found

    def own(self, header: str) -> list[Path]:
        tail = "/" + re.sub(r"^(\.\.?/)+", "", header)
        return [p for p in self._by_name.get(Path(header).name, ()) if str(p).endswith(tail)]

    def outside_headers(self, source: Path) -> dict[str, bool]:
        """What it includes from outside the project, and whether it does so under no `#if`."""
        found: dict[str, bool] = {}
        waiting = [(source, True), *((path, True) for path in self.own(f"{source.stem}.pxd"))]
        for path, is_reached in waiting:
            for name, is_plain in _includes(path.read_text("latin-1")):
                always = is_reached and is_plain
                if not (own := self.own(name)):
                    found[name] = always or found.get(name, False)
                waiting += [(each, always) for each in own if (each, always) not in waiting]
        return found


def _includes(code: str) -> Iterator[tuple[str, bool]]:
    conditions: list[bool] = []
    for found in _DIRECTIVE.finditer(code):
        if found["guard"] or found["opens"]:
            conditions.append(bool(found["opens"]))
        elif found["closes"]:
            del conditions[-1:]
        else:
            yield found["file"] or f"{found['owner'] or found['pxd']}.pxd", not any(conditions)
