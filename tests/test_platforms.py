"""musllinux, the CPUs that conda-forge lacks, and Pythons that are only described."""

import io
import json
import lzma
import re
import shutil
import sysconfig
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest

from support import engines, pythons, tools
from support.platforms import NINE, SUITES, interpreter_for, own_tests
from support.processes import ROOT, run, wheelyard
from support.projects import answers, commit, demo, record, setup_py, targets, wheels, write
from support.wheels import contents
from wheelyard.builders import backends
from wheelyard.errors import UsageError
from wheelyard.system.files import sha256_of
from wheelyard.targets.cpus import CPUS
from wheelyard.targets.interpreters import Interpreter
from wheelyard.targets.target import Target
from wheelyard.toolchain import described, locks
from wheelyard.toolchain.component import Component, FromDebian
from wheelyard.workspace import needs
from wheelyard.workspace.machine import open_machine
from wheelyard.workspace.pins import UNPINNED
from wheelyard.workspace.supplier import Supplier

NOT_RUN = ("--set", "WY_TARGET_PYTHON=none")
MUSL, S390X = pythons.runnable("musllinux", "x86_64"), pythons.runnable("manylinux", "s390x")
BOTH = pytest.mark.parametrize("target", [MUSL, S390X], ids=lambda target: target.id)


def settings_for(target, **more):
    axes = {"python": target.python, "platform": target.platform, "arch": target.arch}
    return replace(tools.default_settings(), **axes, **more)


def toolchain_for(target, **more):
    settings = settings_for(target, **more)
    prefixes = {role: Path("/", c.name) for role, c in needs.components_for(settings).items()}
    return needs.toolchain_from(settings, Path("/work"), prefixes)


@pytest.mark.parametrize(
    ("target", "name", "tag", "suffix"),
    [
        (Target("3.9", "s390x"), "cp39-s390x", "2_17_s390x", "cpython-39-s390x-linux-gnu"),
        (Target("3.15t", "i686"), "cp315t-i686", "2_17_i686", "cpython-315t-i386-linux-gnu"),
        (Target("3.12", "armv7l"), "cp312-armv7l", "2_31_armv7l", "312-arm-linux-gnueabihf"),
        (Target("3.16", "riscv64"), "cp316-riscv64", "2_39_riscv64", "316-riscv64-linux-gnu"),
        (Target("pypy3.11", "x86_64"), "pp311-x86_64", "2_17_x86_64", "pp73-x86_64-linux-gnu"),
        (replace(MUSL, python="3.10"), "cp310-musllinux-x86_64", "1_2_x86_64", "64-linux-gnu"),
        (replace(MUSL, python="3.11"), "cp311-musllinux-x86_64", "1_2_x86_64", "64-linux-musl"),
    ],
)
def test_ids_tags_and_suffixes(target, name, tag, suffix):
    chain = toolchain_for(target)
    assert (target.id, chain.platform.tag) == (name, f"{target.platform}_{tag}")
    assert chain.python.extension_suffix.endswith(f"{suffix}.so")


def test_only_musllinux_builds_are_told_their_images_tag():
    told = [backends.contribution(toolchain_for(each)).variables for each in (MUSL, S390X)]
    assert [each.get("AUDITWHEEL_PLAT") for each in told] == ["musllinux_1_2_x86_64", None]


def test_every_platform_has_its_locks():
    for platform, host in needs.shipped_platforms():
        for component in needs.components_on(host, Interpreter.parse("3.12"), platform).values():
            assert locks.shipped_lock(component), component.name


def test_uv_lists_a_python_under_each_of_our_names():
    listing = ("--only-downloads", "--all-platforms", "--all-arches", "--output-format=json")
    uv = Path(sysconfig.get_path("scripts"), "uv")
    builds = json.loads(run(uv, "python", "list", "--offline", *listing, "cpython@3.14t").stdout)
    listed = {"{os}-{arch}-{libc}".format(**each) for each in builds}
    for platform, arch in NINE:
        settings = settings_for(Target("3.14t", arch, platform=platform))
        wanted = needs.standalone_python(Interpreter.parse("3.14t"), needs.platform_of(settings))
        assert wanted.wants[0].specs == ("cpython@3.14t",)
        assert (wanted.wants[0].platform in listed) == (not needs.why_not_ours(settings))


