"""Shares a job's targets out among its packages, and gives a pure wheel its one target."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from wheelyard.config.layers import Layers
from wheelyard.errors import UsageError
from wheelyard.jobs.definitions import Job, Member
from wheelyard.source.project import admits, static_identity
from wheelyard.source.purity import looks_pure
from wheelyard.targets.cpus import HOST_ARCH
from wheelyard.targets.target import DEFAULT_PLATFORM, PURE, Target


def spread(targets: Sequence[Target], layers: Layers, job: Job) -> list[Target]:
    """Each package's targets, in the order that the packages are listed."""
    if job.packages:
        every = [each for member in job.packages for each in _of_member(member, targets, layers)]
    elif any(target.is_pure for target in targets):
        every = list(targets)
    else:
        return list(targets)
    requires_python = {
        folder: static_identity(
            layers.root / folder, is_sdist=layers.temporary_root
        ).requires_python
        for folder in {target.package for target in every}
    }
    natives = [
        target
        for target in every
        if job.packages and target.is_linux and not target.raw
        if admits(requires_python[target.package], target.interpreter.version)
    ]
    alike: dict[str, list[Target]] = {}
    for target in every:
        alike.setdefault(target.id, []).append(target)
    return [
        _one_of(same, natives, requires_python) if same[0].is_pure else same[0]
        for same in alike.values()
    ]


def whole_matrix(job: Job, layers: Layers, built: Target) -> list[Target]:
    """The job's targets if the command line narrows nothing. `built` fills what it leaves open."""
    default = replace(built, platform=DEFAULT_PLATFORM) if job.packages and built.is_pure else built
    return spread(job.matrix.targets(default), layers, job)


def _of_member(member: Member, targets: Sequence[Target], layers: Layers) -> list[Target]:
    own = member.matrix
    try:
        static_identity(layers.root / member.folder, is_sdist=False)
    except UsageError as error:
        raise UsageError(f"{member.folder}/{error.message}", error.hint) from None
    platforms = own.platform or ((PURE,) if _is_pure(member, layers) else ())
    chosen = [t for t in targets if not own.python or t.python in own.python]
    natives = [
        replace(target, variant=variant)
        for target in chosen
        if not target.is_pure
        and target.platform in (platforms or [target.platform])
        and target.arch in (own.arch or [target.arch])
        for variant in own.variant or [target.variant]
    ]
    # The job's variants are those of compiled code.
    variants = own.variant if platforms == (PURE,) else ()
    pure = [
        Target(target.python, HOST_ARCH, variant, PURE)
        for target in chosen
        if PURE in platforms and not target.raw
        for variant in variants or [""]
    ]
    return [replace(t, package=member.folder) for t in (*natives, *pure) if not own.excludes(t)]


def _is_pure(member: Member, layers: Layers) -> bool:
    settings = layers.resolve(package=member.folder).settings
    if settings.platform == PURE and "WY_PLATFORM" not in layers.overrides:
        return True
    return not settings.build_command and looks_pure(layers.root / member.folder)


def _one_of(
    candidates: Sequence[Target], natives: Sequence[Target], requires_python: Mapping[str, str]
) -> Target:
    """Where a pure wheel is built and tested: beside its siblings, on its oldest Python."""
    required = requires_python[candidates[0].package]
    siblings = [each for each in natives if each.package != candidates[0].package]

    def distance(target: Target) -> tuple[int, ...]:
        python = target.interpreter
        beside = {s.package for s in siblings if (s.python, s.arch) == (target.python, target.arch)}
        return (
            not admits(required, python.version),
            -len(beside),
            target.arch != HOST_ARCH,
            not python.has_stable_abi,
            # If only the backend knows which are too old, the newest is the safe one.
            python.minor if required else -python.minor,
        )

    arches = dict.fromkeys((HOST_ARCH, *(each.arch for each in siblings)))
    return min((replace(t, arch=arch) for t in candidates for arch in arches), key=distance)
