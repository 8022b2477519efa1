"""Native libraries, with real compilers and packages: hints, the probe, and the lock file."""

import hashlib
import io
import json
import tarfile

import pytest

from support.processes import wheelyard
from support.projects import MODULE, PYPROJECT, answers, demo, setup_py, targets, wheels, write
from support.tools import compiler_prefix, prefix_of
from support.wheels import contents

PY = ("--python", "3.12")
PROBE = ("init", "--probe", "--ci", "github")
USES_YAML = "#include <yaml.h>\n#define ANSWER (yaml_get_version_string()[1] == '.')\n"
ADDS_YAML = "WY_NATIVE_PACKAGES+=(yaml)"


def yaml_project(files=None):
    script = setup_py("libraries=['yaml']")
    return demo({"include/answer.h": USES_YAML, "setup.py": script, **(files or {})})


def code_of(env):
    return [line for line in env.read_text().splitlines() if line and not line.startswith("#")]


def bundled(wheel):
    return sorted(name.split("/")[1].split("-")[0] for name in contents(wheel) if ".libs/" in name)


@pytest.fixture
def channel(tmp_path, monkeypatch):
    """`publish(name, version, files)` adds to the only channel, so no real one sees these names."""
    for role in ("tools", "python", "system"):
        prefix_of(role, python="3.12")
    for floor in ("2_17", "2_28"):
        compiler_prefix(manylinux=floor)
    folder, listed = tmp_path / "channel", {}
    monkeypatch.setenv("WY_CONDA_CHANNEL", folder.as_uri())

    def publish(name="nothing", version="1", files=None, depends=()):
        index = {"name": name, "version": version, "build": "0", "build_number": 0}
        index |= {"depends": depends, "subdir": "linux-64"}
        paths = [{"_path": path, "path_type": "hardlink"} for path in files or {}]
        info = {"index": index, "paths": {"paths": paths, "paths_version": 1}}
        members = {f"info/{key}.json": json.dumps(value) for key, value in info.items()}
        with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:bz2") as archive:
            for path, text in (members | (files or {})).items():
                (member := tarfile.TarInfo(path)).size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))
        file, content = f"{name}-{version}-0.tar.bz2", data.getvalue()
        listed[file] = index | {"sha256": hashlib.sha256(content).hexdigest(), "size": len(content)}
        repodata = {"linux-64/repodata.json": json.dumps({"packages": listed})}
        write(folder, {f"linux-64/{file}": content, "noarch/repodata.json": "{}", **repodata})

    publish()
    return publish


@pytest.mark.slow
def test_build_says_the_line_and_the_probe_adds_it():
    project = yaml_project({"envs/default": "WY_TEST_COMMAND=false"})
    failed = wheelyard("build", project, *PY, status=1)
    assert f"\n{ADDS_YAML}\n" in failed.stderr
    assert (project / "envs/default").read_text() == "WY_TEST_COMMAND=false"

    assert ADDS_YAML in wheelyard(*PROBE, project, *PY, *answers(1)).stdout
    assert (project / "envs/default").read_text() == (
        f"WY_TEST_COMMAND=false\n\n# The header yaml.h is in the package yaml.\n{ADDS_YAML}\n"
    )
    assert bundled(wheels()[0]) == ["libyaml"]


@pytest.mark.system
def test_an_optional_module_that_was_left_out_is_pointed_out_and_then_built():
    optional = "Extension('demo._yaml', ['src/yaml.c'], libraries=['yaml'], optional=True)"
    source = MODULE.replace('#include "answer.h"', USES_YAML).replace("_core", "_yaml")
    script = setup_py().replace("[core]", f"[core, {optional}]")
    project = demo({"setup.py": script, "src/yaml.c": source})
    warned = wheelyard("build", project, *PY).stderr
    assert "_yaml was left out" in warned and f"\n{ADDS_YAML}\n" in warned
    assert targets()["cp312-x86_64"]["remedies"][0]["value"] == "yaml"
    assert "left out" not in wheelyard("build", project, *PY, "--set=WY_LEFT_OUT=demo._yaml").stderr
    wheelyard(*PROBE, project, *PY, "--set=WY_CHECK_IMPORTS=demo._yaml")


