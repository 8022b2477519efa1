"""Measures wheelyard beside the tools that it replaces. Run it on an otherwise idle machine."""

import argparse
import os
import tempfile
from contextlib import chdir

import builds
import commands
import emulation
import inputs
import matrix
import other_languages
import other_machine
import platforms
import published
import trials

TIMED = {
    "builds": builds.against_cibuildwheel,
    "aarch64": emulation.against_emulation,
    "matrix": matrix.on_one_machine,
    "workflow": matrix.workflow_minutes,
    "cross": platforms.compile_times,
    "emulated": platforms.against_an_emulated_compiler,
    "set-up": platforms.set_up_times,
    "inputs": inputs.every_command,
    "help": commands.help_text,
    "stamp": commands.stamp,
    "check": commands.check,
    "report": commands.report,
}
TRIALS = {
    "published": trials.published_wheels,
    "newest": published.no_false_errors,
    "platforms": platforms.against_published_wheels,
    "interpreters": platforms.on_real_interpreters,
    "aarch64-machine": other_machine.native_build,
    "reproducible": trials.reproducible_wheels,
    "init": trials.init_and_presubmit,
    "numpy": trials.numpy_and_its_tests,
    "rust": other_languages.rust_and_its_tests,
    "rust-cache": other_languages.rust_cache,
    "scipy": other_languages.scipy_and_its_tests,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts",
        nargs="*",
        default=list(TIMED),
        help=f"any of {', '.join(TIMED)} (the default), or the trials {', '.join(TRIALS)}",
    )
    parser.add_argument("--repeats", type=int, default=3, help="runs for each median")
    args = parser.parse_args()
    if unknown := set(args.parts) - TIMED.keys() - TRIALS.keys():
        parser.error(f"there is no part named {', '.join(unknown)}")
    # Either tool would otherwise be measured with the caller's own settings.
    for name in [each for each in os.environ if each.startswith(("WY_", "CIBW_"))]:
        if name not in ("WY_CACHE_DIR", "WY_CONDA_CHANNEL"):
            del os.environ[name]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for part in args.parts:
        print(f"\n## {part}\n", flush=True)
        with tempfile.TemporaryDirectory(prefix="wy-benchmark-") as folder, chdir(folder):
            if part in TIMED:
                TIMED[part](args.repeats)
            else:
                TRIALS[part]()


if __name__ == "__main__":
    main()
