"""handoff.pyz: all that another machine needs to build its part of a plan, in one file."""

import codecs
import json
import shutil
import tarfile
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from isal import igzip

import wheelyard
from wheelyard.builders.handoff.choice import is_pinned, pinned_version
from wheelyard.builders.handoff.inside.commands import FOLDER
from wheelyard.builders.handoff.inside.main import MANIFEST
from wheelyard.config.settings import Config
from wheelyard.errors import UsageError
from wheelyard.jobs.naming import with_label
from wheelyard.jobs.session import Session
from wheelyard.record.output import KIT
from wheelyard.record.plan import Plan
from wheelyard.record.returned import plan_digest
from wheelyard.source import project as projects
from wheelyard.source.write_version import set_version
from wheelyard.system import documents, terminal
from wheelyard.system.files import remove_tree, replacing
from wheelyard.system.units import some_of
from wheelyard.targets.identifiers import cibuildwheel_arch, cibuildwheel_platform, identifier_of

_PACKAGE = Path(wheelyard.__file__).parent
_INSIDE = "builders/handoff/inside"
_FILES = {
    "__main__.py": f"{_INSIDE}/main.py",
    "requirements.txt": f"{_INSIDE}/requirements.txt",
    f"{FOLDER}/commands.py": f"{_INSIDE}/commands.py",
    f"{FOLDER}/wheelyard_guard.py": "gate/inside/wheelyard_guard.py",
    f"{FOLDER}/wheelyard_junit.py": "gate/inside/wheelyard_junit.py",
}
_IMPORTED = (f"{_INSIDE}/commands.py", "system/credentials.py", "system/masking.py")


@dataclass(frozen=True)
class _Edits:
    """What makes one prepared source differ from another."""

    package: str
    version: str
    version_files: tuple[str, ...]
    build_requires: tuple[str, ...]


@dataclass(frozen=True)
class _Source:
    member: str
    package: str
    """The project's folder in it."""
    variables: dict[str, str]


def pack_kit(session: Session, plan: Plan) -> Path | None:
    """In the session's own folder. None if the plan hands nothing off."""
    wanted = {each.target for each in plan.targets if each.handoff}
    if not (configs := [config for config in session.configs if config.target in wanted]):
        return None
    path = session.machine.folder / KIT
    with zipfile.ZipFile(path, "w") as kit, terminal.activity("preparing the source to hand off"):
        for name, source in _FILES.items():
            kit.writestr(name, (_PACKAGE / source).read_bytes())
        for name in _IMPORTED:
            kit.writestr(f"wheelyard/{name}", (_PACKAGE / name).read_bytes())
        for folder in {folder for name in _IMPORTED for folder in Path(name).parents}:
            kit.writestr(Path("wheelyard", folder, "__init__.py").as_posix(), "")
        manifest = {
            "format": documents.FORMAT,
            "plan": plan_digest(plan),
            "commit": plan.source.identity,
            "epoch": plan.source.epoch,
            "batches": list(_batches(kit, session, plan, configs)),
        }
        kit.writestr(MANIFEST, json.dumps(manifest, indent=1))
    return path


def place_kit(packed: Path | None, output: Path) -> None:
    """An earlier plan's kit never stays beside this one."""
    path = output / KIT
    if path.exists() and not _is_a_kit(path):
        if not packed:
            return
        raise UsageError(f"{path} is not wheelyard's", "Move it away, or choose a folder with -o.")
    if packed:
        with replacing(path) as scratch:
            shutil.move(packed, scratch)
    else:
        path.unlink(missing_ok=True)


