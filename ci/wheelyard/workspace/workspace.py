"""One target's folder, toolchain and runner: everything that running project code takes."""

import os
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from wheelyard import languages
from wheelyard.config.settings import Config, Settings
from wheelyard.errors import InfraError, WorkError
from wheelyard.runners import environment, host, host_programs
from wheelyard.runners.base import Command, Runner
from wheelyard.runners.container import start_container
from wheelyard.runners.engine import Engine, Image
from wheelyard.runners.indexes import Indexes, indexes_for
from wheelyard.system import process
from wheelyard.system.files import require_no_link, short_hash, write_whole
from wheelyard.toolchain import ccache, described, tools
from wheelyard.toolchain.component import Locked, Role
from wheelyard.toolchain.contribution import Contribution
from wheelyard.toolchain.layout import Toolchain
from wheelyard.workspace import extras
from wheelyard.workspace.cache_folder import trim_now_and_then
from wheelyard.workspace.caches import Caches, caches_for
from wheelyard.workspace.machine import ALONE, Machine, Peers
from wheelyard.workspace.native import with_external
from wheelyard.workspace.needs import platform_of
from wheelyard.workspace.pins import UNPINNED, Pins
from wheelyard.workspace.providers import Provision, provide
from wheelyard.workspace.siblings import Sibling


@dataclass(frozen=True)
class Workspace:
    config: Config
    machine: Machine
    toolchain: Toolchain
    components: Mapping[Role, Locked]
    image: Image | None
    caches: Caches
    indexes: Indexes
    runner: Runner
    log: process.Sink
    pins: Pins
    env: Mapping[str, str]
    build_machine_env: Mapping[str, str]
    """Laid over `env`, for what is compiled to run on this machine."""
    used: dict[str, list[str]] = field(default_factory=dict)
    """The requirements that have been resolved here, by purpose."""
    hashed: dict[tuple[Path | None, str], str] = field(default_factory=dict)
    """What uv has said of each pin's wheels, by the Python that it was asked about."""
    siblings: Sequence[Sibling] = ()
    """The run's other wheels, which requirements get in place of an index's."""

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
        for_build_machine: bool = False,
    ) -> Command:
        variables, path = dict(self.env), [self.toolchain.bin]
        if for_build_machine:
            variables |= self.build_machine_env
            path.insert(0, self.toolchain.for_build_machine().bin)
        if venv:
            variables["VIRTUAL_ENV"] = str(venv)
            path.insert(0, venv / "bin")
        limit = timeout or self.settings.build_timeout
        return Command(argv, cwd or self.folder, {**variables, **(env or {})}, path, limit, capture)

    def run(self, command: Command) -> process.Completed:
        self.log(f"$ {shlex.join(map(str, command.argv))}\n")
        done = self.runner.run(command, self.log)
        if done.timed_out:
            self.machine.refill_slots()
        if not done.ok:
            self.log(f"the command {done.ending}\n")
        return done

    def add(self, contribution: Contribution) -> dict[str, str]:
        """Writes it, and returns its variables. What an env exports wins over them."""
        for name in ("bin", *contribution.files):
            require_no_link(self.folder, self.folder / name)
        contribution.write(self.folder)
        return {k: v for k, v in contribution.variables.items() if k not in self.config.exports}

    def write(self, path: Path, data: bytes) -> Path:
        """Never through a link that the project's code has planted."""
        require_no_link(self.folder, path.parent)
        write_whole(path, data)
        return path

    def script(self, source: Path) -> Path:
        """Puts one of wheelyard's own scripts where the runner can see it."""
        return self.write(self.folder / "scripts" / source.name, source.read_bytes())

    def bring(self, file: Path) -> Path:
        if file.is_relative_to(self.folder):
            return file
        require_no_link(self.folder, copy := self.folder / "given" / file.name)
        copy.parent.mkdir(exist_ok=True)
        return Path(shutil.copyfile(file, copy))

    def produced(self, path: Path) -> Path:
        """A link made in a container must not lead us to a file that the build could not read."""
        if not path.resolve().is_relative_to(self.folder):
            raise WorkError(f"{path.name} is a link to outside the build", "Make it a real file.")
        return path


