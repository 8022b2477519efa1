"""`[external]` in pyproject.toml, and the lock file, with no channel."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from support.projects import write
from support.tools import default_settings
from wheelyard.config.settings import Config
from wheelyard.errors import UsageError
from wheelyard.record.lock import Lock
from wheelyard.toolchain.installer.finish import pkg_config
from wheelyard.workspace import lock_file, native
from wheelyard.workspace.pins import UNPINNED, Pins


def settings(**changes):
    return replace(default_settings(), **{"python": "3.12", "arch": "x86_64", **changes})


def resolved(entries, key="host-requires", **changes):
    root = write("project", {"pyproject.toml": f"[external]\n{key} = {json.dumps(entries)}\n"})
    return native.with_external(Config(settings(**changes), {}, {}, root=root)).settings


@pytest.mark.parametrize(
    ("entry", "specs"),
    [
        ("dep:generic/libffi", ["libffi"]),
        ("dep:generic/libyaml", ["yaml"]),
        ("dep:generic/libxml2", ["libxml2-devel"]),
        ("pkg:generic/libjpeg", ["libjpeg-turbo"]),
        ("dep:github/AOMediaCodec/libavif@>=1.1,<2", ["libavif>=1.1,<2"]),
        ("dep:generic/zlib@1.3", ["zlib=1.3"]),
        ("dep:generic/gizmo", ["gizmo"]),
        ("dep:conda/libyaml", ["libyaml"]),
        ("dep:virtual/interface/lapack", ["openblas"]),
        ("virtual:interface/blas", ["openblas"]),
        ("dep:generic/zlib; platform_machine == 'x86_64' and python_version == '3.12'", ["zlib"]),
        ("dep:generic/zlib; platform_machine == 'aarch64'", []),
        ("dep:generic/zlib ; sys_platform == 'win32'", []),
        ("dep:generic/python", []),
        ("dep:cargo/ripgrep", []),
        ("dep:virtual/compiler/c", []),
    ],
)
def test_each_spelling(entry, specs):
    assert list(resolved([entry]).native_packages) == specs


def test_build_requires_brings_the_tools_that_the_toolchain_lacks():
    entries = ["dep:virtual/compiler/cxx", "dep:generic/cmake", "dep:generic/swig@>=4"]
    chosen = resolved(entries, "build-requires", platform="musllinux")
    assert chosen.build_tools == ("swig>=4",)
    assert list(native.solved_daily(chosen, Path())) == ["build_tools"]


def test_the_envs_win_and_can_turn_it_off():
    entries = ["dep:generic/zlib@>=1", "dep:generic/libffi"]
    assert resolved(entries, native_packages=("zlib<2",)).native_packages == ("zlib<2", "libffi")
    assert resolved(entries, external=False).native_packages == ()
    assert resolved(entries, platform="musllinux").native_packages == ()
    assert resolved(entries, "dependencies").native_packages == ()


@pytest.mark.parametrize(
    ("entries", "said"),
    [
        ("dep:generic/zlib", "must be a list"),
        (["zlib"], "'zlib' is not a DepURL"),
        ([3], "3 is not a DepURL"),
        (["dep:generic/zlib; on tuesdays"], "is not a marker"),
    ],
)
def test_a_bad_entry_is_named(entries, said):
    with pytest.raises(UsageError, match=f"external.host-requires.*{said}"):
        resolved(entries)


def test_a_lock_serves_the_same_request_in_any_order_and_no_other(tmp_path):
    def wanted(*specs, **changes):
        return list(
            native.solved_daily(settings(native_packages=specs, **changes), Path()).values()
        )

    assert lock_file.pinned(tmp_path, wanted("a"), UNPINNED) == UNPINNED
    lock, recorded = Lock(1, "linux-64", ()), Pins({"native": Lock(1, "recorded", ())})
    lock_file.write(tmp_path, {lock_file.key_of(*wanted("a", "b")): lock})
    assert lock_file.pinned(tmp_path, wanted("b", "a"), UNPINNED).locks == {"native": lock}
    assert lock_file.pinned(tmp_path, wanted("c"), recorded) == recorded
    for other in (
        wanted("a"),
        wanted("a", "b", arch="aarch64"),
        wanted("a", "b", manylinux="2_28"),
    ):
        with pytest.raises(UsageError, match="has no solution"):
            lock_file.pinned(tmp_path, other, UNPINNED)


def test_a_module_no_longer_names_private_needs_that_the_prefix_lacks(tmp_path):
    module = "Requires: gone\nRequires.private: liblzma >= 5.0, zlib >= 1.2 icu-uc\nLibs: -ltiff\n"
    write(tmp_path, {"lib/pkgconfig/tiff.pc": module, "share/pkgconfig/zlib.pc": ""})
    pkg_config.finish(tmp_path)
    kept = (tmp_path / "lib/pkgconfig/tiff.pc").read_text()
    assert kept == "Requires: gone\nRequires.private: zlib >= 1.2\nLibs: -ltiff\n"
