import json
import sys
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.processes import WHEELYARD, peak_memory_mib, run
from support.wheels import append, contents, make_wheel, member
from wheelyard.wheel.archive import Archive
from wheelyard.wheel.stamp import Stamp, stamp


def test_name_and_version_change_everywhere(cli):
    headers = [
        "Requires-Dist: Demo[a]==1.0; extra == 'all'",
        "Requires-Dist: demo-other>=1.0",
        "Provides-Extra: all",
    ]
    files = {
        "demo/__init__.py": "",
        "demo/vendored-2.0.dist-info/METADATA": "Name: vendored",
        "demo-1.0.data/scripts/tool": "#!/bin/sh\necho ran\n",
        "INFO/licenses/LICENSE": "text",
    }
    body = "Version: 1.0\nName: demo\n"
    wheel = make_wheel(
        files=files, headers=headers, body=body, after={"INFO/RECORD.jws": b"signature"}
    )
    before = wheel.read_bytes()
    result = Path(
        cli(
            "stamp", wheel, "-o", "out", "--nightly", "--date", "20260102", "--name", "Demo.Nightly"
        ).stdout.strip()
    )
    assert (
        result.name == "demo_nightly-1.0.0.dev20260102-py3-none-any.whl"
        and wheel.read_bytes() == before
    )
    stem, got = "demo_nightly-1.0.0.dev20260102", contents(result)
    assert list(got) == [
        *("demo/__init__.py", "demo/vendored-2.0.dist-info/METADATA", f"{stem}.data/scripts/tool"),
        *(
            f"{stem}.dist-info/{name}"
            for name in ("METADATA", "WHEEL", "licenses/LICENSE", "RECORD")
        ),
    ]
    assert got[f"{stem}.dist-info/METADATA"].decode() == (
        "Metadata-Version: 2.4\nName: Demo.Nightly\nVersion: 1.0.0.dev20260102\n"
        'Requires-Dist: Demo.Nightly[a]==1.0.0.dev20260102; extra == "all"\n'
        f"Requires-Dist: demo-other>=1.0\nProvides-Extra: all\n\n{body}"
    )
    assert (
        json.loads(cli("check", result, "--no-install", "--json").stdout)["files"][0]["findings"]
        == []
    )
    for installer in (["pip", "install"], ["uv", "pip", "install", "--python", sys.executable]):
        run(
            sys.executable,
            "-m",
            *installer,
            "--no-deps",
            "--no-index",
            "--target",
            installer[0],
            result,
        )
        assert run(f"{installer[0]}/bin/tool").stdout == "ran\n"


names = st.lists(st.text("ab, é\"'", min_size=1, max_size=4), min_size=1, max_size=3).map("/".join)


@given(
    st.dictionaries(names, st.binary(max_size=300), max_size=6),
    st.sampled_from([None, 0, 1_700_000_000]),
)
def test_every_other_member_keeps_its_compressed_bytes(files, epoch):
    wheel = append(
        make_wheel("in", files=files), member("stored/scripts/x", zipfile.ZIP_STORED), b"raw"
    )
    change = Stamp("other", "2.0", "3", epoch=epoch)
    result = stamp(wheel, Path("out"), change)
    assert result.read_bytes() == stamp(wheel, Path("again"), change).read_bytes()
    assert {name: data for name, data in contents(result).items() if name in files} == files
    with Archive(wheel) as old, Archive(result) as new:
        for name in (*files, "stored/scripts/x"):
            assert list(old.compressed(old.by_name[name])) == list(
                new.compressed(new.by_name[name])
            )
            assert old.by_name[name].external_attr == new.by_name[name].external_attr


def test_stamping_does_not_hide_a_bad_record(cli):
    wheel = make_wheel(
        files={"a.py": "x", "b.py": ""}, after={"a.py": b"y", "b.py": None, "c.py": b""}
    )
    said = cli(
        "check", stamp(wheel, Path("out"), Stamp(version="2")), "--no-install", status=1
    ).stdout
    assert all(f"[record-{rule}]" in said for rule in ("hash", "missing", "unlisted"))


