"""Installs one locked toolchain component, and makes it behave like a devtoolset.

The host runner and the Dockerfile both run this file, so it imports nothing from wheelyard.
"""

import argparse
import asyncio
import fcntl
import json
import os
import pprint
import re
import runpy
import shutil
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any, NoReturn

import rattler

HERE = Path(__file__).parent
COMPLETE = ".wheelyard-complete"


class Progress(rattler.InstallerReporter):
    """Prints the number of bytes downloaded since the last line."""

    def __init__(self) -> None:
        self._seen: dict[int, int] = {}
        self._count = 0

    def on_download_start(self, cache_entry: int) -> int:
        self._count += 1
        return self._count

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        if (new := progress - self._seen.get(download_idx, 0)) >= 2**18 or progress == total:
            self._seen[download_idx] = progress
            # One write, as rattler calls this from several threads.
            os.write(1, f"downloaded {new}\n".encode())


async def solve(specs: list[str], platform: str, glibc: str, channel: str, cache: Path) -> Any:
    system = {"__glibc": glibc, "__linux": "4.18", "__unix": "0"}
    records = await rattler.solve(
        [channel],
        specs,
        gateway=rattler.Gateway(cache_dir=cache / "repodata"),
        platforms=[rattler.Subdir(platform), rattler.Subdir("noarch")],
        virtual_packages=[
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
            )
            for name, version in system.items()
        ],
    )
    packages = [
        {
            "name": record.name.normalized,
            "version": str(record.version),
            "build": str(record.build),
            "subdir": str(record.subdir),
            "extension": ".conda" if record.file_name.endswith(".conda") else ".tar.bz2",
            "size": record.size or 0,
            "sha256": (record.sha256 or b"").hex(),
        }
        for record in sorted(records, key=lambda record: record.name.normalized)
    ]
    return {"format": 1, "platform": platform, "packages": packages}


async def link(lock: Any, prefix: Path, channel: str, cache: Path) -> None:
    base = rattler.Channel(channel).base_url.rstrip("/")
    records = []
    for each in lock["packages"]:
        file = f"{each['name']}-{each['version']}-{each['build']}{each['extension']}"
        package = rattler.PackageRecord(
            *(each["name"], each["version"], rattler.BuildString(each["build"]), 0, each["subdir"]),
            sha256=bytes.fromhex(each["sha256"]),
            size=each["size"],
        )
        records.append(
            rattler.RepoDataRecord(package, file, f"{base}/{each['subdir']}/{file}", base)
        )
    await rattler.install(
        records,
        prefix,
        cache_dir=cache / "packages",
        platform=rattler.Subdir(lock["platform"]),
        execute_link_scripts=False,
        show_progress=False,
        reporter=Progress(),  # type: ignore[abstract]
    )


def rewrite(path: Path, content: bytes) -> None:
    """Installed files are hard links into the package cache, which must stay as it is."""
    path.unlink(missing_ok=True)
    path.write_bytes(content)


def remove(folder: Path, *patterns: str) -> None:
    for path in [path for pattern in patterns for path in folder.glob(pattern)]:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def finish_compiler(prefix: Path) -> None:
    (gcc_lib,) = (path.parent for path in prefix.glob("lib/gcc/*/*/specs"))
    triplet = gcc_lib.parent.name

    def tool(name: str, *args: str | Path, cwd: Path | None = None) -> None:
        subprocess.run([prefix / f"bin/{triplet}-{name}", *args], cwd=cwd, check=True)

    # As packaged, gcc gives everything that it links an RPATH into this prefix.
    specs = gcc_lib / "specs"
    rewrite(specs, re.sub(rb"%\{!static:-rpath [^}]*\}", b"", specs.read_bytes()))
    # The compiler's own dependencies are not the target's libraries.
    remove(prefix, "include", "lib/libzstd.so", "lib/cmake", "lib/pkgconfig", "share")
    remove(prefix / triplet / "sysroot", "usr/share", "usr/lib64/locale")

    first = prefix / "wheelyard/lib"
    first.mkdir(parents=True)
    # Linker scripts, because builds also pass -lstdc++ themselves.
    (first / "libstdc++.so").write_text("INPUT(-l:libstdc++.a)\n")
    # Only the unwinder must be shared. Old systems lack the newer arithmetic helpers.
    (first / "libgcc_s.so").write_text("GROUP(-lgcc -l:libgcc_s.so.1)\n")
    runtime = first / "libstdc++.a"
    tool("objcopy", "--strip-debug", "-D", gcc_lib / "libstdc++.a", runtime)
    with tempfile.TemporaryDirectory() as scratch:
        flags = ("-Os", "-fPIC", "-ffunction-sections", "-c", "-o", "vterminate.o")
        tool("g++", *flags, HERE / "terminate.cc", cwd=Path(scratch))
        tool("ar", "rDs", runtime, "vterminate.o", cwd=Path(scratch))
    if triplet.startswith("aarch64"):
        shim = prefix / "wheelyard/libwheelyard-exec.so"
        tool("gcc", "-O2", "-fPIC", "-shared", "-s", "-o", shim, HERE / "emulated_exec.c", "-ldl")


