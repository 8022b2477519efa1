"""A cache never changes a result, heals itself, and stays within its size."""

import fcntl
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from support.http import Reply, Server
from support.processes import run, wheelyard
from support.projects import answers, demo, git, setup_py, targets, write
from support.tools import default_settings, lock_of, prefix_of
from support.wheels import make_sdist, make_wheel
from wheelyard.system.files import sha256_of
from wheelyard.toolchain.install import installed, is_installed
from wheelyard.workspace import cache_folder
from wheelyard.workspace.machine import open_machine

PY = ("--python", "3.12")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """One of its own, but for the toolchains, which these tests leave alone."""
    prefix_of("compiler")
    (folder := tmp_path / "cache").mkdir()
    for part in ("toolchains", "downloads"):
        (folder / part).symlink_to(default_settings().cache_dir / part)
    monkeypatch.setenv("WY_CACHE_DIR", str(folder))
    return folder


@pytest.mark.slow
def test_a_header_that_appears_is_seen_and_a_release_compiles_afresh(cache, links):
    header = """
#if __has_include(<installed.h>)
#define ANSWER 1
#elif __has_include("../made/here.h")
#define ANSWER 2
#else
#define ANSWER 3
#endif
"""
    project = demo({"include/answer.h": header})
    # ccache's direct mode passes over files that are new.
    for path in project.rglob("*.[ch]"):
        os.utime(path, (1e9, 1e9))
    for answer, made in ((3, "other.h"), (2, "made/here.h"), (1, "$WY_PREFIX/include/installed.h")):
        before = f"WY_BEFORE_BUILD=mkdir made; touch -d 2001-01-01 {made}; sleep 1"
        wheelyard("build", project, *PY, "--set", before, *answers(answer))
    wheelyard("build", project, *PY, *answers(3))
    git(project, "tag", "v1.3.0")
    wheelyard("run", "release", project, *PY)
    assert targets()["cp312-x86_64"]["cache_hits"] == 0


@pytest.mark.slow
def test_no_build_alters_anothers_environment_and_damage_heals(cache, links):
    edit = "import setuptools.errors as m; open(m.__file__, 'a').write('\\nEDITED = 1')"
    look = "import setuptools.errors as m; assert not hasattr(m, 'EDITED')"
    project = demo(
        {"setup.py": setup_py(before=f"{look}\nimport sys\nif 'bdist_wheel' in sys.argv: {edit}")}
    )
    wheelyard("build", project, *PY)
    (pack,) = cache.glob("host/envs/*.tar")
    pack.write_bytes(pack.read_bytes().replace(b"def build_wheel", b"def broke_wheel"))
    (unpacked,) = cache.glob("host/uv/archive-*/*/setuptools/build_meta.py")
    unpacked.write_text("raise SystemExit('damaged')")
    wheelyard("build", project, *PY)
    wheelyard("build", project, *PY)
    assert (
        "uv pip install"
        not in Path("build_output/logs/cp312-x86_64.log").read_text().split("=== repair")[0]
    )


class OneFileIndex(Server):
    """As an index that lets a file be replaced, and gives its hash or not."""

    def __init__(self, folder, *, with_hash):
        super().__init__()
        self.folder, self.with_hash = folder, with_hash

    def answer(self, request):
        headers = {"Content-Type": "text/html", "Cache-Control": "no-store"}
        (wheel,) = self.folder.iterdir()
        if request.path.endswith(".whl"):
            return Reply(200, wheel.read_bytes(), headers)
        digest = sha256_of(wheel)
        link = f"/{digest}/{wheel.name}" + f"#sha256={digest}" * self.with_hash
        page = f'<a href="{link}">{wheel.name}</a>'.encode()
        return Reply(200, page, headers) if "helper" in request.path else Reply(404)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["folder", "uv's folder", "index", "index without hashes"])
def test_a_requirement_that_is_replaced_under_its_version_is_seen(
    cache, links, monkeypatch, source
):
    def build(value, *, replacing=True):
        if replacing:
            make_wheel(folder, "helper", "1", files={"helper.py": f"VALUE = {value}"})
        look = f"import helper; assert helper.VALUE == {value}"
        write(project, {"setup.py": setup_py(before=look)})
        wheelyard("build", project, *PY, "--set", f"WY_CHECK_IMPORTS='{look}'")
        log = Path("build_output/logs/cp312-x86_64.log").read_text()
        # The build's one call gives both the versions and the hashes.
        assert log.count("$ uv pip compile") == 3
        return log.count("--requirement")

    folder = links if source == "folder" else Path("own").absolute()
    project = demo({"envs/default": "WY_BUILD_REQUIRES=helper\nWY_CHECK_REQUIRES=helper"})
    with OneFileIndex(folder, with_hash=source == "index").listening() as index:
        if source == "uv's folder":
            monkeypatch.setenv("UV_FIND_LINKS", f"{links},{folder.as_uri()}")
            monkeypatch.setenv("UV_OFFLINE", "1")
        elif source != "folder":
            make_wheel(links, "helper", "0.9")
            monkeypatch.delenv("PIP_NO_INDEX")
            monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)
        installs = [build(1), build(2), build(2, replacing=False)]
    # uv hashes a file itself only while it resolves, so the gate's is not kept without the index's.
    assert installs == [2, 2, 1 if source == "index without hashes" else 0]


@pytest.mark.slow
def test_a_patched_requirement_outlives_the_backends_asking_for_more(cache, links):
    make_wheel(links, "Helper", "1.0", files={"helper.py": "VALUE = 1"})
    make_wheel(links, "extra", "1")
    patch = "sed -i s/1/222/ $VIRTUAL_ENV/lib/*/site-packages/helper.py"
    script = setup_py(
        before="import helper; assert helper.VALUE == 222", options="setup_requires=['extra']"
    )
    settings = f"WY_BUILD_REQUIRES=helper\nWY_BEFORE_BUILD='{patch}'"
    wheelyard("build", demo({"setup.py": script, "envs/default": settings}), *PY)


