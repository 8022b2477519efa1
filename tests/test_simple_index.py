"""A store as installers see it."""

import hashlib
import json
import os
import shlex
import shutil
import sys
import tomllib
from pathlib import Path
from urllib.parse import urljoin

import pypi_simple
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.http import Reply, Server
from support.processes import ROOT, run
from support.projects import tree
from support.releases import (
    SET,
    dead_links_in,
    destinations,
    links,
    set_of_three,
    staged_plan,
    staged_set_of_three,
)
from support.tools import default_settings
from support.wheels import contents, make_sdist, make_wheel
from wheelyard.gate import static
from wheelyard.record.run import Artifact
from wheelyard.release.installing import install_lines
from wheelyard.release.manifest import Manifest, Published
from wheelyard.release.shipment import Shipment, releases_of
from wheelyard.system import documents

pytestmark = pytest.mark.slow

STORE = Path("build_output/store/final")
NIGHTLY = "1.1.dev20260101"


def publish(cli, *arguments, status=0):
    return cli("publish", "--no-install", *arguments, status=status)


def page_of(project):
    html = (STORE / project / "index.html").read_bytes()
    page = pypi_simple.ProjectPage.from_html(project, html, f"http://store/{project}/")
    return {each.filename: each for each in page.packages}


class StaticServer(Server):
    def answer(self, request):
        path = STORE / request.path.lstrip("/")
        path = path / "index.html" if path.is_dir() else path
        kind = "text/html" if path.suffix == ".html" else "application/octet-stream"
        return (
            Reply(200, path.read_bytes(), {"Content-Type": kind}) if path.exists() else Reply(404)
        )


