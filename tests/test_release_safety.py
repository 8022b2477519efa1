"""What must never reach a store, and what must never leave one."""

import json
import os
import shutil
import signal
import subprocess
import tarfile
import threading
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from packaging.version import Version

from support.processes import WHEELYARD
from support.projects import tree
from support.releases import COMMIT, LIBRARY, dead_links_in, destinations, links, staged_plan
from support.wheels import contents, make_sdist, make_wheel
from wheelyard.errors import WorkError
from wheelyard.gate.static import inspect
from wheelyard.record.origin import Origin
from wheelyard.record.plan import Plan
from wheelyard.record.run import Artifact, RunRecord, TargetRecord, Value
from wheelyard.release import manifest as manifests
from wheelyard.release import preflight, prune
from wheelyard.release.manifest import Manifest, Published
from wheelyard.release.promote import rehearse
from wheelyard.release.shipment import Release, Shipment
from wheelyard.release.stores.folder import FolderStore
from wheelyard.system import documents
from wheelyard.wheel import dirty_mark
from wheelyard.wheel.stamp import Stamp, stamp

pytestmark = pytest.mark.slow

STORE = Path("build_output/store/final")


def publish(cli, *files, status=0):
    return cli("publish", "--no-install", *files, status=status)


def artifact_of(path, where=""):
    settings = destinations().settings
    return inspect(path, settings).artifact(settings, where)


def rehearsed(version="1.0", content="rehearsed = True"):
    wheel = make_wheel("rehearsed", version=version, files={"demo/__init__.py": content})
    release = Release("demo", version, [Shipment(artifact_of(wheel), wheel, COMMIT, dirty=True)])
    places = destinations()
    rehearse([release], places, places.settings).require_complete("")
    return wheel


def test_a_rehearsal_replaces_an_earlier_one_and_nothing_else():
    rehearsed(content="first = True")
    (STORE / "demo/1.0/notes.txt").write_text("mine")
    wheel = rehearsed()
    for folder in ("1.0", "latest"):
        assert (STORE / "demo" / folder / wheel.name).read_bytes() == wheel.read_bytes()
    assert (STORE / "demo/1.0/notes.txt").read_text() == "mine"
    assert links((STORE / "index.html").read_bytes()) == [f"demo/1.0/{wheel.name}"]


def test_a_rehearsal_that_was_killed_before_its_manifest_is_replaced():
    rehearsed(content="first = True")
    for name in ("index.html", "demo/1.0/manifest.json", "demo/latest/manifest.json"):
        (STORE / name).unlink()
    wheel = rehearsed()
    assert (STORE / "demo/1.0" / wheel.name).read_bytes() == wheel.read_bytes()


def test_a_rehearsal_leaves_real_publications_alone(cli):
    publish(cli, make_wheel())
    before = tree(STORE)
    rehearsed("1.0")
    wheel = rehearsed("2.0")
    assert tree(STORE) == before
    assert (STORE.with_name("rehearsal") / "demo/latest" / wheel.name).exists()
    assert list(destinations().released("demo")) == [Version("1.0")]


def test_a_rehearsal_is_no_release_and_makes_way_for_a_real_one(cli):
    rehearsed("1.0"), rehearsed("2.0")
    assert list(destinations().released("demo")) == []
    before = tree(STORE)
    publish(cli, wheel := make_wheel(), "--dry-run")
    assert tree(STORE) == before
    publish(cli, wheel)
    assert links((STORE / "index.html").read_bytes()) == [f"demo/1.0/{wheel.name}"]
    assert [path.read_bytes() for path in STORE.rglob("*.whl")] == [wheel.read_bytes()] * 2
    after = tree(STORE)
    rehearsed("1.0")
    assert tree(STORE) == after


def test_a_rehearsal_that_was_copied_into_real_use_is_kept(cli, monkeypatch):
    wheel = rehearsed("0.9")
    shutil.copytree(STORE, "www")
    monkeypatch.setenv("WY_FINAL_URI", "www")
    publish(cli, make_wheel())
    assert Path("www/demo/0.9", wheel.name).exists() and not Path("www/rehearsal.json").exists()


@pytest.mark.parametrize("planted", ["store", "store/final", "store/final/demo/1.0"])
def test_a_planted_link_is_never_followed(planted):
    rehearsed(content="first = True")
    link = Path("build_output", planted)
    link.rename("elsewhere")
    link.symlink_to(Path("elsewhere").absolute())
    before = tree("elsewhere")
    with pytest.raises(WorkError, match="is a link"):
        rehearsed()
    assert tree("elsewhere") == before


