import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.processes import (
    ROOT,
    WHEELYARD,
    is_compiling,
    processes_mentioning,
    run,
    wait_until,
    wheelyard,
)
from support.projects import (
    MODULE,
    PYPROJECT,
    SLOW_C,
    answers,
    commit,
    demo,
    example,
    git,
    record,
    setup_py,
    targets,
    tree,
    wheels,
    write,
)
from support.tools import prefix, prefix_of, program
from support.wheels import contents, make_wheel
from wheelyard.system.files import sha256_of
from wheelyard.wheel.binaries.elf import read_elf

pytestmark = pytest.mark.slow
PY = ("--python", "3.12")


@pytest.fixture(autouse=True)
def own_compiler_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WY_COMPILER_CACHE_DIR", str(tmp_path / "ccache"))


def binaries(wheel):
    with zipfile.ZipFile(wheel) as archive, tempfile.TemporaryDirectory() as folder:
        for name in (each for each in archive.namelist() if re.search(r"\.so(\.|$)", each)):
            with open(archive.extract(name, folder), "rb") as stream:
                yield name, read_elf(stream)


def test_the_example_loads_on_glibc_2_17_itself():
    wheelyard("build", example(), *PY, "--set", "WY_TEST_COMMAND=")
    (wheel,) = wheels()
    assert not any(elf.rpaths for _, elf in binaries(wheel))
    assert sum("libstdc++.so.6" in elf.needed for _, elf in binaries(wheel)) == 2
    assert wheel.stat().st_size < 15_000
    shutil.unpack_archive(wheel, "site", "zip")
    sysroot = prefix_of("compiler") / "x86_64-conda-linux-gnu/sysroot"
    code = (
        "import os, tally\nprint(os.confstr('CS_GNU_LIBC_VERSION'))\ntry: tally.total('x')\n"
        "except ValueError as e: print(e)"
    )
    mounts = {
        "/lib64": sysroot / "lib64",
        "/usr": sysroot / "usr",
        "/python": prefix_of("python", python="3.12"),
        "/site": "site",
        "/runtime": prefix("cxx-2_17") / "lib",
    }
    flags = [part for inside, outside in mounts.items() for part in ("--ro-bind", outside, inside)]
    done = run(
        program("bwrap"),
        *flags,
        *("--setenv", "LD_PRELOAD", "/runtime/libstdc++.so.6"),
        "--proc",
        "/proc",
        "--chdir",
        "/site",
        "/python/bin/python",
        "-c",
        code,
    )
    assert done.stdout == "glibc 2.17\nnot a number: x\n"


def test_every_python_and_glibc_2_28():
    project = demo({"envs/py314t": "WY_MANYLINUX=2_28"})
    wheelyard("build", project, "--python", "3.10,3.11,3.12,3.13,3.14,3.14t", *answers(42))
    assert [wheel.stem.split("-", 3)[3] for wheel in wheels()] == [
        *(f"cp3{minor}-manylinux2014_x86_64.manylinux_2_17_x86_64" for minor in range(10, 15)),
        "cp314t-manylinux_2_28_x86_64",
    ]


def test_a_nightly_moves_past_its_tag_renames_and_can_run_again():
    project = example("mon projét")
    git(project, "tag", "v1.3.0")
    before = tree(project)
    options = (*PY, "--set", "WY_DATE=20260102", "-o", project / "build_output")
    wheelyard("run", "nightly", project, *options)
    assert {
        name: data for name, data in tree(project).items() if "build_output" not in name
    } == before
    assert git(project, "status", "--porcelain") == ""
    write(project, {"tally/more.py": ""})
    wheelyard("run", "nightly", project, *options)
    (stored,) = project.glob("build_output/store/final/tally/latest-nightly/*.whl")
    assert stored.name.startswith("tally-1.3.1.dev20260102-") and "tally/more.py" in contents(
        stored
    )
    wheelyard(
        "run",
        "nightly",
        project,
        *options,
        "--set",
        "WY_NIGHTLY_NAME=tally-nightly",
        "--set",
        "WY_TEST_COMMAND=",
    )
    assert wheels(project / "build_output")[0].name.startswith("tally_nightly-1.3.1.dev20260102-")


SCM = PYPROJECT.replace('["setuptools"]', '["setuptools", "setuptools-scm"]').replace(
    'version = "1.3.0"', 'dynamic = ["version"]'
)


