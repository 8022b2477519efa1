"""Hides the machine's compilers and `*-config` programs, which describe another system."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from wheelyard.wheel.policy import LIBCS

_COMPILERS = (
    r"g?cc|[gc]\+\+|cpp|c[89]9|clang(\+\+|-cl|-cpp)?|ic[cx]|icp[cx]|tcc|zig|as|[ny]asm|ld(\.\w+)?"
    r"|gfortran|f77|f95|flang(-new)?|if(ort|x)|nvcc|hipcc|(mpi|h5p?)(cc|c\+\+|cxx|fc|f77|f90|fort)"
    r"|cargo|rust(c|up|doc)|(gcc)?go|javac"
)
# With or without a triplet before the name, or a version after it.
_LIBCS = "|".join(libc.name for libc in LIBCS.values())
_HIDDEN = re.compile(
    rf"(([\w.]+-){{2,4}}|({_LIBCS})-)?({_COMPILERS}|pkgconf|.+[-_]config)(-?[\d.]+)?"
)


def is_hidden(name: str, allowed: Sequence[str]) -> bool:
    return bool(_HIDDEN.fullmatch(name)) and not any(fnmatchcase(name, each) for each in allowed)


def stand_ins(path: str, allowed: Sequence[str], scratch: Path) -> dict[str, str]:
    """For each folder of `path` that holds a hidden program, one with links to all the rest."""
    made: dict[Path, str] = {}
    found = {}
    for folder in filter(os.path.isabs, path.split(os.pathsep)):
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            if (real := Path(folder).resolve()) not in made:
                made[real] = _stand_in(folder, allowed, scratch / str(len(made)))
            found[folder] = made[real]
    return found


def _stand_in(folder: str, allowed: Sequence[str], links: Path) -> str:
    names = os.listdir(folder)
    if (shown := [name for name in names if not is_hidden(name, allowed)]) == names:
        return folder
    links.mkdir(parents=True)
    for name in shown:
        os.symlink(f"{folder}/{name}", f"{links}/{name}")
    return str(links)
