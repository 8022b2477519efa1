"""Plans and staged files, as jobs would leave them, with no compiling."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

from msgspec.structs import replace

from support.wheels import make_wheel
from wheelyard.config.layers import Layers, read_overrides
from wheelyard.gate.static import inspect
from wheelyard.record.origin import Origin
from wheelyard.record.plan import Plan, Planned
from wheelyard.record.run import Artifact, Value
from wheelyard.release.destinations import Destinations
from wheelyard.release.staging import Receipt, StagedSet
from wheelyard.system import documents
from wheelyard.system.files import sha256_of

COMMIT = "c0ffee" + "0" * 34
PYTHONS = ("3.11", "3.12")
LIBRARY = "libdemo-manylinux_2_17_x86_64.tar.gz"


def destinations():
    output = Path("build_output").absolute()
    return Destinations(
        Layers(Path.cwd(), output, overrides=read_overrides(())).resolve().settings, output
    )


def write_plan(version, *, project="demo", pythons=PYTHONS, tags=(), dirty=False, expect=()):
    origin = Origin("git", "", 0, commit=COMMIT, dirty=dirty, commit_tags=tags)
    planned = tuple(Planned(f"cp{p.replace('.', '')}-x86_64", p, "x86_64") for p in pythons)
    plan = Plan(
        1,
        "nightly",
        project,
        version,
        version,
        "20260101",
        origin,
        ("build", "publish"),
        planned,
        slices=(),
        expect=expect,
    )
    path = Path(f"plan-{project}-{version}.json").absolute()
    path.write_bytes(documents.encode(plan))
    return path


def stage(plan_file, python, *, content="", library=False, commit=COMMIT, **wheel_options):
    plan, places = documents.load(plan_file, Plan), destinations()
    abi = f"cp{python.replace('.', '')}"
    options = {
        "name": plan.project,
        "version": plan.version,
        "headers": ["Requires-Python: >=3.10"],
    }
    tag, files = f"{abi}-{abi}-manylinux_2_17_x86_64", {f"{plan.project}/__init__.py": content}
    paths = [make_wheel("made", tag=tag, files=files, **options | wheel_options)]
    artifacts = [inspect(paths[0], places.settings).artifact(places.settings)]
    if library:
        paths.append(Path("made", LIBRARY))
        paths[1].write_text(plan.version)
        artifacts.append(
            Artifact(
                LIBRARY, "other", len(plan.version), sha256_of(paths[1]), plan.project, plan.version
            )
        )
    staged = StagedSet(
        places.staging,
        plan.project,
        plan.version,
        plan.source.identity,
        places.settings.build_number,
    )
    receipt = Receipt(1, f"{abi}-x86_64", commit, plan.source.dirty, tuple(artifacts))
    staged.stage([receipt], {sha256_of(path): path for path in paths})


def staged_plan(version, *, pythons=PYTHONS, library=False, content="", **options):
    plan = write_plan(version, pythons=pythons, **options)
    for python in pythons:
        stage(plan, python, content=content, library=library and python == pythons[0])
    return plan


SET = ("demo-core", "demo-plugin", "demo")
"""In the order of their needs, which is not that of their names."""


def set_of_three(version, folder="made"):
    """A library, a plugin that pins it, and a front end. The library's extra makes a cycle."""
    needs = {
        "demo-core": ["Provides-Extra: all", 'Requires-Dist: demo; extra == "all"'],
        "demo-plugin": [f"Requires-Dist: demo-core=={version}"],
        "demo": [f"Requires-Dist: Demo_Plugin=={version}"],
    }
    return [
        make_wheel(folder, name, version, headers=["Requires-Python: >=3.9", *needs[name]])
        for name in sorted(needs)
    ]


def staged_set_of_three(version, **options):
    """As a build command that leaves all three would have staged them, with another artifact."""
    path, places = write_plan(version, pythons=PYTHONS[:1], **options), destinations()
    command = {"WY_BUILD_COMMAND": Value("make wheels", "a test")}
    plan = replace(documents.load(path, Plan), settings=command)
    path.write_bytes(documents.encode(plan))
    paths = set_of_three(version)
    artifacts = [inspect(each, places.settings).artifact(places.settings) for each in paths]
    paths.append(Path("made", LIBRARY))
    paths[-1].write_text(version)
    artifacts.append(
        Artifact(LIBRARY, "other", len(version), sha256_of(paths[-1]), SET[0], version)
    )
    staged = StagedSet(places.staging, plan.project, version, plan.source.identity)
    receipt = Receipt(1, plan.targets[0].id, COMMIT, False, tuple(artifacts))
    staged.stage([receipt], {sha256_of(each): each for each in paths})
    return path


def dead_links(names, read):
    """What the pages and manifests among `names` refer to, and what is not among them."""
    wanted = set()
    for name in names:
        folder = name[: name.rfind("/") + 1]
        if name.endswith(("/", "index.html")):
            for href, rest in re.findall(r'<a href="([^"#]+)([^>]*)>', read(name).decode()):
                target = folder + unquote(href)
                wanted.add(f"{target}index.html" if href.endswith("/") else target)
                wanted.update([f"{target}.metadata"] if "data-core-metadata" in rest else [])
        elif name.endswith("manifest.json"):
            for each in json.loads(read(name))["files"]:
                wanted.add(target := folder + each["artifact"]["name"])
                wanted.update([f"{target}.metadata"] if each.get("metadata_sha256") else [])
                wanted.update([f"{target}.publish.attestation"] if each.get("attested") else [])
    return wanted - set(names)


def dead_links_in(folder):
    names = [str(path) for path in Path(folder).rglob("*") if path.is_file()]
    return dead_links(names, lambda name: Path(name).read_bytes())


def links(page):
    return [unquote(href) for href in re.findall(r'href="([^"#]+)#sha256=', (page or b"").decode())]
