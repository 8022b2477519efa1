"""Flags, keys and cross settings, as plain values. Nothing here installs or compiles."""

import shlex
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.projects import write
from support.tools import default_settings, lock_of
from wheelyard import languages
from wheelyard.builders import backends, disguise
from wheelyard.builders.repair.paths import rehomed
from wheelyard.languages import c
from wheelyard.platforms import family_of
from wheelyard.system.discovery import names_in
from wheelyard.targets.interpreters import PYTHONS, Interpreter
from wheelyard.toolchain import ccache, component, locks
from wheelyard.toolchain.contribution import Contribution
from wheelyard.toolchain.executors import Direct, Qemu
from wheelyard.workspace import needs

OPTIONS = languages.Options(jobs=2, shared=Path("/shared"))


def toolchain(work="/work", native=None, **settings):
    chosen = replace(default_settings(), **{"python": "3.12", "arch": "x86_64", **settings})
    parts = needs.components_for(chosen)
    prefixes = {role: Path("/cache", each.name) for role, each in parts.items()}
    return needs.toolchain_from(
        chosen, Path(work), prefixes | ({"native": native} if native else {})
    )


def test_each_role_has_its_own_value():
    native, cross = toolchain(), toolchain(arch="aarch64")
    assert native.compiler == native.build_compiler and native.python == native.build_python
    assert native.executor == Direct() and native.for_build_machine() == native
    assert cross.compiler.triplet == "aarch64-conda-linux-gnu" and isinstance(cross.executor, Qemu)
    assert cross.for_build_machine().compiler.identity == native.compiler.identity
    assert cross.python.extension_suffix == ".cpython-312-aarch64-linux-gnu.so"
    assert toolchain(python="3.14t").python.include == Path(
        "/work/toolchain/python/include/python3.14t"
    )


def test_every_family_describes_each_platform_that_it_ships():
    pairs = needs.shipped_platforms()
    assert {platform.family for platform, _ in pairs} == set(names_in("wheelyard.platforms"))
    for platform, host in pairs:
        python = Interpreter.parse("3.13")
        parts = needs.components_on(host, python, platform)
        assert {"tools", "compiler", "build_compiler", "build_python"} <= parts.keys()
        assert "-linux-" in family_of(platform).multiarch(python, platform.cpu)
        if host.name == "x86_64":
            assert all(map(locks.shipped_lock, parts.values())), platform


def test_no_command_line_depends_on_where_the_cache_is():
    chain = toolchain(arch="aarch64", native=Path("/cache/native-1"))
    flags = [*c.first_flags(chain), *c.link_flags(chain, OPTIONS)]
    assert "/cache" not in " ".join(flags) and flags[0] == "-O2"
    assert "-Wl,-z,max-page-size=65536" in flags and "-L/work/native/lib" in flags
    assert "-s" not in c.link_flags(chain, replace(OPTIONS, debug_symbols=True))
    assert c.path_moves(chain)[chain.build_python.prefix] == Path("/work/toolchain/python")


def test_the_cxx_runtime_follows_the_floor_and_the_native_packages(tmp_path):
    def runtime(**settings):
        compiler = toolchain(**settings).compiler
        is_systems = any(flag.endswith("system-c++") for flag in compiler.link_flags)
        return is_systems, "-D_GLIBCXX_USE_CXX11_ABI=0" in compiler.last_flags

    assert runtime() == runtime(native=tmp_path) == (True, True)
    assert runtime(manylinux="2_28") == (True, False)
    write(tmp_path, {"lib/libstdc++.so.6": ""})
    assert runtime(native=tmp_path) == runtime(cxx_runtime="bundled") == (False, False)
    assert runtime(native=tmp_path, cxx_runtime="system") == (True, True)


def test_the_compiler_caches_key_covers_the_compiler_and_the_native_packages():
    chains = [toolchain(), toolchain(manylinux="2_28"), toolchain(arch="aarch64")]
    chains += [toolchain(native=Path(f"/cache/native-{n}")) for n in (1, 2)]
    assert len(set(map(c.cache_identity, chains))) == 5
    assert c.cache_identity(toolchain("/elsewhere", python="3.13")) == c.cache_identity(chains[0])
    variables = ccache.cache_variables(chains[0], default_settings())
    assert variables["CCACHE_COMPILERCHECK"] == "content" and "CCACHE_NODIRECT" in variables


def test_a_components_key_covers_its_own_lock_and_step_alone(monkeypatch):
    def keys():
        return [lock_of(role).key for role in ("tools", "python", "compiler")]

    before, text = keys(), component._step_text
    monkeypatch.setattr(component, "_step_text", lambda s: text(s) + ("x" if s == "gcc" else ""))
    assert [a == b for a, b in zip(before, keys(), strict=True)] == [True, True, False]
    assert lock_of("python", python="3.12").key[-10:] != lock_of("python", python="3.13").key[-10:]


