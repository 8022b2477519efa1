"""A store in an S3 bucket, at AWS or at the server that AWS_ENDPOINT_URL names."""

import base64
import hashlib
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO, TypeVar
from urllib.parse import urlsplit

import urllib3

from wheelyard.config.settings import NetworkSettings
from wheelyard.errors import UsageError, WheelyardError, WorkError
from wheelyard.release.store import ABSENT, Changed, Serving, Store, Stored, changed_on_the_way
from wheelyard.release.stores._buckets import Bucket, Watched
from wheelyard.system import http, terminal
from wheelyard.system.files import sha256_of
from wheelyard.system.retry import Transient, is_transient, retrying
from wheelyard.system.units import format_size

try:
    import boto3
    import botocore.config
    import botocore.exceptions as errors
    import botocore.loaders
    import botocore.session
except ImportError:
    raise UsageError("s3:// stores need boto3", "Install wheelyard[s3].") from None

_LARGEST_OBJECT = 5 * 2**30
# A copy takes four requests, so a small file is quicker through this machine.
_SMALLEST_COPY = 2**20
_PROBE = ".conditional-writes"
_PASSING = ("ConditionalRequestConflict", "RequestTimeout", "BadDigest", "IncompleteBody")
_AGAIN = "Run the same command again."

Result = TypeVar("Result")


class _Refused(WorkError):
    def __init__(self, message: str, hint: str, http_status: int) -> None:
        super().__init__(message, hint)
        self.http_status = http_status


class _Missing(WorkError):
    """No object, or no upload in parts, has the name."""


@cache
def _loader() -> Any:
    """Shared, as reading the service's description is most of the time that a client takes."""
    return botocore.loaders.create_loader()


