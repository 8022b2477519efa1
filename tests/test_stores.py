"""One set of tests for every kind of store."""

import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.releases import destinations
from wheelyard.errors import UsageError, WorkError
from wheelyard.record.run import Artifact
from wheelyard.release.store import (
    ABSENT,
    DOCUMENT,
    FIXED_FILE,
    Changed,
    Serving,
    StoredFile,
    create,
    transfer,
    update,
)
from wheelyard.release.stores import kind_for, open_store, schemes
from wheelyard.system.credentials import without_credentials
from wheelyard.system.files import sha256_of


@pytest.fixture(params=schemes(), ids=lambda scheme: scheme or "folder")
def store_at(request, gcs, tmp_path):
    """A new kind of store fails here until it is given a server."""
    root = {"": str(tmp_path), "gs": f"{gcs.uri}/pre fix"}[request.param]
    return lambda name: open_store(f"{root}/{name}", destinations().settings)


@pytest.fixture
def store(store_at):
    return store_at("one")


def file_of(size, seed=0):
    path = Path(f"file-{size}-{seed}")
    path.write_bytes(random.Random(seed).randbytes(size))
    return path, Artifact(path.name, "other", size, sha256_of(path), "demo", "1")


@pytest.mark.parametrize("size", [0, 100, 17 * 2**20], ids=["empty", "one request", "resumable"])
def test_writes_are_create_only(store, size):
    create(store, "a/b+c é", *(first := file_of(size)))
    generation = store.stat("a/b+c é").generation
    create(store, "a/b+c é", *first)
    with pytest.raises(WorkError, match="WY_BUILD_NUMBER"):
        create(store, "a/b+c é", *file_of(size + 1))
    # As if another writer had got in after our look.
    with pytest.raises(Changed):
        transfer(store, "a/b+c é", *file_of(size + 1), ABSENT, FIXED_FILE)
    store.download("a/b+c é", Path("back"))
    assert (
        sha256_of(Path("back")) == first[1].sha256
        and store.stat("a/b+c é").generation == generation
    )


def test_a_file_that_changed_since_its_check_is_not_written(store):
    path, artifact = file_of(10)
    path.write_bytes(b"0123456789")
    with pytest.raises(WorkError, match="no longer has the SHA-256"):
        create(store, "a", path, artifact)
    assert list(store.files("")) == []


def test_copies_within_and_between_services(store_at, gcs, tmp_path):
    path, artifact = file_of(1000)
    other_kind = f"{gcs.uri}/far" if "://" not in store_at("x").uri else str(tmp_path / "far")
    source, near, far = (
        store_at("source"),
        store_at("near"),
        open_store(other_kind, destinations().settings),
    )
    create(source, "a", path, artifact)
    gcs.requests.clear()
    create(near, "b", StoredFile(source, "a"), artifact)
    assert all("/rewriteTo/" in request.path for request in gcs.writes)
    with pytest.raises(Changed):
        transfer(near, "b", StoredFile(source, "a"), artifact, ABSENT, FIXED_FILE)
    create(far, "c", StoredFile(source, "a"), artifact)
    assert near.stat("b").sha256 == far.stat("c").sha256 == artifact.sha256


def test_concurrent_updates_lose_nothing(store):
    def add(letter):
        update(store, "list.json", lambda old: (old or b"") + letter, DOCUMENT)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(add, [bytes([n]) for n in b"abcdef"]))
    assert sorted(store.read("list.json")[0]) == list(b"abcdef")


def test_listing_goes_by_whole_folder_names(store):
    for name in ("v1/a.json", "v1/deep/b.json", "v10/c.json"):
        store.write(name, b"{}", ABSENT, DOCUMENT)
    assert [name for name, _ in store.files("v1")] == ["v1/a.json", "v1/deep/b.json"]
    assert (store.folders(""), store.folders("v1"), store.folders("none")) == (
        ["v1", "v10"],
        ["deep"],
        [],
    )
    store.delete("v10/c.json")
    store.delete("v10/c.json")
    assert store.read("v10/c.json") == (None, ABSENT) and store.folders("") == ["v1"]


def test_a_listing_takes_every_page(gcs):
    for number in range(250):
        gcs.put(f"many/{number}", b"")
    assert len(list(open_store(gcs.uri, destinations().settings).files("many"))) == 250
    assert any("pageToken" in request.query for request in gcs.requests)


def test_an_object_from_elsewhere_is_compared_by_its_bytes(gcs):
    store, (path, artifact) = open_store(gcs.uri, destinations().settings), file_of(10)
    gcs.put("a", path.read_bytes(), ours=False)
    create(store, "a", path, artifact)
    with pytest.raises(WorkError, match="other bytes"):
        create(store, "a", *file_of(10, seed=1))


@pytest.mark.parametrize("scheme", schemes())
def test_a_store_declares_its_scheme_and_credentials_that_builds_never_see(scheme):
    kind = kind_for(scheme)
    assert kind.scheme == scheme and bool(kind.credentials) == bool(scheme)
    assert without_credentials(dict.fromkeys(kind.credentials, "secret")) == {}


def test_an_unknown_scheme_is_refused():
    with pytest.raises(UsageError, match="gs://"):
        open_store("ftp://host/wheels", destinations().settings)


def test_a_bucket_serves_an_object_as_it_is_told_whatever_its_name(gcs):
    store, (path, artifact) = open_store(gcs.uri, destinations().settings), file_of(10)
    store.write("demo/page", b"", ABSENT, Serving("text/plain", 7))
    create(store, "latest/a.json", path, artifact)
    page, file = (request.body for request in gcs.writes)
    assert b"max-age=7" in page and b"text/plain" in page
    assert b"max-age" not in file and b"application/octet-stream" in file


def test_clearing_leftovers_spares_a_live_writer_and_other_files(store):
    path, artifact = file_of(10)
    store.write(".notes.partial", b"mine", ABSENT, DOCUMENT)
    store.upload("a", path, artifact.sha256, ABSENT, FIXED_FILE, lambda _: store.clear_leftovers())
    assert sorted(name for name, _ in store.files("")) == [".notes.partial", "a"]
