"""Gives popular sdists to `init --probe`, and prints how they compare with their published wheels.

Results are kept, so a run builds only the projects that have none. Named ones are built again.
"""

import argparse
import json
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import corpus
from wheelyard.system.terminal import table

PINS = json.loads(Path(__file__).with_name("corpus_wide.json").read_bytes())
PROJECTS = [key for key in PINS if ":" not in key]
RESULTS = corpus.DOWNLOADS.parent / "wide-corpus"

BY_HAND = {
    # It imports a package that it does not declare.
    "ruamel-yaml-clib": ["WY_CHECK_REQUIRES+=(ruamel.yaml)"],
    # The sdist lacks the script with which its makers turn it into a setuptools project.
    "tomli": [
        "WY_BUILD_REQUIRES+=(mypy setuptools)",
        "WY_BUILD_COMMAND='sed -i 1,3d pyproject.toml; "
        'echo "import glob, setuptools, mypyc.build as b; '
        'setuptools.setup(ext_modules=b.mypycify(glob.glob(\\"src/tomli/*.py\\")))" >setup.py; '
        "pip wheel --no-deps --no-build-isolation -w $WY_WHEEL_DIR .'",
    ],
}
"""The lines of env for a project that the probe cannot mend, tried after it has failed."""


def modules_of(wheel: Path) -> set[str]:
    """mypyc names its shared module after a hash."""
    with zipfile.ZipFile(wheel) as archive:
        members = [n for n in archive.namelist() if n.endswith(".so") and ".libs/" not in n]
    return {re.sub(r"[0-9a-f]{20}(?=__mypyc)|(\.[\w-]+)?\.so$", "", name) for name in members}


def attempt(name: str, arch: str, project: Path, log: Path) -> str:
    """Returns what is wrong, or ""."""
    output = project.parent / "output"
    argv = [sys.executable, "-m", "wheelyard", "init", "--probe", "--ci", "github", project]
    argv += ["--python", "3.12", "--arch", arch, "-o", output]
    with log.open("a") as stream:
        status = subprocess.run(argv, stdout=stream, stderr=stream).returncode
    for build_log in output.glob("logs/*"):
        shutil.copyfile(build_log, log.with_suffix(".build.log"))
    if status:
        return "failed"
    (wheel,) = output.glob("wheels/*.whl")
    shutil.copy(wheel, log.parent)
    lacked = modules_of(corpus.download(f"{name}:{arch}", PINS)) - modules_of(wheel)
    return f"lacks {', '.join(sorted(lacked))}" if lacked else ""


def measure(name: str, arch: str, log: Path) -> dict[str, object]:
    began = resource.getrusage(resource.RUSAGE_CHILDREN)
    log.write_text("")
    with tempfile.TemporaryDirectory() as folder:
        project = corpus.unpack(name, Path(folder, "source"), PINS)
        result, by_hand = attempt(name, arch, project, log) or "probe", []
        if result != "probe" and (by_hand := BY_HAND.get(name, [])):
            with (project / "envs/default").open("a") as env:
                env.write("".join(f"{line}\n" for line in by_hand))
            result = attempt(name, arch, project, log) or "by hand"
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    added = re.findall(r"^added to \S+: (.*)", log.read_text(), re.MULTILINE)
    seconds = ended.ru_utime + ended.ru_stime - began.ru_utime - began.ru_stime
    return {"result": result, "added": added, "by_hand": len(by_hand), "seconds": round(seconds)}


def row(name: str, kept: dict) -> tuple[str, ...]:
    lines = [re.sub(r"WY_NATIVE_PACKAGES\+=\((.*)\)", r"\1", line) for line in kept["added"]]
    result = kept["result"] + (f", {kept['by_hand']} lines" if kept["by_hand"] else "")
    return PINS[name][0].removesuffix(".tar.gz"), result, f"{kept['seconds']} s", " ".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these projects")
    parser.add_argument("--arch", default="x86_64", choices=("x86_64", "aarch64"))
    parser.add_argument("--show", action="store_true", help="print the kept results; build nothing")
    args = parser.parse_args()
    if unknown := set(args.names) - set(PROJECTS):
        parser.error(f"not in the corpus: {', '.join(unknown)}")
    (folder := RESULTS / args.arch).mkdir(parents=True, exist_ok=True)
    names, results = args.names or PROJECTS, {}
    for name in names:
        kept = folder / f"{name}.json"
        if not args.show and (args.names or not kept.exists()):
            kept.write_text(json.dumps(measure(name, args.arch, folder / f"{name}.log")))
            print(*row(name, json.loads(kept.read_text())), sep="  ", file=sys.stderr, flush=True)
        if kept.exists():
            results[name] = json.loads(kept.read_text())
    header = ("sdist", "passes with", "CPU", "the probe added")
    print(table([header, *(row(*each) for each in results.items())]))
    ends = [each["result"] for each in results.values()]
    probed, by_hand = ends.count("probe"), ends.count("by hand")
    print(f"\n{args.arch}: of {len(names)}, {probed} pass after the probe and {by_hand} by hand.")
    print(f"{len(names) - len(results)} have not run. The logs are in {folder}.")
    return probed + by_hand < len(results)


if __name__ == "__main__":
    sys.exit(main())