def test_setuptools_scm_in_a_linked_worktree():
    project = demo(
        {"pyproject.toml": SCM + '[tool.setuptools_scm]\nversion_file = "demo/version.py"\n'}
    )
    git(project, "tag", "v1.3.0")
    head = commit(project)
    git(project, "worktree", "add", "--detach", "../linked")
    wheelyard("build", "linked", *PY)
    assert wheels()[0].name.startswith(f"demo-1.3.1.dev1+g{head[:7]}")
    check = (
        'WY_CHECK_IMPORTS="from demo.version import version; '
        "assert version == '1.3.1.dev20260102'\""
    )
    wheelyard("run", "nightly", "linked", *PY, "--set", "WY_DATE=20260102", "--set", check)


def test_what_a_build_sees():
    dump = "import os; print('SEEN', dict(os.environ), os.listdir('.'))"
    env_file = (
        "WY_PASS_ENV=('MY_*' 'TWINE_*')\nexport CFLAGS=-DFROM_ENV\n"
        "WY_BEFORE_BUILD='pip --version; echo \"#define ANSWER 7\" > include/answer.h'"
    )
    guard = (
        "#if !defined(__OPTIMIZE__) || !defined(FROM_ENV) || __has_include(<openssl/ssl.h>) || "
        "__has_include(<zstd.h>)\n#error wrong flags\n#endif\n"
    )
    project = demo(
        {
            "setup.py": setup_py("extra_compile_args=['-I/usr/include']", dump),
            "envs/default": env_file,
            "src/core.c": guard + MODULE,
        }
    )
    write(project, {"gha-creds-1.json": "{}"})
    env = {
        "MY_FLAG": "passed",
        "MY_TOKEN": "masked-value",
        "OTHER": "hidden",
        "TWINE_PASSWORD": "upload-token",
        "no_proxy": "x",
    }
    wheelyard("build", project, *PY, *answers(7), env=env)
    seen = Path("build_output/logs/cp312-x86_64.log").read_text()
    assert (
        "'MY_FLAG': 'passed'" in seen and "'MY_TOKEN': '***'" in seen and "'no_proxy': 'x'" in seen
    )
    assert not re.search("OTHER|TWINE_PASSWORD|gha-creds", seen)
    assert not re.search(b"masked-value|upload-token", b"".join(tree("build_output").values()))


def test_one_failure_keeps_the_other_wheels_and_shows_the_compilers_lines():
    source = (
        "#include <Python.h>\n#if PY_MINOR_VERSION == 13\nint broken = undeclared_name;\n#endif\n"
        + MODULE
    )
    project = demo(
        {"src/core.c": source, "pyproject.toml": PYPROJECT + 'requires-python = ">=3.12"\n'}
    )
    done = wheelyard("run", "nightly", project, "--python", "3.11,3.12,3.13", status=1)
    assert re.search(r"src/core.c:3:14: error: .undeclared_name. undeclared", done.stderr)
    assert "cp311-x86_64: passed over, as demo requires Python >=3.12" in done.stderr
    assert "wheelyard replay build_output/run.json --target cp313-x86_64" in done.stderr
    assert [target["status"] for target in targets().values()] == ["skipped", "passed", "failed"]
    assert len(wheels()) == 1 and not Path("build_output/store/final/index.html").exists()
    assert "undeclared_name" in wheelyard("report", "build_output", status=1).stdout


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"setup.py": "from setuptools import setup; setup(packages=['demo'])"}, "is pure Python"),
        ({"envs/default": "WY_MAX_WHEEL_SIZE=1kB"}, "[size]"),
        ({"demo/__init__.py": "import left_out", "left_out.py": ""}, "No module named 'left_out'"),
        (
            {"envs/default": "WY_BEFORE_BUILD='sleep 100'\nWY_BUILD_TIMEOUT=5s"},
            "WY_BEFORE_BUILD timed out",
        ),
    ],
)
def test_what_cannot_ship_says_why(files, said):
    assert said in wheelyard("build", demo(files), *PY, status=1).stderr and wheels() == []


def test_a_policy_failure_names_file_symbol_and_version():
    source = (
        "#include <sys/random.h>\nlong seed(void) { long n; getrandom(&n, sizeof n, 0); return n; }"
    )
    write(".", {"newer/setup.py": "", "newer/seed.c": source})
    wheelyard(
        "exec",
        "-C",
        "newer",
        *PY,
        "-e",
        "manylinux_2_28",
        "--",
        "gcc",
        "-shared",
        "-fPIC",
        "seed.c",
        "-o",
        Path("libseed.so").absolute(),
    )
    project = demo(
        {
            "demo/libseed.so": Path("libseed.so").read_bytes(),
            "setup.py": setup_py(options="package_data={'demo': ['*.so']}"),
        }
    )
    said = wheelyard("build", project, *PY, status=1).stderr
    assert (
        "demo/libseed.so: getrandom@GLIBC_2.25 from libc.so.6 is too new for manylinux_2_17_x86_64"
        in said
    )


