import os
import re
import shutil
import sys
from collections import Counter
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

# Before any import of Google's libraries, which read this once.
os.environ["NO_GCE_CHECK"] = "true"
for name in list(os.environ):
    ambient = re.match(
        r"WY_|GITHUB_|GH_|GITLAB_|CI_|TWINE_|GOOGLE_|ACTIONS_|PYPI_|SOURCE_DATE|AWS_|SIGSTORE_",
        name,
    )
    if ambient and name not in ("WY_CACHE_DIR", "WY_CONDA_CHANNEL"):
        del os.environ[name]
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ |= {
    # No test can reach a real bucket or index, or look for real credentials.
    "STORAGE_EMULATOR_HOST": "http://127.0.0.1:9",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "BOTO_CONFIG": os.devnull,
    "TWINE_REPOSITORY_URL": "http://127.0.0.1:9/",
    "PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring",
    "RUSTUP_DIST_SERVER": "http://127.0.0.1:9",
    "SE_OFFLINE": "true",
    "GIT_CONFIG_GLOBAL": os.devnull,
}

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
pytest.register_assert_rewrite("support")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The longest files start first, so that no worker is left with one at the end."""
    weights = Counter()
    for item in items:
        marks = {mark.name for mark in item.iter_markers()}
        weights[item.path] += 20 if "system" in marks else "slow" in marks
    items.sort(key=lambda item: -weights[item.path])


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WY_RETRY_PAUSE", "5ms")


@pytest.fixture
def cli(capfd):
    """Runs wheelyard in this process, which is quicker than starting one."""
    from wheelyard.cli.main import run
    from wheelyard.system import masking

    def call(*args, status=0):
        masking.known_secrets.cache_clear()
        capfd.readouterr()
        returned = run(list(map(str, args)))
        out, err = capfd.readouterr()
        assert status is None or returned == status, f"{out}\n{err}"
        return SimpleNamespace(stdout=out, stderr=err, all=out + err, returncode=returned)

    return call


@pytest.fixture(scope="session")
def basic_wheels(tmp_path_factory):
    from support.processes import run

    folder = tmp_path_factory.mktemp("setuptools")
    run(sys.executable, "-m", "pip", "download", "--no-deps", "--dest", folder, "setuptools", "pip")
    return folder


@pytest.fixture
def links(basic_wheels, tmp_path, monkeypatch):
    """The only source of packages, so that a made-up name never fetches a stranger's."""
    folder = shutil.copytree(basic_wheels, tmp_path / "links")
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    return folder


@pytest.fixture(scope="session")
def running_gcs():
    from support.services import fake_gcs

    with fake_gcs() as server:
        yield server


@pytest.fixture
def gcs(running_gcs, monkeypatch):
    running_gcs.reset()
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", running_gcs.url)
    return running_gcs


@pytest.fixture(scope="session")
def running_s3(tmp_path_factory):
    from support.s3 import minio

    with minio(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3(running_s3, monkeypatch):
    running_s3.reset()
    for name, value in running_s3.variables.items():
        monkeypatch.setenv(name, value)
    return running_s3


@pytest.fixture(scope="session")
def running_warehouse(tmp_path_factory):
    from support.services import fake_pypi
    from support.trusted import Warehouse

    with fake_pypi(tmp_path_factory.mktemp("warehouse"), Warehouse) as server:
        yield server


@pytest.fixture
def warehouse(running_warehouse, monkeypatch):
    """An index that is taken for PyPI's, and has trusted publishing."""
    from support.trusted import stand_in

    running_warehouse.reset()
    monkeypatch.setenv("WY_PYPI_ENABLE", "1")
    monkeypatch.setenv("WY_PYPI_UPLOAD_URL", url := f"{running_warehouse.url}/")
    running_warehouse.signer = stand_in(monkeypatch, url)
    return running_warehouse


@pytest.fixture(scope="session")
def running_pypi(tmp_path_factory):
    from support.services import fake_pypi

    with fake_pypi(tmp_path_factory.mktemp("index")) as server:
        yield server


@pytest.fixture
def pypi(running_pypi, monkeypatch):
    running_pypi.reset()
    monkeypatch.setenv("WY_PYPI_ENABLE", "1")
    monkeypatch.setenv("WY_PYPI_UPLOAD_URL", f"{running_pypi.url}/")
    monkeypatch.setenv("TWINE_PASSWORD", running_pypi.password)
    return running_pypi
