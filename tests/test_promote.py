import json
import os
import random
import shutil
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.http import Reply
from support.processes import ROOT, WHEELYARD, peak_memory_mib, run, wheelyard
from support.projects import tree
from support.releases import LIBRARY, destinations, links, stage, staged_plan, write_plan
from support.wheels import append, make_sdist, make_wheel, member, record_row
from wheelyard.errors import WorkError
from wheelyard.record.run import RunRecord
from wheelyard.release import manifest as manifests
from wheelyard.release.publishers import package_index
from wheelyard.system import documents, process

pytestmark = pytest.mark.slow

NIGHTLY = "1.0.dev20260101"


@pytest.fixture
def bucket(gcs, monkeypatch):
    monkeypatch.setenv("WY_STAGING_URI", f"{gcs.uri}/staging")
    monkeypatch.setenv("WY_FINAL_URI", f"{gcs.uri}/final")
    return gcs


def final(bucket, folder=""):
    prefix = f"final/{folder}"
    return [name.removeprefix(prefix) for name in bucket.names() if name.startswith(prefix)]


def mirrored(bucket, folder):
    manifest = json.loads(bucket.read(f"final/demo/{folder}/manifest.json"))
    listed = [each["artifact"]["name"] for each in manifest["files"]]
    assert sorted(final(bucket, f"demo/{folder}/")) == sorted([*listed, "manifest.json"])
    return manifest["version"]


def test_pip_and_uv_install_from_the_bucket_and_the_index(cli, bucket, pypi):
    wheel = make_wheel(version=NIGHTLY, headers=["Requires-Python: >=3.8,<4"])
    said = cli("publish", "--no-install", make_sdist(version=NIGHTLY), wheel).stdout
    assert "2 of 2 files" in said and pypi.uploaded == [wheel.name, f"demo-{NIGHTLY}.tar.gz"]
    assert b'data-requires-python="&gt;=3.8,&lt;4"' in bucket.read("final/index.html")
    (page,) = (each for each in bucket.writes if b'"final/index.html"' in each.body)
    assert b'"cacheControl": "max-age=30"' in page.body and b"text/html" in page.body
    sources = (
        ["--no-index", "--find-links", f"{bucket.url}/{bucket.bucket}/final/index.html"],
        ["--index-url", f"{pypi.url}/simple/"],
    )
    installers = (
        ["pip", "--isolated", "install", "--no-cache-dir"],
        ["uv", "pip", "install", "--no-cache", "--python", sys.executable],
    )
    for number, (installer, source) in enumerate((i, s) for i in installers for s in sources):
        env = {"PIP_CONFIG_FILE": os.devnull}
        run(
            sys.executable,
            "-m",
            *installer,
            "--pre",
            *source,
            "--target",
            f"into-{number}",
            "demo",
            env=env,
        )
        assert Path(f"into-{number}/demo-{NIGHTLY}.dist-info").is_dir()


def test_promoting_twice_writes_nothing_more(cli, bucket, pypi):
    plan = staged_plan(NIGHTLY, library=True)
    cli("promote", "--plan", plan)
    assert len(links(bucket.read("final/index.html"))) == len(pypi.state()) == 2
    assert LIBRARY in final(bucket, f"demo/{NIGHTLY}/")
    bucket.requests, pypi.requests = [], []
    cli("promote", "--plan", plan)
    assert bucket.writes == pypi.writes == []


def missing_target(bucket, pypi):
    stage(plan := write_plan(NIGHTLY), "3.11")
    return [plan], "cp312-x86_64 is missing"


def another_nights_job(bucket, pypi):
    stage(plan := write_plan(NIGHTLY), "3.11")
    stage(write_plan("1.0.dev20260102"), "3.12")
    return [plan], "cp312-x86_64 is missing"


def mixed_dates(bucket, pypi):
    stage(plan := staged_plan(NIGHTLY), "3.12", version="1.0.dev20260102")
    return [plan], "has version 1.0.dev20260102"


def mixed_commits(bucket, pypi):
    stage(plan := staged_plan(NIGHTLY), "3.12", commit="f" * 40)
    return [plan], "different commits"


def missing_outside_file(bucket, pypi):
    return [staged_plan(NIGHTLY, expect=("*macosx*",))], "*macosx* is missing"


