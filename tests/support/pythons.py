"""Real interpreters in python-build-standalone's layout, made from Debian's packages and source.

That layout is a .tar.gz of `python/`, with bin/python3.X, include/python3.X and lib/python3.X, and
with every library that it needs beyond the C library.
"""

import re
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support import tools
from support.http import Reply, Server, json_reply
from support.processes import run, wheelyard
from support.projects import write
from wheelyard.platforms import family_named
from wheelyard.system.files import locked, sha256_of, short_hash
from wheelyard.targets.cpus import CPUS
from wheelyard.targets.target import Target
from wheelyard.toolchain.component import Component, FromDebian
from wheelyard.toolchain.installer.download import chunks_of
from wheelyard.toolchain.installer.sources.debian import default_mirrors
from wheelyard.toolchain.locks import lock_for

_SUITES = {"3.11": "bookworm", "3.13": "trixie"}
_THE_SYSTEMS = re.compile(r"ld(64|-linux)|lib(c|m|dl|rt|util|pthread|resolv|gcc_s|stdc\+\+)\.so")
_NO_BACKEND = {"envs/default": "WY_BUILD_COMMAND=true\nWY_BUILDER=wheelyard\n"}
_MAIN = "int Py_BytesMain(int, char **);\nint main(int n, char **v) { return Py_BytesMain(n, v); }"
_BUILD = """
set -e
unset _WHEELYARD_DISGUISE _PYTHON_HOST_PLATFORM
(cd zlib* && gcc -c -fPIC -DHAVE_UNISTD_H ./*.c && ar rcs "$WY_PREFIX/lib/libz.a" ./*.o)
cp zlib*/*.h ffi*.h "$WY_PREFIX/include"
cp libffi_pic.a "$WY_PREFIX/lib/libffi.a"
cd Python-*
./configure --quiet --prefix=/ --with-build-python=python --without-ensurepip OPT=-O0 \\
  --disable-test-modules --without-static-libpython --enable-ipv6 ac_cv_buggy_getaddrinfo=no \\
  ac_cv_file__dev_ptmx=yes ac_cv_file__dev_ptc=no
make -s -j"$WY_JOBS"
make -s install DESTDIR="$1" COMPILEALL_OPTS=--help >/dev/null
"""


def runnable(platform, arch):
    """The target that Debian has a Python for."""
    is_newer = platform == "musllinux" or arch == "riscv64"
    return Target("3.13" if is_newer else "3.11", arch, platform=platform)


def debian_lock(target, *packages, with_libraries=False):
    want = FromDebian(CPUS[target.arch].debian, packages, _SUITES[target.python], with_libraries)
    settings = tools.default_settings()
    component = Component(f"test-{packages[0]}-{target.arch}", (want,))
    return lock_for(component, settings, settings.cache_dir / "solutions")


def debian_headers(target):
    return tools.install(debian_lock(target, f"libpython{target.python}-dev")) / "usr/include"


def archive_for(target):
    recipe = short_hash(Path(__file__).read_text())[:8]
    path = tools.default_settings().cache_dir / "downloads/tests" / f"{target.id}-{recipe}.tar.gz"
    with locked(path.with_suffix(".lock")), tempfile.TemporaryDirectory() as folder:
        if not path.exists():
            make = _from_source if target.platform == "musllinux" else _from_packages
            make(target, Path(folder, "python"))
            run("tar", "-I", "gzip -1", "-cf", "python.tar.gz", "python", cwd=folder)
            shutil.move(Path(folder, "python.tar.gz"), path)
    return path


def _from_packages(target, python):
    name, multiarch = f"python{target.python}", CPUS[target.arch].multiarch
    root = tools.install(debian_lock(target, f"lib{name}", with_libraries=True))
    unwanted = shutil.ignore_patterns("sitecustomize.py", "test", "EXTERNALLY-MANAGED")
    shutil.copytree(root / "usr/lib" / name, python / "lib" / name, ignore=unwanted)
    for library in root.glob(f"**/lib/{multiarch}/lib*.so.*"):
        if not _THE_SYSTEMS.match(library.name):
            shutil.copy(library, python / "lib")
    headers = debian_headers(target)
    shutil.copytree(headers / name, python / "include" / name)
    shutil.copy(headers / multiarch / name / "pyconfig.h", python / "include" / name)
    (python / "bin").mkdir()
    (python / f"lib/lib{name}.so").symlink_to(f"lib{name}.so.1.0")
    project = write(python.with_name("source"), {"main.c": _MAIN, **_NO_BACKEND})
    flags = ("-Wl,--allow-shlib-undefined,--disable-new-dtags,-rpath,$ORIGIN/../lib", f"-l{name}")
    _exec(project, target, "gcc", "main.c", f"-L{python}/lib", *flags, "-o", python / "bin" / name)
    (python / "bin/python3").symlink_to(name)


def _from_source(target, python):
    project = write(python.with_name("source"), _NO_BACKEND)
    mirror = (*tools.default_settings().debian_mirrors, *default_mirrors())[0]
    for package, kind in ((f"python{target.python}", "xz"), ("zlib1g", "gz")):
        (found,) = debian_lock(Target(target.python, "x86_64"), package).lock.packages
        stem = f"{Path(found.subdir).name}_{found.version.partition('-')[0]}"
        source = python.with_name(f"{stem}.orig.tar.{kind}")
        source.write_bytes(b"".join(chunks_of(f"{mirror}/{found.subdir}/{source.name}")))
        run("tar", "--exclude=Doc", "--exclude=Lib/test", "-xf", source, cwd=project)
    for ignore in project.rglob(".gitignore"):
        ignore.unlink()
    # Debian's source of libffi has no configure script, and its static library fits musl too.
    libffi = tools.install(debian_lock(Target("3.11", target.arch), "libffi-dev"))
    for file in (*libffi.rglob("ffi*.h"), *libffi.rglob("libffi_pic.a")):
        shutil.copy(file, project)
    _exec(project, target, "bash", "-c", _BUILD, "-", python)


def _exec(project, target, *argv):
    wheelyard("exec", "-C", project, *options_for(target), "--", *argv)


def options_for(target):
    return "--python", target.python, "--platform", target.platform, "--arch", target.arch


class Downloads(Server):
    """Stands in for uv's list of Pythons, and for the place that they are published in."""

    def __init__(self, targets):
        super().__init__()
        self.archives = {target: archive_for(target) for target in targets}

    def answer(self, request):
        if request.path == "/list.json":
            return json_reply(dict(map(self.entry, self.archives)))
        found = [path for path in self.archives.values() if request.path == f"/{path.name}"]
        return Reply(body=found[0].read_bytes()) if found else Reply(404)

    def entry(self, target):
        cpu, path = CPUS[target.arch], self.archives[target]
        arch, libc = cpu.standalone, family_named(target.platform).standalone_libc(cpu)
        return f"cpython-{target.python}.0-linux-{arch}-{libc}", {
            "name": "cpython",
            "major": 3,
            "minor": target.interpreter.minor,
            "patch": 0,
            "os": "linux",
            "arch": {"family": arch, "variant": None},
            "libc": libc,
            "url": f"{self.url}/{path.name}",
            "sha256": sha256_of(path),
        }


@contextmanager
def served_to_uv(*targets):
    """Yields the variables that send uv there."""
    with Downloads(targets).listening() as server:
        yield {"UV_PYTHON_DOWNLOADS_JSON_URL": f"{server.url}/list.json"}