def test_several_tags_make_one_wheel_each(cli):
    cli(
        "stamp",
        make_wheel(),
        "-o",
        "out",
        "--tag",
        "win_amd64",
        "--tag",
        "cp312-cp312-manylinux_2_17_x86_64.manylinux2014_x86_64",
    )
    linux, windows = sorted(Path("out").iterdir())
    assert windows.name == "demo-1.0-py3-none-win_amd64.whl"
    assert contents(linux)["demo-1.0.dist-info/WHEEL"].count(b"Tag: cp312-cp312-manylinux") == 2
    assert (
        "not a pure wheel"
        in cli("stamp", linux, "-o", "x", "--tag", "a", "--tag", "b", status=2).stderr
    )


def test_refusals_leave_nothing(cli):
    wheel = make_wheel()
    before = wheel.read_bytes()
    assert (
        "would replace an input"
        in cli("stamp", wheel, "-o", ".", "--version", "1.0", status=2).stderr
    )
    assert "PEP 440" in cli("stamp", wheel, "-o", "out", "--version", "one", status=2).stderr
    assert "not a tag" in cli("stamp", wheel, "-o", "out", "--tag", "../x", status=2).stderr
    assert wheel.read_bytes() == before
    wheel.write_bytes(before[:-30])
    assert "cut off" in cli("stamp", wheel, "-o", "out", "--nightly", status=1).stderr
    assert not list(Path().glob("out/*"))


def through_both(wheel, limit):
    assert peak_memory_mib(*WHEELYARD, "stamp", wheel, "-o", "out", "--version", "2") < limit
    (result,) = Path("out").iterdir()
    assert (
        peak_memory_mib(*WHEELYARD, "check", result, "--no-install", "--waive", "pypi-zip-bomb")
        < limit
    )
    return zipfile.ZipFile(result)


@pytest.mark.slow
def test_a_hundred_thousand_members():
    wheel = make_wheel(files={f"demo/{n // 500}/file_{n}.txt": str(n) for n in range(100_000)})
    with through_both(wheel, limit=220) as result:
        assert (
            len(result.namelist()) == 100_003 and result.read("demo/199/file_99999.txt") == b"99999"
        )


@pytest.mark.slow
def test_a_member_of_over_four_gibibytes():
    import hashlib

    from wheelyard.wheel.metadata import encode_digest

    block, count, digest = bytes(2**24), 257, hashlib.sha256()
    for _ in range(count):
        digest.update(block)
    row = f"demo/big,{encode_digest('sha256', digest.digest())},{len(block) * count}\n".encode()
    wheel = make_wheel(after={"INFO/RECORD": lambda record: record + row})
    with (
        zipfile.ZipFile(wheel, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("demo/big", "w", force_zip64=True) as stream,
    ):
        for _ in range(count):
            stream.write(block)
    with through_both(wheel, limit=100) as result:
        assert (
            result.getinfo("demo/big").file_size > 2**32 and result.read("demo/__init__.py") == b""
        )


def test_a_replacement_may_be_a_new_member(cli):
    Path("tool").write_text("#!/bin/sh\n")
    Path("tool").chmod(0o700)
    Path("sbom").write_text("{}")
    added = {"demo/tool": Path("tool"), "demo-1.0.dist-info/sboms/a.json": Path("sbom")}
    result = stamp(make_wheel(), Path("out"), Stamp(version="2", epoch=0, replacements=added))
    with zipfile.ZipFile(result) as archive:
        modes = {each.filename: each.external_attr >> 16 & 0o777 for each in archive.infolist()}
    assert (modes["demo/tool"], modes["demo-2.dist-info/sboms/a.json"]) == (0o755, 0o644)
    cli("check", "--no-install", result)