@pytest.mark.system
def test_the_probe_finds_a_switch_and_keeps_only_the_one_that_works():
    before = "import os\nos.getenv('DEMO_USE_MYPYC')\non = os.getenv('DEMO_BUILD_EXT')"
    project = demo({"setup.py": setup_py(before=before).replace("[core]", "[core] if on else []")})
    done = wheelyard(*PROBE, project, *PY, *answers(42))
    assert code_of(project / "envs/default") == ["export DEMO_BUILD_EXT=1"]
    assert "export DEMO_USE_MYPYC=1 was taken out again" in done.stderr


@pytest.mark.system
def test_the_probe_raises_the_floor_and_finds_a_package_that_the_map_lacks(channel):
    channel("libgizmo", files={"share/gizmo.txt": "a namesake, and no more"})
    channel("gizmo", files={"include/gizmo/api.h": "#define ANSWER 7\n"})
    project = demo({"include/answer.h": "#include <sys/random.h>\n#include <gizmo/api.h>\n"})
    wheelyard(*PROBE, project, *PY, *answers(7))
    assert code_of(project / "envs/default") == ["WY_MANYLINUX=2_28", "WY_NATIVE_PACKAGES+=(gizmo)"]


@pytest.mark.system
def test_the_probe_says_what_stops_it_and_leaves_no_line_behind(channel):
    project = yaml_project()
    said = wheelyard(*PROBE, project, *PY, status=1).stderr
    assert f"{ADDS_YAML} was not added: cannot solve yaml" in said and "fatal error: yaml.h" in said
    assert code_of(project / "envs/default") == []


@pytest.mark.system
def test_a_package_for_a_newer_floor_says_so(channel):
    channel("gizmo", depends=["__glibc >=2.28,<3.0.a0"])
    said = wheelyard("build", demo(), *PY, "--set=WY_NATIVE_PACKAGES=gizmo", status=2).stderr
    assert "\nWY_MANYLINUX=2_28\n" in said


@pytest.mark.system
def test_external_is_built_with_and_a_lock_file_holds_it_still(channel):
    channel("gizmo", "1", {"include/gizmo.h": "#define ANSWER 1\n"})
    external = '[external]\nhost-requires = ["dep:generic/gizmo"]\n'
    files = {"pyproject.toml": PYPROJECT + external, "include/answer.h": "#include <gizmo.h>\n"}
    project = demo(files)
    assert "added" in wheelyard("lock", project).stdout
    channel("gizmo", "2", {"include/gizmo.h": "#define ANSWER 2\n"})
    assert "up to date" in wheelyard("lock", project).stdout
    wheelyard("build", project, *PY, *answers(1))
    assert "://" not in (project / "wheelyard.lock").read_text()

    stale = wheelyard("build", project, *PY, "--set=WY_NATIVE_PACKAGES=nothing", status=2)
    assert "Run `wheelyard lock`" in stale.stderr
    assert "gizmo 1 -> 2" in wheelyard("lock", "--upgrade", project).stdout
    wheelyard("build", project, *PY, *answers(2))


@pytest.mark.system
def test_a_package_s_config_program_answers_with_the_work_folder():
    asks = 'test -f "$WY_NATIVE_PREFIX/include/libpq-fe.h" && '
    asks += 'test -f "$(pg_config --includedir)/libpq-fe.h" && pg_config --includedir'
    options = ("-C", demo(), *PY, "--set=WY_NATIVE_PACKAGES=libpq")
    said = wheelyard("exec", *options, "--", "bash", "-c", asks).stdout
    assert said.strip().endswith("/cp312-x86_64/native/include")


@pytest.mark.system
def test_a_config_program_that_is_compiled_for_another_cpu_runs():
    program = "#include <stdio.h>\nint main(int n, char **words) { puts(words[1]); return 3; }"
    env = "WY_BEFORE_BUILD='mkdir $WY_PREFIX/bin && $CC ask.c -o $WY_PREFIX/bin/gizmo-config'"
    options = ("-C", demo({"ask.c": program, "envs/default": env}), *PY, "--arch", "aarch64")
    assert (
        wheelyard("exec", *options, "--", "gizmo-config", "--libs", status=3).stdout == "--libs\n"
    )


