"""Who supplies a target's toolchain: our locks, on the host or in our image, or someone's image."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelyard.config.settings import Settings
from wheelyard.errors import UsageError
from wheelyard.platforms import family_of
from wheelyard.runners import image as images
from wheelyard.runners.engine import Image
from wheelyard.targets.cpus import CPUS, HOST_ARCH
from wheelyard.targets.interpreters import Interpreter
from wheelyard.toolchain import catalog
from wheelyard.toolchain.component import Locked, Role
from wheelyard.toolchain.executors import Direct
from wheelyard.toolchain.layout import Compiler, Python, Toolchain
from wheelyard.workspace import extras, needs, real_python
from wheelyard.workspace.machine import Machine, Peers
from wheelyard.workspace.native import locks_for
from wheelyard.workspace.pins import UNPINNED, Pins
from wheelyard.workspace.supplier import Supplied, Supplier, locks_of

_FOR_ANY_IMAGE = ("rust",)
"""These fit whatever C compiler an image has."""


@dataclass(frozen=True)
class Provision:
    toolchain: Toolchain
    components: Mapping[Role, Locked]
    image: Image | None = None
    lent: Sequence[Path] = ()
    """Prefixes on the host that the container must see."""


def provide(
    machine: Machine, settings: Settings, project: Path, work: Path, pins: Pins, peers: Peers
) -> Provision:
    supplier = Supplier(machine, settings, pins)
    native = locks_for(supplier, project)
    image = None if settings.runner == "host" else _image(supplier, peers)
    more = extras.components(settings, project)
    if image and images.COMPONENTS_LABEL not in image.labels:
        fitting = supplier.locks({r: each for r, each in more.items() if r in _FOR_ANY_IMAGE})
        return _manylinux_image(supplier, native | fitting, work, image)
    components = supplier.locks(needs.components_for(settings))
    if pins.locks and "system" in components and components["system"].name not in pins.locks:
        # The run that is replayed did without it.
        del components["system"]
    # First, as it is the likeliest to fail.
    real = real_python.supply(supplier, components)
    components |= native | supplier.locks(more)
    inside = _inside(image, components) if image else {}
    here = supplier.install({r: each for r, each in components.items() if r not in inside}) | real
    # In the order of the roles, for which the links in the work folder are named.
    supplied = {role: (inside | here)[role] for role in (*components, *real)}
    toolchain = needs.toolchain_from(
        settings,
        work,
        {role: prefix for role, (_, prefix) in supplied.items()},
        build_interpreter=components["build_python"].component.interpreter,
    )
    lent = [prefix for _, prefix in here.values()] if image else []
    return Provision(toolchain, {role: each for role, (each, _) in supplied.items()}, image, lent)


def _image(supplier: Supplier, peers: Peers) -> Image:
    """One image serves all the run's targets that ask for the same kind."""
    kind = _image_kind(supplier.settings)

    def parts(targets: Sequence[Settings]) -> list[Locked]:
        alike = [each for each in targets if _image_kind(each) == kind and not each.image]
        return image_contents(alike, supplier.pins)

    def obtain() -> Image:
        here = parts([supplier.settings, *peers.here])
        return images.obtain(supplier.settings, here, parts(peers.whole_matrix))

    return supplier.machine.once(kind, obtain)


def image_contents(targets: Sequence[Settings], pins: Pins = UNPINNED) -> list[Locked]:
    every = (
        locks_of(needs.components_for(each), each, pins, each.cache_dir / "solutions")
        for each in targets
    )
    return [each for found in every for each in found.values() if each.component.layer != "lent"]


def _image_kind(settings: Settings) -> tuple[str, ...]:
    return settings.runner, settings.image, settings.image_repository, settings.base_image


def _inside(image: Image, components: Mapping[Role, Locked]) -> Supplied:
    inside = {role: each for role, each in components.items() if each.component.layer != "lent"}
    present = image.labels[images.COMPONENTS_LABEL].split()
    if absent := [each.name for each in inside.values() if each.key not in present]:
        raise UsageError(
            f"{image.name} lacks this version of {absent[0]}",
            "Run `wheelyard image build` for this target, or leave WY_IMAGE empty.",
        )
    return {role: (each, images.TOOLCHAINS / each.key) for role, each in inside.items()}


def _manylinux_image(
    supplier: Supplier, extra: Mapping[Role, Locked], work: Path, image: Image
) -> Provision:
    settings = supplier.settings
    platform, interpreter = needs.platform_of(settings), Interpreter.parse(settings.python)
    host = CPUS[HOST_ARCH]
    if platform.cpu != host or image.architecture != host.engine:
        raise UsageError(
            f"{image.name} brings its own compilers, so it can only build for {host.name} here",
            f"Set WY_IMAGE in envs/linux_{host.name}, so that cross builds use wheelyard's image.",
        )
    supplied = supplier.install({**supplier.locks({"tools": catalog.tools(host)}), **extra})
    components = {role: each for role, (each, _) in supplied.items()}
    lent = {role: prefix for role, (_, prefix) in supplied.items()}
    prefix = Path(f"/opt/python/{interpreter.tag}-{interpreter.abi}")
    python = Python(interpreter, prefix, prefix, family_of(platform).multiarch(interpreter, host))
    compiler = Compiler(identity=image.id, triplet=host.multiarch)
    parts = {role: needs.link_for(role, work) for role in extra}
    toolchain = Toolchain(
        platform=platform,
        work=work,
        tools=lent["tools"],
        compiler=compiler,
        build_compiler=compiler,
        python=python,
        build_python=python,
        real_python=python if settings.runs_wheels else None,
        executor=Direct(),
        native=parts.get("native"),
        links={lent[role]: link for role, link in parts.items()},
        parts=parts,
    )
    return Provision(toolchain, components, image, list(lent.values()))
