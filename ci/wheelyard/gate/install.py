"""Installs a wheel in a new venv, away from its source, and imports it."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelyard.builders import backends
from wheelyard.errors import UsageError, WorkError
from wheelyard.gate.rules import Fault
from wheelyard.gate.static import Inspection
from wheelyard.system.process import Argv
from wheelyard.wheel.name import escaped
from wheelyard.wheel.policy import is_a_drivers
from wheelyard.workspace import packed_venvs, requirements, venvs
from wheelyard.workspace.venvs import Venv
from wheelyard.workspace.workspace import Workspace

_PROBE = Path(__file__).parent / "inside/try_imports.py"
_MARK = "\0failure\0"


def install_in_new_venv(
    workspace: Workspace,
    wheel: Inspection,
    purpose: str,
    extras: Sequence[str],
    more: Sequence[str] = (),
) -> Venv:
    venv = venvs.create(workspace, workspace.folder / f"{purpose}-venv", for_target=True)
    # A dependency that has no wheel for the target is compiled.
    views = workspace.add(backends.contribution(workspace.toolchain))
    workspace = replace(workspace, env={**workspace.env, **views})
    file, name = workspace.bring(wheel.path), wheel.metadata["name"]
    wanted = list(more)
    if more or wheel.metadata.get("requires_dist"):
        # Resolving them all together is what shows that they are consistent.
        chosen = f"{name}[{','.join(extras)}]" if extras else name
        wanted.append(f"{chosen} @ {file.as_uri()}")
    pins = requirements.resolve(workspace, purpose, wanted, python=venv.base, leave_out=name)
    # Little of these is ever imported, so bytecode repays its making only under emulation.
    is_light = not venv.emulator or purpose != "test"
    packed_venvs.fill(workspace, venv, pins, for_target=True, is_light=is_light)
    venvs.install_wheel(workspace, venv, file)
    venvs.wrap_programs(workspace, venv)
    return venv


def unknown_extras(wheel: Inspection, extras: Sequence[str]) -> list[Fault]:
    provided = sorted(map(canonicalize_name, wheel.metadata.get("provides_extra", ())))
    return [
        Fault("extra-unknown", extra, f"the wheel's extras are: {', '.join(provided) or 'none'}")
        for extra in extras
        if canonicalize_name(extra) not in provided
    ]


def install_faults(
    workspace: Workspace, wheel: Inspection, project: Path | None
) -> Iterator[Fault]:
    """`project` is a copy of the project inside the workspace, for its bats files."""
    settings = workspace.settings
    yield from unknown_extras(wheel, settings.check_extras)
    try:
        venv = install_in_new_venv(
            workspace, wheel, "check", settings.check_extras, settings.check_requires
        )
    except WorkError as error:
        yield Fault("install", "", error.message)
        return
    yield from _import_faults(workspace, wheel, venv)
    for name in settings.check_bats:
        if not project or not (project / name).exists():
            raise UsageError(f"WY_CHECK_BATS: there is no {name}", "Paths start from the project.")
        env = {"WY_WHEEL": str(workspace.bring(wheel.path)), "WY_PROJECT_DIR": str(project)}
        command = workspace.command(
            ["bats", "--tap", "--print-output-on-failure", project / name],
            cwd=workspace.folder / "home",
            env=env,
            venv=venv.folder,
            timeout=settings.check_timeout,
        )
        if not (done := workspace.run(command)).ok:
            failed = [line for line in done.shown.splitlines() if not line.startswith("ok ")]
            yield Fault("project-check", name, "\n".join([f"bats {done.ending}", *failed[-30:]]))


def _import_faults(workspace: Workspace, wheel: Inspection, venv: Venv) -> Iterator[Fault]:
    settings, site = workspace.settings, venv.site
    loose = [name for name in wheel.extensions if "." not in name]
    known = {(fault.rule, fault.member) for fault in wheel.faults}
    request = {
        "site": str(site),
        "seconds": settings.check_timeout,
        "first": settings.check_after,
        "packages": list(dict.fromkeys([*wheel.top_level, *loose])),
        "extensions": wheel.extensions,
        "scripts": [
            (each.name, each.module, each.attribute, "[" in each.value)
            for each in wheel.entry_points
            if each.is_script and ("entry-point-target", each.name) not in known
        ],
        "versioned": wheel.own_packages if wheel.stale_version else [],
        "stale_version": wheel.stale_version,
        "statements": [
            f"import {s}" if re.fullmatch(r"[\w.]+", s) else s for s in settings.check_imports
        ],
    }
    workspace.write(workspace.folder / "imports.json", json.dumps(request).encode())
    argv: Argv = ["python", workspace.script(_PROBE), workspace.folder / "imports.json"]
    empty = workspace.folder / "empty"
    empty.mkdir(exist_ok=True)
    # The envs' exports are for the build. Users have no such search paths.
    env = {name: "" for name in ("PYTHONPATH", "LD_LIBRARY_PATH") if name in workspace.env}
    done = workspace.run(
        workspace.command(argv, cwd=empty, env=env, venv=venv.folder, capture=True)
    )
    if not done.ok:
        yield Fault("import-crash", "", f"Python {done.ending}:\n{done.last_lines()}")
    for line in done.text.splitlines():
        # A .pth file in the wheel may print before the probe starts.
        if line.startswith(_MARK):
            kind, subject, outcome, detail = json.loads(line.removeprefix(_MARK))
            detail = detail.replace(f"{site}/", "").strip()
            if fault := _fault(kind, subject, outcome, detail, wheel, workspace):
                yield fault


def _fault(
    kind: str, subject: str, outcome: str, detail: str, wheel: Inspection, workspace: Workspace
) -> Fault | None:
    if kind == "statement":
        return Fault(
            "project-check", subject, detail if outcome == "error" else f"{outcome}: {detail}"
        )
    absent = re.search(r"(\S+): cannot open shared object file", detail)
    if absent and is_a_drivers(absent[1]):
        message = f"it was not tried, as this machine lacks the driver's {absent[1]}"
        return None if kind == "extension" else Fault("import", subject, message, harmless=True)
    if kind == "script":
        return Fault("entry-point-target", subject, detail)
    if kind == "version":
        return Fault("version-stale", subject, f"at run time, its __version__ is still {detail}")
    if kind == "extension":
        if absent and any(
            fnmatchcase(absent[1], each) for each in workspace.settings.exclude_libraries
        ):
            return None
        # Loading a module by itself can crash where importing it would not.
        message = detail.splitlines()[-1] if outcome == "error" else f"{outcome}: {detail}"
        return Fault("extension-load", subject, message, harmless=outcome != "error")
    if outcome == "hang":
        seconds = workspace.settings.check_timeout
        return Fault("import-hang", subject, f"still running after {seconds:g} s\n{detail}".strip())
    if outcome == "crash":
        return Fault("import-crash", subject, detail)
    looked_up = re.search(
        r"No package metadata was found for (\S+)|The '([\w.-]+).*' distribution was not", detail
    )
    if looked_up and f'File "{subject.partition(".")[0]}' in detail:
        old, new = looked_up[1] or looked_up[2], wheel.metadata["name"]
        # Any other name is that of a missing dependency.
        if any(escaped(old) in escaped(own) for own in (new, subject)):
            message = f"it looks up {old}, but the wheel is named {new}"
            return Fault("import-old-name", subject, message)
    return Fault("import", subject, detail)
