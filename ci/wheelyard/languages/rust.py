"""Rust: cargo and rustc, from conda-forge or else from rustup's server."""

import os
import re
import shlex
from dataclasses import replace
from pathlib import Path

from wheelyard.languages import Options, Wish, _signs, c
from wheelyard.languages._rust_version import Asked, asked_by, numbers
from wheelyard.system.files import short_hash
from wheelyard.targets.cpus import CPUS, HOST_ARCH, Cpu
from wheelyard.targets.platform import Platform
from wheelyard.toolchain import locks
from wheelyard.toolchain.catalog import DEBIAN
from wheelyard.toolchain.component import Component, FromConda, FromDebian, Role
from wheelyard.toolchain.contribution import Contribution
from wheelyard.toolchain.layout import Toolchain

LOG = "rustc.log"
"""In the work folder: a line for each crate, with `hit` or `miss`, its name and its version."""
COMPILED = "rustc"
"""In the compiler cache's folder."""

_RUSTUPS_STABLE = "1.96.0"
_BACKENDS = {"maturin", "setuptools-rust"}
_SCRIPT = Path(__file__).parent / "_inside/rust_cache.py"
_SERVER = _SCRIPT.with_name("rust_server.py")
# The package asks for a C compiler, and would bring a second one.
_NOT_NEEDED = ("*_linux-*", "libsanitizer", "libgomp", "_openmp_mutex", "tzdata")
_CARGO = """#!/bin/sh
case $1 in metadata | locate-project | -V | -vV | --version | version) exec {real} "$@" ;; esac
exec {cache} cargo "$@"
"""
_RUSTC = """#!/bin/sh
case $CARGO_CRATE_NAME:$* in ?*:--crate-name* | ?*:@*) ;; *) exec {real} "$@" ;; esac
# Only cargo's own calls go to its server. Another caller may have set limits or hidden files.
case $WHEELYARD_RUST_SERVER in /proc/$PPID/*) ;; *) exec {cache} rustc "$@" ;; esac
answer={answers}$$
mkfifo "$answer" && echo $$ $# >"$WHEELYARD_RUST_SERVER" && read -r status <"$answer" || exit
[ "$status" = None ] || exit "$status"
exec {real} "$@"
"""


def uses(wish: Wish) -> bool:
    return not _signs.is_the_machines(wish, "cargo") and bool(
        _BACKENDS & _signs.build_requirements(wish)
        or re.search(r"\bsetuptools[-_]rust\b", _signs.text_of(wish, "setup.py"))
        or _signs.is_declared(wish, "rust")
    )


def components(wish: Wish) -> dict[Role, Component]:
    return {"rust": component(asked_by(wish), wish.platform, wish.host, wish.settings.date)}


def component(asked: Asked, platform: Platform, host: Cpu, day: str = "") -> Component:
    """`stable` is the release in wheelyard's own lock, unless the project needs a newer one."""
    target, least = triple(platform), numbers(asked.at_least)
    name, release, spec = f"rust-{target}-on-{host.name}", asked.channel, f"rust {asked.channel}.*"
    if release == "stable":
        release, spec = (
            max(_RUSTUPS_STABLE, asked.at_least, key=numbers),
            f"rust >={asked.at_least}",
        )
    options = {
        "multiarch": host.multiarch,
        "release": release,
        "wanted": [f"--target={target}", *["--component=rust-src"] * asked.with_source],
        "mark": short_hash(os.environ.get("RUSTUP_DIST_SERVER", ""), day * release.isalpha()),
    }
    rustup = FromDebian(host.debian, ("rustup", "patchelf"), DEBIAN, with_libraries=True)
    official = Component(f"rustup-{release}-{target}", (rustup,), "rustup", options, "lent")
    if not release.startswith("1."):
        return official
    want = FromConda(host.conda, (spec, f"rust-std-{target}"), without=_NOT_NEEDED, in_step=True)
    packaged = Component(name, (want,), "rust", layer="lent", stand_in=official)
    if shipped := locks.shipped_lock(packaged):
        (have,) = (numbers(each.version) for each in shipped.lock.packages if each.name == "rust")
        exact = numbers(asked.channel)
        if have[: len(exact)] != exact or (not exact and have < least):
            return replace(packaged, name=f"{name}-{asked.channel if exact else asked.at_least}")
    return packaged