def test_what_each_backend_is_told():
    native, cross = toolchain(), toolchain(arch="aarch64")
    assert disguise.contribution(native) == Contribution()
    assert list(backends.contribution(native, ["meson-python"]).files) == ["toolchain.cmake"]
    told = backends.contribution(cross, ["meson-python"]) | disguise.contribution(cross)
    assert told.config_settings == (("setup-args", "--cross-file=/work/cross.ini"),)
    assert "cpu_family = 'aarch64'" in told.files["cross.ini"]
    assert "set(CMAKE_SYSTEM_PROCESSOR aarch64)" in told.files["toolchain.cmake"]
    assert told.variables["_PYTHON_HOST_PLATFORM"] == "linux-aarch64"
    assert told.variables["host_alias"] == "aarch64-conda-linux-gnu"
    assert backends.contribution(cross).config_settings == ()


def test_pythons_round_trip_and_sort():
    assert [Interpreter.parse(name).name for name in PYTHONS] == list(PYTHONS)
    assert sorted(PYTHONS, key=Interpreter.parse) == list(PYTHONS)


@pytest.fixture
def given_to_gcc(tmp_path):
    """What the wrapper passes on, to a stand-in for gcc that prints it."""
    chain = toolchain(tmp_path)
    stand_in = write(tmp_path, {"x-gcc": '#!/bin/sh\nprintf "%s\\n" "$@" "CPATH=$CPATH"'}) / "x-gcc"
    stand_in.chmod(0o755)
    chain = replace(chain, compiler=replace(chain.compiler, stem=tmp_path / "x"))
    c.contribution(chain, OPTIONS).write(tmp_path)
    (tmp_path / "system").symlink_to("/usr/include")
    (tmp_path / "flags").write_text("-I/usr/include '-DA=b c'\r\n")

    def run(words, **env):
        argv = [tmp_path / "bin/gcc", "-E", *shlex.split(words)]
        done = subprocess.run(
            argv, env={"PATH": "/usr/bin:/bin", **env}, capture_output=True, text=True
        )
        lines = done.stdout.splitlines()
        return lines[lines.index("-E") + 1 : -4] + lines[-1:] if lines else done.stderr

    return run


@pytest.mark.parametrize(
    "words",
    [
        "-I/usr/include -I /usr/local/include/x -I//usr/./include/ -I/usr/lib/../include -Isystem",
        "-isystem /usr/include -isystem/usr/include -idirafter /usr/include -iquote/usr/include",
        "--include-directory=/usr/include --include-directory-after /usr/include",
        "-Wp,-I/usr/include -Wp,-isystem,/usr/include -Xpreprocessor -I/usr/include",
        "-Xpreprocessor -isystem -Xpreprocessor /usr/include -L/usr/lib -L /lib64 -Wl,-L,/usr/lib",
        "-march=native -mtune=native -mcpu=native",
    ],
)
def test_the_machines_headers_and_cpu_are_kept_out_however_spelt(given_to_gcc, words):
    assert given_to_gcc(f"{words} a.c") == ["a.c", "CPATH="]


def test_what_else_the_wrapper_keeps_moves_and_refuses(given_to_gcc, tmp_path):
    kept = "-I/opt/cuda/include -Iinclude -mavx2 -Wp,-DX -Xpreprocessor -dD -o -I.o"
    assert given_to_gcc(kept, CPATH="/usr/include:/opt/x") == [*kept.split(), "CPATH=/opt/x"]
    assert given_to_gcc("@flags") == ["-DA=b c", "CPATH="]
    moved = given_to_gcc("-I /cache/python-3.12-x86_64/include")
    assert moved == [f"-I{tmp_path}/toolchain/python/include", "CPATH="]
    assert "is the build machine's" in given_to_gcc("-include /usr/include/zlib.h")


def test_where_a_bundled_library_looks_instead():
    text = b"/c/n/ssl/certs:/c/n/lib/mods /c/n/etc/x /c/n/share/y /c/n"
    shortened = b"/etc/ssl/certs:/usr/local/lib/mods /etc/x /usr/share/y /usr/local"
    long = text.replace(b"/c/n", prefix := b"/cache/of/some/length")
    assert rehomed(long, prefix, may_shorten=True).rstrip(b"\0") == shortened


@given(st.text("abc", min_size=10, max_size=60), st.sampled_from(["", "/ssl", "/lib/a", "/etc/b"]))
def test_no_prefix_stays_and_no_length_changes(name, rest):
    prefix = f"/{name}".encode()
    text = prefix + rest.encode()
    for may_shorten in (False, True):
        changed = rehomed(text, prefix, may_shorten=may_shorten)
        assert len(changed) == len(text) and prefix not in changed
    assert rehomed(text, prefix, may_shorten=False).endswith(rest.encode())
