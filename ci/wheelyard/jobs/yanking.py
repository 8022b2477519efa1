"""`yank`: finds the files that are meant, in the final store."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePath

from packaging.specifiers import Specifier
from packaging.version import InvalidVersion, Version

from wheelyard.config.request import Request
from wheelyard.errors import UsageError, WorkError
from wheelyard.jobs.stored_projects import normalised, projects_meant
from wheelyard.release import manifest as manifests
from wheelyard.release import mirror
from wheelyard.release.destinations import Destinations
from wheelyard.release.manifest import Manifest
from wheelyard.release.pages import index
from wheelyard.release.preflight import refuse
from wheelyard.release.stored_versions import version_of_file, versions_in
from wheelyard.release.yank import set_yanked
from wheelyard.system import masking, terminal

_LONGEST_REASON = 1000
_NEWEST_SHOWN = 5


def yank(
    request: Request,
    what: Sequence[str],
    names: Sequence[str],
    *,
    reason: str | None,
    dry_run: bool,
) -> list[str]:
    """A `reason` of None takes a yank back."""
    if reason and len(reason := masking.printable(reason)) > _LONGEST_REASON:
        raise UsageError(f"the reason is over {_LONGEST_REASON} characters", "Link to the rest.")
    settings = request.layers(request.source.resolve()).resolve().settings
    destinations = Destinations(settings, request.output)
    destinations.require_allowed([settings.final_uri])

    def default_projects(version: Version) -> list[str]:
        return projects_meant(request, names, settings, destinations, nightly=version.is_devrelease)

    files: dict[str, set[str]] = {}
    found: dict[str, Manifest] = {}
    for text in what:
        projects, version, name = _parse(text, default_projects)
        if not (matches := list(_matches(destinations, projects, version, name))):
            raise _not_found(destinations, projects, name or str(version))
        for manifest, matched in matches:
            files.setdefault(manifest.folder, set()).add(matched)
            found[manifest.folder] = manifest
    final = destinations.final
    refuse(list(index.strangers(final, {each.project for each in found.values()})))
    if not dry_run:
        set_yanked(final, files, reason)
    if reason is not None:
        _say_where_it_stays(destinations, list(found.values()))
    verb = ("would restore", "restored") if reason is None else ("would yank", "yanked")
    return [f"{verb[not dry_run]} {final.uri}/{at}/{n}" for at in files for n in sorted(files[at])]


def _parse(
    text: str, default_projects: Callable[[Version], list[str]]
) -> tuple[list[str], Version, str]:
    """The projects, the version, and the file's name if one is meant."""
    name = PurePath(text).name
    if version := version_of_file(name):
        project = name.partition("-")[0] if name.endswith(".whl") else name.rpartition("-")[0]
        return [normalised(project)], version, name
    project, _, spelled = text.rpartition("==")
    try:
        version = Version(spelled)
    except InvalidVersion:
        raise UsageError(
            f"{text!r} is not a version, NAME==VERSION, or the name of a wheel or an sdist",
            "Write it as in `wheelyard yank 1.3.0`, or `wheelyard yank demo==1.3.0`.",
        ) from None
    return [normalised(project.strip())] if project else default_projects(version), version, ""


def _matches(
    destinations: Destinations, projects: Sequence[str], version: Version, name: str
) -> Iterator[tuple[Manifest, str]]:
    """As with `==`, 1.3.0 covers its variants, and 1.3.0+cpu only itself."""
    pin = Specifier(f"=={version}", prereleases=True)
    for project in projects:
        for folder in destinations.final.folders(project):
            if any(each.public == version.public or each in pin for each in versions_in([folder])):
                manifest = manifests.read(destinations.final, f"{project}/{folder}")
                for each in manifest.artifacts.values() if manifest else ():
                    if manifest and each.kind != "other" and each.version in pin:
                        yield from [(manifest, each.name)] if name in ("", each.name) else []


def _not_found(destinations: Destinations, projects: Sequence[str], what: str) -> WorkError:
    final = destinations.final
    versions = sorted({v for project in projects for v in versions_in(final.folders(project))})
    newest = ", ".join(map(str, versions[-_NEWEST_SHOWN:]))
    return WorkError(
        f"{final.uri} has no {what} of {' or '.join(projects)}, and nothing was changed",
        f"Its newest versions are {newest}." if newest else "Check --name and WY_FINAL_URI.",
    )


def _say_where_it_stays(destinations: Destinations, yanked: Sequence[Manifest]) -> None:
    for folder, version in {mirror.folder_for(each): each.version for each in yanked}.items():
        held = manifests.read(destinations.latest, folder)
        if held and mirror.is_same_version(held.version, version):
            terminal.warn(f"{destinations.latest.uri}/{folder}/ keeps {version} until a newer one")
    if destinations.settings.has_index:
        terminal.warn("only the store is changed. On an index, yank through its own pages")
