"""A project's commands for cibuildwheel: whether they can run outside its container, and how."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from wheelyard.onboarding.existing.calls import text_in
from wheelyard.onboarding.migration.system_packages import MANAGERS

_WORD_START = r"(?<![\w./-])"
SYSTEM_FOLDER = r"(?<![\w.})/\]*-])(?:-[IL])?/(?:usr|opt|etc|root|host|var|lib|lib64|output)\b"
_SYSTEM_PROGRAMS = r"sudo|ldconfig|useradd|update-alternatives|rustup|manylinux-\w+"
_SIGNS = {
    rf"{_WORD_START}(?:{'|'.join(MANAGERS)}|rpm|dpkg)[ \"']": "runs the system's package manager",
    rf"{_WORD_START}(?:{_SYSTEM_PROGRAMS})\b": "changes the system",
    r"\b(?:g?make|ninja|meson|b2)\b[^\n;&|]*\sinstall\b|--install\b|--target[ =]install": (
        "installs into the system"
    ),
    rf"(?!/usr/bin/env\b){SYSTEM_FOLDER}[\w/.-]*": "uses the container's own folders",
    r"(?:\$\{?HOME\b\}?|(?<![\w=])~)/[\w.-]*": "uses the home folder",
    r"\bAUDITWHEEL_(?:ARCH|PLAT|POLICY)\b": "reads the image's variables",
    rf"{_WORD_START}(?:curl|wget|git clone) ": "downloads what cannot be read here",
}
_PROJECT = r"(?<![\w.})/-])(-[IL])?/project(?![\w.-])"
_PLACEHOLDER = re.compile(rf"(?<![#$])\{{(project|package|wheel)\}}|{_PROJECT}")
_QUOTING = re.compile(rf"\\.|['\"]|{_PLACEHOLDER.pattern}", re.DOTALL)
_MAX_FILES = 200


@dataclass(frozen=True)
class Places:
    top: Path
    start: Path
    """cibuildwheel's `{project}`."""
    package: Path

    @property
    def way_to_start(self) -> str:
        """To follow `$WY_PROJECT_DIR`."""
        way = os.path.relpath(self.start, self.package)
        return "" if way == "." else f"/{way}"

    def from_package(self, name: str) -> str:
        """For a path that cibuildwheel's commands would use."""
        return os.path.relpath(self.start / self._resolved(name), self.package)

    def _resolved(self, text: str) -> str:
        return _PLACEHOLDER.sub(
            lambda found: str(self.package if found[1] == "package" else self.start), text
        )

    def in_setting(self, text: str) -> str:
        """For a value that no shell reads."""
        return _PLACEHOLDER.sub(lambda found: (found[2] or "") + self._variable(found), text)

    def in_command(self, command: str) -> str:
        quote = ""

        def replaced(found: re.Match[str]) -> str:
            nonlocal quote
            if found[0] in "'\"":
                quote = found[0] if not quote else "" if quote == found[0] else quote
                return found[0]
            if found[0][0] == "\\":
                quote = "" if quote == "'" == found[0][1] else quote
                return found[0]
            around = {"": '"{}"', '"': "{}", "'": "'\"{}\"'"}[quote]
            variable = self._variable(found)
            if up := re.fullmatch(r"\$WY_PROJECT_DIR((?:/\.\.)+)", variable):
                # Not by way of the package's folder, whose name may hold a space.
                variable = f"${{WY_PROJECT_DIR%{up[1].replace('..', '*')}}}"
            if re.match(r"\w", command[found.end() :]):
                variable = re.sub(r"\$(\w+)", r"${\1}", variable)
            return (found[2] or "") + around.format(variable)

        return _QUOTING.sub(replaced, command)

    def _variable(self, found: re.Match[str]) -> str:
        if found[1] == "wheel":
            return "$WY_WHEEL"
        return "$WY_PROJECT_DIR" + ("" if found[1] == "package" else self.way_to_start)

    def why_container(self, command: str, *, is_test: bool = False) -> str:
        """Empty if neither the command nor a script that it names shows a sign of needing one."""
        if sign := _sign(_PLACEHOLDER.sub("PROJECT", command)):
            return f"it {sign}"
        waiting, seen = list(self._named_in(command, self.start, is_test)), set[Path]()
        while waiting and len(seen) < _MAX_FILES:
            if (path := waiting.pop(0)) in seen:
                continue
            seen.add(path)
            text = re.sub(r"(?m)(^|\s)#.*", "", text_in(path))
            has_project = "names `/project`" if re.search(_PROJECT, text) else ""
            if sign := _sign(text) or has_project:
                return f"{path.relative_to(self.top)} {sign}"
            waiting += self._named_in(text, path.parent, is_test or path.suffix == ".py")
        return "it names more scripts than can be read" if waiting else ""

    def _named_in(self, text: str, beside: Path, shell_only: bool) -> Iterator[Path]:
        words = re.findall(r"[\w./+-]+", _PLACEHOLDER.sub(" ", text))
        folders = [beside, self.start, self.package]
        # `cd tools && ./build.sh`, and `make -C tools`.
        changes = re.findall(r"(?:\bcd|-C) +[\"']?/?([\w./-]+)", _PLACEHOLDER.sub(".", text))
        folders += [base / name for name in changes for base in folders]
        names = {word.lstrip("/") for word in words if "." in word or "/" in word}
        names |= {f"{m.replace('.', '/')}.py" for m in re.findall(r"python\S* -m +([\w.]+)", text)}
        names |= set(re.findall(r"\b(?:bash|sh|source) +(\w+)", text))
        names |= {"Makefile"} if "make" in words else set()
        for name in sorted(names):
            for folder in folders:
                path = Path(os.path.normpath(folder / name))
                if path.is_relative_to(self.top) and os.path.isfile(path):
                    is_python = path.suffix == ".py"
                    if _is_script(path) and not (shell_only and is_python):
                        yield path


def _is_script(path: Path) -> bool:
    with path.open("rb") as stream:
        has_mark = stream.read(2) == b"#!"
    return has_mark or path.suffix in (".sh", ".bash", ".py", ".mk", "")


def _sign(text: str) -> str:
    for pattern, meaning in _SIGNS.items():
        if found := re.search(pattern, text):
            return f"{meaning} (`{found[0].strip()[:40]}`)"
    return ""
