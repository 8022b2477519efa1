"""wheelyard installed outside the checkout, where an ordinary user can run it."""

import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support.processes import ROOT, run
from wheelyard.system.files import remove_tree

NOBODY = 65534


@contextmanager
def public_folder():
    folder = Path(tempfile.mkdtemp(prefix="wy-user-"))
    try:
        yield folder
    finally:
        remove_tree(folder)


def installed(folder, requirement, python="/usr/bin/python3"):
    """Returns the command. The default Python is the system's, which every user can read."""
    uv = (sys.executable, "-m", "uv")
    run(*uv, "venv", "--python", python, folder / "venv")
    pins = ("--constraint", ROOT / "requirements.lock", "--link-mode", "copy")
    run(
        *uv,
        "pip",
        "install",
        "--python",
        folder / "venv",
        *pins,
        "--refresh-package",
        "wheelyard",
        requirement,
    )
    return folder / "venv/bin/wheelyard"


def as_nobody(folder, env):
    """Hands the folder over, and returns the options that start a process as its new owner."""
    (home := folder / "hôme dir").mkdir(exist_ok=True)
    run("chown", "-R", f"{NOBODY}:{NOBODY}", folder)
    own = {
        "HOME": str(home),
        "XDG_CACHE_HOME": "",
        "DOCKER_CONFIG": str(home),
        "WY_CACHE_DIR": str(home / "cache"),
    }
    own |= {"WY_COMPILER_CACHE_DIR": str(home / "ccache"), "PATH": "/usr/local/bin:/usr/bin:/bin"}
    return {"user": NOBODY, "group": NOBODY, "extra_groups": [], "env": {**env, **own}}
