"""Every Linux platform: what is built, whether it runs, and what it costs."""

import io
import os
import re
import tempfile
import time
import zipfile
from pathlib import Path
from urllib.parse import urljoin

import requests

from corpus import PINS, download, index_url, unpack
from measure import BIN, cpu_seconds, print_table
from support import pythons, tools
from support.platforms import NINE, SUITES, interpreter_for, own_tests
from support.processes import run, wheelyard
from support.projects import demo, wheels
from wheelyard.targets.target import Target
from wheelyard.wheel.binaries.elf import read_elf
from wheelyard.wheel.name import LinuxPlatform, WheelName
from wheelyard.wheel.policy import LIBCS

FIVE = ("markupsafe", "ujson", "kiwisolver", "msgpack", "contourpy")
# Its build imports what it has built, so it takes a real interpreter.
SIXTH = "mapbox-earcut"
NOT_RUN = {"WY_TARGET_PYTHON": "none"}
# The last release of kiwisolver for Python 3.9.
OLDER_PINS = PINS | {
    "kiwisolver": [
        "kiwisolver-1.4.7.tar.gz",
        "9893ff81bd7107f7b685d3017cc6583daadb4fc26e4a888350df530e41980a60",
    ],
}


def against_published_wheels():
    rows = []
    for name in FIVE:
        for platform in ("manylinux", "musllinux"):
            arches = ",".join(arch for each, arch in NINE if each == platform)
            options = ("--python", "3.10,3.13", "--platform", platform, "--arch", arches)
            wheelyard("build", download(name), *options, env=NOT_RUN)
            rows.append(_row(name, platform))
    rows += sixth_rows()
    print_table(("Project", "Platform", "Wheels", "Also published", "Only ours need"), rows)


def sixth_rows():
    # Its dependency NumPy has no wheels for most of these CPUs, and takes long to build.
    Path("without.txt").write_text("numpy; sys_platform == 'none'")
    more = {"UV_OVERRIDE": str(Path("without.txt").absolute()), "WY_PASS_ENV": "UV_OVERRIDE"}
    for target in (pythons.runnable(*each) for each in NINE):
        with interpreter_for(target) as variables:
            wheelyard("build", download(SIXTH), *pythons.options_for(target), env=variables | more)
        yield _row(SIXTH, target.id)


def _row(name, platform):
    published = _published(name)
    compared = [_compare(wheel, published) for wheel in wheels()]
    extra = sorted({library for each in compared for library in each or ()})
    row = (
        name,
        platform,
        len(compared),
        sum(each is not None for each in compared),
        ", ".join(extra),
    )
    print(row, flush=True)
    return row


def _published(name):
    page = requests.get(f"{index_url()}/{name}/", timeout=120)
    version = PINS[name][0].removesuffix(".tar.gz").rpartition("-")[2]
    links = re.findall(r'href="([^"#]+/([^"#/]+\.whl))', page.text)
    return {file: urljoin(page.url, link) for link, file in links if f"-{version}-" in file}


def _compare(wheel, published):
    """Returns the libraries that only ours needs, or None if there is no such wheel."""
    ours = WheelName.parse(wheel.name)
    (floor,) = ours.floors
    shown = " ".join(run(BIN / "auditwheel", "show", wheel).stdout.split())
    verdict = LinuxPlatform.parse(re.search(r'platform tag: "(\w+)"', shown)[1])
    assert (verdict.family, verdict.arch) == (floor.family, floor.arch), shown
    assert verdict.libc_version <= floor.libc_version, shown
    for file, url in published.items():
        theirs = WheelName.parse(file)
        alike = [p for p in theirs.linux if (p.family, p.arch) == (floor.family, floor.arch)]
        if alike and (theirs.python, theirs.abi) == (ours.python, ours.abi):
            assert floor.libc_version <= max((2, 17), *(p.libc_version for p in alike)), file
            needed = _needed(io.BytesIO(requests.get(url, timeout=600).content))
            own = _needed(wheel)
            assert needed.keys() == own.keys(), (file, needed, own)
            # Which of the C library's own files a module names depends on that library's age.
            libc = LIBCS[floor.family]
            more = {library for module in own for library in own[module] - needed[module]}
            return {each for each in more if libc.system_name(each) not in libc.in_every_python}
    return None


