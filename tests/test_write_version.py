"""A version is written where it is the project's, and nowhere else."""

import json
import re
import runpy
import sys
import zipfile
from pathlib import Path

import pytest

from support.processes import run
from support.projects import commit, git, tree, write
from wheelyard.errors import UsageError
from wheelyard.source.project import build_system
from wheelyard.source.write_version import set_version

NEW = "1.3.1.dev5+cpu"
NAMED = '[project]\nname = "demo-kit"\ndynamic = ["version"]\n'


def give(folder, files=(), source="1.3.0"):
    return set_version(folder, NEW, source_version=source, files=files, within=folder)


def check(marked, listed=()):
    """In each file, «old|new» marks what must change. All else must stay."""

    def side(number):
        texts = {name: text.replace("|NEW»", f"|{NEW}»") for name, text in marked.items()}
        return {n: re.sub(r"«(.*?)\|(.*?)»", rf"\{number}", text) for n, text in texts.items()}

    folder = write("p", side(1))
    variables = give(folder, listed)
    assert {name: data.decode() for name, data in tree(folder).items()} == side(2)
    return variables


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff"é"; __version__ = "«1.3.0|NEW»"\r\nFILE_FORMAT_VERSION = "1.3.0"\r\n',
        "version = __version__ = '«1.3|NEW»'\n"
        "min_version = '1.3.0'\nDEMO_VERSION: str = 'v«1.3.0|NEW»'",
        "try:\n from x import y\nexcept ImportError:\n __version__ = '«1.3.0.dev0|NEW»'",
        "_V = '«1.3.0|NEW»'\n__version__ = _V\ndef f(version='1.3.0'):\n version = '1.3.0'",
        '__version_info__ = (1, 3, «0|1»)\nAPI_VERSION = (1, 3, 0)\n__version__ = "«1.3.0|NEW»"',
        'VERSION = (1, 3«|, 1»)\n__version__ = «".".join(map(str, VERSION))|"1.3.1.dev5+cpu"»',
        "MAJOR, MINOR, MICRO = 1, 3, «0|1»\ndef f(): return MICRO\n"
        '__version__ = «f()|"1.3.1.dev5+cpu"»',
        "version_tuple = (1, 3, «0, 'dev4', 'gabc'|1, \"dev5\", \"cpu\"»)",
        "version_info = Info(major=1, minor=3, micro=«0|1», level='final')",
        "__version__ = '0.9'\nPROTOCOL_VERSION = '1.3.0'\nZLIB_VERSION = '1.3.0'",
        "cimport x\n__version__ = '«1.3.0|NEW»'\nABI_VERSION = '1.3.0'",
    ],
)
def test_the_packages_own_version_needs_no_setting(text):
    check({"pyproject.toml": NAMED, "src/demo/__init__.py": text})


def test_other_code_with_the_same_version_is_left():
    same = '__version__ = "1.3.0"'
    others = ["demo/_vendor/six/__init__.py", "demo/six.py", "third_party/x/x/__init__.py"]
    others += ["helper/helper/__init__.py", "helper/setup.py", "tests/x/__init__.py"]
    variables = check(
        {
            "pyproject.toml": '[project]\nname = "Demo.kit"\nversion = "«1.3.0|NEW»" # ours\n',
            "demo/__init__.py": "from demo.facts import __version__",
            "demo/facts.py": '__version__ = "«1.3.0|NEW»"',
            "demo_kit.py": '__version__ = "«1.3.0|NEW»"',
            **dict.fromkeys(others, same),
        }
    )
    assert variables == {
        "WY_WHEEL_VERSION": NEW,
        "SETUPTOOLS_SCM_PRETEND_VERSION_FOR_DEMO_KIT": NEW,
    }


@pytest.mark.parametrize(
    "files",
    [
        {"setup.py": "V = '1.3.0'\nfetch(version=V)\nsetup(version=«V|\"1.3.1.dev5+cpu\"»)"},
        {"setup.cfg": "[a]\nversion = 1.3.0\n[metadata]\r\nname = x\r\nversion = «1.3.0|NEW»\r\n"},
        {"setup.cfg": "[metadata]\nversion = file: V", "V": "«1.3.0|NEW»\n"},
        {
            "setup.cfg": "[metadata]\nversion = attr: a.b.V_VERSION",
            "a/b.py": "V_VERSION='«1.3.0|NEW»'",
        },
        {"a/__init__.py": "__version__ = read('VERSION')", "a/VERSION": "«1.3.0|NEW»"},
        {"PKG-INFO": "Metadata-Version: 2.1\nName: demo\nVersion: «1.3.0|NEW»\n\nVersion: 1.3.0"},
        {
            "pyproject.toml": '[build-system]\nbuild-backend = "mesonpy"',
            "meson.build": "project('a', meson_version: '1.3.0',\n version: '«1.3.0|NEW»')\n"
            "dependency('z',\n version: '1.3.0')",
        },
        {
            "pyproject.toml": '[build-system]\nbuild-backend = "mesonpy"',
            "meson.build": "project('a', version: '1.3.0')\nlibrary('a', version: v)",
        },
    ],
)
def test_the_backend_is_told(files):
    check(files)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff«1.3.0|NEW»\r\n",
        "#define TF_MAJOR_VERSION 1\n#define TF_MINOR_VERSION 3\n#define TF_PATCH_VERSION «0|1»\n"
        '#define TF_VERSION_SUFFIX "«|.dev5+cpu»"\n#define TF_ABI_VERSION_PATCH 0',
        '#define ZLIB_VERSION "1.3.0"\n#define PY_DEMO_KIT_VERSION "«1.3.0|NEW»"',
        '// version = "1.3.0"\nconst char kVersion[] = "«1.3.0|NEW»";',
        'a = {version = "1.3.0"}\nversion = "«1.3.0|NEW»"\n[b]\nversion = "1.3.0"',
        '{"version": "«1.3.0|NEW»", "schemaVersion": "1.3.0"}',
    ],
)
def test_a_listed_file(text):
    check({"pyproject.toml": NAMED, "listed": text}, ["listed"])