def _client(timeout: float) -> Any:
    session = botocore.session.get_session()
    session.register_component("data_loader", _loader())
    config = botocore.config.Config(
        connect_timeout=timeout,
        read_timeout=timeout,
        retries={"total_max_attempts": 1},
        # We send a SHA-256 of our own. Not every server takes boto3's trailing checksums.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    try:
        return boto3.Session(botocore_session=session).client("s3", config=config)
    except ValueError as error:
        raise UsageError(f"boto3 cannot start: {error}", "Check AWS_ENDPOINT_URL.") from None


def _only_if(generation: str) -> dict[str, str]:
    return {"IfNoneMatch": "*"} if generation == ABSENT else {"IfMatch": generation}


def _details(sha256: str, serving: Serving) -> dict[str, object]:
    caching = {"CacheControl": serving.cache_control} if serving.cache_control else {}
    return {"Metadata": {"sha256": sha256}, "ContentType": serving.content_type, **caching}


class S3Store(Bucket):
    """An object's ETag is its generation."""

    scheme = "s3"
    credentials = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")

    def __init__(self, uri: str, network: NetworkSettings) -> None:
        super().__init__(uri, network)
        self._client = self._guarded(partial(_client, network.network_timeout))
        self._endpoint: str = self._client.meta.endpoint_url
        self._is_aws = ".amazonaws.com" in urlsplit(self._endpoint).netloc
        self._keeps_conditions, self._probing = self._is_aws, threading.Lock()

    @property
    def address(self) -> str:
        return self._address_at(self._endpoint)

    def stat(self, name: str) -> Stored | None:
        try:
            head = self._call("head_object", name)
        except _Missing:
            return None
        metadata = {key.lower(): value for key, value in head["Metadata"].items()}
        return Stored(head["ContentLength"], head["ETag"], metadata.get("sha256", ""))

    def read(self, name: str) -> tuple[bytes | None, str]:
        def get() -> tuple[bytes, str]:
            answer = self._client.get_object(**self._where(name))
            return answer["Body"].read(), answer["ETag"]

        try:
            return self._guarded(get)
        except _Missing:
            return None, ABSENT

    def write(self, name: str, data: bytes, generation: str, serving: Serving) -> None:
        try:
            self._put(name, data, hashlib.sha256(data).hexdigest(), generation, serving)
        except _Refused as error:
            is_slash_name = (self._prefix + name).endswith("/")
            if self._is_aws or not is_slash_name or error.http_status not in (400, 409):
                raise
            terminal.warn(
                f"{error.message}\nThis server keeps no object whose name ends in a slash, so "
                "--index-url needs a web server in front of it that serves index.html."
            )

    def upload(
        self,
        name: str,
        path: Path,
        sha256: str,
        generation: str,
        serving: Serving,
        advance: Callable[[int], None],
    ) -> None:
        if path.stat().st_size > _LARGEST_OBJECT:
            raise WorkError(
                f"{path.name} is over {format_size(_LARGEST_OBJECT)}, the limit for an s3:// store",
                "Split the package.",
            )
        if http.interruptible(partial(sha256_of, path)) != sha256:
            raise changed_on_the_way(path)
        with Watched(path, advance) as watched:
            self._put(name, watched, sha256, generation, serving)

    def copy(
        self,
        name: str,
        source: Store,
        source_name: str,
        sha256: str,
        generation: str,
        serving: Serving,
    ) -> bool:
        """As an upload of one part: some servers ignore the conditions of a plain copy."""
        if not isinstance(source, S3Store):
            return False
        original = source.stat(source_name)
        if not original or original.sha256 != sha256 or original.size < _SMALLEST_COPY:
            return False
        self._require_conditions(name, generation)
        upload = self._call("create_multipart_upload", name, **_details(sha256, serving))
        call = partial(self._call, name=name, UploadId=upload["UploadId"])
        try:
            part = call(
                "upload_part_copy",
                PartNumber=1,
                CopySource=source._where(source_name),
                CopySourceIfMatch=original.generation,
            )
            parts = {"Parts": [{"PartNumber": 1, "ETag": part["CopyPartResult"]["ETag"]}]}
            call("complete_multipart_upload", MultipartUpload=parts, **_only_if(generation))
        except (Changed, WheelyardError) as error:
            with suppress(WheelyardError):
                call("abort_multipart_upload")
            if isinstance(error, _Missing):
                # As when the copy was completed, and the reply to that was lost.
                raise Changed from None
            raise
        return True

    def download(self, name: str, path: Path) -> None:
        def get() -> None:
            with path.open("wb") as stream:
                shutil.copyfileobj(self._client.get_object(**self._where(name))["Body"], stream)

        self._guarded(get)

    def files(self, folder: str) -> Iterator[tuple[str, float]]:
        for each in self._listing("Contents", Prefix=self._below(folder)):
            if not each["Key"].endswith(("/", _PROBE)):
                yield each["Key"].removeprefix(self._prefix), each["LastModified"].timestamp()

    def folders(self, folder: str) -> list[str]:
        found = self._listing("CommonPrefixes", Prefix=self._below(folder), Delimiter="/")
        return sorted({each["Prefix"].split("/")[-2] for each in found})

    def delete(self, name: str, generation: str | None = None) -> None:
        if generation and not self._is_aws:
            # MinIO, for one, ignores a condition on a delete.
            if (found := self.stat(name)) and found.generation != generation:
                raise Changed
            generation = None
        with suppress(_Missing):
            self._call("delete_object", name, **(_only_if(generation) if generation else {}))

    def clear_leftovers(self) -> None:
        """A killed copy leaves a part, which is no object. A lifecycle rule removes those."""

    def _put(
        self, name: str, body: bytes | BinaryIO, sha256: str, generation: str, serving: Serving
    ) -> None:
        attempts = count()

        def put() -> None:
            # The last attempt may have landed, or been cut off by a refusal that we never read.
            if next(attempts) and (found := self.stat(name)) and found.generation != generation:
                raise Changed
            if not isinstance(body, bytes):
                body.seek(0)
            self._client.put_object(
                **self._where(name),
                Body=body,
                # With this the service refuses damaged bytes, before any reader can see them.
                ChecksumSHA256=base64.b64encode(bytes.fromhex(sha256)).decode(),
                **_details(sha256, serving),
                **_only_if(generation),
            )

        self._require_conditions(name, generation)
        try:
            self._guarded(put)
        except _Missing:
            raise Changed from None

    def _require_conditions(self, name: str, generation: str) -> None:
        """A server that ignored them would let one promotion overwrite another's files."""
        with self._probing:
            if not self._keeps_conditions:
                try:
                    for _ in range(2):
                        self._call("put_object", _PROBE, Body=b"", **_only_if(ABSENT))
                except Changed:
                    self._keeps_conditions = True
                else:
                    raise WorkError(
                        f"{self._endpoint} ignores If-None-Match, so {self.uri} is not safe to use",
                        "Upgrade the server to a version that has conditional writes.",
                    )
        # MinIO, for one, lets If-Match pass if the object has been deleted.
        if generation != ABSENT and not self._is_aws and not self.stat(name):
            raise Changed

    def _listing(self, part: str, **options: str) -> Iterator[Any]:
        while True:
            page = self._guarded(
                partial(self._client.list_objects_v2, Bucket=self._name, **options)
            )
            yield from page.get(part, ())
            if not page.get("IsTruncated"):
                return
            options["ContinuationToken"] = page["NextContinuationToken"]

    def _where(self, name: str) -> dict[str, str]:
        return {"Bucket": self._name, "Key": self._prefix + name}

    def _call(self, method: str, name: str, **options: object) -> Any:
        call = getattr(self._client, method)
        return self._guarded(partial(call, **self._where(name), **options))

    def _guarded(self, call: Callable[[], Result]) -> Result:
        """Ctrl-C gets past the client, its errors become ours, and passing ones are retried."""

        def attempt() -> Result:
            try:
                return http.interruptible(call)
            except errors.ClientError as error:
                raise self._meaning_of(error) from None
            except (
                errors.ConnectionError,
                errors.HTTPClientError,
                errors.IncompleteReadError,
                urllib3.exceptions.HTTPError,
            ) as error:
                raise Transient(f"{self.uri} failed: {error}", _AGAIN) from None
            except errors.BotoCoreError as error:
                raise WorkError(
                    f"{self.uri} cannot be used: {error}",
                    f"Check the bucket's name, and set {' and '.join(self.credentials[:2])} "
                    "or AWS_PROFILE.",
                ) from None

        return retrying(attempt, pause=self.pause)

    def _meaning_of(self, error: Any) -> Exception:
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        code = error.response.get("Error", {}).get("Code", "")
        if status == 412:
            return Changed()
        if status == 404 and code != "NoSuchBucket":
            return _Missing(f"{self.uri} lacks a file: {error}", _AGAIN)
        if code in _PASSING or (is_transient(status) and status != 501):
            return Transient(f"{self.uri} failed: {error}", _AGAIN)
        return _Refused(
            f"{self.uri} at {self._endpoint} refused: {error}",
            "Check the bucket's name, AWS_ENDPOINT_URL and AWS_DEFAULT_REGION, and that the "
            "account may list, get, put and delete in it.",
            status,
        )


STORE = S3Store
