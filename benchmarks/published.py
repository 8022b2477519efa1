"""The static gate on other people's newest sdists and wheels."""

import sys
import tomllib
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache

import requests

from corpus import DOWNLOADS, PINS, download
from measure import print_table
from support.processes import run
from support.tools import default_settings
from wheelyard.gate import rules
from wheelyard.gate.static import inspect
from wheelyard.system.files import write_whole
from wheelyard.wheel.name import WheelName

PROJECTS = """
    aiohttp argon2-cffi-bindings asyncpg backports-zstd bcrypt caio cffi charset-normalizer
    confluent-kafka coverage cryptography fastavro fonttools frozenlist google-crc32c greenlet h5py
    httptools ijson jiter lazy-object-proxy librt lxml msgspec orjson pillow propcache protobuf
    psycopg2-binary pycryptodome pydantic-core pymongo pymssql pynacl pyodbc pytokens pyyaml pyzmq
    rpds-py ruamel-yaml-clib setproctitle shapely simplejson sqlalchemy tiktoken tomli tornado
    tree-sitter uvloop watchfiles websockets wrapt xxhash yarl zope-interface
"""
# On each platform, one wheel of a project. On these, one for each Python.
EVERY_PYTHON = ("manylinux x86_64", "musllinux x86_64", "macOS arm64", "Windows win_amd64")
# Their makers leave these out on purpose, as wheelyard's users do with WY_EXCLUDE_LIBRARIES.
FROM_THE_USER = {"pyodbc": ("libodbc.so.2", "libodbc.2.dylib")}
# Each of these says that it is for a newer macOS than its wheel's tag, as delocate reads it too.
TRUE_ERRORS = {
    "confluent_kafka": ("macho-minimum:*/librdkafka.dylib",),
    "cryptography": ("macho-minimum:*/_rust.abi3.so",),
    "protobuf": ("macho-minimum:*/_message.abi3.so",),
}
KEPT = DOWNLOADS / "newest"


@cache
def _releases():
    argv = (sys.executable, "-m", "uv", "pip", "compile", "--no-deps", "--universal", "-")
    options = ("--format=pylock.toml", "--python-version=3.9", "--no-config", "--quiet")
    lock = tomllib.loads(run(*argv, *options, input="\n".join(PROJECTS.split())).stdout)
    return lock["packages"]


def _newest_files():
    for package in _releases():
        for wheel in package.get("wheels", ()):
            if "url" in wheel:
                yield WheelName.parse(wheel["url"].rpartition("/")[2]), wheel["url"]


def sdists():
    """Not through pip, which would run each one's build backend."""
    newest = {each["name"]: each["sdist"]["url"] for each in _releases() if "sdist" in each}
    for url in newest.values():
        if not (path := KEPT / url.rpartition("/")[2]).exists():
            (reply := requests.get(url, timeout=600)).raise_for_status()
            write_whole(path, reply.content)
        yield path


def _platform(name):
    """Empty for one whose binaries the gate does not read."""
    if name.linux:
        return f"{name.linux[0].family} {name.linux[0].arch}"
    if name.platform.startswith("macosx"):
        return f"macOS {name.platforms[0].split('_', 3)[3]}"
    return f"Windows {name.platform}" if name.platform.startswith("win") else ""


def _chosen():
    """(name, URL) pairs. A project's newest version comes last, and replaces the older ones."""
    chosen = {}
    for name, url in _newest_files():
        if _platform(name):
            python = name.abi if _platform(name) in EVERY_PYTHON else name.abi.startswith("cp")
            chosen[name.project.lower(), _platform(name), python] = name, url
    return chosen.values()


def wheels(folder=KEPT):
    """pip takes only one file of a project at a time, and only for the tags that it is told."""
    chosen, batches = _chosen(), defaultdict(list)
    for name, url in chosen:
        if not (folder / str(name)).exists():
            batches[name.python, name.abi, _platform(name)].append((name, url))
    for batch in batches.values():
        tag = min(batch[0][0].tags, key=str)
        options = (
            *("--no-deps", "--no-index", "--no-cache-dir", "--ignore-requires-python"),
            *(f"--implementation={tag.interpreter.rstrip('0123456789')}", f"--abi={tag.abi}"),
            f"--python-version={tag.interpreter.lstrip('abcdefghijklmnopqrstuvwxyz')}",
            *{f"--platform={name.platforms[0]}" for name, _ in batch},
        )
        urls = (url for _, url in batch)
        run(sys.executable, "-m", "pip", "download", "--dest", folder, *options, *urls)
    return [folder / str(name) for name, _ in chosen]


def no_false_errors():
    paths = [*wheels(), *sdists(), *(download(key) for key in PINS if ":" in key)]
    counts, projects, warnings, errors = Counter(), defaultdict(set), defaultdict(Counter), []
    for path in paths:
        excluded = FROM_THE_USER.get(path.name.partition("-")[0], ())
        found = inspect(path, replace(default_settings(), exclude_libraries=excluded))
        platform = _platform(found.name) if found.name else "sdist"
        counts[platform] += 1
        projects[platform].add(path.name.partition("-")[0].lower())
        waived = ["size", *TRUE_ERRORS.get(path.name.partition("-")[0], ())]
        for finding in rules.judge(path.name, found.faults, waived):
            if finding.severity == "error":
                errors.append(f"{path.name}: [{finding.rule}] {finding.member}: {finding.message}")
            elif finding.severity == "warning":
                warnings[platform][finding.rule] += 1
    print_table(
        ("Platform", "Projects", "Files", "Warnings"),
        [
            (each, len(projects[each]), count, ", ".join(sorted(warnings[each])))
            for each, count in sorted(counts.items())
        ],
    )
    assert not errors, "\n".join(errors)