def oversized(bucket, pypi):
    return [staged_plan(NIGHTLY), "--set", "WY_MAX_WHEEL_SIZE=100B"], "over the limit"


def disagreeing(bucket, pypi):
    stage(plan := staged_plan(NIGHTLY), "3.12", headers=["Requires-Dist: numpy"])
    return [plan], "[set-metadata]"


def taken_in_the_bucket(bucket, pypi):
    bucket.put(
        f"final/demo/{NIGHTLY}/demo-{NIGHTLY}-cp312-cp312-manylinux_2_17_x86_64.whl", b"other"
    )
    return [staged_plan(NIGHTLY)], "WY_BUILD_NUMBER"


def taken_on_the_index(bucket, pypi):
    make_wheel(pypi.folder, version=NIGHTLY, tag="cp312-cp312-manylinux_2_17_x86_64")
    return [staged_plan(NIGHTLY)], "with other bytes"


def taken_on_an_html_index(bucket, pypi):
    pypi.speaks_json = False
    return taken_on_the_index(bucket, pypi)


def below_a_release(bucket, pypi):
    make_wheel(pypi.folder, version="1.0")
    return [staged_plan(NIGHTLY)], "WY_NIGHTLY_BUMP"


def over_quota(bucket, pypi):
    make_wheel(pypi.folder, version="0.1", files={"big": random.Random(0).randbytes(9000)})
    return [staged_plan(NIGHTLY), "--set", "WY_PYPI_QUOTA=10kB"], "over the project's quota"


def no_credentials(bucket, pypi):
    return [
        staged_plan(NIGHTLY),
        "--set",
        f"WY_EXTRA_INDEXES=other={pypi.url}/",
    ], "Set TWINE_PASSWORD_OTHER"


def local_version(bucket, pypi):
    return [staged_plan("1.0+gabc")], "[pypi-local-version]"


def dirty(bucket, pypi):
    return [staged_plan(NIGHTLY, dirty=True)], "dirty tree"


def uploads_off(bucket, pypi):
    return [staged_plan(NIGHTLY), "-e", "no_upload"], "uploads are turned off"


def dev_release(bucket, pypi):
    return [staged_plan(NIGHTLY), "-e", "release"], "is a dev version"


def wrong_tag(bucket, pypi):
    return [staged_plan("1.0", tags=("v1.1",)), "-e", "release"], "the commit is tagged v1.1"


def somebody_elses_page(bucket, pypi):
    bucket.put("final/index.html", b"<p>Our home page</p>")
    return [staged_plan(NIGHTLY)], "was not written by"


@pytest.mark.parametrize(
    "arrange",
    [
        *(
            missing_target,
            another_nights_job,
            mixed_dates,
            mixed_commits,
            missing_outside_file,
            oversized,
        ),
        *(
            disagreeing,
            taken_in_the_bucket,
            taken_on_the_index,
            taken_on_an_html_index,
            below_a_release,
        ),
        *(
            over_quota,
            no_credentials,
            local_version,
            dirty,
            uploads_off,
            dev_release,
            wrong_tag,
            somebody_elses_page,
        ),
    ],
)
def test_a_refusal_means_zero_writes(cli, bucket, pypi, arrange):
    arguments, reason = arrange(bucket, pypi)
    bucket.requests.clear()
    assert reason in cli("promote", "--plan", *arguments, status=1).stderr
    assert bucket.writes == pypi.writes == []


def test_a_dry_run_writes_nothing(cli, bucket, pypi):
    plan, wheel = staged_plan(NIGHTLY), make_wheel(version=NIGHTLY, tag="py3-none-win32")
    expecting = write_plan(NIGHTLY, project="Demo", expect=("*-win32.whl",))
    before, bucket.requests = tree("."), []
    assert cli("promote", "--plan", plan, "--dry-run").stdout.count("would") == 4
    assert "would upload" in cli("publish", wheel, "--dry-run").stdout
    assert "would stage" in cli("stage", wheel, "--plan", expecting, "--dry-run").stdout
    assert bucket.writes == pypi.writes == [] and tree(".") == before


def test_pypis_own_rules_are_off_for_a_bucket(cli, bucket):
    cli("publish", "--no-install", make_wheel(version="1.0+gabc", tag="py3-none-linux_x86_64"))
    assert b"demo/1.0%2Bgabc/" in bucket.read("final/index.html")