@pytest.mark.slow
def test_shell_test_has_the_wheel_that_failed_and_never_a_stale_one():
    project = demo({"envs/default": "WY_TEST_COMMAND=false"})
    wheelyard("build", project, *PY, status=1)
    asks = "python -c 'import demo; print(demo.answer(), demo.__file__)'"
    opened = wheelyard("shell", "--test", project, *PY, input=asks)
    assert opened.stdout.startswith("42 ") and "/test-venv/" in opened.stdout
    assert "so one is built" not in opened.stderr and "the tests are: false" in opened.stderr

    write(project, {"include/answer.h": "#define ANSWER 43\n"})
    again = wheelyard("exec", "--test", "-C", project, *PY, "--", "bash", "-c", asks)
    assert again.stdout.startswith("43 ")
    assert targets()["cp312-x86_64"]["status"] == "failed"


EVERY_SYSTEMS = """
#include <GL/gl.h>
#include <X11/SM/SMlib.h>
#include <X11/Xlib.h>
#include <X11/extensions/Xrender.h>
#include <X11/extensions/XShm.h>
#include <expat.h>
#include <glib-object.h>
#include <zlib.h>
void *used[] = {
  glClear, SmcOpenConnection, IceOpenConnection, XOpenDisplay, XRenderComposite, XShmAttach,
  XML_Parse, g_object_new, g_free, deflate,
};
int main(void) { return 0; }
"""


@pytest.mark.parametrize(
    "arch",
    [
        pytest.param("x86_64", marks=pytest.mark.slow),
        pytest.param("aarch64", marks=pytest.mark.system),
    ],
)
def test_what_the_policy_allows_is_there_for_the_compiler_pkg_config_and_cmake(arch):
    script = """
      flags=$(pkg-config --cflags --libs gl sm ice xrender xext expat gobject-2.0 zlib)
      $CC -Wall -Werror all.c $flags
      cmake -S . -B found"""
    finds = "".join(f"find_package({name} REQUIRED)\n" for name in ("ZLIB", "EXPAT", "X11"))
    cmake = f"cmake_minimum_required(VERSION 3.20)\nproject(found C)\n{finds}"
    project = demo({"all.c": EVERY_SYSTEMS, "CMakeLists.txt": cmake})
    wheelyard("exec", "-C", project, *PY, "--arch", arch, "--", "bash", "-ec", script)


@pytest.mark.system
def test_zlib_is_the_system_s_until_the_wheel_needs_a_newer_one():
    header = '#include <zlib.h>\n#define ANSWER ({}(0, (const Bytef *)"a", 1) == 0xe8b7be43)\n'
    files = {"include/answer.h": header.format("crc32"), "setup.py": setup_py("libraries=['z']")}
    project = demo(files)
    wheelyard("build", project, *PY, "--arch", "x86_64,aarch64", *answers(1))
    assert [bundled(each) for each in wheels()] == [[], []]

    write(project, {"include/answer.h": header.format("crc32_z")})
    wheelyard(*PROBE, project, *PY, *answers(1))
    assert code_of(project / "envs/default") == ["WY_NATIVE_PACKAGES+=(zlib)"]
    assert bundled(wheels()[0]) == ["libz"]


@pytest.mark.system
def test_a_profile_that_the_build_has_trained_is_found_again():
    script = """t=$(mktemp -d)
      $CC -c a.c -o $t/a.o -fprofile-generate=$t/p && $CC $t/a.o -o $t/a -fprofile-generate && $t/a
      $CC -c a.c -o $t/a.o -fprofile-use=$t/p -Werror=missing-profile"""
    project = demo({"a.c": "int main(int n, char **words) { return n > 1; }"})
    wheelyard("exec", "-C", project, *PY, "--", "bash", "-ec", script)