@pytest.fixture(params=["static", "gcs", "s3"])
def served(request, monkeypatch):
    """A final store that is served, and nothing else that an installer could ask."""
    for name in [each for each in os.environ if each.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_DISABLE_PIP_VERSION_CHECK", "1")
    monkeypatch.setenv("UV_PYTHON", sys.executable)
    monkeypatch.setenv("UV_INDEX_URL", "http://127.0.0.1:9/")
    for name in ("PIP_NO_CACHE_DIR", "UV_NO_CACHE", "UV_NO_SYSTEM_CONFIG"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("XDG_CONFIG_HOME", os.getcwd())
    if request.param == "static":
        with StaticServer().listening() as server:
            monkeypatch.setenv("WY_PUBLIC_URL", server.url)
            yield server
    else:
        server = request.getfixturevalue(request.param)
        monkeypatch.setenv("WY_FINAL_URI", f"{server.uri}/wheels")
        yield server


def test_pip_and_uv_install_a_nightly_and_a_release(cli, served):
    def installed(*argv):
        shutil.rmtree("into", ignore_errors=True)
        run(sys.executable, "-m", *argv, "--target", "into")
        return sorted(path.stem for path in Path("into").glob("*.dist-info"))

    def whole(version):
        return [f"{name}-{version}" for name in ("demo", "demo_core", "demo_plugin")]

    publish(cli, *set_of_three("1.0+cpu"))
    *_, pip, uv = publish(cli, *set_of_three(NIGHTLY)).stdout.splitlines()
    pip, uv = shlex.split(pip), shlex.split(uv)
    url = pip[pip.index("--index-url") + 1]
    assert url.startswith(served.url)
    assert installed(*pip) == installed(*uv) == whole(NIGHTLY)
    for installer in (["pip", "install"], ["uv", "pip", "install"]):
        assert installed(*installer, "--index-url", url, "demo") == whole("1.0+cpu")
    assert installed("uv", "pip", "install", "--index-url", url, "--pre", "demo") == whole(NIGHTLY)

    for version, prerelease in (("1.0+cpu", "disallow"), (NIGHTLY, "allow")):
        (project := Path(prerelease)).mkdir()
        (project / "pyproject.toml").write_text(
            '[project]\nname = "user"\nversion = "1"\nrequires-python = ">=3.11"\n'
            f'dependencies = ["demo"]\n[tool.uv]\nprerelease = "{prerelease}"\n'
            f'[[tool.uv.index]]\nname = "ours"\nurl = "{url}"\n'
        )
        served.requests.clear()
        run(sys.executable, "-m", "uv", "lock", cwd=project)
        assert {Path(each.path).suffix for each in served.requests} == {"", ".metadata"}
        locked = tomllib.loads((project / "uv.lock").read_text())["package"]
        assert {each["version"] for each in locked if each["name"] in SET} == {version}
        run(sys.executable, "-m", "uv", "sync", cwd=project)
        assert sorted(each.stem for each in project.rglob("*.dist-info")) == whole(version)


@pytest.mark.parametrize("served", ["static"], indirect=True)
def test_installers_pass_over_a_yanked_version_unless_it_is_pinned(cli, served):
    publish(cli, make_wheel(version="1.0")), publish(cli, make_wheel(version="1.1"))
    cli("yank", "1.1", "--reason", "it eats data")
    options = ["install", "--dry-run", "--target", "into", "--index-url", served.url]
    for installer in (["pip"], ["uv", "pip"]):
        assert "1.0" in run(sys.executable, "-m", *installer, *options, "demo").all.splitlines()[-1]
        assert "it eats data" in run(sys.executable, "-m", *installer, *options, "demo==1.1").all


def test_a_page_has_what_installers_ask_for(cli):
    wheel = make_wheel(name="My_Demo", version="1.0+cpu", headers=["Requires-Python: >=3.9, <4"])
    publish(cli, wheel, make_sdist(name="my_demo", version="1.0"))
    listed, sdist = page_of("my-demo").values()
    metadata = contents(wheel)["My_Demo-1.0+cpu.dist-info/METADATA"]
    assert listed.url == urljoin("http://store/my-demo/", f"1.0/{wheel.name.replace('+', '%2B')}")
    assert listed.digests == {"sha256": hashlib.sha256(wheel.read_bytes()).hexdigest()}
    assert listed.metadata_digests == {"sha256": hashlib.sha256(metadata).hexdigest()}
    assert (STORE / f"my-demo/1.0/{wheel.name}.metadata").read_bytes() == metadata
    assert listed.requires_python == ">=3.9, <4" and not sdist.has_metadata
    assert (
        "my-demo" in pypi_simple.IndexPage.from_html((STORE / "index.html").read_bytes()).projects
    )


def test_what_else_a_project_needs_comes_from_the_usual_index(cli):
    wheel = make_wheel(headers=["Requires-Dist: numpy"])
    said = publish(cli, wheel, "--set", "WY_PUBLIC_URL=https://example.com/a b").stdout
    assert said.splitlines()[-2:] == [
        "  pip install --no-deps --index-url 'https://example.com/a b/' demo==1.0"
        " && pip install demo==1.0",
        "  uv pip install --index 'https://example.com/a b/' demo==1.0",
    ]


def test_a_store_of_the_first_release_gains_its_pages(cli):
    shutil.copytree(ROOT / "tests/data/format-1", "build_output")
    old = tree(STORE / "demo/1.0")
    publish(cli, make_wheel(name="other"))
    (first,) = page_of("demo").values()
    assert not first.has_metadata and tree(STORE / "demo/1.0") == old
    cli("promote", "--plan", "build_output/plan.json")
    assert [bool(each.has_metadata) for each in page_of("demo").values()] == [False, True]
    assert len(links((STORE / "index.html").read_bytes())) == 3 and not dead_links_in(STORE)


@pytest.mark.parametrize("name", ["index.html", "demo/index.html", "catalogue.json"])
def test_pages_come_from_the_manifests_whatever_became_of_the_old_ones(cli, name):
    publish(cli, make_wheel(version="1.0"))
    path = STORE / name
    path.write_bytes(path.read_bytes().replace(b"demo-1.0-py3", b'"<spoilt'))
    publish(cli, make_wheel(version="1.1"))
    assert len(page_of("demo")) == 2 and not dead_links_in(STORE)


def test_versions_that_came_or_went_by_other_means_are_noticed(cli):
    publish(cli, make_wheel(version="0.8")), publish(cli, make_wheel(version="0.9"))
    shutil.rmtree(STORE / "demo/0.8")
    shutil.copytree(ROOT / "tests/data/format-1/store/final/demo/1.0", STORE / "demo/1.0")
    (STORE / "demo/0.1").mkdir()
    (STORE / "demo/0.1/manifest.json").write_text("{")
    meant = ("--set", "WY_ACKNOWLEDGE=platform:*")
    assert "0.1/manifest.json" in publish(cli, make_wheel(version="1.1"), *meant).stderr
    assert [each.version for each in page_of("demo").values()] == ["0.9", "1.0", "1.1"]


def test_somebody_elses_project_page_is_left_alone(cli):
    (STORE / "demo").mkdir(parents=True)
    (STORE / "demo/index.html").write_text("<p>Our manual")
    assert "Move it away" in publish(cli, make_wheel(), status=1).stderr
    assert [path.name for path in STORE.rglob("*.*")] == ["index.html"]


def test_nothing_is_pruned_under_somebody_elses_flat_page(cli):
    publish(cli, make_wheel(version="1.dev1")), publish(cli, make_wheel(version="1.dev2"))
    (STORE / "index.html").write_text("<p>Our home page")
    before = tree(STORE)
    assert "Move it away" in cli("prune", "--keep", "1", "--yes", status=1).stderr
    assert tree(STORE) == before


def test_a_wheel_that_was_not_run_says_so_in_its_manifest_and_page(cli):
    plan = staged_plan("1.0", pythons=("3.12",))
    (path,) = Path("build_output/store/staging").rglob("cp312-x86_64.json")
    receipt = json.loads(path.read_bytes())
    receipt["artifacts"][0]["not_run"] = True
    path.write_text(json.dumps(receipt))
    cli("promote", "--plan", plan)
    for folder in ("1.0", "latest"):
        (file,) = json.loads((STORE / f"demo/{folder}/manifest.json").read_bytes())["files"]
        assert file["artifact"]["not_run"] is True
    assert "(built, not run)" in (STORE / "demo/index.html").read_text()


@pytest.mark.system
def test_requests_do_not_grow_with_the_store(cli, gcs, monkeypatch):
    """The real service would take three more, as it lists 1,000 folders to a page."""
    monkeypatch.setenv("WY_FINAL_URI", f"{gcs.uri}/final")

    def requests_with(versions, number):
        for version in (f"1.dev{each}" for each in versions):
            wheel = Artifact(f"demo-{version}-py3-none-any.whl", "wheel", 1, "0", "demo", version)
            path = Path("seed", "demo", version, "manifest.json")
            path.parent.mkdir(parents=True)
            path.write_bytes(documents.encode(Manifest(1, "demo", version, (Published(wheel),))))
            gcs.put(f"final/{path.relative_to('seed')}", path.read_bytes())
        # The first promotion would read them all. In a folder that is much quicker.
        publish(cli, first := make_wheel(version=f"2.dev{number}"), "--set", "WY_FINAL_URI=seed")
        for name in ("catalogue.json", "index.html"):
            gcs.put(f"final/{name}", Path("seed", name).read_bytes())
        publish(cli, first)
        gcs.requests.clear()
        publish(cli, make_wheel(version=f"2.dev{number + 1}"))
        return len(gcs.requests)

    few, many = requests_with(range(9), 0), requests_with(range(9, 2997), 2)
    print(f"{few} requests with 10 versions, {many} with 3,000")
    assert many == few
    assert len(links(gcs.read("final/demo/"))) == 3001


class TestYank:
    @pytest.fixture(autouse=True)
    def store(self, cli):
        publish(cli, make_wheel(version="1.0+cpu"), make_wheel(version="1.0+cu124"), make_sdist())
        publish(cli, make_wheel(version="1.0.1"))

    def yanked(self):
        return sorted(each.version for each in page_of("demo").values() if each.is_yanked)

    def test_a_version_a_variant_or_a_file(self, cli):
        for what, expected in (
            ("1.0.0", ["1.0", "1.0+cpu", "1.0+cu124"]),
            ("Demo==1.0+cpu", ["1.0+cpu"]),
            ("dist/demo-1.0.tar.gz", ["1.0"]),
        ):
            assert cli("yank", what).stdout.count("yanked") == len(expected)
            assert self.yanked() == expected
            cli("yank", what, "--undo")
            assert self.yanked() == []

    def test_a_reason_stays_text_and_outlasts_promotions(self, cli):
        reason = 'é "<b>" &amp;\nmore'
        assert "latest/ keeps 1.0.1" in cli("yank", "1.0.1", "--reason", reason).stderr
        (STORE / "index.html").unlink()
        publish(cli, make_wheel(version="1.0.1"))
        assert page_of("demo")["demo-1.0.1-py3-none-any.whl"].yanked_reason == " ".join(
            reason.split()
        )
        assert (STORE / "index.html").read_text().count("data-yanked") == 1

    def test_a_mistake_changes_nothing(self, cli):
        before = tree(STORE)
        assert "newest versions are 1.0, 1.0.1" in cli("yank", "1.0", "7", status=1).stderr
        assert "not a version" in cli("yank", "latest", status=2).stderr
        assert "not a project's name" in cli("yank", "../x==1", status=2).stderr
        assert "would yank" in cli("yank", "1.0", "--dry-run").stdout
        assert tree(STORE) == before


class TestSets:
    def test_what_is_needed_goes_first_everywhere(self, cli, gcs, pypi, monkeypatch):
        monkeypatch.setenv("WY_FINAL_URI", gcs.uri)
        plan, appeared = staged_set_of_three(NIGHTLY), []

        def watch(request, proceed):
            reply = proceed()
            if request.method != "GET":
                appeared.extend(each for each in gcs.names() if each not in appeared)
            return reply

        gcs.intercept = watch
        cli("promote", "--plan", plan)
        assert [name.split("-")[0].replace("_", "-") for name in pypi.uploaded] == list(SET)
        assert [name[:-1] for name in appeared if name.endswith("/")] == list(SET)

    def test_one_package_that_would_be_refused_stops_them_all(self, cli, pypi):
        make_wheel(pypi.folder, version=NIGHTLY)
        said = cli("promote", "--plan", staged_set_of_three(NIGHTLY), status=1).stderr
        assert "other bytes" in said and pypi.writes == [] and not STORE.exists()

    def test_nothing_follows_a_package_that_did_not_go_up(self, cli, pypi):
        pypi.deleted = {f"demo_plugin-{NIGHTLY}-py3-none-any.whl"}
        said = cli("promote", "--plan", staged_set_of_three(NIGHTLY), status=1).stderr
        assert len(pypi.uploaded) == 1 and "1 of 3 files" in said and "To install" not in said

    def test_a_tag_for_one_package_is_enough(self, cli):
        plan = staged_set_of_three("1.0", tags=("demo-plugin-v1.0",))
        cli("promote", "--plan", plan, "-e", "release")
        assert destinations().final.folders("") == sorted(SET)

    def test_yank_and_prune_cover_the_packages_of_the_source(self, cli):
        Path("wheelyard.yaml").write_text("packages: [a, b]")
        for name in "ab":
            Path(name).mkdir()
            Path(name, "pyproject.toml").write_text(f'[project]\nname = "{name}"')
        for version in ("1.dev1", "1.dev2"):
            names = ("a-nightly", "b-nightly", "other")
            publish(cli, *(make_wheel(name=each, version=version) for each in names))
        renamed = ("--set", "WY_NIGHTLY_NAME={name}-nightly")
        for command in (("yank", "1.dev2"), ("prune", "--keep", "1")):
            lines = cli(*command, *renamed).stdout.splitlines()
            assert [line.split("/")[-3] for line in lines] == ["a-nightly", "b-nightly"]

    @given(st.permutations("abcde"), st.sets(st.tuples(*[st.integers(0, 4)] * 2)))
    def test_extras_never_upset_the_order(self, names, pairs):
        def shipment(n):
            needs = (names[b] + ("" if b < a else "; extra == 'x'") for a, b in pairs if a == n)
            return Shipment(
                Artifact("", "wheel", 0, "", names[n], "1", requires_dist=(*needs,)), Path()
            )

        order = [each.name for each in releases_of(map(shipment, range(5)), {})]
        assert all(order.index(names[b]) < order.index(names[a]) for a, b in pairs if b < a)


def test_the_install_lines_name_a_variant_that_went_out_alone():
    wheel, settings = make_wheel(version="1.0+cu124"), default_settings()
    shipment = Shipment(static.inspect(wheel, settings).artifact(settings), wheel)
    lines = install_lines(releases_of([shipment], planned={"demo": "1.0"}), "file:///store")
    assert [line.split()[-1] for line in lines[1:]] == ["demo==1.0+cu124"] * 2
