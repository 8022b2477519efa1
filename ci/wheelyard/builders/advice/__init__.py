"""Works out what a build lacks, as lines of env. Nothing here changes a build."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import structs

from wheelyard.builders.advice import clues
from wheelyard.builders.advice.sources import Sources
from wheelyard.builders.advice.switches import BUILD_MODULES, switches
from wheelyard.record.remedy import Remedy
from wheelyard.source.project import read_if_there
from wheelyard.targets.platform import Platform
from wheelyard.toolchain import package_map
from wheelyard.toolchain.package_map import CONFIG_PROGRAM, File
from wheelyard.wheel.policy import LIBCS

PACKAGES = "WY_NATIVE_PACKAGES"
_TOOLS = "WY_BUILD_TOOLS"
_TOOL_PACKAGES = {
    **{name: name for name in ("bazel", "bison", "flex", "gperf", "m4", "nasm", "perl", "ragel")},
    **{name: name for name in ("autoconf", "automake", "libtool", "re2c", "swig", "yasm")},
    "aclocal": "automake",
    "autoreconf": "autoconf",
    "libtoolize": "libtool",
    "lex": "flex",
    "yacc": "bison",
}
_LANGUAGES = {"cargo": "rust", "rustc": "rust", "gfortran": "fortran", "nvcc": "cuda"}
_BUILD_FILES = ("setup.py", "meson.build", "CMakeLists.txt")
_MOST_GUESSES = 3


@dataclass(frozen=True)
class Advisor:
    platform: Platform
    sources: Sources
    installed: Collection[str] = ()
    """The packages that the build already has."""
    has_channel: bool = True
    """Whether conda-forge has libraries for the platform."""
    system: Path | None = None
    """The prefix of the libraries that are always there."""

    def for_failure(self, output: str, pkg_config_misses: str = "") -> list[Remedy]:
        """`pkg_config_misses` holds the arguments of its calls that failed."""
        stops = [file for file in clues.stops(output) if not self._is_the_projects(file)]
        certain = [*self._for_floor(output), *self._known(stops), *_build_requirements(output)]
        if certain:
            return _distinct(certain)
        unknown = [self._unknown(file) for file in stops[-1:] if self._may_be_packaged(file)]
        if unknown and stops[-1].kind == "header":
            return unknown
        if re.search(r":\d+:\d+: error: ", "\n".join(clues.ending(output))):
            return []
        words = clues.complaints(output)
        asked = clues.asked_of_pkg_config(pkg_config_misses)
        looked_for = [file for file in (*clues.misses(output), *asked) if not self._is_there(file)]
        stems = {File("cmake", word).stem for word in words}
        named = [*(file for file in looked_for if file.stem in stems), *clues.named_in(words)]
        if guesses := self._known(named):
            return [structs.replace(each, is_guess=True) for each in guesses]
        programs = (file for file in named if file.kind == "program")
        if unknown := unknown or [self._unknown(f) for f in programs if self._may_be_packaged(f)]:
            return unknown[:1]
        last = self._known(reversed(looked_for))[:_MOST_GUESSES]
        return [structs.replace(each, is_guess=True) for each in last]

    def for_left_out(
        self, built: Collection[str], output: str, on_purpose: Sequence[str] = ()
    ) -> list[Remedy]:
        """For a build that passed, whose wheel has the modules `built`, by their last names."""
        failed = re.findall(r"building extension \"(?:[\w.]*\.)?(\w+)\" failed", output)
        absent = [name for name in (*self.sources.modules, *failed) if name not in built]
        remedies = []
        for name in dict.fromkeys(absent):
            if any(fnmatchcase(name, each.rpartition(".")[2]) for each in on_purpose):
                continue
            found = self._for_source(name)
            if not found and name in failed:
                found = self.for_failure(output)
            prefix = f"the extension module {name} was left out"
            remedies += [structs.replace(each, why=f"{prefix}: {each.why}") for each in found]
        return _distinct(remedies)

    def for_pure(self, output: str, pkg_config_misses: str = "") -> list[Remedy]:
        """For a wheel with no compiled code at all."""
        return (
            self.for_left_out((), output)
            or self.for_failure(output, pkg_config_misses)
            or _distinct(switches(self.sources.project))
        )

    def for_faults(self, message: str) -> list[Remedy]:
        """For what repair or the gate found in a wheel."""
        libraries = (file for file in clues.stops(message) if file.kind == "library")
        outgrown = re.findall(r"from lib(\w+)\.so\S* is too new", message)
        copies = self._known(File("library", name) for name in outgrown)
        why = "the wheel needs a newer lib{} than the oldest systems have, and so a copy of its own"
        copies = [structs.replace(e, why=why.format(e.file[1])) for e in copies if e.file]
        return self._for_floor(message) or [*self._known(libraries), *copies]

    def _for_floor(self, output: str) -> list[Remedy]:
        names = clues.undeclared(output)
        for line in re.findall(r"\[symbol-undefined\] \S+ (.*)", output):
            names += re.findall(r"\w+", line.partition(":")[0])
        headers = [file.name for file in clues.stops(output) if file.kind == "header"]
        for floor in package_map.floors_above(self.platform):
            libc = LIBCS[self.platform.family]
            lacked = [n for n in (*headers, *names) if n in floor.headers or n in floor.names]
            hidden = [name for name in names if name in floor.default_source]
            if hidden and self._asks_for_default_source(output):
                lacked += hidden
            versioned = rf"(\w+)@+{libc.version_name('')}(\d+)\.(\d+)"
            needs = {n: (int(a), int(b)) for n, a, b in re.findall(versioned, output)}
            if max(needs.values(), default=floor.version) <= floor.version:
                lacked += [name for name, needed in needs.items() if needed > self.platform.floor]
            if lacked:
                return [package_map.floor_remedy(self.platform, floor, lacked[0])]
        return []

    def _asks_for_default_source(self, output: str) -> bool:
        faulty = re.findall(r"^(\S+?):\d+:\d+: error", output, re.MULTILINE)
        files = [path for name in set(faulty) for path in self.sources.own(name)]
        files += [self.sources.project / name for name in _BUILD_FILES]
        texts = (output.encode(), *map(read_if_there, files))
        return any(b"_DEFAULT_SOURCE" in text for text in texts)

    def _for_source(self, module: str) -> list[Remedy]:
        if not (source := self.sources.modules.get(module)):
            return []
        headers = {
            name: is_plain
            for name, is_plain in self.sources.outside_headers(source).items()
            if not self._is_there(File("header", name))
        }
        always = self._known(File("header", name) for name in headers if headers[name])
        maybe = self._known(File("header", name) for name in headers)
        return always or [structs.replace(each, is_guess=True) for each in maybe]

    def _is_there(self, file: File) -> bool:
        places = {"header": f"include/{file.name}", "pkg-config": f"lib/pkgconfig/{file.name}.pc"}
        return bool(
            self.system and file.kind in places and (self.system / places[file.kind]).exists()
        )

    def _is_the_projects(self, file: File) -> bool:
        """Then the fault is in its search path, and no package would help."""
        return file.kind == "header" and bool(self.sources.own(file.name))

    def _may_be_packaged(self, file: File) -> bool:
        if file.kind == "program" and not CONFIG_PROGRAM.fullmatch(file.name):
            return False
        return not package_map.package_with(file)

    def _known(self, files: Iterable[File]) -> list[Remedy]:
        remedies = []
        for file in files:
            if file.kind == "program" and (language := _LANGUAGES.get(file.name)):
                remedies.append(Remedy(f"{file} is missing", "WY_LANGUAGES", language))
            elif file.kind == "program" and file.name in ("clang", "clang++"):
                remedies.append(Remedy(f"{file} is missing", "WY_COMPILER", "clang", appends=False))
            tool = _TOOL_PACKAGES.get(file.name.lower(), "") if file.kind != "library" else ""
            package = tool or package_map.package_with(file)
            if not package or package in self.installed:
                continue
            if tool:
                remedies.append(Remedy(f"the program {file.name} is missing", _TOOLS, tool))
            elif self.has_channel:
                why = f"{file} is in the package {package}"
                is_guess = package_map.could_be_anyones(file, package)
                remedies.append(Remedy(why, PACKAGES, package, is_guess=is_guess, file=file))
            else:
                remedies.append(self._unknown(file))
        return _distinct(remedies)

    def _unknown(self, file: File) -> Remedy:
        by_hand = "install it under $WY_PREFIX in WY_BEFORE_BUILD"
        if not self.has_channel:
            why = f"{file} is missing, and conda-forge has nothing for {self.platform.tag}"
            return Remedy(f"{why}: {by_hand}", PACKAGES, "")
        why = f"{file} is missing: add its conda-forge package to {PACKAGES} "
        why += f"(`wheelyard init --probe` looks for one), or {by_hand}"
        return Remedy(why, PACKAGES, "", file=file)


def _build_requirements(output: str) -> Iterator[Remedy]:
    for module in clues.python_modules(output):
        if requirement := BUILD_MODULES.get(module.lower()):
            why = f"the build imports {module}, and does not require it"
            yield Remedy(why, "WY_BUILD_REQUIRES", requirement)


def _distinct(remedies: Iterable[Remedy]) -> list[Remedy]:
    first: dict[tuple[str, str], Remedy] = {}
    for each in remedies:
        first.setdefault((each.setting, each.value or each.why), each)
    return list(first.values())
