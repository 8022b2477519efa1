"""Deadlines, Ctrl-C and the retry policy, against raw sockets on 127.0.0.1."""

import select
import socket
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from email.utils import formatdate

import pytest
import requests

from support.processes import run
from wheelyard.errors import Cancelled, WorkError
from wheelyard.system import http, interrupts, process
from wheelyard.system.retry import Transient, retry_after, retrying

HEAD = b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n"


@contextmanager
def serving(behave):
    def serve():
        with suppress(OSError), listener.accept()[0] as peer:
            behave(peer)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"
        thread.join()


def silent(peer):
    while peer.recv(65536):
        pass


def sending(start, piece, count):
    def behave(peer):
        peer.recv(65536)
        peer.sendall(start)
        for _ in range(count):
            time.sleep(0.02)
            peer.sendall(piece)

    return behave


@pytest.mark.parametrize(
    ("scheme", "behave"),
    [
        ("http", silent),
        ("http", sending(b"HTTP/1.1 200 OK\r\nX: ", b"x", 10**6)),
        ("http", sending(HEAD % 10**6, b"x", 10**6)),
    ],
    ids=["silent", "dribbles headers", "dribbles the body"],
)
def test_a_server_cannot_stretch_the_deadline(scheme, behave):
    with (
        serving(behave) as address,
        http.session(0.1) as client,
        pytest.raises(requests.RequestException, match="timed out"),
    ):
        client.get(f"{scheme}://{address}/")


def test_a_silent_tls_handshake_ends():
    with (
        serving(silent) as address,
        http.session(0.1) as client,
        pytest.raises(requests.RequestException),
    ):
        client.get(f"https://{address}/")


@pytest.mark.slow
def test_a_steady_download_outlasts_the_timeout():
    behave = sending(HEAD % (60 * 4096), b"x" * 4096, 60)
    with serving(behave) as address, http.session(0.5) as client:
        assert len(client.get(f"http://{address}/").content) == 60 * 4096


@pytest.mark.slow
def test_a_steady_upload_outlasts_the_timeout():
    def behave(peer):
        while not peer.recv(32768).endswith(b"!"):
            time.sleep(0.02)
        peer.sendall(HEAD % 0)

    with serving(behave) as address, http.session(0.2) as client:
        assert client.post(f"http://{address}/", data=b"x" * 2**21 + b"!").ok


@pytest.mark.slow
@pytest.mark.parametrize("proxy", ["", "http", "https"])
def test_an_upload_over_tls_survives_a_stall(proxy):
    options = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=x"
    run("openssl", "req", "-x509", *options.split(), "-addext", "subjectAltName=IP:127.0.0.1")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert", "key")
    data = b"x" * 2**24 + b"!"

    def origin(plain):
        with context.wrap_socket(plain, server_side=True) as peer:
            time.sleep(0.4)
            received = bytearray()
            while not received.endswith(b"!") and (chunk := peer.recv(65536)):
                received += chunk
            peer.sendall(HEAD % 1 + b"%d" % received.endswith(data))

    def tunnel(plain):
        with context.wrap_socket(plain, server_side=True) if proxy == "https" else plain as peer:
            host, port = peer.recv(65536).split()[1].decode().split(":")
            with socket.create_connection((host, int(port))) as onward:
                peer.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                while chunk := (ready := select.select([peer, onward], [], [])[0][0]).recv(65536):
                    (onward if ready is peer else peer).sendall(chunk)

    with ExitStack() as stack:
        address = stack.enter_context(serving(origin))
        proxies = {"https": f"{proxy}://{stack.enter_context(serving(tunnel))}"} if proxy else {}
        client = stack.enter_context(http.session(30))
        client.trust_env = False
        assert client.post(f"https://{address}/", data, verify="cert", proxies=proxies).text == "1"


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_ctrl_c_ends_a_request_in_another_thread(scheme, monkeypatch):
    ended = threading.Event()

    def behave(peer):
        peer.recv(65536)
        monkeypatch.setattr(interrupts, "received", True)
        ended.wait()

    with serving(behave) as address, http.session(3600) as client, ThreadPoolExecutor() as pool:
        error = pool.submit(client.get, f"{scheme}://{address}/").exception()
        ended.set()
    assert isinstance(error, Cancelled)


@pytest.fixture
def pauses(monkeypatch):
    seen = []
    monkeypatch.setattr(process, "pause", seen.append)
    return seen


def failing(*errors):
    waiting = list(errors)

    def attempt():
        if waiting:
            raise waiting.pop(0)
        return "done"

    return attempt


def test_pauses_double_unless_the_server_names_one(pauses):
    attempt = failing(Transient("a"), Transient("b", after=7), Transient("c"))
    assert retrying(attempt, pause=1) == "done"
    assert pauses == [1, 7, 4]


@pytest.mark.parametrize(
    ("errors", "waited"),
    [
        ([Transient("first"), Transient("last")], [1]),
        ([Transient("last", after=86400)], []),
        ([WorkError("last")], []),
    ],
)
def test_giving_up_raises_the_last_error(pauses, errors, waited):
    with pytest.raises(type(errors[-1]), match="last"):
        retrying(failing(*errors), pause=1, attempts=2)
    assert pauses == waited


def test_retry_after_is_seconds_or_a_date():
    assert retry_after({"Retry-After": "12"}) == 12
    assert 3000 < retry_after({"Retry-After": formatdate(time.time() + 3600, usegmt=True)}) <= 3600
    assert retry_after({"Retry-After": "soon"}) is retry_after({}) is None
