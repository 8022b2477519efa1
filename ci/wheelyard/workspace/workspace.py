"""One target's folder, toolchain and runner: everything that running project code takes."""

import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from wheelyard.config.settings import Config, Settings
from wheelyard.errors import UsageError, WorkError
from wheelyard.runners import image as images
from wheelyard.runners.base import Command, Runner
from wheelyard.runners.container import start_container
from wheelyard.runners.engine import Engine, Image
from wheelyard.runners.environment import visible_environment
from wheelyard.runners.host import HostRunner
from wheelyard.system import process
from wheelyard.system.files import remove_tree, write_script, write_whole
from wheelyard.targets.target import HOST_ARCH
from wheelyard.toolchain import catalog, ccache, compilers, cross
from wheelyard.toolchain.install import install, toolchains_folder
from wheelyard.toolchain.layout import Toolchain
from wheelyard.toolchain.locks import Locked
from wheelyard.workspace.machine import ALONE, Machine, Peers
from wheelyard.workspace.pins import UNPINNED, Pins

_ENGINE_ARCH = {"x86_64": "amd64", "aarch64": "arm64"}


@dataclass
class Workspace:
    config: Config
    machine: Machine
    toolchain: Toolchain
    runner: Runner
    log: process.Sink
    components: Mapping[str, Locked]
    image: Image | None
    cache: Path
    """For downloads and reusable environments. Containers have one of their own."""
    env: dict[str, str]
    pinned: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Exact requirements by purpose, from the run that is being replayed."""
    used: dict[str, list[str]] = field(default_factory=dict)

    @property
    def settings(self) -> Settings:
        return self.config.settings

    @property
    def folder(self) -> Path:
        return self.toolchain.work

    def command(
        self,
        argv: process.Argv,
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        venv: Path | None = None,
        timeout: float | None = None,
        capture: bool = False,
    ) -> Command:
        variables = {**self.env, **({"VIRTUAL_ENV": str(venv)} if venv else {}), **(env or {})}
        path = [*([venv / "bin"] if venv else []), self.toolchain.bin]
        limit = timeout or self.settings.build_timeout
        return Command(argv, cwd or self.folder, variables, path, limit, capture)

    def run(self, command: Command) -> process.Completed:
        self.log(f"$ {shlex.join(map(str, command.argv))}\n")
        done = self.runner.run(command, self.log)
        if done.timed_out:
            self.machine.refill_slots()
        if not done.ok:
            self.log(f"the command {done.ending}\n")
        return done

    def script(self, source: Path) -> Path:
        """Puts one of wheelyard's own scripts where the runner can see it."""
        copy = self.folder / "scripts" / source.name
        write_whole(copy, source.read_bytes())
        return copy

    def bring(self, file: Path) -> Path:
        if file.is_relative_to(self.folder):
            return file
        copy = self.folder / "given" / file.name
        copy.parent.mkdir(exist_ok=True)
        return Path(shutil.copyfile(file, copy))

    def produced(self, path: Path) -> Path:
        """A link made in a container must not lead us to a file that the build could not read."""
        if not path.resolve().is_relative_to(self.folder):
            raise WorkError(f"{path.name} is a link to outside the build", "Make it a real file.")
        return path

    def point_compilers(self, environments: Mapping[Path, Path], header_listing: str) -> None:
        """`environments` maps each venv that the build may name to the one that fits the target."""
        chain = self.toolchain
        moves = {}
        for given, wanted in environments.items():
            (link := self.folder / "env").unlink(missing_ok=True)
            link.symlink_to(wanted)
            moves[given] = link
        if chain.native:
            moves[chain.native] = self.folder / "native"
        if not chain.foreign_image:
            moves[chain.prefix("build_python")] = chain.linked("python")
            moves[chain.root] = self.folder / "toolchains"
            described = cross.cmake_toolchain(chain, list(environments))
            write_whole(self.folder / "toolchain.cmake", described.encode())
        compilers.write_compilers(chain, self.settings, self.machine.shared, moves, header_listing)


