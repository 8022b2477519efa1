"""Solves every toolchain component again, and rewrites its lock, and the tests' own lock."""

import argparse
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

import msgspec

from wheelyard import languages
from wheelyard.errors import UsageError, WheelyardError
from wheelyard.platforms import family_of
from wheelyard.record.lock import Lock
from wheelyard.targets.interpreters import PYTHONS, Interpreter
from wheelyard.toolchain import locks
from wheelyard.toolchain.component import Component, FromUv
from wheelyard.workspace import needs

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import tools as test_tools


def one_package_a_line(lock: Lock) -> bytes:
    packages = b",\n".join(b" " + msgspec.json.encode(package) for package in lock.packages)
    head = f'{{"format": {lock.format}, "platform": "{lock.platform}", "packages": [\n'
    return head.encode() + packages + b"\n]}\n"


def _is_shipped(component: Component) -> bool:
    """uv's own list holds the hashes of its Pythons."""
    return not any(isinstance(want, FromUv) for want in component.wants)


def every_component() -> list[Component]:
    found = {}
    for (platform, host), python in product(needs.shipped_platforms(), PYTHONS):
        with suppress(UsageError):
            components = needs.components_on(host, Interpreter.parse(python), platform)
            found |= {each.name: each for each in components.values() if _is_shipped(each)}
            if family_of(platform).has_conda_packages(platform.cpu):
                found |= {each.name: each for each in languages.shipped(platform, host)}
    return list(found.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--channel", default="conda-forge")
    parser.add_argument("--new", action="store_true", help="only those that have no lock yet")
    parser.add_argument("names", nargs="*", help="only these components")
    args = parser.parse_args()
    unsolved = 0
    with tempfile.TemporaryDirectory() as cache:
        settings = replace(
            test_tools.default_settings(), conda_channel=args.channel, cache_dir=Path(cache)
        )
        paths = {each: locks.SHIPPED / f"{each.name}.json" for each in every_component()}
        for name, component in test_tools.COMPONENTS.items():
            paths[component] = test_tools.LOCKS / f"{name}.json"
        for component, path in paths.items():
            if (args.names and component.name not in args.names) or (args.new and path.exists()):
                continue
            try:
                lock = locks.solve(component, settings)
            except WheelyardError as error:
                print(f"{component.name}: {error.message}", file=sys.stderr)
                # A Python or a language that the channel lacks today is solved on first use.
                unsolved += not (component.interpreter or component.layer == "lent")
                continue
            path.write_bytes(one_package_a_line(lock))
            print(f"{component.name}: {len(lock.packages)} packages")
    return 1 if unsolved else 0


if __name__ == "__main__":
    sys.exit(main())
