"""Each backend, native libraries and custom commands, for both architectures."""

from pathlib import Path

import pytest

from support.processes import wheelyard
from support.projects import MODULE, PYPROJECT, answers, demo, setup_py, targets, wheels
from support.tools import default_settings
from support.wheels import contents

pytestmark = pytest.mark.slow
BOTH = ("--python", "3.12", "--arch", "x86_64,aarch64")


def backend(name, *requires):
    return PYPROJECT.replace('["setuptools"]', str(list(requires))).replace(
        "setuptools.build_meta", name
    )


def assert_made_for_each_machine():
    for wheel, arch, machine in zip(wheels(), ("aarch64", "x86_64"), (183, 62), strict=True):
        assert wheel.name.endswith(f"-manylinux2014_{arch}.manylinux_2_17_{arch}.whl")
        assert contents(wheel)[f"demo/_core.cpython-312-{arch}-linux-gnu.so"][18] == machine


def test_setuptools_with_cython_and_numpys_headers_and_library():
    script = """
import platform, numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
include = numpy.get_include()
flags = ["-O0"] + ["-msse3"] * (platform.machine() == "x86_64")
core = Extension("demo._core", ["src/fast.pyx"], include_dirs=[include], extra_compile_args=flags,
                 library_dirs=[include + "/../lib"], libraries=["npymath", "m"])
setup(packages=["demo"], ext_modules=cythonize([core]))
"""
    source = (
        'cdef extern from "numpy/halffloat.h":\n    double npy_half_to_double(unsigned short)\n'
        "def answer(): return int(npy_half_to_double(0x5140))\n"
    )
    project = demo(
        {
            "pyproject.toml": backend("setuptools.build_meta", "setuptools", "cython", "numpy"),
            "setup.py": script,
            "src/fast.pyx": source,
        }
    )
    wheelyard("build", project, *BOTH, *answers(42), "--set", "WY_CROSS_PYTHON=native")
    assert_made_for_each_machine()


def test_meson_with_pybind11_a_run_check_and_a_cache_path_with_accents(monkeypatch):
    (cache := Path("côté cache").absolute()).mkdir()
    (cache / "downloads").symlink_to(default_settings().cache_dir / "downloads")
    monkeypatch.setenv("WY_CACHE_DIR", str(cache))
    meson = """
project('demo', 'cpp', default_options: ['cpp_std=c++17'])
py = import('python').find_installation(pure: false)
probe = '#include <cstdio>\\nint main() { std::puts("40"); }'
ran = meson.get_compiler('cpp').run(probe).stdout().strip()
py.extension_module('_core', 'src/bind.cpp', subdir: 'demo', install: true,
                    dependencies: dependency('pybind11'),
                    cpp_args: ['-O0', '-DRAN=' + ran, '-DMORE=' + get_option('more')])
py.install_sources('demo/__init__.py', subdir: 'demo')
"""
    source = (
        "#include <pybind11/pybind11.h>\n"
        'PYBIND11_MODULE(_core, m) { m.def("answer", [] { return RAN + MORE; }); }'
    )
    files = {
        "meson.build": meson,
        "meson.options": "option('more', type: 'string')",
        "src/bind.cpp": source,
        "setup.py": None,
    }
    project = demo({"pyproject.toml": backend("mesonpy", "meson-python", "pybind11"), **files})
    wheelyard(
        "build",
        project,
        *BOTH,
        *answers(42),
        "--set",
        "WY_CROSS_PYTHON=native",
        "--set",
        "WY_CONFIG_SETTINGS=setup-args=-Dmore=2",
    )
    assert_made_for_each_machine()


CMAKE = """
cmake_minimum_required(VERSION 3.21)
project(demo C)
find_package(Python REQUIRED COMPONENTS Development.Module)
find_path(HOST_HEADER openssl/ssl.h)
find_library(HOST_LIBRARY NAMES ssl zstd curl)
if(HOST_HEADER OR HOST_LIBRARY)
  message(FATAL_ERROR "leaked ${HOST_HEADER} ${HOST_LIBRARY}")
endif()
find_library(YAML yaml REQUIRED)
python_add_library(_core MODULE src/core.c WITH_SOABI)
target_include_directories(_core PRIVATE include)
target_link_libraries(_core PRIVATE ${YAML})
install(TARGETS _core DESTINATION demo)
"""
IMPORTS_ITSELF = """find_package(Python REQUIRED COMPONENTS Interpreter)
add_custom_command(TARGET _core POST_BUILD
  COMMAND Python::Interpreter -c "import _core" VERBATIM)"""