ABI3 = setup_py(
    "py_limited_api=True, define_macros=[('Py_LIMITED_API', '0x030B0000')]",
    options="options={'bdist_wheel': {'py_limited_api': 'cp311'}}",
)


def test_an_abi3_wheel_is_built_once_and_checked_on_each_python():
    project = demo({"setup.py": ABI3})
    wheelyard("build", project, "--python", "3.13,3.11,3.12")
    steps = [{step["name"] for step in target["steps"]} for target in targets().values()]
    assert ["build" in each for each in steps] == [True, False, False] and all(
        "check" in each for each in steps
    )
    assert [wheel.name.split("-")[2:4] for wheel in wheels()] == [["cp311", "abi3"]]
    write(project, {"envs/py313": "WY_CHECK_IMPORTS=absent"})
    wheelyard("build", project, "--python", "3.11,3.13", "--set", "WY_ABI3=0", status=1)
    assert wheels() == []


MEETING = """
# No abi3 wheel is made here, whatever this word suggests.
import pathlib, sys, time
place, minor = pathlib.Path({place!r}), sys.version_info[1]
(place / str(minor)).touch()
while minor == 13 and not (place / "14").exists():
    time.sleep(0.05)
"""


def test_pythons_stop_waiting_for_each_other_once_no_wheel_is_shared(tmp_path):
    project = demo({"setup.py": setup_py("", MEETING.format(place=str(tmp_path)))})
    limits = {"WY_JOBS": "2", "WY_BUILD_TIMEOUT": "2m"}
    wheelyard("build", project, "--python", "3.12,3.13,3.14", env=limits)
    assert len(wheels()) == 3


def test_the_cache_never_gives_a_stale_wheel(links):
    def helper(version, value):
        make_wheel(
            links,
            "helper",
            version,
            files={"helper/__init__.py": "", "helper/extra.h": f"#define EXTRA {value}\n"},
        )

    def build(expected, *options, folder="project"):
        wheelyard("build", folder, *PY, *answers(expected), *options)
        return targets()["cp312-x86_64"]["cache_hits"]

    helper("1", 0)
    header = (
        '#include <features.h>\n#include "extra.h"\n#ifndef FLAG\n#define FLAG 0\n#endif\n'
        "#define ANSWER (%d + FLAG + EXTRA + __GLIBC_MINOR__)\n"
    )
    script = setup_py(before="import helper").replace(
        "'include']", "'include', helper.__path__[0]]"
    )
    project = demo(
        {
            "include/answer.h": header % 0,
            "setup.py": script,
            "envs/default": "WY_BUILD_REQUIRES=helper",
        }
    )
    assert build(17) == 0
    assert build(17, folder=shutil.copytree(project, "elsewhere")) == 1
    write(project, {"include/answer.h": header % 100})
    assert build(117) == 0
    write(project, {"first/answer.h": header % 200})
    assert build(217) == 0
    write(project, {"envs/flag": "export CPPFLAGS=-DFLAG=1000", "pins.txt": "helper==1"})
    assert build(1217, "-e", "flag") == 0
    helper("2", 5000)
    assert build(5217) == 0
    assert build(217, "--set", "WY_BUILD_CONSTRAINTS=pins.txt") == 1
    assert build(5228, "-e", "manylinux_2_28") == 0


def test_pythons_share_what_does_not_include_python():
    files = {f"src/plain{n}.c": f"int plain{n}(void) {{ return {n}; }}" for n in range(6)}
    script = setup_py().replace("['src/core.c']", str(["src/core.c", *files]))
    wheelyard("build", demo({**files, "setup.py": script}), "--python", "3.11,3.12,3.13")
    assert sum(target["cache_misses"] for target in targets().values()) == 6 + 3


