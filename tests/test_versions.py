import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from wheelyard.source.versions import nightly_version, tag_versions


@pytest.mark.parametrize(
    ("source", "bump", "released", "expected"),
    [
        ("1.3.0", "auto", [], "1.3.0"),
        ("1.3", "auto", ["1.2.9"], "1.3.0"),
        ("1.3.1.dev4+gabc", "auto", ["1.3.0"], "1.3.1"),
        ("1.3.0", "auto", ["1.3.0"], "1.3.1"),
        ("1.3.0.dev0", "auto", ["1.3"], "1.3.1"),
        ("1.3.0", "auto", ["1.3.0.dev20990101"], "1.3.0"),
        ("1.3.0rc1", "auto", [], "1.3.0rc1"),
        ("1.3.0rc1", "auto", ["1.3.0rc1"], "1.3.0rc2"),
        ("1.3.0", "auto", ["1.3.0rc1"], "1.3.0rc2"),
        ("1.3.0rc1", "auto", ["1.3.0rc1", "1.3.0"], "1.3.1"),
        ("1.3.0", "auto", ["2.0"], "1.3.0"),
        ("1.3.0", "none", ["1.3.0"], "1.3.0"),
        ("1.3.4", "patch", [], "1.3.5"),
        ("2!1.3.4rc1", "minor", [], "2!1.4.0"),
    ],
)
def test_nightly_version(source, bump, released, expected):
    found = nightly_version(Version(source), "20260102", bump, map(Version, released))
    assert str(found) == f"{expected}.dev20260102"


@given(st.from_regex(r"[0-9](\.[0-9]){0,3}((a|b|rc)[0-9])?(\.post[0-9])?", fullmatch=True))
def test_a_nightly_sorts_above_its_released_source_and_below_the_next_night(text):
    source = Version(text)
    tonight, tomorrow = (
        nightly_version(source, day, "auto", [source]) for day in ("20260102", "20260103")
    )
    assert source < tonight < tomorrow and tonight.is_devrelease


def test_tags_of_other_projects_do_not_count():
    tags = [
        "v1.0",
        "2.0rc1",
        "release-3.0",
        "my_pkg-4.0",
        "my-pkg/v5.0",
        "other-6.0",
        "latest",
        "v7-x",
    ]
    assert sorted(map(str, tag_versions(tags, "My.Pkg"))) == ["1.0", "2.0rc1", "3.0", "4.0", "5.0"]