def test_the_users_own_link_to_a_store_is_followed(cli, monkeypatch):
    Path("disk").mkdir()
    Path("www").symlink_to("disk")
    monkeypatch.setenv("WY_FINAL_URI", "www")
    publish(cli, make_wheel())
    assert Path("disk/index.html").exists()


def test_the_output_folder_may_be_a_link_but_not_the_default_store_in_it(cli):
    Path("disk").mkdir()
    Path("build_output").symlink_to("disk")
    publish(cli, wheel := make_wheel())
    Path("disk/store").rename("elsewhere")
    Path("disk/store").symlink_to("../elsewhere")
    assert "is a link" in publish(cli, wheel, status=1).stderr


def test_a_strangers_file_in_the_mirror_is_not_replaced(cli):
    cli("promote", "--plan", staged_plan("0.9", library=True))
    (STORE / "demo/latest/manifest.json").unlink()
    (library := STORE / "demo/latest" / LIBRARY).write_text("mine")
    plan, before = staged_plan("1.0", library=True), tree(STORE)
    assert "Move it away" in cli("promote", "--plan", plan, status=1).stderr
    assert tree(STORE) == before
    library.write_text("0.9")  # As a killed promotion of that version would have left it.
    cli("promote", "--plan", plan)
    assert library.read_text() == "1.0"


def test_a_killed_writers_file_is_cleared_even_if_nothing_is_left_to_write(cli):
    publish(cli, wheel := make_wheel())
    (left := STORE / ".0123456789abcdef.partial").write_text("half")
    publish(cli, wheel)
    assert not left.exists()


def dirty_wheel():
    return stamp(make_wheel(), Path("dirty"), Stamp(dirty=True))


def dirty_sdist():
    dirty_mark.mark_sdist(sdist := make_sdist(), 0)
    return sdist


@pytest.mark.parametrize("command", ["publish", "stage"])
@pytest.mark.parametrize("make", [dirty_wheel, dirty_sdist])
def test_a_dirty_file_is_refused_wherever_it_is_copied(cli, command, make):
    Path("copy").mkdir()
    copy = shutil.copy(make(), "copy")
    assert "dirty tree" in cli(command, "--no-install", copy, status=1).stderr
    assert not Path("build_output/store").exists()


def test_stamping_keeps_the_mark_and_adds_none(cli):
    said = cli("stamp", dirty_wheel(), "-o", "new", "--nightly", "--name", "x", "--tag", "win32")
    assert "dirty tree" in publish(cli, said.stdout.strip(), status=1).stderr
    assert not dirty_mark.is_marked(stamp(make_wheel(), Path("clean"), Stamp(version="2")))
    twice = stamp(dirty_wheel(), Path("twice"), Stamp(dirty=True))
    assert contents(twice)["demo-1.0.dist-info/WHEEL"].count(dirty_mark.WHEEL_LINE.encode()) == 1


def test_a_marked_sdist_keeps_its_members():
    with tarfile.open(dirty_sdist()) as sdist:
        names = [name.removeprefix("demo-1.0/") for name in sdist.getnames()]
    assert names == ["PKG-INFO", "pyproject.toml", dirty_mark.SDIST_MEMBER]


def built(status="passed", other="passed", release="0", **origin):
    """An output folder in which one target has passed."""
    wheel = make_wheel("build_output/wheels")
    settings = {"WY_TEST_COMMAND": Value("", "test"), "WY_RELEASE": Value(release, "test")}
    artifacts = [artifact_of(wheel, f"wheels/{wheel.name}")]
    targets = [
        TargetRecord(
            "one", "3.12", "x86_64", status="passed", settings=settings, artifacts=artifacts
        ),
        TargetRecord("two", "3.13", "x86_64", status=other),
    ]
    source = Origin("git", "", 0, commit=COMMIT, **origin)
    record = RunRecord(
        1, "0", "build", "", "", source, "demo", "1.0", status=status, targets=targets
    )
    Path("build_output/logs").mkdir()
    Path("build_output/run.json").write_bytes(documents.encode(record))
    return wheel


