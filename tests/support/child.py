"""What a forked child runs. A fresh interpreter for each would take most of a sweep's time."""

import os
import sys
from importlib import import_module

import pytest

from support.trusted import stand_in
from wheelyard.cli.main import run
from wheelyard.release.stores import s3

for name in ("cli.promote", "cli.prune", "release.stores.gs", "release.publishers.package_index"):
    import_module(f"wheelyard.{name}")
for part in ("service-2", "endpoint-rule-set-1"):
    s3._loader().load_service_model("s3", part, api_version=None)
s3._loader().load_data_with_path("endpoints")


def run_wheelyard(arguments, env, folder):
    os.environ.clear()
    os.environ.update(env)
    os.chdir(folder)
    stand_in(pytest.MonkeyPatch(), env["WY_PYPI_UPLOAD_URL"])
    sys.exit(run(arguments))