def _needed(wheel):
    """For each extension module, with the hash taken out of bundled libraries' names."""
    with zipfile.ZipFile(wheel) as archive:
        modules = [name for name in archive.namelist() if name.endswith(".so")]
        elves = {name: read_elf(io.BytesIO(archive.read(name))) for name in modules}
    return {
        name: {re.sub(r"(-[\da-f]{8})+(\.so\.\d+).*", r"\2", each) for each in elf.needed}
        for name, elf in elves.items()
    }


def on_real_interpreters():
    rows = []
    others = [Target(python, "x86_64") for python in ("3.9", "3.15", "pypy3.11")]
    for target in (*others, *(pythons.runnable(*each) for each in reversed(NINE))):
        pins = OLDER_PINS if target.python == "3.9" else PINS
        with interpreter_for(target) as variables:
            rows.append((target.id, *(own_tests(name, target, variables, pins) for name in SUITES)))
        print(rows[-1], flush=True)
    print_table(("Target", *SUITES), rows)


def _targets():
    return [Target("3.13", arch, platform=platform) for platform, arch in NINE]


def compile_times(repeats):
    """CPU time of kiwisolver's whole build, with an empty compiler cache."""
    seconds = {}
    for target in _targets():
        build = ("build", download("kiwisolver"), *pythons.options_for(target))
        wheelyard(*build, env=NOT_RUN)
        empty = ({"WY_COMPILER_CACHE_DIR": tempfile.mkdtemp(dir=".")} for _ in range(repeats))
        seconds[target.id] = min(cpu_seconds(*build, env=NOT_RUN | each) for each in empty)
    native = seconds["cp313-x86_64"]
    print_table(
        ("kiwisolver for", "CPU time", "Times as long"),
        [(name, f"{each:.3g} s", f"{each / native:.2f}") for name, each in seconds.items()],
    )


def against_an_emulated_compiler(repeats):
    """The same files and flags, by Debian's gcc 12 for s390x: under QEMU, and as a cross gcc."""
    target = Target("3.11", "s390x")
    packages = ("g++-12", "gcc-12", "cpp-12", "binutils-s390x-linux-gnu", "linux-libc-dev")
    root = tools.install(pythons.debian_lock(target, *packages, with_libraries=True))
    libraries = ":".join(map(str, root.glob("**/lib/s390x-linux-gnu")))
    Path("assembler").mkdir()
    Path("assembler/as").symlink_to(root / "usr/bin/s390x-linux-gnu-as")
    emulated = (
        f'LD_LIBRARY_PATH={libraries} "$WY_EMULATOR" {root}/usr/bin/s390x-linux-gnu-g++-12 '
        f"-B{Path('assembler').absolute()} --sysroot={root}"
    )
    includes = '-I. -I"$WY_PYTHON_INCLUDE" -I"$(echo "$VIRTUAL_ENV"/lib/*/*/cppy/include)"'
    project, seconds = unpack("kiwisolver", Path("source")), {}
    for name, compiler in (("nothing", "true"), ("cross", "g++"), ("emulated", emulated)):
        script = f"{compiler} -O3 -fPIC -DNDEBUG {includes} -c py/src/*.cpp"
        command = ("exec", "-C", project, *pythons.options_for(target), "--", "bash", "-c", script)
        if name == "nothing":
            wheelyard(*command)
        seconds[name] = cpu_seconds(
            *command, env={"WY_COMPILER_CACHE_DIR": f"{os.getcwd()}/{name}"}
        )
    cross, emulated = (seconds[name] - seconds["nothing"] for name in ("cross", "emulated"))
    print_table(
        ("Cross gcc", "Emulated gcc", "Times as long"),
        [(f"{cross:.3g} s", f"{emulated:.3g} s", f"{emulated / cross:.1f}")],
    )


def set_up_times(repeats):
    """From an empty cache folder to a one-file project's wheel, downloads included."""
    project, rows = demo(), []
    for target in _targets():
        with tempfile.TemporaryDirectory(dir=".") as cache:
            began = time.monotonic()
            options = pythons.options_for(target)
            wheelyard("build", project, *options, env=NOT_RUN | {"WY_CACHE_DIR": cache})
            rows.append((target.id, f"{time.monotonic() - began:.0f} s"))
    print_table(("Target", "First build"), rows)