def _is_a_kit(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as kit:
        return MANIFEST in kit.namelist()


def _batches(
    kit: zipfile.ZipFile, session: Session, plan: Plan, configs: Sequence[Config]
) -> Iterator[dict[str, Any]]:
    """Each holds the targets that one run of cibuildwheel can build together."""
    from wheelyard.builders.handoff.own_options import as_toml
    from wheelyard.builders.handoff.translation import translate

    sources: dict[_Edits, _Source] = {}
    batches = defaultdict(list)
    left_out = defaultdict(list)
    for number, config in enumerate(configs):
        own = session.of_package(config.package)
        if (edits := _edits_for(config, plan.of_package(config.package))) not in sources:
            member = f"source-{len(sources)}.tar.gz"
            sources[edits] = _add_source(kit, member, own, plan.of_package(config.package), edits)
        source = sources[edits]
        translated = translate(
            own.snapshot.project,
            source.package,
            config,
            source.variables,
            tests="test" in plan.steps,
            number=number,
        )
        release = pinned_version() if is_pinned(config) else config.settings.cibuildwheel_version
        key = (config.target.without_python, edits, release, as_toml(translated.shared))
        batches[key].append((config.target, translated))
        for name in translated.left_out:
            left_out[name].append(config.target.id)
    for name, ids in left_out.items():
        terminal.warn(f"{some_of(ids)}: {name} is not carried over to cibuildwheel")
    for number, ((_, edits, release, _), members) in enumerate(batches.items()):
        shared = members[0][1].shared
        overrides = [*shared.get("overrides", ()), *(o for _, t in members for o in t.overrides)]
        kit.writestr(file := f"options-{number}.toml", as_toml(shared | {"overrides": overrides}))
        yield {
            "platform": cibuildwheel_platform(members[0][0]),
            "arch": cibuildwheel_arch(members[0][0]),
            "cibuildwheel": release,
            "is_locked": release == pinned_version(),
            "source": sources[edits].member,
            "package": sources[edits].package,
            "config": file,
            "targets": {
                target.id: {
                    "identifier": identifier_of(target),
                    "variables": each.variables,
                    "passed": each.passed,
                    "commands": each.commands,
                    "has_tests": each.has_tests,
                }
                for target, each in members
            },
        }


def _edits_for(config: Config, plan: Plan) -> _Edits:
    settings = config.settings
    forced = plan.version if settings.nightly or settings.version else ""
    version = with_label(settings.local_version, forced, plan.version)
    return _Edits(config.package, version, settings.version_files, settings.build_requires)


def _add_source(
    kit: zipfile.ZipFile, member: str, session: Session, plan: Plan, edits: _Edits
) -> _Source:
    top = session.machine.folder / "handed-off"
    project = session.snapshot.copy_to(top)
    variables = set_version(
        project,
        edits.version,
        source_version=plan.source_version,
        files=edits.version_files,
        within=top,
    )
    _add_build_requirements(project, edits.build_requires)
    with (
        kit.open(member, "w", force_zip64=True) as stream,
        igzip.IGzipFile(fileobj=stream, mode="wb") as packed,  # type: ignore[no-untyped-call]
        tarfile.open(fileobj=packed, mode="w|", format=tarfile.PAX_FORMAT) as tar,
    ):
        for path in sorted(top.iterdir()):
            tar.add(path, path.name, filter=_without_owner)
    remove_tree(top)
    return _Source(member, project.relative_to(top).as_posix(), variables)


def _without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    # Git's objects are read-only, and Windows could not delete them afterwards.
    member.mode |= 0o200
    return member


def _add_build_requirements(project: Path, more: Sequence[str]) -> None:
    """The frontend's isolated environment takes no others than those in pyproject.toml."""
    path = project / "pyproject.toml"
    content = projects.read_if_there(path)
    # cibuildwheel and the frontends refuse a byte order mark.
    if more or content.startswith(codecs.BOM_UTF8):
        import tomlkit

        document = tomlkit.parse(content.decode("utf-8-sig"))
        requires = [*projects.build_system(project).requires, *more]
        document.setdefault("build-system", {})["requires"] = requires
        with replacing(path) as scratch:
            scratch.write_text(tomlkit.dumps(document), "utf-8")