@pytest.mark.parametrize(
    ("options", "status", "said"),
    [
        ("--arch s390x --set WY_NATIVE_PACKAGES=yaml", 2, "under $WY_PREFIX"),
        ("--platform musllinux --set WY_NATIVE_PACKAGES=yaml", 2, "no libraries for musllinux"),
        ("--arch i686", 3, "WY_TARGET_PYTHON=none"),
        ("--arch s390x --python pypy3.11", 2, "no PyPy for manylinux on s390x"),
        ("--python 3.8", 2, "3.9 or later"),
        ("--python 3.12t", 2, "3.13t or later"),
        ("--arch s390x --set WY_TARGET_PYTHON=absent.tar.gz", 2, "there is no file"),
        ("--arch s390x --set WY_TARGET_PYTHON=http://127.0.0.1:9/p.tar.gz", 2, "#sha256="),
    ],
)
def test_what_cannot_be_built_is_refused_before_any_download(cli, options, status, said):
    done = cli("build", demo(), *options.split(), "--set", "WY_CACHE_DIR=cache", status=status)
    assert said in done.stderr and not list(Path("cache").glob("downloads/*/*"))


def test_no_interpreter_is_status_3_before_anything_is_installed(cli, monkeypatch):
    monkeypatch.setenv("UV_PYTHON_INSTALL_MIRROR", "http://127.0.0.1:9")
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    said = cli("build", demo(), "--arch", "ppc64le", "--set", "WY_CACHE_DIR=cache", status=3).stderr
    assert "WY_TARGET_PYTHON to an archive" in said and "WY_TARGET_PYTHON=none" in said
    assert not list(Path("cache").glob("toolchains/gcc*"))


def publish_deb(mirror, version, files):
    """A mirror whose one package has just this version."""
    shutil.rmtree(mirror, ignore_errors=True)
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:xz") as tar:
        for name, link in files.items():
            member = tarfile.TarInfo(name)
            member.type, member.linkname = (tarfile.SYMTYPE, link) if link else (member.type, "")
            tar.addfile(member)
    header = f"!<arch>\n{'data.tar.xz':48}{len(packed.getvalue()):<10}`\n".encode()
    deb = write(mirror, {f"pool/thing_{version}_all.deb": header + packed.getvalue()}) / "pool"
    (deb,) = deb.iterdir()
    index = (
        f"Package: thing\nVersion: 1:{version}\nArchitecture: all\nFilename: pool/{deb.name}\n"
        f"Size: {deb.stat().st_size}\nSHA256: {sha256_of(deb)}\n\n"
    )
    write(mirror, {"dists/x/main/binary-amd64/Packages.xz": lzma.compress(index.encode())})


def test_a_package_that_the_mirror_has_replaced_is_solved_again_and_stays_inside(tmp_path):
    mirrors = ((tmp_path / "empty").as_uri(), (tmp_path / "mirror").as_uri())
    settings = replace(tools.default_settings(), cache_dir=tmp_path, debian_mirrors=mirrors)
    publish_deb("mirror", "1", {"old": ""})
    with open_machine(settings) as machine:
        supplier = Supplier(machine, settings, UNPINNED)
        wanted = supplier.locks(
            {"root": Component("thing", (FromDebian("amd64", ("thing",), "x"),))}
        )
        publish_deb("mirror", "2+b1", {"../../new": "", "usr/link": "/../new"})
        locked, prefix = supplier.install(wanted)["root"]
        assert [package.version for package in locked.lock.packages] == ["2+b1"]
        assert (prefix / "usr/link").resolve() == prefix / "new" and (prefix / "new").exists()
        with pytest.raises(UsageError, match="x has no other for amd64"):
            supplier.locks({"root": Component("other", (FromDebian("amd64", ("other",), "x"),))})


@pytest.mark.system
@pytest.mark.parametrize("arch", [arch for platform, arch in NINE if platform == "manylinux"])
def test_the_description_agrees_with_debians_python(arch):
    target = pythons.runnable("manylinux", arch)
    path = pythons.debian_headers(target) / CPUS[arch].multiarch / f"python{target.python}"
    with (path / "pyconfig.h").open() as header:
        debians = sysconfig.parse_config_h(header)
    with (
        (tools.prefix_of("python", python=target.python) / "include" / path.name)
        .joinpath("pyconfig.h")
        .open() as header
    ):
        ours = sysconfig.parse_config_h(header) | described.differences(toolchain_for(target))
    kinds = re.compile(r"SIZEOF_|ALIGNOF_|.*ENDIAN|HAVE_GCC_|HAVE_LARGEFILE|X87|PY_HAVE_PERF")
    names = [name for name in debians if kinds.match(name)]
    assert len(names) > 20
    assert {name: ours[name] for name in names} == {name: debians[name] for name in names}


@pytest.mark.system
@BOTH
def test_real_projects_pass_their_own_tests(target):
    with interpreter_for(target) as variables:
        for name in SUITES:
            assert re.fullmatch(r"\d\d+ passed.*", own_tests(name, target, variables))
    assert any(name.startswith("standalone") for name in targets()[target.id]["toolchain"])


