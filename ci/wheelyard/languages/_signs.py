"""What a project's build files say of its languages. Nothing is run to find out."""

import re
from fnmatch import fnmatchcase

from packaging.utils import canonicalize_name

from wheelyard.languages import Wish
from wheelyard.source.project import build_system, read_if_there, read_pyproject, table


def text_of(wish: Wish, name: str) -> str:
    """Without its comments."""
    return re.sub(r"(?m)(^|\s)#.*", "", read_if_there(wish.project / name).decode(errors="replace"))


def build_requirements(wish: Wish) -> set[str]:
    every = (*build_system(wish.project).requires, *wish.settings.build_requires)
    return {canonicalize_name(re.split(r"[^\w.-]", each.strip())[0]) for each in every}


def is_declared(wish: Wish, language: str) -> bool:
    """As a compiler under `[external]` (PEP 725), or to Meson or CMake."""
    external = table(read_pyproject(wish.project), "external") if wish.settings.external else {}
    if re.search(rf"virtual[:/]compiler/{language}\b", str(external.get("build-requires"))):
        return True
    meson = re.findall(
        r"\b(?:project\s*\(\s*'[^']*'|add_languages\s*\()((?:[^()]|\([^()]*\))*)",
        text_of(wish, "meson.build"),
    )
    # CMake's `enable_language` inside an `if` is for a part that can be left out.
    cmake = re.findall(
        r"(?im)^(?:\s*project\s*\(\s*[^\s)]+|enable_language\s*\()([^)]*)",
        re.sub(r'"[^"]*\s[^"]*"', "", text_of(wish, "CMakeLists.txt")),
    )
    return any(
        f"'{language}'" in each.lower() and not re.search(r"required\s*:\s*(?!\s|true)", each)
        for each in meson
    ) or any(language in each.lower().replace('"', "").split() for each in cmake)


def is_the_machines(wish: Wish, program: str) -> bool:
    """Whether the user has chosen the machine's own."""
    return any(fnmatchcase(program, each) for each in wish.settings.host_programs)