def test_outside_files_are_gated_and_join_the_set(cli, bucket):
    plan = staged_plan(NIGHTLY, expect=("*-macosx_*",))
    options = {
        "version": NIGHTLY,
        "tag": "cp312-cp312-macosx_14_0_arm64",
        "headers": ["Requires-Python: >=3.10"],
    }
    assert (
        "[record-unlisted]"
        in cli("stage", make_wheel(after={"x": b""}, **options), "--plan", plan, status=1).stderr
    )
    assert (
        "not 1.0.dev"
        in cli("stage", make_wheel(**options | {"version": "2"}), "--plan", plan, status=1).stderr
    )
    cli("stage", make_wheel(**options), "--plan", plan)
    cli("promote", "--plan", plan)
    assert len(links(bucket.read("final/index.html"))) == 3


def test_a_rerun_job_replaces_its_files_until_they_are_promoted(cli, bucket, monkeypatch):
    stage(plan := staged_plan(NIGHTLY), "3.12", content="second = True")
    cli("promote", "--plan", plan)
    name = f"demo-{NIGHTLY}-cp312-cp312-manylinux_2_17_x86_64.whl"
    assert bucket.read(f"final/demo/{NIGHTLY}/{name}") == Path("made", name).read_bytes()
    with pytest.raises(WorkError, match="WY_BUILD_NUMBER"):
        stage(plan, "3.12", content="third = True")
    monkeypatch.setenv("WY_BUILD_NUMBER", "1")
    for python in ("3.11", "3.12"):
        stage(plan, python, content="third = True", build="1")
    cli("promote", "--plan", plan)
    assert len(links(bucket.read("final/index.html"))) == 4


def test_mirrors_only_move_forward(cli, bucket):
    steps = [
        ("1.0rc1", "1.0rc1"),
        ("1.0", "1.0"),
        ("1.1rc1", "1.0"),
        ("0.9", "1.0"),
        ("1.10", "1.10"),
        ("1.2", "1.10"),
    ]
    for version, expected in steps:
        cli("promote", "--plan", staged_plan(version, library=True))
        assert (
            mirrored(bucket, "latest")
            == bucket.read(f"final/demo/latest/{LIBRARY}").decode()
            == expected
        )
    for day in ("02", "01"):
        cli("promote", "--plan", staged_plan(f"2.dev202601{day}"))
    assert (mirrored(bucket, "latest"), mirrored(bucket, "latest-nightly")) == (
        "1.10",
        "2.dev20260102",
    )


def test_a_mirror_elsewhere_keeps_what_is_not_ours(cli, bucket, monkeypatch):
    monkeypatch.setenv("WY_LATEST_URI", "mirror")
    foreign = make_wheel("mirror/demo/latest", version="0.1")
    for version in ("1.0", "1.1"):
        cli("promote", "--plan", staged_plan(version, library=version == "1.0"))
    assert {
        name.split("-")[1] for name in os.listdir(foreign.parent) if name != "manifest.json"
    } == {"0.1", "1.1"}


@pytest.mark.parametrize("remote", [False, True], ids=["folder", "bucket"])
def test_promotions_at_once_lose_nothing(remote, request):
    bucket = request.getfixturevalue("bucket") if remote else None
    plans = [staged_plan(f"1.0.dev2026010{day}", library=True) for day in (1, 2, 3)]
    plans.append(staged_plan("5.0", project="demo2"))
    with ThreadPoolExecutor(len(plans)) as pool:
        list(pool.map(lambda plan: wheelyard("promote", "--plan", plan), plans))
    store = destinations().final
    assert len(links(store.read("index.html")[0])) == 8
    assert store.read(f"demo/latest-nightly/{LIBRARY}")[0] == b"1.0.dev20260103"
    assert len(list(store.files("demo/latest-nightly"))) == 4 and (not remote or bucket.writes)


