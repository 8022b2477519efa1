"""HTTP requests that always end: at a deadline that only real progress moves, or on Ctrl-C.

A request starts with `timeout` seconds to spend on waiting. Each byte that moves earns a little
back, up to that sum. So a silent or dribbling server runs out, and a slow, steady transfer does
not. Running out raises a `requests.RequestException`, like any other network failure.
"""

import http.client
import io
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import cache, partial
from typing import Any, TypeVar

import requests
from urllib3.connection import HTTPConnection

from wheelyard.system import process

_SLOWEST_BYTES_PER_SECOND = 4 * 2**10
_POLL_SECONDS = 0.1
_UNSENT_BYTES = 128 * 2**10
# What has been sent may still lie in buffers on the way, where its progress cannot be seen.
_BUFFERED_BYTES = 2**20
_SLOWEST_DRAIN_BYTES_PER_SECOND = 16 * 2**10

Result = TypeVar("Result")


def session(timeout: float) -> requests.Session:
    return with_deadline(requests.Session(), timeout)


def with_deadline(client: requests.Session, timeout: float) -> requests.Session:
    """For a session that a library has made."""
    for scheme in ("http://", "https://"):
        client.mount(scheme, _Adapter(timeout))
    return client


def interruptible(call: Callable[[], Result], timeout: float = float("inf")) -> Result:
    """For a call that blocks out of our reach. Ctrl-C or TimeoutError leaves it behind."""
    outcome: Future[Result] = Future()

    def work() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    process.pause(0)
    deadline = time.monotonic() + timeout
    threading.Thread(target=work, daemon=True).start()
    while not wait([outcome], _POLL_SECONDS).done:
        process.pause(0)
        if time.monotonic() > deadline:
            raise TimeoutError(f"no answer in {timeout:g} s")
    return outcome.result()


class _Allowance:
    """The seconds that one request may still spend on waiting."""

    def __init__(self, timeout: float) -> None:
        self._timeout = self._left = timeout
        self._in_buffers = 0

    def send(self, sock: socket.socket, data: memoryview) -> int:
        if not isinstance(sock, socket.socket):
            # TLS inside TLS, to an https:// proxy, cannot take up a send that has timed out.
            sock.settimeout(self._timeout)
            return interruptible(partial(sock.send, data))
        sent = self._move(sock, partial(sock.send, data))
        self._in_buffers = min(self._in_buffers + sent, _BUFFERED_BYTES)
        return sent

    def receive(self, sock: socket.socket, buffer: memoryview) -> int:
        received = self._move(sock, partial(sock.recv_into, buffer))
        self._in_buffers = 0
        return received

    def _move(self, sock: socket.socket, transfer: Callable[[], int]) -> int:
        sock.settimeout(_POLL_SECONDS)
        while self._left + self._in_buffers / _SLOWEST_DRAIN_BYTES_PER_SECOND > 0:
            process.pause(0)
            started, count = time.monotonic(), None
            with suppress(TimeoutError):
                count = transfer()
            self._left -= time.monotonic() - started
            if count is not None:
                self._left = min(self._left + count / _SLOWEST_BYTES_PER_SECOND, self._timeout)
                return count
        raise TimeoutError(f"timed out: next to nothing moved in {self._timeout:g} s")


class _Reader(io.RawIOBase):
    def __init__(self, sock: socket.socket, allowance: _Allowance) -> None:
        self._sock, self._allowance = sock, allowance
        # A socket stays open while it has a file, and http.client counts on that.
        self._file = sock.makefile("rb")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._allowance.receive(self._sock, buffer)

    def close(self) -> None:
        self._file.close()
        super().close()


class _Paced(HTTPConnection):
    """Mixed into whichever connection urllib3 has chosen: plain, TLS or through a proxy."""

    _allowance: _Allowance

    def connect(self) -> None:
        self._allowance = _Allowance(self._seconds)
        interruptible(super().connect, self._seconds)
        if isinstance(self.sock, socket.socket) and hasattr(socket, "TCP_NOTSENT_LOWAT"):
            # Or the kernel would take megabytes at once, and hide how the upload is going.
            with suppress(OSError):
                self.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _UNSENT_BYTES)

    def request(self, *args: Any, **options: Any) -> None:
        self._allowance = _Allowance(self._seconds)
        super().request(*args, **options)

    def send(self, data: Any) -> None:
        if self.sock is None:
            self.connect()
        assert self.sock
        rest = memoryview(data)
        while rest:
            rest = rest[self._allowance.send(self.sock, rest[:_UNSENT_BYTES]) :]
        self.sock.settimeout(self._seconds)

    def response_class(  # type: ignore[override]
        self, sock: socket.socket, *args: Any, **options: Any
    ) -> http.client.HTTPResponse:
        response = http.client.HTTPResponse(sock, *args, **options)
        response.fp.close()
        response.fp = io.BufferedReader(_Reader(sock, self._allowance))
        return response

    def _tunnel(self) -> None:
        super()._tunnel()
        assert self.sock
        self.sock.settimeout(self._seconds)  # For the TLS handshake, which does not poll.

    @property
    def _seconds(self) -> float:
        assert isinstance(self.timeout, int | float)
        return self.timeout


@cache
def _paced(connection: type) -> type:
    if issubclass(connection, _Paced):
        return connection
    return type(connection.__name__, (_Paced, connection), {})


class _Adapter(requests.adapters.HTTPAdapter):
    def __init__(self, timeout: float) -> None:
        super().__init__()
        self._timeout = timeout

    def get_connection_with_tls_context(self, *args: Any, **options: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*args, **options)
        pool.ConnectionCls = _paced(pool.ConnectionCls)
        return pool

    def send(
        self, request: requests.PreparedRequest, *args: Any, **options: Any
    ) -> requests.Response:
        return super().send(request, *args, **{**options, "timeout": self._timeout})