def test_path_umask_time_zone_and_file_times_do_not_change_the_bytes():
    project = example()
    wheelyard("build", project, *PY, "--set", "WY_TEST_COMMAND=")
    git(".", "clone", project, "autre côpie")
    env = {
        "TZ": "Pacific/Auckland",
        "WY_COMPILER_CACHE_DIR": "empty",
        "WY_WORK_DIR": tempfile.gettempdir() + "/./",
        "WY_JOBS": "1",
    }
    wheelyard(
        "build",
        "autre côpie",
        *PY,
        "--set",
        "WY_TEST_COMMAND=",
        "-o",
        "second",
        env=env,
        umask=0o077,
    )
    assert sha256_of(wheels()[0]) == sha256_of(wheels("second")[0])


def test_debug_symbols_travel_apart():
    wheelyard("run", "nightly", demo(), *PY, "--set", "WY_DEBUG_SYMBOLS=1")
    assert [elf.debug_bytes for _, elf in binaries(wheels()[0])] == [0]
    (symbols,) = Path("build_output/store/final/demo/latest-nightly").glob("*.debug.zip")
    assert b"src/core.c" in contents(symbols)["demo/_core.cpython-312-x86_64-linux-gnu.so.debug"]


def test_the_release_job_adds_an_sdist_and_checks_the_tag():
    project = demo()
    git(project, "tag", "v1.2.9")
    assert (
        "the commit is tagged v1.2.9" in wheelyard("run", "release", project, *PY, status=1).stderr
    )
    git(project, "tag", "--force", "v1.3.0")
    wheelyard("run", "release", project, *PY)
    (sdist,) = Path("build_output/store/final/demo/latest").glob("*.tar.gz")
    wheelyard("build", sdist, *PY, "-o", "from-sdist", *answers(42))
    write(project, {"envs/release": "WY_SDIST=0"})
    wheelyard("run", "release", project, *PY)
    assert not list(Path("build_output/store/final").rglob("*.tar.gz"))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_every_child(ending):
    work = tempfile.mkdtemp()
    project = demo({"src/core.c": SLOW_C + MODULE})
    child = subprocess.Popen(
        [*WHEELYARD, "build", project, *PY, "--set", f"WY_WORK_DIR={work}"], stderr=subprocess.PIPE
    )
    wait_until(lambda: is_compiling(work))
    child.send_signal(ending)
    assert child.communicate()[1].endswith(b"interrupted\n") and child.returncode == 130
    assert processes_mentioning(work) == [] and os.listdir(work) == []
    assert record()["status"] == targets()["cp312-x86_64"]["status"] == "interrupted"
    os.rmdir(work)


def test_a_killed_install_and_two_at_once_leave_a_usable_cache(tmp_path):
    code = (
        "import sys; sys.path.insert(0, sys.argv[1]); from support.tools import *; "
        "print(prefix_of('python', python='3.12'))"
    )
    argv, env = (
        [sys.executable, "-c", code, ROOT / "tests"],
        {"WY_CACHE_DIR": str(tmp_path / "cache")},
    )
    first = subprocess.Popen(argv, env=os.environ | env, stderr=subprocess.DEVNULL)
    wait_until(lambda: list(tmp_path.glob("cache/toolchains/*/*")))
    (installer,) = processes_mentioning(f"install\0{tmp_path}/cache/toolchains")
    os.kill(int(installer), signal.SIGKILL)
    first.wait()
    with ThreadPoolExecutor(2) as pool:
        (folder,) = {
            done.stdout.strip() for done in pool.map(lambda _: run(*argv, env=env), range(2))
        }
    assert (
        run(f"{folder}/bin/python", "-c", "import ssl, sqlite3; print('whole')").stdout == "whole\n"
    )


def test_an_unreachable_channel_is_the_infrastructures_fault(tmp_path):
    env = {
        "WY_CACHE_DIR": str(tmp_path / "cache"),
        "WY_CONDA_CHANNEL": (tmp_path / "mirror").as_uri(),
    }
    assert "WY_CONDA_CHANNEL" in wheelyard("build", demo(), *PY, env=env, status=3).stderr


def test_the_output_folder_must_not_hold_the_users_files():
    project = demo({"logs/precious": "keep"})
    assert (
        "not a wheelyard output folder"
        in wheelyard("build", project, *PY, "-o", project, status=2).stderr
    )
    assert (project / "logs/precious").exists()


def test_processes_start_on_a_python_that_was_built_for_old_systems():
    """Such as conda's and uv's, which lack some of `os`."""
    script = "from wheelyard.system import process; print(process.run(['echo', 'up']).output)"
    python = prefix_of("python", python="3.12") / "bin/python"
    assert run(python, "-Bc", script, env={"PYTHONPATH": str(ROOT / "ci")}).stdout.strip() == "up"