@contextmanager
def open_workspace(
    machine: Machine,
    config: Config,
    log: process.Sink,
    name: str = "",
    pins: Pins = UNPINNED,
    peers: Peers = ALONE,
) -> Iterator[Workspace]:
    settings = config.settings
    folder = machine.folder / (name or config.target.id)
    with ExitStack() as stack:
        stack.callback(remove_tree, folder)
        for part in ("bin", "tmp", "home", "prefix/include", "prefix/lib"):
            (folder / part).mkdir(parents=True)
        image = None if settings.runner == "host" else machine.image(settings, pins, peers)
        toolchain, components = _install_toolchain(machine, config, folder, image, pins)
        cache = settings.cache_dir / ("containers" if image else "host")
        for each in (cache, settings.compiler_cache_dir):
            each.mkdir(parents=True, exist_ok=True)
        runner: Runner = HostRunner()
        uv = machine.uv
        if image:
            mounts = dict.fromkeys(
                (folder, machine.shared, cache, settings.compiler_cache_dir), "rw"
            )
            lent = [uv, toolchain.native, toolchain.foreign_image and toolchain.prefix("tools")]
            mounts |= {path: "ro" for path in lent if isinstance(path, Path)}
            runner = stack.enter_context(
                start_container(
                    Engine(settings.runner), image.id, folder, mounts, settings.container_args
                )
            )
        _furnish(toolchain, uv)
        env = _variables(machine, config, toolchain, cache, in_container=bool(image))
        workspace = Workspace(
            config,
            machine,
            toolchain,
            runner,
            log,
            components,
            image,
            cache,
            env,
            pins.requirements,
        )
        workspace.point_compilers({}, "none")
        yield workspace


def _install_toolchain(
    machine: Machine, config: Config, folder: Path, image: Image | None, pins: Pins
) -> tuple[Toolchain, dict[str, Locked]]:
    settings = config.settings
    root, foreign = toolchains_folder(settings), ""
    if image and images.COMPONENTS_LABEL not in image.labels:
        if config.target.cross or image.architecture != _ENGINE_ARCH[HOST_ARCH]:
            raise UsageError(
                f"{image.name} brings its own compilers, so it can only build for {HOST_ARCH} here",
                f"Set WY_IMAGE in envs/linux_{HOST_ARCH}, "
                "so that cross builds use wheelyard's image.",
            )
        foreign, components = image.id, {"tools": machine.lock(catalog.tools(), settings, pins)}
    else:
        components = machine.components(settings, pins)
    if image and not foreign:
        root, present = images.TOOLCHAINS, image.labels[images.COMPONENTS_LABEL].split()
        if absent := [each.name for each in components.values() if each.key not in present]:
            raise UsageError(
                f"{image.name} lacks this version of {absent[0]}",
                "Run `wheelyard image build` for this target, or leave WY_IMAGE empty.",
            )
    else:
        for each in components.values():
            install(each, settings)
    native = None
    if settings.native_packages:
        components["native"] = machine.lock(catalog.native_packages(settings), settings, pins)
        native = install(components["native"], settings)
    keys = {role: each.key for role, each in components.items()}
    return Toolchain(config.target, folder, root, keys, native, foreign), components


def _furnish(toolchain: Toolchain, uv: Path) -> None:
    (toolchain.work / "toolchains").symlink_to(toolchain.root)
    (toolchain.bin / "uv").symlink_to(uv)
    if toolchain.native:
        (toolchain.work / "native").symlink_to(toolchain.native)
    compilers.link_tools(toolchain)
    if toolchain.target.cross:
        write_script(toolchain.bin / "emulate", cross.emulator_script(toolchain))
        (toolchain.work / "cross.ini").write_text(cross.meson_cross_file(toolchain), "utf-8")
        cross.link_sysconfig(toolchain)


def _variables(
    machine: Machine, config: Config, toolchain: Toolchain, cache: Path, *, in_container: bool
) -> dict[str, str]:
    settings, folder = config.settings, toolchain.work
    variables = {
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "PYTHONHASHSEED": "0",
        "PYTHONNOUSERSITE": "1",
        "PYTHONUNBUFFERED": "1",
        "TMPDIR": str(folder / "tmp"),
        "UV_CACHE_DIR": str(cache / "uv"),
        "UV_PYTHON_DOWNLOADS": "never",
        # With links, a test that edits an installed file would edit uv's cache.
        "UV_LINK_MODE": "copy",
        "WY_PYTHON": settings.python,
        "WY_ARCH": settings.arch,
        "WY_MANYLINUX": settings.manylinux,
        "WY_TARGET": config.target.id,
    }
    if config.target.cross:
        variables["WY_EMULATOR"] = str(toolchain.bin / "emulate")
        variables["WY_MESON_CROSS_FILE"] = str(folder / "cross.ini")
    variables |= compilers.compiler_variables(toolchain, machine.jobs)
    variables |= visible_environment(config, folder if in_container else None)
    # These come last, so that nothing passed in can turn a read-only cache into a writable one.
    variables.pop("CCACHE_REMOTE_STORAGE", None)
    return variables | ccache.cache_variables(toolchain, settings, machine.shared_cache(settings))