def finish_python(prefix: Path) -> None:
    """Replaces the flags that point extensions at Python's own OpenSSL, zlib and so on."""
    # Meson would ask pkg-config, which garbles a path with accents. sysconfig says the same.
    remove(prefix, "lib/pkgconfig")
    flags = "-fno-strict-overflow -Wsign-compare -DNDEBUG -O3 -Wall"
    tools = {"CC": "gcc -pthread", "CXX": "g++ -pthread", "AR": "ar", "LINKCC": "gcc -pthread"}
    tools |= {"LDSHARED": "gcc -pthread -shared", "LDCXXSHARED": "g++ -pthread -shared"}
    tools |= {"BLDSHARED": tools["LDSHARED"], "CFLAGS": flags, "OPT": "-DNDEBUG -O3 -Wall"}
    for name in (
        "CPPFLAGS",
        "LDFLAGS",
        "CONFIGURE_CFLAGS",
        "CONFIGURE_CPPFLAGS",
        "CONFIGURE_LDFLAGS",
    ):
        tools[name] = ""
    for path in {
        path.resolve() for path in prefix.glob("lib/python3.*/_sysconfigdata_*_linux_*.py")
    }:
        variables = runpy.run_path(str(path))["build_time_vars"] | tools
        # manylinux extensions must not link to libpython.
        variables |= {"Py_ENABLE_SHARED": 0, "LIBPYTHON": ""}
        rewrite(path, f"build_time_vars = {pprint.pformat(variables)}\n".encode())
        remove(path.parent, "__pycache__/_sysconfigdata*")


def finish_emulator(prefix: Path) -> None:
    """QEMU lays its sysroot over the real root, so keep only the libraries in it."""
    (sysroot,) = prefix.glob("*-linux-gnu/sysroot")
    remove(sysroot, "etc", "sbin", "usr")


def install(name: str, lock: Any, prefix: Path, channel: str, cache: Path) -> None:
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_name(f"{prefix.name}.lock").open("w") as guard:
        fcntl.flock(guard, fcntl.LOCK_EX)
        if (prefix / COMPLETE).exists():
            return
        # Prefixes cannot be moved into place, so a marker tells a whole one from a killed install.
        shutil.rmtree(prefix, ignore_errors=True)
        asyncio.run(link(lock, prefix, channel, cache))
        steps = {"gcc": finish_compiler, "python": finish_python, "qemu": finish_emulator}
        if finish := steps.get(name.partition("-")[0]):
            finish(prefix)
        (prefix / COMPLETE).touch()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--channel", required=True)
    parser.add_argument("--cache", required=True, type=Path)
    commands = parser.add_subparsers(dest="command", required=True)
    installing = commands.add_parser("install")
    installing.add_argument("root", type=Path)
    installing.add_argument("locks", nargs="+", type=Path, help="each is named for its prefix")
    solving = commands.add_parser("solve")
    solving.add_argument("platform")
    solving.add_argument("glibc")
    solving.add_argument("specs", nargs="+")
    args = parser.parse_args()
    if args.command == "solve":
        lock = asyncio.run(solve(args.specs, args.platform, args.glibc, args.channel, args.cache))
        print(json.dumps(lock))
        return
    for path in args.locks:
        install(
            path.stem,
            json.loads(path.read_bytes()),
            args.root / path.stem,
            args.channel,
            args.cache,
        )


def leave(status: int) -> NoReturn:
    """Skips the interpreter's shutdown, during which rattler's threads can crash it."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    try:
        main()
    except Exception as error:
        print("".join(traceback.format_exception_only(error)), file=sys.stderr)
        leave(1)
    leave(0)
