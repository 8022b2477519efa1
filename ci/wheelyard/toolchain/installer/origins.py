"""Notes which package each shared library came from, for the wheels that will bundle it.

`wheelyard/origins/<library's file name>/` leads to that package's about.json and licenses/.
"""

import json
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

ORIGINS = "wheelyard/origins"


def record_origin(
    prefix: Path,
    package: Mapping[str, Any],
    purl: str,
    licence: str,
    texts: Path,
    libraries: Iterable[str],
) -> None:
    folder = prefix / "wheelyard/packages" / package["name"]
    folder.mkdir(parents=True, exist_ok=True)
    about = {key: package[key] for key in ("name", "version", "sha256")}
    (folder / "about.json").write_text(json.dumps(about | {"purl": purl, "licence": licence}))
    if texts.is_dir():
        shutil.copytree(texts, folder / "licenses", dirs_exist_ok=True)
    elif texts.is_file():
        (folder / "licenses").mkdir(exist_ok=True)
        shutil.copyfile(texts, folder / "licenses" / texts.name)
    (prefix / ORIGINS).mkdir(exist_ok=True)
    for name in {Path(library).name for library in libraries}:
        if not (link := prefix / ORIGINS / name).exists():
            link.symlink_to(f"../packages/{package['name']}")
