"""Takes the work folder out of the bills of materials that a backend has written."""

import os
from pathlib import Path

from wheelyard.wheel.archive import Archive
from wheelyard.wheel.metadata import dist_info_of
from wheelyard.workspace.workspace import Workspace


def without_work_folder(workspace: Workspace, archive: Archive) -> dict[str, Path]:
    folder, work = f"{dist_info_of(archive)}/sboms/", os.fsencode(workspace.folder)
    bills = {name: archive.read(name) for name in archive.by_name if name.startswith(folder)}
    return {
        name: workspace.write(workspace.folder / "bills" / name, text.replace(work, b"/build"))
        for name, text in bills.items()
        if work in text and ".." not in Path(name).parts
    }
