"""Which projects are expected to make one wheel for several Pythons."""

import pytest

from support.projects import write
from wheelyard.source.project import may_be_abi3

SCIKIT_BUILD = '[build-system]\nbuild-backend = "scikit_build_core.build"\n'


@pytest.mark.parametrize(
    ("pyproject", "options", "expected"),
    [
        (SCIKIT_BUILD, "", False),
        (f'{SCIKIT_BUILD}[tool.scikit-build]\nwheel.py-api = "cp312"', "", True),
        (SCIKIT_BUILD, "wheel.py-api=cp312", True),
        (SCIKIT_BUILD, "SKBUILD_WHEEL_PY_API", True),
        ("", "", True),
    ],
)
def test_cmakes_stable_abi_counts_only_where_the_backend_may_follow_it(
    pyproject, options, expected
):
    files = {"pyproject.toml": pyproject, "CMakeLists.txt": "nanobind_add_module(a STABLE_ABI)"}
    assert may_be_abi3(write("project", files), options) == expected
