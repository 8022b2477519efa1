"""Gives one build's copy of the project another version, such as a nightly's."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from wheelyard.errors import UsageError
from wheelyard.source import packages, version_tools
from wheelyard.source import project as projects
from wheelyard.source.project import read_if_there, table
from wheelyard.source.version_change import VersionChange
from wheelyard.source.version_in_python import Module
from wheelyard.source.version_in_text import text_with_version
from wheelyard.source.version_tools import Tool
from wheelyard.system import git
from wheelyard.system.files import replacing

_VERSION_FILES = ("VERSION", "VERSION.txt", "version.txt")
# Meson takes only numbers for the version of a library.
_MESON_LIBRARY = re.compile(rb"(?s)\b(shared_|both_)?librar(y|ies)\s*\(.*?version\s*:")


def set_version(
    project: Path, version: str, *, source_version: str, files: Sequence[str] = (), within: Path
) -> dict[str, str]:
    """Edits the copy that lies `within` a folder, and returns the variables for its build."""
    if not version:
        return {}
    new, source = Version(version), Version(source_version or version)
    name = projects.declared_name(project)
    # WY_VERSION takes the place of the source's version, and a nightly's sdist has the new one.
    stated = projects.static_identity(project, is_sdist=True).version
    old = {source, Version(stated)} if stated else {source}
    folders = list(packages.own_folders(project))
    names = [name, *(each.name for each in folders[1:] if packages.is_package(each))]
    copy = _Copy(project, within.resolve(), VersionChange(old, new, names))

    for listed in files:
        if not (project / listed).is_file():
            raise UsageError(f"WY_VERSION_FILES: {listed} is not in the project", "Check the path.")
    own = [path for folder in folders for path in packages.version_modules(folder, name)]
    holding = copy.change_files([project / each for each in files], own, folders)
    tools = version_tools.tools_of(project)
    holding |= copy.change_metadata(tools)
    for listed in files:
        if (project / listed).resolve() not in holding and source != Version(new.public):
            raise UsageError(
                f"WY_VERSION_FILES: {listed} does not hold the version {source}",
                'Expected `__version__ = "..."`, `#define X_MAJOR_VERSION n`, or the version '
                "alone. Among several constants, the project's must be named after it.",
            )
    if version_tools.needs_tag(project, tools, name) and copy.commit:
        version_tools.tag_copy(project, new, source)
    named = [version_tools.setuptools_scm_variable(name)] if name else []
    return dict.fromkeys(["WY_WHEEL_VERSION", *named], version)


@dataclass(frozen=True)
class _Copy:
    project: Path
    top: Path
    change: VersionChange

    @property
    def commit(self) -> str | None:
        return git.commit_of(self.top) if (self.top / ".git").is_dir() else None

    def change_files(
        self, listed: Sequence[Path], own: Sequence[Path], folders: Sequence[Path]
    ) -> set[Path]:
        """Returns the files that held the version."""
        known = [*listed, *self._declared_files(folders)]
        waiting, seen = [*known, *own], set[Path]()
        modules: dict[Path, Module] = {}
        while waiting:
            if (path := waiting.pop(0)).resolve() in seen or not path.is_file():
                continue
            seen.add(path.resolve())
            is_python = path.name.endswith((".py", ".pyi", ".pyx", ".py.in"))
            module = modules[path] = Module(path.read_bytes() if is_python else b"", self.change)
            module.change_constants(is_listed=path in known)
            imports = (packages.imported_module(path, *each) for each in module.version_imports())
            waiting += filter(None, imports)
        numbers = {name for module in modules.values() for name in module.number_names}
        holding = set()
        for path, module in modules.items():
            module.change_computed(numbers)
            if module.edits:
                content: bytes | None = module.content
            elif path in known or not module.tree.body:
                content = text_with_version(path.read_bytes(), self.change, is_listed=path in known)
            else:
                continue
            if content is not None:
                self._write(path, content)
                holding.add(path.resolve())
        return holding

    def _declared_files(self, folders: Sequence[Path]) -> Iterator[Path]:
        """Those from which the backend reads the version."""
        project, pyproject = self.project, projects.read_pyproject(self.project)
        tools = table(pyproject, "tool")
        dynamic = table(tools, "setuptools", "dynamic", "version")
        written = projects.read_setup_cfg(project).get("metadata", "version", fallback="")
        kind, _, value = map(str.strip, written.partition(":"))
        for name in (
            dynamic.get("file"),
            value if kind == "file" else None,
            table(tools, "hatch", "version").get("path"),
            table(tools, "pdm", "version").get("path"),
            table(tools, "scikit-build", "metadata", "version").get("input"),
        ):
            if isinstance(name := name[0] if isinstance(name, list) and name else name, str):
                yield project / name
        if attribute := dynamic.get("attr", value if kind == "attr" else ""):
            stem = "/".join(str(attribute).split(".")[:-1])
            yield from (
                f / n for f in folders for n in (f"{stem}.py", f"{stem}/__init__.py") if stem
            )
        places = [project, *filter(packages.is_package, folders)]
        scripts = [project / "setup.py", project / "meson.build"]
        scripts += [path for place in places for path in packages.version_modules(place, "")]
        code = b"".join(map(read_if_there, scripts))
        for name in _VERSION_FILES:
            if re.search(rb"""["'/]%b["']""" % name.encode(), code):
                yield from (place / name for place in places)
        is_mesons = "version" not in table(pyproject, "project") and "mesonpy" in (
            projects.build_system(project).backend
        )
        builds = (read_if_there(folder / "meson.build") for folder in folders)
        if is_mesons and not any(map(_MESON_LIBRARY.search, builds)):
            yield project / "meson.build"

    def change_metadata(self, tools: set[Tool]) -> set[Path]:
        """Tells the backend and its plug-ins. Returns the files that were written."""
        contents = {**self._pyproject(tools), **self._setuptools(), **self._of_sdist()}
        if Tool.VERSIONEER in tools:
            path = self.project / version_tools.versioneer_file(self.project)
            contents[path] = version_tools.versioneer_module(
                read_if_there(path), self.change.new, self.commit
            )
        for path, content in contents.items():
            self._write(path, content)
        return {path.resolve() for path in contents}

    def _pyproject(self, tools: set[Tool]) -> dict[Path, bytes]:
        path, new = self.project / "pyproject.toml", str(self.change.new)
        pyproject = projects.read_pyproject(self.project)
        if "version" in table(pyproject, "project") or tools & {Tool.HATCH_VCS, Tool.PDM}:
            keys = ["project"]
        elif "version" in table(pyproject, "tool", "poetry") and Tool.OTHER not in tools:
            keys = ["tool", "poetry"]
        else:
            return {}
        import tomlkit

        section = document = tomlkit.parse(path.read_text("utf-8-sig"))
        for key in keys:
            section = section.setdefault(key, {})
        section["version"] = new
        if "version" in section.get("dynamic", ()):
            section["dynamic"].remove("version")
        contents = {path: tomlkit.dumps(document).encode()}
        # PDM writes this file only when it has worked the version out itself.
        pdm = table(pyproject, "tool", "pdm", "version")
        if Tool.PDM in tools and "write_to" in pdm:
            usual = "src" if (self.project / "src" / pdm["write_to"]).parent.is_dir() else ""
            base = table(pyproject, "tool", "pdm", "build").get("package-dir", usual)
            text = pdm.get("write_template", "{}\n").format(new)
            contents[self.project / base / pdm["write_to"]] = text.encode()
        return contents

    def _setuptools(self) -> dict[Path, bytes]:
        script, config = self.project / "setup.py", self.project / "setup.cfg"
        module = Module(read_if_there(script), self.change)
        module.change_setup_call()
        text, count = re.subn(
            rb"(?m)^(\[metadata\]\s*\n(?:(?!\[).*\n)*?version[ \t]*[=:][ \t]*)\d\S*",
            rb"\g<1>%b" % str(self.change.new).encode(),
            read_if_there(config).removeprefix(b"\xef\xbb\xbf"),
        )
        return ({script: module.content} if module.edits else {}) | (
            {config: text} if count else {}
        )

    def _of_sdist(self) -> dict[Path, bytes]:
        """With no repository, tools read what was noted when the sdist was made."""
        if not (info := self.project / "PKG-INFO").is_file():
            return {}
        new, line = str(self.change.new), b"Version: %b" % str(self.change.new).encode()
        contents = {info: re.sub(rb"(?m)^Version: \S+", line, info.read_bytes(), count=1)}
        if (archival := self.project / ".git_archival.txt").is_file() and not self.commit:
            contents[archival] = b"node: $Format:%H$\n"
        for pattern in ("*.egg-info/scm_version.json", "*/*.egg-info/scm_version.json"):
            for path in self.project.glob(pattern):
                with suppress(ValueError, TypeError):
                    facts = json.loads(path.read_bytes()) | {"distance": 0, "dirty": False}
                    contents[path] = json.dumps(facts | {"tag": new}).encode()
        return contents

    def _write(self, path: Path, content: bytes) -> None:
        """Never through a link that leaves the copy: it might lead back into the checkout."""
        places = (path.resolve(), path.parent.resolve() / path.name)
        if not (place := next((each for each in places if each.is_relative_to(self.top)), None)):
            raise UsageError(
                f"the version cannot be written to {path.name}, which lies outside the repository",
                f"Move {path.resolve()} into it.",
            )
        with replacing(place) as scratch:
            scratch.write_bytes(content)
            scratch.chmod(path.stat().st_mode if path.exists() else 0o644)
