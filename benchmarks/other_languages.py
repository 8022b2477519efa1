"""Real projects in Rust and Fortran. Each trial fails unless all that it tries holds."""

from pathlib import Path

import corpus_wide
from corpus import download
from measure import cpu_seconds, print_table
from support.processes import wheelyard
from support.projects import targets
from trials import PY, _passed

SCIPY = ["scipy-1.17.1.tar.gz", "95d8e012d8cb8816c226aef832200b1d45109ed4464303e997c5b13122b297c0"]
SCIPY_SAMPLE = (
    *("linalg.tests.test_basic", "linalg.tests.test_blas", "linalg.tests.test_decomp_cholesky"),
    *("integrate.tests.test_quadpack", "interpolate.tests.test_fitpack", "odr"),
)
RUST = {
    "rpds-py": {"WY_TEST_REQUIRES": "pytest", "WY_TEST_COMMAND": "pytest -q tests"},
    "cryptography": {
        "WY_NATIVE_PACKAGES": "openssl",
        "WY_TEST_REQUIRES": "cryptography-vectors pytest pytest-benchmark pretend certifi",
        "WY_TEST_COMMAND": "pytest -q tests/test_fernet.py tests/x509/test_name.py "
        "tests/hazmat/primitives/test_{hashes,hmac,ed25519,x25519,chacha20}.py",
    },
    "pydantic-core": {
        "WY_TEST_REQUIRES": "pytest pytest-benchmark pytest-mock pytest-timeout hypothesis "
        "pytest-run-parallel dirty-equals inline-snapshot typing-inspection tzdata",
        "WY_TEST_COMMAND": "pytest -q --timeout=300 tests/test_json.py "
        "tests/validators/test_{int,string,list,model}.py tests/serializers/test_simple.py",
    },
}


def rust_and_its_tests(names=tuple(RUST), arches=("x86_64", "aarch64")):
    rows = []
    for name in names:
        sdist = download(name, corpus_wide.PINS)
        for arch in arches:
            seconds = cpu_seconds("build", sdist, *PY, "--arch", arch, env=RUST[name])
            rows.append((name, arch, f"{seconds:.0f} s", _passed(".")))
    print_table(("Project", "For", "CPU", "Its own tests"), rows)


def rust_cache():
    """Toolchains and downloads are there, and no crate has been compiled."""
    sdist, rows = download("rpds-py", corpus_wide.PINS), []
    for python in ("3.12", "3.13"):
        wheelyard("exec", "-C", sdist, "--python", python, "--", "cargo", "fetch")
    env = {"WY_COMPILER_CACHE_DIR": str(Path("compiled").absolute())}
    costs = {}
    for case, python in (("first", "3.12"), ("a second Python", "3.13"), ("no change", "3.12")):
        costs[case] = cpu_seconds("build", sdist, "--python", python, env=env)
        (target,) = targets().values()
        hits = f"{target['cache_hits']}/{target['cache_hits'] + target['cache_misses']}"
        rows.append((case, f"{costs[case]:.1f} s", f"{costs[case] / costs['first']:.0%}", hits))
    print_table(("rpds-py", "CPU", "Of the first", "Cache hits"), rows)
    assert costs["a second Python"] <= 0.7 * costs["first"]
    assert costs["no change"] <= 0.15 * costs["first"]


def scipy_and_its_tests():
    """Unoptimised and without Pythran, which takes a fraction of the time."""
    options = ("optimization=0", "debug=false", "use-pythran=false")
    tests = " ".join(f"scipy.{name}" for name in SCIPY_SAMPLE)
    settings = {
        "WY_NATIVE_PACKAGES": "openblas",
        "WY_CONFIG_SETTINGS": " ".join(f"setup-args=-D{each}" for each in options),
        "WY_TEST_REQUIRES": "pytest hypothesis",
        "WY_TEST_COMMAND": f"cd \"$TMPDIR\" && pytest -q -m 'not slow' --pyargs {tests}",
    }
    seconds = cpu_seconds("build", download("scipy", {"scipy": SCIPY}), *PY, env=settings)
    print_table(("Project", "CPU", "Its own tests"), [("SciPy", f"{seconds:.0f} s", _passed("."))])
