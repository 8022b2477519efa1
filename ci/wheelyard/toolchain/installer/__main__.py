import argparse
import json
import os
import sys
import traceback
from pathlib import Path

from .install import install
from .sources import Mirrors, Unsolvable, Withdrawn, source_named


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--mirrors", required=True, type=json.loads, help="by source, as JSON")
    parser.add_argument("--downloads", required=True, type=Path)
    commands = parser.add_subparsers(dest="command", required=True)
    installing = commands.add_parser("install")
    installing.add_argument("root", type=Path)
    installing.add_argument("recipes", nargs="+", type=Path, help="each is named for its prefix")
    commands.add_parser("solve").add_argument("wants", type=json.loads)
    args = parser.parse_args()
    mirrors: Mirrors = args.mirrors
    if args.command == "solve":
        solved = (source_named(w["source"]).solve(w, mirrors, args.downloads) for w in args.wants)
        print(json.dumps([package for packages in solved for package in packages]))
        return
    for path in args.recipes:
        install(json.loads(path.read_bytes()), args.root / path.stem, mirrors, args.downloads)


if __name__ == "__main__":
    status = 0
    try:
        main()
    except (Unsolvable, Withdrawn) as error:
        print(error, file=sys.stderr)
        status = error.status
    except OSError as error:
        print(error, file=sys.stderr)
        status = 1
    except Exception as error:
        print("".join(traceback.format_exception_only(error)), file=sys.stderr)
        status = 1
    sys.stdout.flush()
    sys.stderr.flush()
    # Skips the interpreter's shutdown, during which rattler's threads can crash it.
    os._exit(status)