@pytest.mark.parametrize("more", ["", IMPORTS_ITSELF], ids=["plain", "imports what it built"])
def test_scikit_build_with_a_native_package(more):
    header = "#include <yaml.h>\n#define ANSWER (yaml_get_version_string()[0] - '0' + 42)\n"
    files = {
        "CMakeLists.txt": CMAKE + more,
        "include/answer.h": header,
        "setup.py": None,
        "envs/default": "WY_NATIVE_PACKAGES=yaml",
    }
    project = demo(
        {"pyproject.toml": backend("scikit_build_core.build", "scikit-build-core"), **files}
    )
    done = wheelyard("build", project, *BOTH, *answers(42))
    assert ("trying the emulated one" in done.stderr) == bool(more)
    assert_made_for_each_machine()
    assert all(
        any(name.startswith("demo.libs/libyaml") for name in contents(wheel)) for wheel in wheels()
    )
    assert all(target["findings"] == [] for target in targets().values())


def test_openmp_is_bundled_and_an_excluded_library_is_not():
    env = """WY_BEFORE_BUILD='echo "int driver(void) { return 1; }" |
  $CC -shared -fPIC -xc - -o $WY_PREFIX/lib/libdriver.so'
WY_EXCLUDE_LIBRARIES='libdriver.so*'"""
    script = setup_py(
        "extra_compile_args=['-fopenmp'], extra_link_args=['-fopenmp', '-Wl,-rpath,/opt/lib']"
    ).replace(
        "ext_modules=[core]",
        "ext_modules=[core, Extension('demo.gpu', ['src/gpu.c'], libraries=['driver'])]",
    )
    gpu = MODULE.replace(
        '#include "answer.h"', "int driver(void);\n#define ANSWER driver()"
    ).replace("_core", "gpu")
    header = "#include <omp.h>\n#define ANSWER (omp_get_max_threads() ? 42 : 0)\n"
    wheelyard(
        "build",
        demo(
            {"envs/default": env, "setup.py": script, "src/gpu.c": gpu, "include/answer.h": header}
        ),
        *BOTH,
        *answers(42),
    )
    for wheel in wheels():
        assert [name.partition("-")[0] for name in contents(wheel) if ".libs/" in name] == [
            "demo.libs/libgomp"
        ]
    assert all(target["findings"] == [] for target in targets().values())


CHILDREN = """
import os, platform, subprocess, sys
def out(*argv, **options): return subprocess.check_output(argv, text=True, **options).strip()
tool = os.path.join(os.path.dirname(__import__("demo").__file__), "tool")
assert platform.machine() == "aarch64" and os.confstr("CS_GNU_LIBC_VERSION") == "glibc 2.28"
assert out("/bin/echo", "host") == "host" and os.system("true") == 0
assert out(sys.executable, "-c", "import demo; print(demo.answer())", env={}) == "42"
assert out("sh", "-c", "python -c 'import platform; print(platform.machine())'") == "aarch64"
assert out(tool) == out("tool", env={"PATH": os.path.dirname(tool) + ":/usr/bin:/bin"}) == "guest"
assert os.waitpid(os.posix_spawn(tool, [tool], os.environ), 0)[1] == 0
"""


def test_emulated_tests_start_children_of_either_architecture():
    env = """WY_BEFORE_BUILD='echo "int puts(const char *); int main(void) { puts(\\"guest\\"); }" |
  $CC -xc - -o demo/tool'
WY_TEST_COMMAND='python children.py'"""
    project = demo(
        {
            "envs/default": env,
            "children.py": CHILDREN,
            "setup.py": setup_py(options="package_data={'demo': ['tool']}"),
        }
    )
    done = wheelyard("build", project, "--python", "3.12", "--arch", "aarch64")
    assert targets()["cp312-aarch64"]["steps"][-1]["name"] == "test", done.all


MAKEFILE = """
INFO = tree/demo-1.3.0.dist-info
TAG = cp312-cp312-linux_$(WY_ARCH)
CORE = tree/demo/_core$(WY_EXT_SUFFIX)
wheel:
\tmkdir -p $(INFO) && cp -r demo tree/
\t$(CC) -shared -fPIC -I"$(WY_PYTHON_INCLUDE)" -Iinclude src/core.c -o $(CORE)
\tprintf 'Metadata-Version: 2.1\\nName: demo\\nVersion: 1.3.0\\n' > $(INFO)/METADATA
\tprintf 'Wheel-Version: 1.0\\nRoot-Is-Purelib: false\\nTag: $(TAG)\\n' > $(INFO)/WHEEL
\tpython -m wheel pack tree -d "$(WY_WHEEL_DIR)"
\ttar czf libdemo.tar.gz include
"""


