"""Which conda-forge package holds a file, from the table that scripts/package_map.py writes."""

import json
import lzma
import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from wheelyard.record.remedy import Remedy
from wheelyard.targets.platform import Platform
from wheelyard.wheel.policy import LIBCS

TABLE = Path(__file__).with_name("package_map.json.xz")
CONFIG_PROGRAM = re.compile(r"(?!pkg-config|python).+[-_]config(-?[\d.]+)?")

Kind = Literal["header", "library", "pkg-config", "cmake", "program"]

# Any project may have one of these, so a package's own says nothing.
_COMMON_HEADER = re.compile(r"(config|version|types?|export|common|utils?|errors?|platform)\.h\w*")


class File(NamedTuple):
    """As a build asks for it: `ffi.h`, `ffi` for -lffi, `libffi` for libffi.pc."""

    kind: Kind
    name: str

    def __str__(self) -> str:
        return {
            "header": f"the header {self.name}",
            "library": f"the library lib{self.name}",
            "pkg-config": f"the pkg-config module {self.name}",
            "cmake": f"the dependency {self.name}",
            "program": f"the program {self.name}",
        }[self.kind]

    @property
    def stem(self) -> str:
        """What its library is likely to be called: `xml2` for xml2-config."""
        word = self.name.lower().partition("/")[0]
        return re.sub(r"^lib|[-_]config$|-[\d.]+$|\.h\w*$", "", word)


def offered_by(prefix: Path) -> dict[Kind, set[str]]:
    """What a build can find in an installed prefix."""
    modules = [*prefix.glob("lib/pkgconfig/*.pc"), *prefix.glob("share/pkgconfig/*.pc")]
    searched = {"", *(folder for module in modules for folder in _include_folders(module))}
    headers = {
        str(path.relative_to(root))
        for root in (prefix / "include" / folder for folder in searched)
        for path in root.rglob("*.h*")
    }
    configs = (
        re.fullmatch(r"(.+)(Config|-config)\.cmake", path.name)
        for folder in ("lib", "share", "cmake")
        for path in (prefix / folder).rglob("*onfig.cmake")
    )
    return {
        "header": {name for name in headers if not _COMMON_HEADER.fullmatch(name)},
        "library": {p.stem[3:] for end in ("so", "a") for p in prefix.glob(f"lib/lib*.{end}")},
        "pkg-config": {path.stem for path in modules},
        "cmake": {found[1].lower() for found in configs if found},
        "program": {p.name for p in prefix.glob("bin/*") if CONFIG_PROGRAM.fullmatch(p.name)},
    }


def _include_folders(module: Path) -> Iterator[str]:
    for folder in re.findall(r"(?:/include|includedir\})/([\w./+-]+)", module.read_text("latin-1")):
        yield folder.rstrip("/")


def holds(offered: Mapping[Kind, Any], file: File) -> bool:
    return any(each.name in offered.get(each.kind, ()) for each in _spellings(file))


def _spellings(file: File) -> list[File]:
    """CMake's own Find modules, and Meson, take a library in whatever form it comes."""
    if file.kind != "cmake":
        return [file]
    name = file.name.lower()
    others: tuple[Kind, ...] = ("pkg-config", "library")
    names = dict.fromkeys((name, file.stem, f"lib{file.stem}"))
    return [File("cmake", name), *(File(kind, each) for kind in others for each in names)]


@cache
def _table() -> Any:
    return json.loads(lzma.decompress(TABLE.read_bytes()))


@cache
def _homes() -> dict[File, str]:
    return {
        File(kind, name): package
        for package, files in reversed(_table()["packages"].items())
        for kind, names in files.items()
        for name in names
    }


def package_with(file: File) -> str:
    """Empty if the table has none."""
    return next((_homes()[each] for each in _spellings(file) if each in _homes()), "")


def could_be_anyones(file: File, package: str) -> bool:
    """A header such as list.h: one plain word, with no three letters from the package's name."""
    word = file.name.lower().removesuffix(".h")
    is_plain = file.kind == "header" and word.isalpha() and len(word) > 3
    return is_plain and not any(word[n : n + 3] in package for n in range(len(word) - 2))


def package_named(name: str) -> str:
    """The package of the library that people call `name`, such as libyaml, or else ""."""
    # Where both exist, the shorter name is the library without its headers.
    known = (each for each in (f"{name}-devel", name) if each in _table()["packages"])
    return next(known, "") or package_with(File("cmake", name))


class Floor(NamedTuple):
    """What a newer version of the C library adds."""

    name: str
    headers: frozenset[str]
    names: frozenset[str]
    default_source: frozenset[str]
    """Names that an older one has too, but does not declare for _DEFAULT_SOURCE."""

    @property
    def version(self) -> tuple[int, ...]:
        return tuple(map(int, self.name.split("_")))


def floors_above(platform: Platform) -> list[Floor]:
    floors = (
        Floor(name, **{key: frozenset(names) for key, names in gains.items()})
        for name, gains in _table()["floors"].get(platform.family, {}).items()
    )
    return [floor for floor in floors if floor.version > platform.floor]


def floor_remedy(platform: Platform, floor: Floor, needer: str) -> Remedy:
    libc, older = LIBCS[platform.family].name, ".".join(map(str, platform.floor))
    newer = floor.name.replace("_", ".")
    why = f"{needer} needs a newer {libc} than {older}. With {newer}, older systems get no wheel"
    return Remedy(why, f"WY_{platform.family.upper()}", floor.name, appends=False)
