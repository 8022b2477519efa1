"""Which components a target needs, and the toolchain that they make."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from wheelyard.config.settings import Settings, TargetSettings
from wheelyard.errors import UsageError
from wheelyard.platforms import Installed, _system_libraries, family_named, family_of
from wheelyard.system.discovery import names_in
from wheelyard.targets.cpus import CPUS, HOST_ARCH, Cpu
from wheelyard.targets.interpreters import Interpreter
from wheelyard.targets.platform import Platform
from wheelyard.targets.target import DEFAULT_PLATFORM, PURE
from wheelyard.toolchain import catalog
from wheelyard.toolchain.component import Component, Role
from wheelyard.toolchain.layout import Python, Toolchain

_BUILD_FLOOR = (2, 17)


def platform_of(settings: TargetSettings) -> Platform:
    family = DEFAULT_PLATFORM if settings.platform == PURE else settings.platform
    return Platform(family, family_named(family).floor(settings), CPUS[settings.arch])


def build_platform(platform: Platform, host: Cpu) -> Platform:
    """That of the programs which run during the build."""
    is_alike = family_of(platform).has_conda_packages(platform.cpu)
    return Platform(DEFAULT_PLATFORM, platform.floor if is_alike else _BUILD_FLOOR, host)


def components_for(settings: TargetSettings) -> dict[Role, Component]:
    interpreter = Interpreter.parse(settings.python)
    roles = components_on(CPUS[HOST_ARCH], interpreter, platform_of(settings))
    return {r: each for r, each in roles.items() if r != "system" or settings.system_libraries}


def components_on(host: Cpu, interpreter: Interpreter, platform: Platform) -> dict[Role, Component]:
    """With no `python` among them, the target's is described."""
    own, family = build_platform(platform, host), family_of(platform)
    if not interpreter.is_cpython and platform != own:
        raise UsageError(
            f"wheelyard builds for PyPy only on {own.family} for this machine's CPU",
            "Exclude this target from the matrix, or leave it to cibuildwheel.",
        )
    roles: dict[Role, Component] = {"tools": catalog.tools(host)}
    roles |= family.components(platform, host)
    packaged = catalog.packaged_python(interpreter, platform.cpu)
    if packaged and family.has_conda_packages(platform.cpu):
        roles["python"] = replace(packaged, is_optional=True)
    roles["build_compiler"] = family_of(own).components(own, host)["compiler"]
    roles["build_python"] = _build_python(interpreter, own)
    roles["system"] = _system_libraries.component(platform)
    return roles


def _build_python(interpreter: Interpreter, own: Platform) -> Component:
    """A version's headers are the same with and without free threading."""
    chosen = standalone_python(interpreter, own)
    for each in dict.fromkeys((replace(interpreter, free_threaded=False), interpreter)):
        if packaged := catalog.packaged_python(each, own.cpu):
            chosen = replace(packaged, stand_in=chosen)
    return chosen


def standalone_python(interpreter: Interpreter, platform: Platform) -> Component:
    libc = family_of(platform).standalone_libc(platform.cpu)
    return catalog.standalone_python(interpreter, platform.cpu, libc)


def why_not_ours(settings: TargetSettings) -> str:
    """Empty for a Linux target that we can both build and run, as far as is known offline."""
    try:
        components_for(settings)
    except UsageError as error:
        return error.message
    return why_not_run(settings)


def why_not_run(settings: TargetSettings) -> str:
    if settings.target_python == "auto" and not CPUS[settings.arch].standalone:
        return f"no Python for {settings.arch} can be downloaded (see WY_TARGET_PYTHON)"
    return ""


def toolchain_from(
    settings: Settings,
    work: Path,
    prefixes: Mapping[Role, Path],
    host_arch: str = HOST_ARCH,
    build_interpreter: Interpreter | None = None,
) -> Toolchain:
    interpreter, platform = Interpreter.parse(settings.python), platform_of(settings)
    own, family = build_platform(platform, CPUS[host_arch]), family_of(platform)
    if own == platform and build_interpreter in (None, interpreter):
        prefixes = {"python": prefixes["build_python"], **prefixes}
    links: dict[Path, Path] = {}
    parts = {
        # A prefix with two roles has one link, named for the first.
        role: Installed(prefix.name, prefix, links.setdefault(prefix, link_for(role, work)))
        for role, prefix in prefixes.items()
    }

    # A library that was built for a newer runtime brings it along.
    is_brought = "native" in prefixes and (prefixes["native"] / "lib/libstdc++.so.6").exists()
    bundles_cxx = (
        is_brought if settings.cxx_runtime == "auto" else settings.cxx_runtime == "bundled"
    )

    def python(role: Role, kind: Interpreter = interpreter, on: Platform = platform) -> Python:
        multiarch = family_of(on).multiarch(kind, on.cpu)
        if role in parts:
            return Python(kind, parts[role].prefix, parts[role].linked, multiarch)
        described = link_for(role, work)
        return Python(kind, described, described, multiarch, is_described=True)

    running: Role = "real_python" if "real_python" in parts else "python"
    return Toolchain(
        platform=platform,
        work=work,
        tools=prefixes["tools"],
        compiler=family.compiler(platform, parts["compiler"], bundles_cxx=bundles_cxx),
        build_compiler=family_of(own).compiler(
            own, parts["build_compiler"], bundles_cxx=bundles_cxx and own == platform
        ),
        python=python("python"),
        build_python=python("build_python", build_interpreter or interpreter, own),
        real_python=python(running) if running in parts and settings.runs_wheels else None,
        executor=family.executor(platform, parts, own.cpu),
        native=parts["native"].linked if "native" in parts else None,
        system=parts["system"].linked if "system" in parts else None,
        links=links,
        parts={role: each.linked for role, each in parts.items()},
    )


def link_for(role: Role, work: Path) -> Path:
    return work / "native" if role == "native" else work / "toolchain" / role


def shipped_platforms() -> list[tuple[Platform, Cpu]]:
    """Each with a machine that can build for it."""
    return [
        pair for name in names_in("wheelyard.platforms") for pair in family_named(name).shipped()
    ]


def buildable_platforms() -> list[Platform]:
    return [platform for platform, host in shipped_platforms() if host.name == HOST_ARCH]