def test_a_promotion_overtaken_at_any_request_leaves_the_newer_mirror(cli, bucket, monkeypatch):
    cli("promote", "--plan", staged_plan("0.9", pythons=("3.11",), library=True))
    older, newer = (
        staged_plan(version, pythons=("3.11",), library=True) for version in ("1.0", "1.1")
    )
    seed = bucket.state()
    from wheelyard.config.layers import read_overrides
    from wheelyard.config.request import Request
    from wheelyard.jobs.promoting import promote_file

    for point in range(8, 200, 3):
        bucket.reset()
        for name, data in seed.items():
            bucket.put(name, data)
        overrides = read_overrides(
            [f"WY_{name.upper()}_URI={bucket.uri}/{name}" for name in ("staging", "final")]
        )
        request = Request(Path(), Path("out").absolute(), overrides=overrides)

        def overtake(_, proceed, point=point, request=request):
            if len(bucket.requests) >= point:
                bucket.intercept = None
                bucket.guard.release()
                promote_file(request, newer, dry_run=False)
                bucket.guard.acquire()
            return proceed()

        bucket.intercept = overtake
        promote_file(request, older, dry_run=False)
        if bucket.intercept:
            break
        assert (
            mirrored(bucket, "latest")
            == bucket.read(f"final/demo/latest/{LIBRARY}").decode()
            == "1.1"
        ), point
        assert len(links(bucket.read("final/index.html"))) == 3
    assert point > 30


def test_a_deleted_page_is_made_again(cli):
    cli("promote", "--plan", staged_plan("1.0", project="other"))
    Path("build_output/store/final/index.html").unlink()
    cli("promote", "--plan", staged_plan("1.0"))
    assert len(links(Path("build_output/store/final/index.html").read_bytes())) == 4


def test_one_destination_failing_does_not_hide_the_others(cli, bucket, pypi):
    plan = staged_plan(NIGHTLY)
    pypi.deleted = {f"demo-{NIGHTLY}-cp312-cp312-manylinux_2_17_x86_64.whl"}
    *explanation, stored, mirror, index, resume = cli(
        "promote", "--plan", plan, status=1
    ).stderr.splitlines()
    assert "PyPI never frees a name" in "".join(explanation)
    assert (
        "2 files, listed in" in stored
        and mirror.endswith(NIGHTLY)
        and "1 of 2 files; MISSING demo-" in index
    )
    assert "wheelyard promote --plan" in resume
    pypi.deleted = set()
    bucket.intercept = lambda request, proceed: (
        Reply(503) if "latest" in request.target and ".whl" in request.target else proceed()
    )
    said = cli("promote", "--plan", plan, status=3).stderr
    assert "NOT UPDATED" in said and "2 of 2 files" in said


def test_a_silent_index_times_out_and_a_busy_one_is_waited_for(cli, pypi, monkeypatch):
    import time

    waits = []
    monkeypatch.setattr(process, "pause", lambda seconds: seconds and waits.append(seconds))
    answers = [lambda: Reply(429, headers={"Retry-After": "7"}), lambda: time.sleep(1.5)]
    pypi.intercept = lambda request, proceed: (
        answers.pop(0) if answers and request.body else proceed
    )()
    cli("publish", make_wheel(tag="py3-none-win32"), "--set", "WY_NETWORK_TIMEOUT=1s")
    assert waits[0] == 7 and len(pypi.uploaded) == 1 and len(pypi.writes) == 3


def test_a_wrong_token_is_explained_and_never_shown(cli, pypi, monkeypatch):
    monkeypatch.setenv("TWINE_PASSWORD", "wrong-token")
    pypi.intercept = lambda request, proceed: (
        Reply(403, b"wrong-token", reason="Invalid or non-existent authentication")
        if request.body
        else proceed()
    )
    said = cli("publish", make_wheel(tag="py3-none-win32"), status=1).all
    assert "The token is wrong or expired" in said and "wrong-token" not in said


def test_a_further_index_gets_its_own_credentials(cli, pypi, monkeypatch):
    monkeypatch.setenv("TWINE_PASSWORD", "only-for-pypi")
    monkeypatch.setenv("TWINE_PASSWORD_TEAM", pypi.password)
    cli(
        "publish",
        make_wheel(tag="py3-none-win32"),
        "--set",
        "WY_PYPI_ENABLE=0",
        "--set",
        f"WY_EXTRA_INDEXES=team={pypi.url}/,{pypi.url}/simple",
    )
    assert len(pypi.uploaded) == 1


