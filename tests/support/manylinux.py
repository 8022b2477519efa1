"""An image in the layout that cibuildwheel expects, made from Debian with no registry."""

import os
import shutil

import certifi

from support.engines import base_tarball
from support.processes import run
from support.projects import write

IMAGE = "localhost/test-manylinux:bookworm"
PYTHON = "3.11"
_PACKAGES = "gcc,libc6-dev,python3-dev,python3-venv"
_DOCKERFILE = """\
FROM localhost/test-compiler:bookworm
ARG PIP_INDEX_URL
COPY certificates.pem /
ENV PIP_CERT=/certificates.pem AUDITWHEEL_PLAT=manylinux_2_28_x86_64
RUN python3 -m venv /opt/python/cp311-cp311 \\
 && ln -s cp311-cp311 /opt/python/cp39-cp39 \\
 && /opt/python/cp311-cp311/bin/pip install --quiet build auditwheel patchelf
"""


def build_image(engine):
    """`engine` holds the variables of the tests' own Docker."""
    tarball = base_tarball(_PACKAGES)
    run("docker", "import", tarball, "localhost/test-compiler:bookworm", env=engine)
    folder = write("manylinux-image", {"Dockerfile": _DOCKERFILE})
    shutil.copy(os.environ.get("SSL_CERT_FILE") or certifi.where(), folder / "certificates.pem")
    options = ("--network=host", "--build-arg=PIP_INDEX_URL", "--tag", IMAGE)
    run("docker", "build", *options, folder, env=engine)
