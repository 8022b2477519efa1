"""Trials on real projects that take too long for CI. Each fails unless all that it tries holds."""

import json
import re
import shutil
import sys
from pathlib import Path

from corpus import CORPUS, PINS, download, unpack
from measure import BIN, print_table
from support import engines
from support.installs import as_nobody, installed, public_folder
from support.processes import ROOT, run, wheelyard
from support.projects import commit, git, targets, wheels
from support.tools import prefix_of
from wheelyard.system.files import sha256_of

PY = ("--python", "3.12")
UV = (sys.executable, "-m", "uv")
NUMPY_SAMPLE = ("_core.tests.test_umath", "_core.tests.test_numeric", "fft", "polynomial")


def published_wheels():
    """No false error, auditwheel's verdict, and stamped copies that pip and uv install."""
    rows = []
    for key in (each for each in PINS if ":" in each):
        wheel = download(key)
        checked = wheelyard("check", wheel, *PY, "--max-size", "none", "--json", status=None)
        (found,) = json.loads(checked.stdout)["files"]
        for error in (each for each in found["findings"] if each["severity"] == "error"):
            _require_true(error, wheel)
        if "linux" in wheel.name:
            shown = " ".join(run(BIN / "auditwheel", "show", wheel).stdout.split())
            assert re.search(r'platform tag: "(\w+)"', shown)[1] == found["glibc"], shown
        wheelyard("stamp", wheel, "--nightly", "-o", "stamped")
        (stamped,) = Path("stamped").iterdir()
        wheelyard("check", stamped, "--max-size", "none", "--no-install")
        _install_with_both(stamped)
        shutil.rmtree("stamped")
        findings = sorted({f"{each['rule']} {each['severity']}" for each in found["findings"]})
        rows.append((wheel.name, found["glibc"] or "", ", ".join(findings)))
    print_table(("Wheel", "Both tools' verdict", "Findings"), rows)


def _require_true(error, wheel):
    """A published wheel can be broken by a newer dependency. Then it fails without us too."""
    assert error["rule"] == "import", error
    run(
        *UV,
        "venv",
        "--clear",
        "--python",
        prefix_of("python", python="3.12") / "bin/python",
        "plain",
    )
    run(*UV, "pip", "install", "--python", "plain", wheel)
    done = run("plain/bin/python", "-c", f"import {error['member']}", status=1)
    assert done.stderr.strip().splitlines()[-1] == error["message"].splitlines()[-1]


def _install_with_both(wheel):
    platform = wheel.stem.rpartition("-")[2].partition(".")[0]
    arch = "aarch64" if re.search("aarch64|arm64", platform) else "x86_64"
    system = {"man": "manylinux_2_28", "mac": "apple-darwin", "win": "pc-windows-msvc"}
    installers = (
        (sys.executable, "-m", "pip", "install", "--no-compile", "--platform", platform),
        (*UV, "pip", "install", "--no-cache", f"--python-platform={arch}-{system[platform[:3]]}"),
    )
    for installer in installers:
        options = ("--python-version", "3.12", "--no-deps", "--no-index", "--target", "site")
        run(*installer, *options, wheel, env={"MACOSX_DEPLOYMENT_TARGET": "14.0"})
        assert list(Path("site").glob("*.dev2*.dist-info/RECORD"))
        shutil.rmtree("site")


def reproducible_wheels():
    """Root in Docker, and another user on the host with another path, umask and time zone."""
    rows = []
    with engines.docker() as engine, public_folder() as folder:
        for project in CORPUS:
            shutil.copy(download(project.name), folder)
        command = installed(folder, ROOT)
        other = as_nobody(folder, {"TZ": "Pacific/Auckland"})
        for project in CORPUS:
            sdist = download(project.name)
            settings = [f"--set={each}" for each in project.settings]
            env = engine | {"WY_COMPILER_CACHE_DIR": str(Path("ccache").absolute())}
            wheelyard("build", sdist, *PY, *settings, env=env)
            run(command, "build", sdist.name, *PY, *settings, cwd=folder, umask=0o077, **other)
            first, second = (
                targets(output)["cp312-x86_64"]["members"]
                for output in ("build_output", folder / "build_output")
            )
            same = sha256_of(wheels()[0]) == sha256_of(wheels(folder / "build_output")[0])
            differing = [name for name in first | second if first.get(name) != second.get(name)]
            rows.append((project.name, "yes" if same else "no", ", ".join(differing)))
    print_table(("Project", "Same SHA-256", "Members that differ"), rows)
    # A project can write its build folder into a text file. The rest is ours to hold still.
    assert all(same == "yes" or (names and ".so" not in names) for _, same, names in rows)


def init_and_presubmit():
    rows = []
    for name in ("kiwisolver", "mapbox-earcut", "zstandard", "bottleneck"):
        commit(project := unpack(name, Path(name)))
        git(project, "tag", project.name.rpartition("-")[2])
        wheelyard("init", cwd=project)
        wheelyard("run", "presubmit", cwd=project)
        rows.append((name, ", ".join(targets(project / "build_output")), _passed(project)))
    print_table(("Project", "Targets", "Its own tests"), rows)


def _passed(folder):
    headline = wheelyard("report", "build_output", cwd=folder).stdout.strip()
    assert re.match(r"[1-9][\d,]* passed", headline), headline
    return headline


def numpy_and_its_tests():
    tests = " ".join(f"numpy.{name}" for name in NUMPY_SAMPLE)
    settings = {
        "WY_CONFIG_SETTINGS": "setup-args=-Dallow-noblas=true",
        "WY_TEST_REQUIRES": "pytest hypothesis",
        "WY_TEST_COMMAND": f"cd \"$TMPDIR\" && pytest -q -m 'not slow' --pyargs {tests}",
    }
    rows = []
    for arch in ("x86_64", "aarch64"):
        wheelyard("build", download("numpy"), *PY, "--arch", arch, env=settings)
        steps = {step["name"]: step["seconds"] for step in targets()[f"cp312-{arch}"]["steps"]}
        rows.append((arch, f"{steps['build']:.0f} s", f"{steps['test']:.0f} s", _passed(".")))
    print_table(("NumPy for", "Build", "Tests", "Result"), rows)
