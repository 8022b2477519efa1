"""A small HTTP server on 127.0.0.1 that can log, forward and break requests."""

import http.client
import json
import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes = b""

    @property
    def path(self):
        return unquote(urlsplit(self.target).path)

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    reason: str | None = None


def json_reply(document, status=200, headers=None):
    return Reply(
        status,
        json.dumps(document).encode(),
        {"Content-Type": "application/json", **(headers or {})},
    )


def forward(port, request):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    try:
        connection.request(request.method, request.target, request.body, request.headers)
        answer = connection.getresponse()
        own = ("transfer-encoding", "connection", "date", "server")
        headers = {k: v for k, v in answer.getheaders() if k.lower() not in own}
        return Reply(answer.status, answer.read(), headers)
    finally:
        connection.close()


class Server:
    """Subclasses define `answer`. A test may set `intercept(request, proceed)`.

    It returns a Reply, or None to drop the connection.
    """

    def __init__(self):
        self.requests, self.intercept = [], None
        self.guard = threading.RLock()

    def reset(self):
        self.requests, self.intercept = [], None

    @property
    def writes(self):
        return [request for request in self.requests if request.method not in ("GET", "HEAD")]

    @contextmanager
    def listening(self):
        owner = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def handle_any(self):
                length = int(self.headers.get("Content-Length", 0))
                request = Request(
                    self.command, self.path, dict(self.headers), self.rfile.read(length)
                )
                if len(request.body) < length:
                    self.close_connection = True
                    return
                with owner.guard:
                    owner.requests.append(
                        Request(
                            request.method, request.target, request.headers, request.body[:4096]
                        )
                    )
                    proceed = partial(owner.answer, request)
                    reply = owner.intercept(request, proceed) if owner.intercept else proceed()
                if reply is None:
                    self.close_connection = True
                    self.connection.shutdown(socket.SHUT_RDWR)
                    return
                self.send_response(reply.status, reply.reason)
                for name, value in {"Content-Length": len(reply.body), **reply.headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(reply.body)

            do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = handle_any

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.handle_error = lambda *_: None  # A killed client is part of the tests.
        self.port = server.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield self
        finally:
            server.shutdown()
            server.server_close()