@pytest.mark.parametrize(
    ("facts", "reason"),
    [
        ({"status": "running"}, "killed or interrupted"),
        ({"status": "interrupted"}, "killed or interrupted"),
        ({"status": "failed", "other": "interrupted"}, "killed or interrupted"),
        ({"dirty": True}, "dirty tree"),
        ({"gaps": ("a submodule is missing",)}, "a submodule is missing"),
    ],
)
def test_a_record_that_does_not_vouch_for_its_files(cli, facts, reason):
    wheel = built(**facts)
    for command in (["stage"], ["stage", wheel], ["publish", wheel]):
        assert reason in cli(*command, status=1).stderr
    assert not Path("build_output/store").exists()


def test_a_finished_run_stages_what_passed(cli):
    wheel = built(status="failed", other="failed")
    assert f"staged {wheel.name}" in cli("stage").stdout


def test_a_plan_with_gaps_is_not_promoted(cli):
    plan = documents.load(path := staged_plan("1.0"), Plan)
    path.write_bytes(documents.encode(replace(plan, source=replace(plan.source, gaps=("sparse",)))))
    assert "sparse" in cli("promote", "--plan", path, status=1).stderr
    assert not STORE.exists()


def test_a_release_needs_its_tag_by_any_route(cli):
    plan = staged_plan("1.0", tags=("nightly",))
    assert "git tag v1.0" in cli("promote", "--plan", plan, "-e", "release", status=1).stderr
    assert "git tag v1.0" in publish(cli, built(release="1"), status=1).stderr
    assert not STORE.exists()
    cli("promote", "--plan", staged_plan("1.0", tags=("v1.0",)), "-e", "release")


@pytest.mark.parametrize(
    ("tag", "counts"),
    [
        *((tag, True) for tag in ("v1.3.0", "1.3", "demo-1.3.0", "py-1.3.0", "REL_1_3_0")),
        *((tag, False) for tag in ("nightly", "v11.3.0", "v2.1.3.0", "v1.3.0rc1", "x_2_1_3_0")),
    ],
)
def test_which_tags_name_a_version(tag, counts):
    assert (not list(preflight.missing_tag("demo", "1.3.0+cpu", [tag]))) == counts


@pytest.mark.parametrize("order", [("cpu", "cu124"), ("cu124", "cpu")])
def test_variants_share_the_mirror_until_the_next_version(cli, order):
    def mirrored():
        names = sorted(os.listdir(STORE / "demo/latest"))
        manifest = manifests.read(destinations().final, "demo/latest")
        assert names == sorted([*manifest.artifacts, "manifest.json"])
        return {name.split("-")[1] for name in names if name.endswith(".whl")}

    plans = [staged_plan(f"1.0+{each}", pythons=("3.12",), library=True) for each in order]
    for plan in plans:
        assert "stays" not in cli("promote", "--plan", plan).stdout
    assert mirrored() == {"1.0+cpu", "1.0+cu124"}
    assert (STORE / "demo/latest" / LIBRARY).read_text() == "1.0+cu124"
    next(STORE.glob(f"demo/latest/*{order[0]}*.whl")).unlink()
    cli("promote", "--plan", plans[1])
    assert mirrored() == {"1.0+cpu", "1.0+cu124"}
    publish(cli, make_wheel(version="1.1+cpu"), "--set", "WY_ACKNOWLEDGE=platform:*")
    assert mirrored() == {"1.1+cpu"}


@given(
    st.sets(st.tuples(st.sampled_from(["1.0", "1.1"]), st.integers(1, 9), st.sampled_from("abc"))),
    st.integers(0, 5),
)
def test_prune_keeps_whole_nights(builds, keep):
    nights = {Manifest(1, "demo", f"{v}.dev2026010{day}+{label}"): day for v, day, label in builds}
    doomed = prune.choose(nights, keep, [])
    kept = {day for manifest, day in nights.items() if manifest not in doomed}
    assert len(kept) == min(keep, len(set(nights.values())))
    assert not kept & {nights[manifest] for manifest in doomed}


@pytest.mark.parametrize(
    ("label", "kept"),
    [
        *((label, 1) for label in ("g1a2b3c{}", "git.1a2b3c{}", "{}.g1a2b3c4.dirty", "d2026010{}")),
        *((label, 1) for label in ("cu124.g1a2b3c{}", "rocm6.1.git1a2b3c{}", "2026010{}1200")),
        *((label, 3) for label in ("cu12{}", "rocm6.{}", "gcc1{}.g1a2b3c4")),
    ],
)
def test_a_label_protects_a_variants_last_wheel_but_not_a_commits(label, kept):
    def night(day):
        version = f"1.0.dev2026010{day}+{label.format(day)}"
        wheel = Artifact(f"demo-{version}-py3-none-any.whl", "wheel", 1, "", "demo", version)
        return Manifest(1, "demo", version, (Published(wheel),))

    assert len(prune.choose(map(night, (1, 2, 3)), 1, [])) == 3 - kept


