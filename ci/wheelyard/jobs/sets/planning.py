"""Plans each package of a set as if it stood alone, and makes one plan of them."""

from collections.abc import Mapping
from dataclasses import replace

from msgspec import structs
from packaging.version import Version

from wheelyard.errors import UsageError
from wheelyard.jobs.packages import serving
from wheelyard.jobs.plan import identify, make_plan
from wheelyard.jobs.session import Session
from wheelyard.jobs.sets.needs import declared_packages, named_sibling, require_distinct
from wheelyard.record.package import Package
from wheelyard.record.plan import Plan
from wheelyard.record.run import SDIST
from wheelyard.source.project import Identity, static_identity
from wheelyard.source.versions import tag_versions
from wheelyard.targets.target import label_of
from wheelyard.wheel.moves import Move
from wheelyard.workspace.siblings import Sibling

Identities = Mapping[str, Identity]
"""By folder, which is "" for a project that stands alone."""

_TOO_EARLY = "its version is asked for before any wheel is built"


def identify_each(session: Session) -> Identities:
    if not session.job.packages or "build" not in session.job.steps:
        return {"": identify(session)}
    packages = declared_packages(session)
    absent = [Sibling(Move(p.name, p.name), None, _TOO_EARLY, True) for p in packages]
    return {
        each.folder: replace(identify(own, absent), name=each.name)
        for each in packages
        if (own := session.of_package(each.folder)).configs
    }


def plan_all(session: Session, identities: Identities, *, rehearsal: bool = False) -> Plan:
    if "" in identities:
        return make_plan(session, identities[""], rehearsal=rehearsal)
    lead = _lead(session, identities)
    plans = {
        folder: _plan_of(session, folder, identity, is_lead=folder == lead, rehearsal=rehearsal)
        for folder, identity in identities.items()
    }
    packages = [
        _as_planned(each, plans[each.folder], session) if each.folder in plans else each
        for each in declared_packages(session)
    ]
    require_distinct(
        {each.folder: each.project for each in packages},
        "Write WY_NIGHTLY_NAME='{name}-nightly', or set it in each package's own envs/nightly.",
    )
    targets = [each for plan in plans.values() for each in plan.targets]
    for each in targets:
        if each.handoff and (sibling := named_sibling(session, each.target, packages)):
            raise UsageError(
                f"{each.id} is for cibuildwheel, which would take {sibling} from an index",
                "Give the package a Linux `platform` in wheelyard.yaml. Add its other wheels "
                "with `expect` and `wheelyard stage`.",
            )
    whole = structs.replace(
        plans[lead],
        targets=tuple(sorted(targets, key=lambda each: each.kind.value)),
        passed_over={name: why for p in plans.values() for name, why in p.passed_over.items()},
        packages=tuple(packages),
    )
    slices = (ids for plan in plans.values() for ids in plan.slices)
    return structs.replace(whole, slices=serving.joined(whole, slices))


def _lead(session: Session, identities: Identities) -> str:
    """The package that names the release: the first listed, or the first that the tag is for."""
    listed = [each.folder for each in session.job.packages if each.folder in identities]
    tags = session.snapshot.origin.commit_tags if session.configs[0].settings.release else ()
    tagged = (
        folder
        for folder in listed
        if (own := identities[folder]).version
        and Version(own.version) in tag_versions(tags, own.name)
    )
    return next(tagged, listed[0])


def _plan_of(
    session: Session, folder: str, identity: Identity, *, is_lead: bool, rehearsal: bool
) -> Plan:
    own = session.of_package(folder)
    if not is_lead:
        # The set has one lint task, and one tag.
        origin = structs.replace(own.snapshot.origin, commit_tags=())
        snapshot = replace(own.snapshot, origin=origin)
        own = replace(own, job=replace(own.job, checks=()), snapshot=snapshot)
    plan = make_plan(own, identity, rehearsal=rehearsal)
    ids = {each.id: each.id for each in plan.targets} | {SDIST: f"{label_of(folder)}.{SDIST}"}
    return structs.replace(
        plan,
        targets=tuple(structs.replace(each, id=ids[each.id]) for each in plan.targets),
        slices=tuple(tuple(ids[name] for name in names) for names in plan.slices),
    )


def _as_planned(package: Package, plan: Plan, session: Session) -> Package:
    own = session.of_package(package.folder)
    settings = own.configs[0].settings
    sources = (static_identity(own.snapshot.project, is_sdist=False).version, plan.source_version)
    is_moved = settings.nightly or settings.version
    return structs.replace(
        package,
        project=plan.project,
        version=plan.version,
        source_version=plan.source_version,
        moved_from=tuple(dict.fromkeys(filter(None, sources))) if is_moved else (),
    )