def test_the_simple_api_is_found_from_the_upload_url():
    from twine.utils import DEFAULT_REPOSITORY, TEST_REPOSITORY

    for upload in (DEFAULT_REPOSITORY, TEST_REPOSITORY):
        assert package_index.simple_url_for(upload) == upload.replace("upload.", "").replace(
            "legacy", "simple"
        )
    assert (
        package_index.simple_url_for("https://example.com/team/repo")
        == "https://example.com/team/repo/simple/"
    )


def test_prune(cli, bucket):
    for day in range(1, 6):
        cli(
            "promote",
            "--plan",
            staged_plan(f"2.dev2026010{day}", pythons=("3.11", "3.12")[: 1 + (day <= 2)]),
            "--set",
            "WY_ACKNOWLEDGE=python:3.12",
        )
    cli("promote", "--plan", staged_plan("1.0"))
    cli("promote", "--plan", staged_plan("1.dev1", project="other"))
    bucket.put("final/demo/2.dev20260101/notes.txt", b"not ours")
    before, bucket.requests = set(bucket.names()), []
    assert "Choose the project with --name" in cli("prune", "--keep", "2", status=2).stderr
    listed = cli("prune", "--keep", "2", "--name", "demo").stdout
    assert (
        "turned off"
        in cli(
            "prune", "--keep", "2", "--name", "demo", "--yes", "-e", "no_upload", status=1
        ).stderr
    )
    assert bucket.writes == [] and listed.count("would delete") == 4
    cli("prune", "--keep", "2", "--name", "demo", "--yes", "--staging-older-than", "1d")
    gone = before - set(bucket.names())
    assert {f"{name}.metadata" for name in gone if name.endswith(".whl")} <= gone
    gone = sorted("/".join(name.split("/")[2:])[:38] for name in gone if ".metadata" not in name)
    assert gone == [
        *("2.dev20260101/demo-2.dev20260101-cp311", "2.dev20260101/demo-2.dev20260101-cp312"),
        *("2.dev20260101/manifest.json", "2.dev20260102/demo-2.dev20260102-cp311"),
        *("2.dev20260103/demo-2.dev20260103-cp311", "2.dev20260103/manifest.json"),
    ]
    assert {f"final/{link}" for link in links(bucket.read("final/index.html"))} <= set(
        bucket.names()
    )
    cli("prune", "--keep", "0", "--name", "demo", "--yes", "--staging-older-than", "1ms")
    assert len(final(bucket, "demo/2.dev20260105/")) == 3 and len(final(bucket, "demo/1.0/")) == 5
    assert {name.split("/")[1] for name in bucket.names() if name.startswith("staging/")} == {
        "other"
    }


def test_a_large_wheel_is_streamed(bucket, pypi):
    data = random.Random(0).randbytes(10**6) * 300
    row = ",".join(map(str, record_row("big", data))).encode()
    wheel = make_wheel(tag="py3-none-win32", after={"INFO/RECORD": lambda record: record + row})
    append(wheel, member("big", zipfile.ZIP_STORED), data)
    assert peak_memory_mib(*WHEELYARD, "publish", wheel, "--set", "WY_MAX_WHEEL_SIZE=none") < 300
    assert (
        int(bucket.details(f"final/demo/1.0/{wheel.name}")["size"])
        == (pypi.folder / wheel.name).stat().st_size
        > 3e8
    )


def test_one_version_cannot_be_published_under_two_spellings(cli):
    cli("publish", "--no-install", make_wheel(version="1.0"))
    said = cli("publish", "--no-install", make_wheel(version="1.0.0"), status=1).stderr
    assert "has this version as 1.0." in said


def test_files_of_format_1_still_open(cli):
    """These were written by the first release, and must never be regenerated."""
    stored = Path(shutil.copytree(ROOT / "tests/data/format-1", "build_output"))
    assert documents.load(stored / "run.json", RunRecord).targets[0].artifacts[0].project == "tally"
    assert "passed" in cli("report", stored).stdout
    assert manifests.read(destinations().final, "demo/1.0").files[0].commit.startswith("c0ffee")
    cli("promote", "--plan", stored / "plan.json")
    assert len(links((stored / "store/final/index.html").read_bytes())) == 2
    (stored / "run.json").write_text('{"format": 2}')
    assert "Upgrade wheelyard" in cli("stage", status=2).stderr
