"""Which components a target needs, and the toolchain that they make."""

from collections.abc import Mapping
from pathlib import Path

from wheelyard.config.settings import Settings, TargetSettings
from wheelyard.platforms import Installed, family_named, family_of
from wheelyard.system.discovery import names_in
from wheelyard.targets.cpus import CPUS, HOST_ARCH, Cpu
from wheelyard.targets.interpreters import Interpreter
from wheelyard.targets.platform import Platform
from wheelyard.targets.target import PURE
from wheelyard.toolchain import catalog
from wheelyard.toolchain.component import Component, Role
from wheelyard.toolchain.layout import Python, Toolchain

_BUILD_FAMILY = "manylinux"


def platform_of(settings: TargetSettings) -> Platform:
    family = _BUILD_FAMILY if settings.platform == PURE else settings.platform
    return Platform(family, family_named(family).floor(settings), CPUS[settings.arch])


def build_platform(platform: Platform, host: Cpu) -> Platform:
    """That of the programs which run during the build."""
    return Platform(_BUILD_FAMILY, platform.floor, host)


def components_for(settings: TargetSettings) -> dict[Role, Component]:
    return components_on(CPUS[HOST_ARCH], Interpreter.parse(settings.python), platform_of(settings))


def components_on(host: Cpu, interpreter: Interpreter, platform: Platform) -> dict[Role, Component]:
    own = build_platform(platform, host)
    for_build = family_of(own).components(interpreter, own, host)
    return {
        "tools": catalog.tools(host),
        **family_of(platform).components(interpreter, platform, host),
        "build_compiler": for_build["compiler"],
        "build_python": for_build["python"],
    }


def toolchain_from(
    settings: Settings, work: Path, prefixes: Mapping[Role, Path], host_arch: str = HOST_ARCH
) -> Toolchain:
    interpreter, platform = Interpreter.parse(settings.python), platform_of(settings)
    own = build_platform(platform, CPUS[host_arch])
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

    def python(role: Role, runs_on: Platform) -> Python:
        multiarch = family_of(runs_on).multiarch(interpreter, runs_on.cpu)
        return Python(interpreter, parts[role].prefix, parts[role].linked, multiarch)

    return Toolchain(
        platform=platform,
        work=work,
        tools=prefixes["tools"],
        compiler=family_of(platform).compiler(platform, parts["compiler"], bundles_cxx=bundles_cxx),
        build_compiler=family_of(own).compiler(
            own, parts["build_compiler"], bundles_cxx=bundles_cxx and own == platform
        ),
        python=python("python", platform),
        build_python=python("build_python", own),
        executor=family_of(platform).executor(platform, parts),
        native=parts["native"].linked if "native" in parts else None,
        links=links,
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