def shipped(platform: Platform, host: Cpu) -> list[Component]:
    return [component(Asked(), platform, host)]


def triple(platform: Platform) -> str:
    return _triple(platform.cpu, platform.multiarch)


def _triple(cpu: Cpu, multiarch: str) -> str:
    return f"{cpu.standalone or cpu.name}-unknown-{multiarch.partition('-')[2]}"


def host_triple() -> str:
    return _triple(CPUS[HOST_ARCH], CPUS[HOST_ARCH].multiarch)


def contribution(toolchain: Toolchain, options: Options) -> Contribution:
    if not (prefix := toolchain.prefix_of("rust")):
        return Contribution()
    work, for_build = toolchain.work, toolchain.for_build_machine()
    home, crates = options.kept / "cargo", options.compiled / COMPILED
    is_cross = toolchain.compiler != toolchain.build_compiler
    target = triple(toolchain.platform) if is_cross else host_triple()
    linking = (
        c.cache_identity(toolchain),
        toolchain.build_compiler.identity,
        *c.first_flags(toolchain),
        *c.link_flags(toolchain, options),
    )
    answers = str(work / "rustc-status-")
    facts = {
        "bin": str(prefix / "bin"),
        "identity": short_hash(prefix.name, _SCRIPT.read_text("utf-8")),
        "linker": short_hash(*(each.replace(str(work), "") for each in linking)),
        "work": str(work),
        "padded": c.padded(work),
        "log": str(work / LOG),
        "answers": answers,
        "home": str(home),
        "cache": str(crates),
        "python": toolchain.python.soabi,
        "slots": str(options.shared / "slots"),
        "known": [str(path) for link in toolchain.links.items() for path in link],
        "libraries": list(map(str, toolchain.library_folders)),
        "for_this_cpu": options.for_this_cpu,
        "debug_symbols": options.debug_symbols,
    }
    start = (
        f"import sys; sys.path.append({str(work / 'scripts')!a}); "
        "import rust_cache, rust_server; rust_cache.main(rust_server.start)"
    )
    cache = shlex.join([str(toolchain.build_python.executable), "-ISc", start])
    programs: dict[str, Path | str] = {
        name: text.format(
            real=shlex.quote(str(prefix / "bin" / name)), cache=cache, answers=shlex.quote(answers)
        )
        for name, text in (("cargo", _CARGO), ("rustc", _RUSTC))
    }
    programs["rustdoc"] = prefix / "bin/rustdoc"
    variables = {
        "CARGO_HOME": str(home),
        "CARGO_BUILD_JOBS": str(options.jobs),
        "CARGO_INCREMENTAL": "0",
        _for_target(host_triple(), "LINKER"): f"{for_build.bin}/gcc",
        _for_target(target, "LINKER"): f"{toolchain.bin}/gcc",
    }
    if is_cross:
        variables[_for_target(target, "RUNNER")] = str(toolchain.emulator)
        variables["PKG_CONFIG_ALLOW_CROSS"] = "1"
        # Where the `cc` and `pkg-config` crates look, for the C inside a build script.
        own = host_triple().replace("-", "_")
        names = {"CC": "cc", "CXX": "c++", "AR": "ar", "RANLIB": "ranlib"}
        variables |= {f"{key}_{own}": f"{for_build.bin}/{name}" for key, name in names.items()}
        variables[f"PKG_CONFIG_LIBDIR_{own}"] = f"{for_build.user_prefix}/lib/pkgconfig"
    files = {
        "scripts/rust_cache.py": f"{_SCRIPT.read_text('utf-8')}\nFACTS.update({facts!a})\n",
        "scripts/rust_server.py": _SERVER.read_text("utf-8"),
    }
    return Contribution(programs, files, variables)


def _for_target(triple: str, key: str) -> str:
    return f"CARGO_TARGET_{triple.upper().replace('-', '_')}_{key}"