@contextmanager
def open_workspace(
    machine: Machine,
    config: Config,
    log: process.Sink,
    name: str = "",
    pins: Pins = UNPINNED,
    peers: Peers = ALONE,
    *,
    runs_wheels: bool = True,
    builds: bool = True,
) -> Iterator[Workspace]:
    """Without `runs_wheels`, no interpreter is fetched for the target unless its build needs it."""
    config = with_external(config)
    settings = config.settings
    if not runs_wheels and settings.cross_python != "emulated":
        settings = replace(settings, target_python="none")
    if not builds:
        settings = extras.only_named(settings)
    folder = machine.folder / (name or config.target.id)
    with ExitStack() as stack:
        stack.callback(machine.discard, folder)
        for part in ("tmp", "scratch", "home", "toolchain", "prefix/include", "prefix/lib"):
            (folder / part).mkdir(parents=True)
        provision = provide(machine, settings, config.root, folder, pins, peers)
        machine.once(
            settings.cache_dir, lambda: trim_now_and_then(settings.cache_dir, settings.cache_size)
        )
        caches = caches_for(machine, settings)
        visible = environment.visible_environment(settings.pass_env, config.exports)
        indexes = indexes_for(visible, config.root)
        toolchain = provision.toolchain
        registries = extras.registries(toolchain, config.root)
        lent = [*indexes.folders, *registries.paths]
        runner = stack.enter_context(_runner(machine, settings, provision, caches, lent))
        env, build_machine_env = _furnish(toolchain, machine, settings, caches)
        env |= _variables(config, folder, caches, indexes, machine.jobs)
        passed = {**registries.variables, **indexes.variables}
        env |= environment.for_container(passed, folder) if provision.image else passed
        # These come last, so that nothing passed in can turn a read-only cache into a writable one.
        env.pop("CCACHE_REMOTE_STORAGE", None)
        env |= ccache.cache_variables(toolchain, caches.compiler)
        workspace = Workspace(
            config=config,
            machine=machine,
            toolchain=toolchain,
            components=provision.components,
            image=provision.image,
            caches=caches,
            indexes=indexes,
            runner=runner,
            log=log,
            pins=pins,
            env=env,
            build_machine_env=build_machine_env | {"UV_CACHE_DIR": str(caches.uv_for_build)},
        )
        if toolchain.python.is_described:
            done = runner.run(workspace.command(["sh", "-ec", described.script(toolchain)]), len)
            if not done.ok:
                raise InfraError(f"cannot make the target's headers:\n{done.last_lines()}")
        yield workspace


@contextmanager
def _runner(
    machine: Machine, settings: Settings, provision: Provision, caches: Caches, lent: Sequence[Path]
) -> Iterator[Runner]:
    if not provision.image:
        allowed = settings.host_programs
        scratch = machine.folder / f"path-{short_hash(*allowed)}"
        stand_ins = machine.once(
            scratch, lambda: host_programs.stand_ins(host.callers_path(), allowed, scratch)
        )
        yield host.HostRunner(stand_ins)
        return
    work = provision.toolchain.work
    written = (
        work,
        machine.shared,
        caches.uv,
        caches.uv_for_build,
        caches.languages,
        caches.compiler.compiler_cache_dir,
    )
    for folder in written:
        os.makedirs(folder, exist_ok=True)
    mounts = dict.fromkeys((machine.uv, *provision.lent, *lent), "ro") | dict.fromkeys(
        written, "rw"
    )
    engine, image = Engine(settings.runner), provision.image.id
    slots = {machine.shared / "slots": machine.jobs}
    with start_container(engine, image, work, mounts, settings.container_args, slots) as runner:
        yield runner


def _furnish(
    toolchain: Toolchain, machine: Machine, settings: Settings, caches: Caches
) -> tuple[dict[str, str], dict[str, str]]:
    """Returns the variables for the target, and what differs for the build machine."""
    for prefix, link in toolchain.links.items():
        link.symlink_to(prefix)
    options = languages.Options(
        jobs=machine.jobs,
        shared=machine.shared,
        debug_symbols=settings.debug_symbols,
        for_this_cpu="elf-isa" in settings.waive,
        kept=caches.languages,
        compiled=caches.compiler.compiler_cache_dir,
    )
    ours = tools.contribution(toolchain, machine.uv) | languages.contribution(toolchain, options)
    ours = extras.with_build_tools(ours, toolchain, settings)
    ours.write(toolchain.work)
    if (for_build := toolchain.for_build_machine()) == toolchain:
        return dict(ours.variables), {}
    theirs = languages.contribution(for_build, options)
    theirs.write(for_build.work)
    # An env's flags are for the target.
    flags = dict.fromkeys(("CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS"), "")
    return dict(ours.variables), {**flags, **theirs.variables}


def _variables(
    config: Config, folder: Path, caches: Caches, indexes: Indexes, jobs: int
) -> dict[str, str]:
    uv_file = folder / "uv.toml"
    uv_file.write_text(_as_toml(indexes), "utf-8")
    return {
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "PYTHONHASHSEED": "0",
        "PYTHONNOUSERSITE": "1",
        "PYTHONUNBUFFERED": "1",
        "TMPDIR": str(folder / "tmp"),
        "UV_CACHE_DIR": str(caches.uv),
        "UV_CONFIG_FILE": str(uv_file),
        "UV_PYTHON_DOWNLOADS": "never",
        # With links, a test that edits an installed file would edit uv's cache.
        "UV_LINK_MODE": "copy",
        "CMAKE_BUILD_PARALLEL_LEVEL": str(jobs),
        "WHEELYARD_KEPT": str(caches.languages),
        "WY_JOBS": str(jobs),
        "WY_PYTHON": config.settings.python,
        "WY_PLATFORM": config.settings.platform,
        "WY_ARCH": config.settings.arch,
        "WY_MANYLINUX": max(config.settings.manylinux, platform_of(config.settings).floor_name),
        "WY_TARGET": config.target.id,
        "WY_PACKAGE": config.package,
    }


def _as_toml(indexes: Indexes) -> str:
    if not indexes.uv_settings:
        return ""
    import tomlkit

    return tomlkit.dumps(indexes.uv_settings)
