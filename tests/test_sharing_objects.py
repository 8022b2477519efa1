"""A file that needs nothing of Python's is compiled, and preprocessed, once for all Pythons."""

from pathlib import Path

import pytest

from support.processes import wheelyard
from support.projects import demo, setup_py, write
from wheelyard.builders.inside.setuptools_patches import unclaimed_first

COMPILE = '$CC -I"$WY_PYTHON_INCLUDE" -c one.c'
LOOKUPS = "grep -E '^(direct|preprocessed)_cache_hit|^cache_miss' $CCACHE_STATSLOG"


@pytest.fixture
def shell(monkeypatch, tmp_path):
    monkeypatch.setenv("WY_COMPILER_CACHE_DIR", str(tmp_path / "compiled"))

    def shell(python, script, *options, **more):
        argv = ("-C", "project", "--python", python, *options, "--", "bash", "-ec", script)
        return wheelyard("exec", *argv, **more)

    return shell


@pytest.mark.slow
def test_every_other_python_finds_the_object_directly(shell):
    demo({"one.c": "#include <stdio.h>\nint one;"})
    pythons = ("3.12", "3.10", "3.11", "3.13", "3.14", "3.14t", "3.15")
    found = [shell(python, f"{COMPILE}; {LOOKUPS}").stdout.strip() for python in pythons]
    assert found == ["cache_miss", *["direct_cache_hit"] * 6]


@pytest.mark.slow
def test_so_does_a_build_by_setuptools(shell):
    script = setup_py().replace("'src/core.c'", "'src/core.c', 'one.c'")
    wheelyard("build", demo({"one.c": "int one;", "setup.py": script}), "--python", "3.12,3.13")
    counts = dict(map(str.split, shell("3.12", "ccache --print-stats").stdout.splitlines()))
    assert (counts["direct_cache_hit"], counts["cache_miss"]) == ("1", "3")


# refcount.h came with 3.14.
ASKS = "#if __has_include(<{}>)\nint newer;\n#else\nint older;\n#endif"


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang", marks=pytest.mark.system)])
@pytest.mark.parametrize(
    ("source", "flags"),
    [
        (ASKS.format("refcount.h"), '-I"$WY_PYTHON_INCLUDE"'),
        (ASKS.format("refcount.h"), '-isystem "$WY_PYTHON_INCLUDE"'),
        (ASKS.format("refcount.h"), '-I"$WY_PYTHON_INCLUDE/"'),
        (ASKS.format("cpython/pylock.h"), '-I"$WY_PYTHON_INCLUDE"'),
        (ASKS.format("python3.15/Python.h"), '-I"${WY_PYTHON_INCLUDE%/*}"'),
        (ASKS.format("python3.15/Python.h"), '-I"$WY_PYTHON_INCLUDE" -I"${WY_PYTHON_INCLUDE%/*}"'),
        (ASKS.replace("<{}>", "NAME"), "-I\"$WY_PYTHON_INCLUDE\" '-DNAME=<refcount.h>'"),
    ],
)
def test_a_file_that_only_looks_for_a_header_is_not_shared(shell, compiler, source, flags):
    demo({"one.c": source, "envs/default": f"WY_COMPILER={compiler}"})
    script = f"$CC {flags} -c one.c; nm -j one.o"
    assert [shell(python, script).stdout.strip() for python in ("3.12", "3.15")] == [
        "older",
        "newer",
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "name"), [("own/linked", "refcount.h"), ("own", "linked/refcount.h")]
)
def test_nor_is_one_that_looks_through_a_link(shell, folder, name):
    demo({"one.c": ASKS.format(name)})
    script = (
        f'mkdir own; ln -s "$WY_PYTHON_INCLUDE" own/linked; $CC -I{folder} -c one.c; nm -j one.o'
    )
    assert [shell(python, script).stdout for python in ("3.12", "3.15")] == ["older\n", "newer\n"]


@pytest.mark.system
def test_a_recorded_command_line_is_the_real_one(shell):
    demo({"one.c": "int one;", "envs/default": "WY_COMPILER=clang"})
    for python in ("3.12", "3.13"):
        recorded = shell(python, f"{COMPILE} -frecord-command-line; strings one.o").stdout
        assert f"include/python{python}" in recorded


@pytest.mark.slow
@pytest.mark.parametrize(
    "header", ["all.h", "-x c-header all.h", "-xc-header -include all.h empty.c"]
)
def test_a_precompiled_header_is_used_after_other_files_have_appeared(shell, header):
    demo({"all.h": "#include <Python.h>", "empty.c": "", "one.c": "int one = PY_MINOR_VERSION;"})
    script = f"""$CC -I"$WY_PYTHON_INCLUDE" -c {header} -o all.h.gch; touch new.h
    {COMPILE} -include all.h -H -Werror=invalid-pch"""
    assert "! ./all.h.gch" in shell("3.12", script).stderr


@pytest.mark.slow
def test_a_header_of_a_newer_python_still_hides_the_projects(shell):
    demo({"one.c": "#include <refcount.h>\nint older = OURS;", "own/refcount.h": "#define OURS 1"})
    assert shell("3.12", f"{COMPILE} -Iown; nm -j one.o").stdout.strip() == "older"
    assert "python3.15/refcount.h" in shell("3.15", f"{COMPILE} -Iown", status=1).stderr


@pytest.mark.slow
def test_the_attempt_leaves_no_trace(shell):
    sources = {
        "one.c": '#include <stdio.h>\n#warning "mind"\nint one;',
        "late.c": '#warning "mind"\n#include "hidden.h"\nint late = PY_MINOR_VERSION;',
        "hidden.h": "#include <Python.h>",
        "bad.c": "mind",
        "src/none.c": "",
    }
    demo(sources)
    script = """for name in one late bad; do
      $CC -I"$WY_PYTHON_INCLUDE" -MD -c $name.c || echo failed $name
    done
    $CC -I"$WY_PYTHON_INCLUDE" --verbose -c src/none.c -o /dev/null
    ! grep no-python ./*.[do] && md5sum ./*.[do]"""
    first, again = (shell("3.12", script, "--set=WY_DEBUG_SYMBOLS=1") for _ in range(2))
    assert first.stdout.count("failed") == 1 and "no-python" not in first.stderr
    assert (first.stderr.count("warning: #warning"), first.stderr.count("error:")) == (2, 1)
    assert [each.name for each in Path("compiled/needs-python").iterdir()] == ["late.c"]
    assert again.stdout == first.stdout
    # With the hint, the real folder is used at once.
    write("compiled/needs-python", {"one.c": ""})
    afresh = shell("3.12", f"export CCACHE_RECACHE=1; {script}", "--set=WY_DEBUG_SYMBOLS=1")
    assert afresh.stdout == first.stdout


def test_a_short_file_that_includes_much_is_compiled_first():
    texts = {"short.c": '#include "body.h"\n' * 3 + '#include "absent.h"', "body.h": "x" * 100}
    write("src", texts | {"long.c": "x" * 300})
    order = unclaimed_first(["src/gone.c", "src/long.c", Path("src/short.c")], "claim")
    assert list(map(str, order)) == ["src/short.c", "src/long.c", "src/gone.c"]
