"""What a forked child runs. A fresh interpreter for each would take most of a sweep's time."""

import os
import sys

from wheelyard.cli.main import run


def run_wheelyard(arguments, env, folder):
    os.environ.clear()
    os.environ.update(env)
    os.chdir(folder)
    sys.exit(run(arguments))
