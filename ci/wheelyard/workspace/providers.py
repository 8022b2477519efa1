"""Who supplies a target's toolchain: our locks, on the host or in our image, or someone's image."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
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
from wheelyard.toolchain.component import Component, Locked, Role
from wheelyard.toolchain.executors import Direct
from wheelyard.toolchain.install import installed
from wheelyard.toolchain.layout import Compiler, Python, Toolchain
from wheelyard.toolchain.locks import lock_for
from wheelyard.workspace import needs
from wheelyard.workspace.machine import Machine, Peers
from wheelyard.workspace.pins import UNPINNED, Pins


@dataclass(frozen=True)
class Provision:
    toolchain: Toolchain
    components: Mapping[Role, Locked]
    image: Image | None = None
    lent: Sequence[Path] = ()
    """Prefixes on the host that the container must see."""


def provide(
    machine: Machine, settings: Settings, work: Path, pins: Pins, peers: Peers
) -> Provision:
    supplier = _Supplier(machine, settings, pins)
    if settings.runner == "host":
        components = supplier.locks(needs.components_for(settings) | supplier.native)
        toolchain = needs.toolchain_from(settings, work, supplier.install(components))
        return Provision(toolchain, components)
    image = supplier.image(peers)
    provider = _our_image if images.COMPONENTS_LABEL in image.labels else _manylinux_image
    return provider(supplier, settings, work, image)


class _Supplier:
    def __init__(self, machine: Machine, settings: Settings, pins: Pins) -> None:
        self._machine, self._settings, self._pins = machine, settings, pins

    @property
    def native(self) -> dict[Role, Component]:
        if not (specs := self._settings.native_packages):
            return {}
        return {"native": catalog.native_packages(specs, needs.platform_of(self._settings))}

    def locks(self, components: Mapping[Role, Component]) -> dict[Role, Locked]:
        settings = self._settings
        # A release trusts no solution that another job could have written.
        kept_in = self._machine.folder if settings.release else settings.cache_dir
        return {r: _lock(each, settings, self._pins, kept_in) for r, each in components.items()}

    def install(self, components: Mapping[Role, Locked]) -> dict[Role, Path]:
        def hold(component: Locked) -> Path:
            using = installed(component, self._settings)
            key = (self._settings.cache_dir, component.key)
            return self._machine.once(key, lambda: self._machine.stack.enter_context(using))

        with ThreadPoolExecutor() as pool:
            return dict(zip(components, pool.map(hold, components.values()), strict=True))

    def image(self, peers: Peers) -> Image:
        """One image serves all the run's targets that ask for the same kind."""
        kind = _image_kind(self._settings)

        def parts(targets: Sequence[Settings]) -> list[Locked]:
            alike = [each for each in targets if _image_kind(each) == kind and not each.image]
            return image_contents(alike, self._pins)

        def obtain() -> Image:
            here = parts([self._settings, *peers.here])
            return images.obtain(self._settings, here, parts(peers.whole_matrix))

        return self._machine.once(kind, obtain)


def image_contents(targets: Sequence[Settings], pins: Pins = UNPINNED) -> list[Locked]:
    return [
        _lock(component, each, pins, each.cache_dir)
        for each in targets
        for component in needs.components_for(each).values()
    ]


def _lock(component: Component, settings: Settings, pins: Pins, kept_in: Path) -> Locked:
    if pinned := pins.locks.get(component.name):
        return Locked(component, pinned)
    return lock_for(component, settings, kept_in / "solutions")


def _image_kind(settings: Settings) -> tuple[str, ...]:
    return settings.runner, settings.image, settings.image_repository, settings.base_image


def _our_image(supplier: _Supplier, settings: Settings, work: Path, image: Image) -> Provision:
    inside = supplier.locks(needs.components_for(settings))
    present = image.labels[images.COMPONENTS_LABEL].split()
    if absent := [each.name for each in inside.values() if each.key not in present]:
        raise UsageError(
            f"{image.name} lacks this version of {absent[0]}",
            "Run `wheelyard image build` for this target, or leave WY_IMAGE empty.",
        )
    lent = supplier.install(native := supplier.locks(supplier.native))
    prefixes = {role: images.TOOLCHAINS / each.key for role, each in inside.items()} | lent
    toolchain = needs.toolchain_from(settings, work, prefixes)
    return Provision(toolchain, inside | native, image, list(lent.values()))


def _manylinux_image(
    supplier: _Supplier, settings: Settings, work: Path, image: Image
) -> Provision:
    platform, interpreter = needs.platform_of(settings), Interpreter.parse(settings.python)
    host = CPUS[HOST_ARCH]
    if platform.cpu != host or image.architecture != host.engine:
        raise UsageError(
            f"{image.name} brings its own compilers, so it can only build for {host.name} here",
            f"Set WY_IMAGE in envs/linux_{host.name}, so that cross builds use wheelyard's image.",
        )
    components = supplier.locks({"tools": catalog.tools(host), **supplier.native})
    lent = supplier.install(components)
    prefix = Path(f"/opt/python/{interpreter.tag}-{interpreter.abi}")
    python = Python(interpreter, prefix, prefix, family_of(platform).multiarch(interpreter, host))
    compiler = Compiler(identity=image.id, triplet=host.multiarch)
    native = needs.link_for("native", work) if "native" in lent else None
    toolchain = Toolchain(
        platform=platform,
        work=work,
        tools=lent["tools"],
        compiler=compiler,
        build_compiler=compiler,
        python=python,
        build_python=python,
        executor=Direct(),
        native=native,
        links={lent["native"]: native} if native else {},
    )
    return Provision(toolchain, components, image, list(lent.values()))
