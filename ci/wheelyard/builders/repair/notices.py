"""The licence texts of bundled libraries, and a PEP 770 bill of materials that lists them."""

import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

from wheelyard.builders.repair.libraries import Library
from wheelyard.system import terminal
from wheelyard.workspace.workspace import Workspace


def write(
    workspace: Workspace, bundled: Collection[Library], project: str, dist_info: str
) -> dict[str, Path]:
    """Returns the new members."""
    own_texts = workspace.toolchain.user_prefix / "share/licenses"
    texts = dict(_files_in(own_texts, ""))
    components: dict[str, dict[str, Any]] = {}
    for library in sorted(bundled, key=lambda each: each.name):
        component = _component(library)
        file = {"name": "wheelyard:library", "value": library.name}
        components.setdefault(component["bom-ref"], component)["properties"].append(file)
        texts |= _files_in(library.origin / "licenses", component["name"])
        if not library.origin.exists() and not own_texts.exists():
            terminal.warn(
                f"{library.name} is bundled with no licence text. "
                "Put it under $WY_PREFIX/share/licenses/ in WY_BEFORE_BUILD."
            )
    bill = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {"component": {"type": "library", "bom-ref": project, "name": project}},
        "components": list(components.values()),
        "dependencies": [{"ref": project, "dependsOn": list(components)}],
    }
    path = workspace.write(workspace.folder / "sbom.json", json.dumps(bill, indent=1).encode())
    members = {f"licenses/bundled/{name}": workspace.produced(text) for name, text in texts.items()}
    members["sboms/wheelyard.cdx.json"] = path
    return {f"{dist_info}/{name}": file for name, file in members.items()}


def _files_in(folder: Path, name: str) -> Iterator[tuple[str, Path]]:
    for path in filter(Path.is_file, sorted(folder.rglob("*"))):
        yield str(name / path.relative_to(folder)), path


def _component(library: Library) -> dict[str, Any]:
    component = {"type": "library", "bom-ref": library.name, "name": library.name, "properties": []}
    if not library.origin.exists():
        return component | {"hashes": [{"alg": "SHA-256", "content": library.sha256}]}
    about = json.loads((library.origin / "about.json").read_bytes())
    try:
        licence: object = {"expression": canonicalize_license_expression(about["licence"])}
    except InvalidLicenseExpression:
        licence = {"license": {"name": about["licence"] or "see its licence texts"}}
    return component | {
        "bom-ref": about["purl"],
        "name": about["name"],
        "version": about["version"],
        "purl": about["purl"],
        "licenses": [licence],
        "hashes": [{"alg": "SHA-256", "content": about["sha256"]}],
    }
