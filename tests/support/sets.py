"""The example set, and an index that notes what it is asked for."""

import shutil
from pathlib import Path

from support.http import Reply, Server
from support.processes import ROOT
from support.projects import commit


def example_set(files=None, folder="set"):
    ignored = shutil.ignore_patterns("build_output")
    shutil.copytree(ROOT / "examples/tallyset", folder, ignore=ignored)
    commit(folder, files)
    return Path(folder).absolute()


def pure_package(folder, name, *, version="1.0", needs=(), builds_with=(), code=""):
    module = name.replace("-", "_")
    pyproject = (
        f"[build-system]\nrequires = {['setuptools', *builds_with]}\n"
        'build-backend = "setuptools.build_meta"\n'
        f'[project]\nname = "{name}"\nversion = "{version}"\ndependencies = {list(needs)}\n'
        f'[tool.setuptools]\npackages = ["{module}"]\n'
    )
    return {f"{folder}/pyproject.toml": pyproject, f"{folder}/{module}/__init__.py": code}


class WheelIndex(Server):
    """Serves a folder of wheels as a simple index."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    @property
    def asked_for(self):
        return {r.path.split("/")[2] for r in self.requests if r.path.startswith("/simple/")}

    def answer(self, request):
        kind, name = request.path.strip("/").split("/")[:2]
        if kind == "files":
            return Reply(body=(self.folder / name).read_bytes())
        wheels = self.folder.glob(f"{name.replace('-', '_')}-*.whl")
        page = "".join(f'<a href="/files/{each.name}">{each.name}</a>' for each in wheels)
        return Reply(200 if page else 404, page.encode(), {"Content-Type": "text/html"})
