"""Real builds with Fortran, clang, CUDA, Bazel and other build tools."""

import shutil
import zipfile

import pytest

from support.processes import ROOT
from support.projects import commit, demo, example, targets, wheels, write
from wheelyard.system.files import sha256_of

pytestmark = pytest.mark.system
PY = ("--python", "3.12")
BOTH = (*PY, "--arch", "x86_64,aarch64")


def squares(folder="squares", files=None):
    ignored = shutil.ignore_patterns("build_output")
    shutil.copytree(ROOT / "examples/squares", folder, ignore=ignored)
    commit(folder, files)
    return folder


def members(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_fortran_with_openblas_and_openmp(cli):
    """The project's own check solves a system and counts its threads."""
    cli("build", shutil.copytree(ROOT / "tests/data/fortran", "solver"), *BOTH)
    assert len(wheels()) == 2
    for names in (" ".join(members(wheel)) for wheel in wheels()):
        assert all(f".libs/lib{name}" in names for name in ("gfortran", "gomp", "openblas"))


def test_clang_builds_cxx_that_throws(cli):
    project = example()
    cli("build", project, *BOTH, "--set=WY_COMPILER=clang")
    for wheel in wheels():
        assert all(b"clang version" in v for k, v in members(wheel).items() if k.endswith(".so"))
    assert all(target["steps"][-1]["name"] == "test" for target in targets().values())


def test_a_build_tool_is_on_the_path(cli):
    made = 'echo "#define ANSWER eval(6 * 7)" | sed "s/^#/%/" | m4 | tr % "#" >include/answer.h'
    lines = f"""WY_BUILD_TOOLS=(m4)
        WY_BEFORE_BUILD='[[ $(type -P m4) == "${{CC%/*}}"/m4 ]] && {made}'
        WY_CHECK_IMPORTS=("import demo; assert demo.answer() == 42")"""
    cli("build", demo({"envs/default": lines, "include/answer.h": ""}), *PY)
    assert "build-tools" in targets()["cp312-x86_64"]["toolchain"]


def test_bazel_runs_its_own_tool_in_a_cross_build_and_reports_its_tests(cli):
    build = (ROOT / "examples/squares/BUILD").read_text()
    files = {
        "BUILD": f'{build}cc_test(name = "broken", srcs = ["broken.c"])\n',
        "broken.c": "int main(void) { return nothing; }\n",
        "envs/both": "WY_TEST_COMMAND+=' && bazel test -c opt //:table_test //:broken'\n",
    }
    cli("build", squares(files=files), *PY, "--arch=aarch64", "-e", "both", status=1)
    shown = cli("report", "build_output", status=1).stdout
    assert shown.startswith("1 failed") and "4 passed" in shown
    assert "//:broken" in shown and "'nothing' undeclared" in shown


def test_bazels_cuda_variant_is_warm_in_a_new_checkout(cli):
    for folder in ("first", "second"):
        built = cli("build", squares(folder), *PY, "-e", "cuda", "-o", f"{folder}-out")
        assert "3 passed" in built.all
    (target,) = targets("second-out").values()
    assert target["cache_hits"] >= 3 and not target["cache_misses"]
    first, second = (members(wheels(f"{each}-out")[0]) for each in ("first", "second"))
    assert first == second


def test_nvccs_cache_sees_code_that_only_the_gpu_has_and_the_driver_stays_out(cli):
    project = write("kernel", {
        "pyproject.toml": "[build-system]\nrequires = ['scikit-build-core']\n"
        "build-backend = 'scikit_build_core.build'\n[project]\nname = 'demo'\nversion = '1'\n",
        "CMakeLists.txt": """cmake_minimum_required(VERSION 3.24)
            set(CMAKE_CUDA_ARCHITECTURES 80)
            project(demo LANGUAGES CUDA CXX)
            find_package(CUDAToolkit REQUIRED)
            add_library(kernel SHARED kernel.cu)
            target_link_libraries(kernel CUDA::cuda_driver)
            install(TARGETS kernel DESTINATION demo)""",
        "demo/__init__.py": "import ctypes\nctypes.CDLL(__path__[0] + '/libkernel.so')\n",
    })  # fmt: skip
    hashes = []
    for number in (1, 2):
        source = (
            "#include <cuda.h>\nint start() { return cuInit(0); }\n__global__ void k(int *n) {\n"
        )
        write(project, {"kernel.cu": f"{source}#ifdef __CUDA_ARCH__\n*n = {number};\n#endif\n}}\n"})
        cli("build", project, *PY)
        assert not any("libcuda" in name for name in members(wheels()[0]))
        hashes.append(sha256_of(wheels()[0]))
    assert hashes[0] != hashes[1]