@pytest.mark.parametrize(
    "text", ["nothing = 1", "FORMAT_VERSION = '1.3.0'", "A_VERSION = '1.3.0'\nB_VERSION = '1.3.0'"]
)
def test_a_listed_file_must_plainly_hold_the_version(text):
    with pytest.raises(UsageError, match=r"does not hold the version 1\.3\.0"):
        give(write("p", {"v.py": text}), ["v.py"])


def test_a_nightlys_sdist_takes_a_label():
    files = {"PKG-INFO": "Name: a\nVersion: «1.3.1.dev5|NEW»\n", "v": "«1.3.1.dev5|NEW»"}
    check(files, ["v"])


def test_nothing_is_written_through_a_link():
    outside, folder = write("outside", {"v": "1.3.0"}), write("p", {"setup.py": ""})
    (folder / "v").symlink_to(outside / "v")
    (folder / "d").symlink_to(outside)
    give(folder, ["v"])
    with pytest.raises(UsageError, match="outside the repository"):
        give(folder, ["d/v"])
    assert ((folder / "v").read_text(), (outside / "v").read_text()) == (NEW, "1.3.0")


def test_versioneer_is_given_its_short_file():
    head = commit("p", {"setup.cfg": "[versioneer]\nversionfile_source = a/_version.py"})
    give(Path("p").absolute())
    facts = runpy.run_path("p/a/_version.py")["get_versions"]()
    assert (facts["version"], facts["full-revisionid"]) == (NEW, head)


def test_a_tool_that_has_no_name_to_go_by_finds_a_clean_tag():
    commit("p", {"setup.py": "from setuptools_scm import get_version", "a": ""})
    for tag in ("py-v1.3.0", "other-9.0"):
        git("p", "tag", tag)
    git(folder := write("p", {"a": "staged"}), "add", "a")
    assert give(write(folder, {"a": "edited"})) == {"WY_WHEEL_VERSION": NEW}
    assert git(folder, "describe", "--dirty", "--tags") == f"py-v{NEW}"


@pytest.mark.parametrize(("pin", "is_tagged"), [(">=6,<8", True), (">=8,<11", False)])
def test_an_old_setuptools_scm_gets_a_tag_too(pin, is_tagged):
    more = f'[build-system]\nrequires = ["setuptools_scm{pin}"]\n[tool.setuptools_scm]'
    commit("p", {"pyproject.toml": NAMED + more})
    give(Path("p").absolute())
    assert git("p", "tag") == (f"v{NEW}" if is_tagged else "")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["bare setuptools-scm", "hatch-vcs", "pdm"])
def test_a_real_backend_gives_the_version_to_the_project_and_not_to_a_dependency(kind, backends):
    scm = '[build-system]\nbuild-backend = "setuptools.build_meta"\n[tool.setuptools_scm]\n'
    helper = {
        "helper/pyproject.toml": scm + 'fallback_version = "7.0"\n' + NAMED.replace("demo", "b")
    }
    commit("p", {"demo_kit/__init__.py": "", **BACKENDS[kind], **helper})
    git(folder := Path("p").absolute(), "tag", "v1.3.0")
    env = give(folder)
    for place in (folder, folder / "helper"):
        backend = build_system(place).backend.partition(":")[0]
        script = f"import {backend} as backend; backend.build_wheel({str(Path.cwd())!r})"
        run(backends, "-c", script, cwd=place, env=env)
    dependency, own = sorted(Path().glob("*.whl"))
    assert [path.name.split("-")[1] for path in (dependency, own)] == ["7.0", NEW]
    with zipfile.ZipFile(own) as archive:
        assert NEW.encode() in archive.read("demo_kit/_v.py")


BACKENDS = {
    "bare setuptools-scm": {
        "setup.py": "import setuptools\nfrom setuptools_scm import get_version\n"
        "get_version(write_to='demo_kit/_v.py')\n"
        "setuptools.setup(name='demo_kit', version=get_version(), packages=['demo_kit'])"
    },
    "hatch-vcs": {
        "pyproject.toml": NAMED
        + '[build-system]\nbuild-backend = "hatchling.build"\n[tool.hatch]\n'
        'version.source = "vcs"\nbuild.hooks.vcs.version-file = "demo_kit/_v.py"'
    },
    "pdm": {
        "pyproject.toml": NAMED + '[build-system]\nbuild-backend = "pdm.backend"\n'
        '[tool.pdm.version]\nsource = "scm"\nwrite_to = "demo_kit/_v.py"'
    },
}


@pytest.fixture(scope="module")
def backends(tmp_path_factory):
    """A Python that has them all."""
    python = (folder := tmp_path_factory.mktemp("backends")) / "bin/python"
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    wanted = ("setuptools", "setuptools-scm", "hatch-vcs", "pdm-backend")
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", *wanted)
    return python


def test_an_sdists_notes_for_setuptools_scm_are_changed():
    notes = "a.egg-info/scm_version.json"
    give(
        write("p", {"PKG-INFO": "Name: a\nVersion: 1.3.0", notes: '{"tag": "1.2", "distance": 3}'})
    )
    assert json.loads(Path("p", notes).read_text()) == {"tag": NEW, "distance": 0, "dirty": False}
