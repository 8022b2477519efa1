"""MinIO, a real S3 server, behind a proxy that can log and break requests."""

import hashlib
import itertools
import json
from contextlib import contextmanager, suppress
from urllib.parse import quote

import boto3
from lxml import etree

from support import tools
from support.http import Request, Server, forward
from support.processes import free_port, serving

USER, SECRET = "tester", "s3-test-secret-0123"


class S3(Server):
    """Its buckets are open to all, so that tests and installers need not sign their requests."""

    def __init__(self, backend):
        super().__init__()
        self.backend, self._numbers = backend, itertools.count()
        self._owner = boto3.Session(USER, SECRET).client(
            "s3", endpoint_url=f"http://127.0.0.1:{backend}"
        )

    @property
    def variables(self):
        keys = {"AWS_ACCESS_KEY_ID": USER, "AWS_SECRET_ACCESS_KEY": SECRET}
        return {"AWS_ENDPOINT_URL": self.url, **keys}

    def reset(self):
        super().reset()
        self.bucket = f"bucket-{next(self._numbers)}"
        self.uri = f"s3://{self.bucket}"
        resources = [f"arn:aws:s3:::{self.bucket}{rest}" for rest in ("", "/*")]
        anyone = {"Effect": "Allow", "Principal": "*", "Action": "s3:*", "Resource": resources}
        policy = json.dumps({"Version": "2012-10-17", "Statement": [anyone]})
        self._owner.create_bucket(Bucket=self.bucket)
        self._owner.put_bucket_policy(Bucket=self.bucket, Policy=policy)

    def answer(self, request):
        return forward(self.backend, request)

    def _direct(self, method, rest, body=b"", headers=None):
        return forward(self.backend, Request(method, f"/{self.bucket}{rest}", headers or {}, body))

    def read(self, name):
        reply = self._direct("GET", f"/{quote(name)}")
        return reply.body if reply.status == 200 else None

    def put(self, name, data):
        headers = {"x-amz-meta-sha256": hashlib.sha256(data).hexdigest()}
        assert self._direct("PUT", f"/{quote(name)}", data, headers).status == 200

    def hashes(self):
        listing = etree.fromstring(self._direct("GET", "?list-type=2").body)
        found = listing.iterfind("{*}Contents")
        return {each.findtext("{*}Key"): each.findtext("{*}ETag") for each in found}

    def names(self):
        return sorted(self.hashes())

    def state(self):
        return {name: self.read(name) for name in self.names()}


@contextmanager
def minio(folder):
    port = free_port()
    argv = ["env", f"MINIO_ROOT_USER={USER}", f"MINIO_ROOT_PASSWORD={SECRET}"]
    argv += ["MINIO_BROWSER=off", "MINIO_UPDATE=off", "MINIO_API_ODIRECT=off"]
    argv += [tools.prefix("s3-server") / "bin/minio", "server", "--quiet"]
    argv += ["--certs-dir", folder / "certs", "--address", f"127.0.0.1:{port}", folder / "data"]

    def is_ready():
        with suppress(OSError):
            return forward(port, Request("GET", "/minio/health/cluster", {})).status == 200

    with serving(argv, is_ready), S3(port).listening() as proxy:
        yield proxy