CHILDREN = """
import platform, subprocess, sys
from packaging.tags import sys_tags
assert any(tag.platform == sys.argv[1] for tag in sys_tags()), list(sys_tags())[:5]
subprocess.run([sys.executable, "probe.py"], check=True)
assert subprocess.getoutput("python -c 'import dependency._core; print(6 * 7)'") == "42"
"""


@pytest.mark.system
@BOTH
def test_cxx_across_binaries_child_processes_and_a_dependency_with_no_wheel(target, links):
    run("python", "-m", "pip", "download", "-d", links, "scikit-build-core", env=_INDEX)
    pyproject = Path(demo(folder="dependency"), "pyproject.toml")
    pyproject.write_text(pyproject.read_text().replace("demo", "dependency"))
    write("dependency", {"setup.py": setup_py().replace("demo", "dependency")})
    write("dependency", {"dependency/__init__.py": "", "PKG-INFO": _PKG_INFO})
    sdist = links / "dependency-1.3.0.tar.gz"
    run("tar", "--exclude=.git", "--transform=s,^dependency,&-1.3.0,", "-czf", sdist, "dependency")
    tag = needs.platform_of(settings_for(target)).tag
    env = f"WY_TEST_COMMAND='python children.py {tag}'\nWY_TEST_REQUIRES=(packaging dependency)\n"
    project = shutil.copytree(ROOT / "tests/data/cxx_runtime", "project")
    commit(project, {"children.py": CHILDREN, "envs/default": env})
    archive = pythons.archive_for(target)
    given = f"WY_TARGET_PYTHON={archive.as_uri()}#sha256={sha256_of(archive)}"
    wheelyard("build", project, *pythons.options_for(target), "--set", given)
    assert targets()[target.id]["requirements"]["test"][0] == "dependency==1.3.0"
    wheelyard("replay", "build_output/run.json", "-C", project)
    assert sha256_of(wheels("build_output/replay")[0]) == sha256_of(wheels()[0])


_INDEX = {"PIP_NO_INDEX": "0"}
_PKG_INFO = "Metadata-Version: 2.2\nName: dependency\nVersion: 1.3.0\n"


@pytest.mark.system
def test_a_bundled_library_loads_on_a_big_endian_cpu_and_another_cpus_python_is_refused():
    header = "#include <omp.h>\n#define ANSWER (omp_get_max_threads() ? 42 : 0)\n"
    openmp = setup_py("extra_compile_args=['-fopenmp'], extra_link_args=['-fopenmp']")
    project = demo({"include/answer.h": header, "setup.py": openmp})
    given = ("--set", f"WY_TARGET_PYTHON={pythons.archive_for(S390X)}")
    wheelyard("build", project, *pythons.options_for(S390X), *given, *answers(42))
    assert any("licenses/bundled/libgomp" in name for name in contents(wheels()[0]))
    said = wheelyard("build", project, "--python", "3.11", "--arch", "ppc64le", *given, status=2)
    assert "holds no Python 3.11 for manylinux_2_17_ppc64le" in said.stderr


@pytest.mark.system
def test_built_and_not_run_is_said_everywhere():
    project = demo({"envs/default": "WY_TEST_COMMAND=false"})
    done = wheelyard("run", "nightly", project, "--python", "3.15t", "--arch", "i686", *NOT_RUN)
    assert "demo/_core.cpython-315t-i386-linux-gnu.so" in contents(wheels()[0])
    assert wheels()[0].name.endswith("-cp315-cp315t-manylinux2014_i686.manylinux_2_17_i686.whl")
    comment = wheelyard("report", "build_output", "--format", "markdown").stdout
    for shown in (done.stdout, comment, Path("build_output/index.html").read_text()):
        assert "built, not run" in shown
    manifests = Path("build_output/store").rglob("manifest.json")
    assert any(re.search(r'"not_run": ?true', path.read_text()) for path in manifests)
    assert record()["status"] == "passed"


@pytest.mark.system
def test_the_oldest_python_the_newest_and_pypy():
    wheelyard("build", demo(), "--python", "3.9,3.15,pypy3.11", *answers(42))
    abis = [wheel.name.split("-")[3] for wheel in wheels()]
    assert sorted(abis) == ["cp315", "cp39", "pypy311_pp73"]


@pytest.mark.system
def test_a_container_gives_the_hosts_bytes_and_runs_them():
    given = f"WY_TARGET_PYTHON={pythons.archive_for(S390X)}"
    build = ("build", demo(), *pythons.options_for(S390X), "--set", given, *answers(42))
    wheelyard(*build, "-o", "on-host")
    with engines.docker() as engine:
        wheelyard(*build, env=engine)
    assert targets()[S390X.id]["image"]
    assert sha256_of(wheels()[0]) == sha256_of(wheels("on-host")[0])