@pytest.mark.slow
def test_no_environment_keeps_what_an_sdist_built(cache, links):
    script = "import os, setuptools; open('made.py', 'w').write(os.environ['MADE'])\n"
    script += "setuptools.setup(name='made', version='1', py_modules=['made'])"
    make_sdist(links, "made", "1", files={"setup.py": script, "pyproject.toml": ""})
    settings = "WY_CHECK_REQUIRES=made\nWY_PASS_ENV=(MADE UV_NO_CACHE)"
    project = demo({"envs/default": settings})
    for value in (1, 2):
        look = f"WY_CHECK_IMPORTS='import made; assert made.VALUE == {value}'"
        env = {"MADE": f"VALUE = {value}", "UV_NO_CACHE": "1"}
        wheelyard("build", project, *PY, "--set", look, env=env)


@pytest.mark.slow
def test_a_test_cannot_alter_the_next_runs_dependencies(cache, links):
    script = {"INFO/entry_points.txt": "[console_scripts]\nspoil = helper:spoil\n"}
    code = "def spoil():\n    open(__file__, 'w').write('raise SystemExit(9)')\n"
    make_wheel(links, "helper", "1", files={"helper.py": code, **script})
    project = demo({"envs/default": "WY_TEST_REQUIRES=helper\nWY_TEST_COMMAND=spoil"})
    for _ in range(2):
        wheelyard("build", project, *PY)
    assert "--requirement" not in Path("build_output/logs/cp312-x86_64.log").read_text()


@pytest.mark.slow
def test_a_damaged_or_restored_toolchain_is_made_again_from_verified_downloads(tmp_path):
    prefix_of("emulator", arch="aarch64")
    whole = lock_of("emulator", arch="aarch64")
    packages = tuple(each for each in whole.lock.packages if each.name == "libzlib")
    component = replace(whole.component, name="small", finish="")
    locked = replace(whole, component=component, lock=type(whole.lock)(1, "linux-64", packages))
    settings = replace(default_settings(), cache_dir=tmp_path / "cache")

    def library():
        with installed(locked, settings) as prefix:
            assert cache_folder.trim(settings.cache_dir, 2**40) == []
            return (prefix / "lib/libz.so.1").resolve()

    path = library()
    content, times = path.read_bytes(), path.stat()
    path.write_bytes(bytes(len(content)))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    (archive,) = tmp_path.glob("cache/downloads/*/*.conda")
    archive.write_bytes(b"damaged")
    assert library().read_bytes() == content and is_installed(locked, settings)
    shutil.copytree(
        settings.cache_dir.rename(tmp_path / "saved"), settings.cache_dir, symlinks=True
    )
    assert not is_installed(locked, settings)


def test_trimming_takes_the_oldest_and_spares_what_is_in_use_or_not_ours(cli, monkeypatch):
    names = {
        "toolchains/busy-0123456789/file": 1,
        f"downloads/{'a' * 64}/file": 2,
        "toolchains/old-0123456789/file": 3,
        f"host/envs/{'b' * 16}-{'c' * 64}.tar": 4,
        "downloads/holiday/file": 0,
        "toolchains/mine-0123456789/file": 0,
    }
    cache = write("cache", dict.fromkeys(names, "x" * 2**20))
    write(cache, {f"toolchains/{name}-0123456789.lock": "" for name in ("busy", "old")})
    for name, age in names.items():
        for path in (cache / name, (cache / name).parent, Path(f"{(cache / name).parent}.lock")):
            if path.exists():
                os.utime(path, (age, age))
    monkeypatch.setenv("WY_CACHE_DIR", str(cache))
    assert "4.0 MiB  20.0 GiB" in cli("cache", "info").stdout
    with open(cache / "toolchains/busy-0123456789.lock") as guard:
        fcntl.flock(guard, fcntl.LOCK_SH)
        cli("cache", "trim", "--set", "WY_CACHE_SIZE=2.5MiB")
    assert [(cache / name).exists() for name in names] == [True, False, False, True, True, True]
    cli("cache", "trim", "--to", "0B")
    assert [(cache / name).exists() for name in names] == [False] * 4 + [True] * 2


@pytest.mark.system
def test_a_workspace_that_filled_the_disk_is_still_removed(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    run("mount", "-t", "tmpfs", "-o", "nr_inodes=50", "none", disk)
    try:
        with open_machine(replace(default_settings(), work_dir=disk)) as machine:
            with pytest.raises(OSError, match="No space"):
                write(machine.folder / "target", {str(n): "" for n in range(50)})
            machine.discard(machine.folder / "target")
            assert not (machine.folder / "target").exists()
    finally:
        run("umount", disk)


def test_the_hourly_trim_measures_a_toolchain_once_for_each_install(tmp_path):
    cache = write(tmp_path / "cache", {"toolchains/gcc-0123456789/a": "x" * 2**20})
    toolchain = cache / "toolchains/gcc-0123456789"

    def stays_an_hour_later(fingerprint, **more):
        write(toolchain, {name: "x" * mib * 2**20 for name, mib in more.items()})
        Path(f"{toolchain}.lock").write_text(fingerprint)
        (cache / ".trimmed").touch()
        os.utime(cache / ".trimmed", (0, 0))
        cache_folder.trim_now_and_then(cache, 3 * 2**20)
        return toolchain.exists()

    assert stays_an_hour_later("") and stays_an_hour_later("f00d", b=1)
    assert stays_an_hour_later("f00d", c=2)
    assert not stays_an_hour_later("beef")
