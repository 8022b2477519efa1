"""One set of tests for every kind of store."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests

from support.http import Reply, json_reply
from support.releases import destinations
from wheelyard.errors import UsageError, WorkError
from wheelyard.record.run import Artifact
from wheelyard.release.store import (
    ABSENT,
    DELETE,
    DOCUMENT,
    FIXED_FILE,
    PAGE,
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


@pytest.fixture(
    params=[pytest.param(s, marks=[pytest.mark.slow] * (s == "s3")) for s in schemes()],
    ids=lambda scheme: scheme or "folder",
)
def store_at(request, tmp_path):
    """A new kind of store fails here until it is given a server."""
    server = {"": None, "gs": "gcs", "s3": "s3"}[request.param]
    root = f"{request.getfixturevalue(server).uri}/pre fix" if server else tmp_path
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


@pytest.mark.parametrize("size", [1000, 2**20])
def test_copies_within_and_between_services(store_at, gcs, tmp_path, size):
    path, artifact = file_of(size)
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


def test_a_document_is_deleted_only_as_it_was_read(store):
    store.write("a.json", b"1", ABSENT, DOCUMENT)
    first = store.read("a.json")[1]
    store.write("a.json", b"2", first, DOCUMENT)
    with pytest.raises(Changed):
        store.delete("a.json", first)
    second = store.read("a.json")[1]
    update(store, "a.json", lambda _: DELETE, DOCUMENT)
    with pytest.raises(Changed):
        store.write("a.json", b"3", second, DOCUMENT)
    assert store.read("a.json") == (None, ABSENT)


def test_a_folders_own_page_is_served_at_its_address_and_is_no_file(store):
    store.write("demo/1.0/a.json", b"{}", ABSENT, DOCUMENT)
    for folder in ("demo", ""):
        if (name := store.slash_name(folder)) is not None:
            store.write(name, b"a page", ABSENT, PAGE)
            assert requests.get(store.address + name, timeout=60).content == b"a page"
    assert [name for name, _ in store.files("")] == ["demo/1.0/a.json"]
    assert (store.folders(""), store.folders("demo")) == (["demo"], ["1.0"])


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


@pytest.mark.parametrize("refused", ["GET", "POST"])
def test_a_bucket_without_uniform_access_is_not_taken_for_a_lost_race(gcs, refused):
    said = "This token requires that Uniform Bucket Level Access be enabled."
    error = {"code": 412, "message": said, "errors": [{"reason": "conditionNotMet"}]}
    gcs.intercept = lambda request, proceed: (
        json_reply({"error": error}, 412) if request.method == refused else proceed()
    )
    store = open_store(gcs.uri, destinations().settings)
    with pytest.raises(WorkError, match=f"update {gcs.uri} --uniform-bucket-level-access"):
        create(store, "a", *file_of(10))
    with pytest.raises(WorkError, match="uniform"):
        update(store, "a", lambda _: b"new", DOCUMENT)


def test_a_failed_exchange_of_a_federated_token_is_explained(gcs, monkeypatch):
    from google.auth.exceptions import OAuthError

    def refuse(*_):
        raise OAuthError("invalid_grant")

    store = open_store(gcs.uri, destinations().settings)
    monkeypatch.setattr("google.auth.credentials.AnonymousCredentials.before_request", refuse)
    with pytest.raises(WorkError, match=r"no working Google credentials .* invalid_grant"):
        store.stat("a")


@pytest.mark.slow
class TestS3:
    @pytest.fixture
    def store(self, s3):
        return open_store(s3.uri, destinations().settings)

    def test_a_server_that_ignores_conditions_gets_no_file(self, s3, store):
        def careless(request, proceed):
            request.headers.pop("If-None-Match", None)
            return Reply() if request.method == "PUT" else proceed()

        s3.intercept = careless
        with pytest.raises(WorkError, match="ignores If-None-Match"):
            create(store, "a", *file_of(10))
        assert {each.path.rpartition("/")[2] for each in s3.writes} == {".conditional-writes"}

    def test_a_large_file_is_copied_by_the_server_even_if_replies_are_lost(self, s3, store):
        path, artifact = file_of(2**20)
        create(store, "a", path, artifact)
        seen = set()

        def lose_first_replies(request, proceed):
            reply, is_new = proceed(), (request.method, request.target) not in seen
            seen.add((request.method, request.target))
            return None if is_new else reply

        s3.requests, s3.intercept = [], lose_first_replies
        create(store, "b", StoredFile(store, "a"), artifact)
        assert s3.read("b") == path.read_bytes()
        assert not any(each.method == "GET" or len(each.body) > 1000 for each in s3.requests)

    def test_a_listing_takes_every_page(self, s3, store):
        for number in range(5):
            s3.put(f"many/{number}/a", b"")
        store._client.meta.events.register(
            "before-parameter-build.s3.ListObjectsV2", lambda params, **_: params.update(MaxKeys=2)
        )
        assert len(list(store.files("many"))) == len(store.folders("many")) == 5
        assert len(s3.requests) == 6

    def test_an_object_is_served_as_it_is_told(self, s3, store):
        store.write("page", b"x", ABSENT, PAGE)
        headers = requests.get(f"{store.address}page", timeout=60).headers
        assert (headers["Content-Type"], headers["Cache-Control"]) == (
            PAGE.content_type,
            "max-age=30",
        )

    def test_a_server_that_keeps_no_folder_pages_gets_the_rest(self, s3, store, capfd):
        refusal = Reply(400, b"<Error><Code>DirectoryObjectContainsData</Code></Error>")
        s3.intercept = lambda request, proceed: refusal if request.path[-1] == "/" else proceed()
        store.write("demo/", b"x", ABSENT, PAGE)
        assert "needs a web server" in capfd.readouterr().err

    def test_what_is_wrong_is_named(self, s3, monkeypatch):
        def read(uri):
            open_store(uri, destinations().settings).read("a")

        with pytest.raises(WorkError, match="NoSuchBucket"):
            read("s3://not-made")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another-secret")
        with pytest.raises(WorkError, match="SignatureDoesNotMatch"):
            read(s3.uri)
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        with pytest.raises(WorkError, match="set AWS_ACCESS_KEY_ID"):
            read(s3.uri)
        monkeypatch.delitem(sys.modules, "wheelyard.release.stores.s3")
        monkeypatch.setitem(sys.modules, "boto3", None)
        with pytest.raises(UsageError, match=r"wheelyard\[s3\]"):
            read(s3.uri)