def test_a_killed_prune_is_finished_by_the_next_and_holds_off_a_promotion(cli, monkeypatch):
    old, new = (make_wheel(version=f"1.0.dev2026010{day}") for day in (1, 2))
    publish(cli, old), publish(cli, new)

    def fail(*_):
        raise WorkError("stopped")

    with monkeypatch.context() as patch:
        patch.setattr(FolderStore, "delete", fail)
        cli("prune", "--keep", "1", "--name", "demo", "--yes", status=1)
    assert "being pruned" in publish(cli, old).stderr
    assert len(links((STORE / "demo/index.html").read_bytes())) == 1
    cli("prune", "--keep", "5", "--name", "demo", "--yes")
    assert not (STORE / "demo/1.0.dev20260101").exists()
    publish(cli, old)
    assert len(links((STORE / "demo/index.html").read_bytes())) == 2 and not dead_links_in(STORE)


@pytest.mark.parametrize("overtaken", ["prune", "publish"])
def test_republishing_during_prune_leaves_no_dead_link(cli, monkeypatch, overtaken):
    """One command runs whole before each step of the other, in turn. Links are checked at each."""
    from wheelyard.cli.main import run

    def night(day):
        tags = ("py3-none-win32", "py3-none-win_amd64")
        return [make_wheel(version=f"1.0.dev2026010{day}", tag=tag) for tag in tags]

    publish(cli, *night(1)), publish(cli, *night(2))
    shutil.copytree(STORE, "seed")
    commands = {
        "prune": ["prune", "--keep", "1", "--name", "demo", "--yes"],
        "publish": ["publish", "--no-install", str(night(1)[0])],
    }
    first, (second,) = commands.pop(overtaken), commands.values()
    state = {}

    def counting(method):
        def counted(*args):
            state["left"] -= 1
            if state["left"] == 0:
                state["status"] = run(second)
            result = method(*args)
            if method.__name__ != "read":
                assert not dead_links_in(STORE), point
            return result

        return counted

    for name in ("read", "write", "delete", "upload"):
        monkeypatch.setattr(FolderStore, name, counting(getattr(FolderStore, name)))
    monkeypatch.setattr("concurrent.futures.ThreadPoolExecutor.map", staticmethod(map))
    for point in range(1, 100):
        shutil.rmtree(STORE)
        shutil.copytree("seed", STORE)
        state.update(left=point, status=None)
        cli(*first)
        if state["status"] is None:
            break
        listed = {
            f"{path.parent.relative_to(STORE)}/{each['artifact']['name']}"
            for path in STORE.glob("demo/1.*/manifest.json")
            for each in json.loads(path.read_bytes())["files"]
        }
        present = {str(path.relative_to(STORE)) for path in STORE.glob("demo/1.*/*.whl")}
        assert state["status"] == 0, point
        assert set(links((STORE / "index.html").read_bytes())) == listed == present, point
        assert {str(path.relative_to(STORE)) for path in STORE.glob("demo/1.*/*.metadata")} == {
            f"{name}.metadata" for name in present
        }, point
    assert point > 8


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
@pytest.mark.parametrize("service", ["gcs", "pypi"])
def test_a_signal_ends_an_upload_to_a_silent_server(service, ending, request, monkeypatch):
    server, asked, ended = request.getfixturevalue(service), threading.Event(), threading.Event()
    if service == "gcs":
        monkeypatch.setenv("WY_FINAL_URI", server.uri)

    def hang(sent, proceed):
        if not sent.body:
            return proceed()
        asked.set()
        ended.wait()
        return None

    server.intercept = hang
    argv = [*WHEELYARD, "publish", "--no-install", make_wheel(), "--set", "WY_NETWORK_TIMEOUT=1h"]
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as child:
        try:
            assert asked.wait(120)
            child.send_signal(ending)
            said = child.communicate(timeout=60)[1]
        finally:
            ended.set()
            child.kill()
    assert child.returncode == 130 and "Traceback" not in said


def test_the_test_command_shows_only_its_own_results(cli):
    built(status="failed", other="failed")
    said = cli("test", make_wheel("dist", version="2"), "--set", "WY_TEST_COMMAND=true").all
    assert "passed" in said and "failed" not in said and "demo-1.0" not in said
