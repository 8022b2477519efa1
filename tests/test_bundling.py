"""Bundled libraries are fit to ship."""

import json
import shutil
import ssl
import subprocess
from pathlib import Path

import pytest

from support.processes import run, wheelyard
from support.projects import MODULE, demo, setup_py, wheels
from support.tools import default_settings, prefix_of
from support.wheels import contents
from wheelyard.system.files import sha256_of

pytestmark = pytest.mark.slow
PY = ("--python", "3.12")
TRUSTS = """
#include <openssl/pem.h>
#include <openssl/x509.h>
/* Whether the certificate in $CERTIFICATE is trusted with no setting. */
static long is_trusted(void) {
  X509 *given = PEM_read_X509(fopen(getenv("CERTIFICATE"), "r"), NULL, NULL, NULL);
  X509_STORE *store = X509_STORE_new();
  X509_STORE_CTX *context = X509_STORE_CTX_new();
  X509_STORE_set_default_paths(store);
  X509_STORE_CTX_init(context, store, given, NULL);
  X509_STORE_CTX_set_flags(context, X509_V_FLAG_NO_CHECK_TIME);
  return X509_verify_cert(context);
}
#define ANSWER is_trusted()
"""


def test_openssl_from_two_caches_is_one_wheel_that_finds_the_systems_certificates(tmp_path):
    files = {"include/answer.h": TRUSTS, "setup.py": setup_py("libraries=['crypto']")}
    project = demo({**files, "envs/default": "WY_NATIVE_PACKAGES=openssl"})
    wheelyard("build", project, *PY)
    (cache := tmp_path / "a much longer path to a cache").mkdir()
    for part in ("downloads", "solutions"):
        (cache / part).symlink_to(default_settings().cache_dir / part)
    elsewhere = {"WY_CACHE_DIR": str(cache), "WY_WORK_DIR": str(tmp_path / "work")}
    wheelyard("build", project, *PY, "-o", "second", env=elsewhere)
    assert sha256_of(wheels()[0]) == sha256_of(wheels("second")[0])

    members = contents(wheels()[0])
    assert not any(b"/wheelyard" in data for name, data in members.items() if ".so" in name)
    (library,) = (name for name in members if name.startswith("demo.libs/libcrypto-"))
    assert b".symtab" not in members[library]
    assert b"Apache License" in members["demo-1.3.0.dist-info/licenses/bundled/openssl/LICENSE.txt"]
    (listed,) = json.loads(members["demo-1.3.0.dist-info/sboms/wheelyard.cdx.json"])["components"]
    assert listed["purl"].startswith("pkg:conda/openssl@")
    assert listed["licenses"] == [{"expression": "Apache-2.0"}]

    shutil.unpack_archive(wheels()[0], "site", "zip")
    root = min(Path("/etc/ssl/certs").glob("*.0"))
    assert ssl.PEM_HEADER in root.read_text()
    argv = (
        prefix_of("python", python="3.12") / "bin/python",
        "-c",
        "import demo; print(demo.answer())",
    )
    assert subprocess.check_output(argv, cwd="site", env={"CERTIFICATE": str(root)}) == b"1\n"


def test_a_program_among_the_scripts_and_a_library_of_a_library(links):
    env = r"""WY_BEFORE_BUILD='cd $WY_PREFIX
  mkdir -p share/licenses/own && echo terms > share/licenses/own/COPYING
  echo "int low(void) { return 42; }" | $CC -shared -fPIC -xc - -o lib/liblow.so
  echo "int low(void); int high(void) { return low(); }" |
    $CC -shared -fPIC -xc - -llow -o lib/libhigh.so
  echo "int high(void); int main(void) { return high() != 42; }" |
    $CC -xc - -lhigh -o $WY_PROJECT_DIR/tool'
WY_TEST_COMMAND='rm -r "$WY_PREFIX"/lib && tool'"""
    copies = (
        "from distutils.command.build_scripts import build_scripts\nimport shutil\n"
        "build_scripts.copy_scripts = lambda s: "
        "(s.mkpath(s.build_dir), shutil.copy('tool', s.build_dir))"
    )
    script = setup_py(before=copies, options="scripts=['tool']")
    wheelyard("build", demo({"envs/default": env, "setup.py": script, "src/core.c": MODULE}), *PY)
    members = contents(wheels()[0])
    assert members["demo-1.3.0.dist-info/licenses/bundled/own/COPYING"] == b"terms\n"
    assert b"wheelyard-run" not in b"".join(members.values())
    shutil.unpack_archive(wheels()[0], "site", "zip")
    assert (
        run("readelf", "-d", "site/demo.scripts/tool").stdout.count("[$ORIGIN/../demo.libs]") == 1
    )