def test_a_build_command_and_its_other_artifacts():
    env = "WY_BUILD_COMMAND=make\nWY_BUILD_REQUIRES=wheel\nWY_ARTIFACTS='*.tar.gz'"
    files = {
        "Makefile": MAKEFILE,
        "envs/default": env,
        "setup.py": None,
        "pyproject.toml": PYPROJECT[PYPROJECT.index("[project]") :],
    }
    wheelyard("run", "nightly", demo(files), *BOTH, *answers(42))
    assert_made_for_each_machine()
    stored = sorted(
        path.name for path in Path("build_output/store/final/demo/latest-nightly").glob("lib*")
    )
    assert stored == [
        "libdemo-manylinux_2_17_aarch64.tar.gz",
        "libdemo-manylinux_2_17_x86_64.tar.gz",
    ]


def test_everything_in_a_cross_build_sees_the_target_and_tools_get_their_own_compiler(links):
    """The requirement is an sdist with a module, which the build's Python must import."""
    tool = demo(
        {
            "pyproject.toml": PYPROJECT.replace("demo", "tool"),
            "setup.py": setup_py().replace("demo", "tool"),
            "tool/__init__.py": "from tool._core import answer",
        },
        "tool",
    )
    checks = """
import os, subprocess, sys, tool
# Scripts that react to it patch setuptools, and break on its newer releases.
assert "SETUPTOOLS_EXT_SUFFIX" not in os.environ
def out(*argv): return subprocess.check_output(argv, text=True).split()
seen = "import os, platform, sysconfig as s\\n"
seen += "print(platform.machine(), os.uname()[4], s.get_config_var('EXT_SUFFIX'))"
suffix = ".cpython-312-aarch64-linux-gnu.so"
assert out(sys._base_executable, "-I", "-c", seen) == ["aarch64", "aarch64", suffix]
assert out("sh", "-c", "uname -sm; arch") == ["Linux", "aarch64", "aarch64"] and tool.answer() == 42
out("sh", "-c", "echo 'int main(void) { return 0; }' | $CC_FOR_BUILD -xc - && ./a.out")
subprocess.run("$CC -flto -fPIC -c lto.c && $AR rcs liblto.a lto.o", shell=True, check=True)
"""
    files = {
        "setup.py": setup_py("extra_objects=['liblto.a'], extra_link_args=['-flto']", checks),
        "lto.c": "int optimised(void) { return 7; }",
        "include/answer.h": "int optimised(void);\n#define ANSWER optimised()",
        "envs/default": f"WY_BUILD_REQUIRES={tool}",
    }
    wheelyard("build", demo(files), "--python", "3.12", "--arch", "aarch64", *answers(7))


@pytest.mark.parametrize(
    "script",
    [
        "raise SystemExit('no such option')",
        "import subprocess as s; s.check_call('echo fatal: no such option; false', shell=True)",
    ],
)
def test_a_failure_of_its_own_is_not_tried_again_under_emulation(script):
    project = demo({"setup.py": script})
    said = wheelyard("build", project, "--python", "3.12", "--arch", "aarch64", status=1).stderr
    assert "no such option" in said and "emulated" not in said


def test_the_probe_lets_make_and_shells_run_what_a_cross_build_has_compiled():
    rules = "check: tool\n\t./tool >/dev/null 2>&1\n\t@echo '#!/bin/sh' >run; echo ./tool >>run\n"
    rules += "\t./tool\n\tsh run >include/answer.h\n"
    run_make = "import subprocess; subprocess.run(['make', 'check'], check=True)"
    files = {
        "Makefile": rules,
        "tool.c": '#include <stdio.h>\nint main(void) { printf("#define ANSWER %d", (char)-1); }',
        "setup.py": setup_py("", run_make),
    }
    project, target = demo(files), ("--python", "3.12", "--arch", "aarch64")
    done = wheelyard("init", "--probe", project, "--ci", "github", *target)
    assert "added to envs/default: WY_CROSS_PYTHON=emulated" in done.all
    # `char` has no sign there.
    wheelyard("build", project, *target, *answers(255))


def test_a_cross_build_can_load_a_native_package_by_its_bare_name():
    asks = "import ctypes; assert ctypes.CDLL('libyaml.so').yaml_get_version_string"
    project = demo({"setup.py": setup_py("", asks), "envs/default": "WY_NATIVE_PACKAGES=yaml"})
    said = wheelyard("build", project, "--python", "3.12", "--arch", "aarch64").stderr
    assert "the build loads libyaml.so" in said
