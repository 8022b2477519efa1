"""Replaces the flags that point extensions at Python's own OpenSSL, zlib and so on."""

import pprint
import runpy
from pathlib import Path

from . import remove, rewrite

# Cross builds name a script that describes their target. As part of the library, this reaches
# every child Python, whatever its venv and its options.
START_UP = (
    'import os; "_WHEELYARD_DISGUISE" in os.environ and '
    'exec(open(os.environ["_WHEELYARD_DISGUISE"], "rb").read(), {})\n'
)
_LINK = "gcc -pthread -shared"
_VARIABLES = {
    "CC": "gcc -pthread",
    "CXX": "g++ -pthread",
    "AR": "ar",
    "LINKCC": "gcc -pthread",
    "LDSHARED": _LINK,
    "BLDSHARED": _LINK,
    "LDCXXSHARED": "g++ -pthread -shared",
    "CFLAGS": "-fno-strict-overflow -Wsign-compare -DNDEBUG -O3 -Wall",
    "OPT": "-DNDEBUG -O3 -Wall",
    **dict.fromkeys(("CPPFLAGS", "LDFLAGS", "CONFIGURE_CFLAGS", "CONFIGURE_CPPFLAGS"), ""),
    "CONFIGURE_LDFLAGS": "",
    # Extensions in wheels must not link to libpython.
    "Py_ENABLE_SHARED": 0,
    "LIBPYTHON": "",
}


def finish(prefix: Path) -> None:
    # Meson would ask pkg-config, which garbles a path with accents. sysconfig says the same.
    remove(prefix, "lib/pkgconfig")
    descriptions = prefix.glob("lib/python3.*/_sysconfigdata_*linux*.py")
    for path in {each.resolve() for each in descriptions}:
        variables = runpy.run_path(str(path))["build_time_vars"] | _VARIABLES
        # An archive still names the folder that it was built for.
        include = str(prefix.resolve() / "include" / path.parent.name)
        variables |= {"INCLUDEPY": include, "CONFINCLUDEPY": include}
        rewrite(path, f"build_time_vars = {pprint.pformat(variables)}\n".encode())
        remove(path.parent, "__pycache__/_sysconfigdata*")
        rewrite(path.with_name("sitecustomize.py"), START_UP.encode())
