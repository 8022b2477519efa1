"""A store in a Google Cloud Storage bucket."""

import base64
import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import google_crc32c
import requests
from google.api_core import exceptions as api
from google.auth import exceptions as auth
from google.auth.transport.requests import AuthorizedSession, Request
from google.cloud import storage
from google.cloud.storage.exceptions import DataCorruption, InvalidResponse
from google.cloud.storage.retry import DEFAULT_RETRY

from wheelyard.config.settings import NetworkSettings
from wheelyard.errors import InfraError, WorkError
from wheelyard.release.store import ABSENT, Changed, Serving, Store, Stored, changed_on_the_way
from wheelyard.release.stores._buckets import Bucket, Watched
from wheelyard.system import http, process
from wheelyard.system.retry import Transient, retrying

# The client holds a chunk in memory, and its own default is 100 MiB.
_CHUNK_BYTES = 16 * 2**20
_RETRY_BUDGET_IN_PAUSES = 120
_POLICY = re.compile(r"uniform bucket.level access|violates constraint", re.IGNORECASE)

Result = TypeVar("Result")


def _client(timeout: float) -> Any:
    # It would fetch the bucket's details in a background thread, which we never use.
    os.environ.setdefault("DISABLE_GCS_PYTHON_CLIENT_OTEL_BUCKET_METADATA", "true")
    credentials = storage.Client(project=None)._credentials
    session = AuthorizedSession(credentials, auth_request=Request(http.session(timeout)))
    return storage.Client(None, credentials, _http=http.with_deadline(session, timeout))


class GcsStore(Bucket):
    scheme = "gs"
    credentials = ("GOOGLE_APPLICATION_CREDENTIALS",)

    def __init__(self, uri: str, network: NetworkSettings) -> None:
        super().__init__(uri, network)
        # The client's own retries stay, because only they can resume an upload part-way.
        retry = DEFAULT_RETRY.with_delay(initial=self.pause, maximum=self.pause * 30)
        budget = max(self.pause * _RETRY_BUDGET_IN_PAUSES, 2.0)
        self._patience = {"timeout": network.network_timeout, "retry": retry.with_timeout(budget)}
        client = self._guarded(partial(_client, network.network_timeout))
        self._bucket = client.bucket(self._name)

    @property
    def address(self) -> str:
        return self._address_at(self._bucket.client.api_endpoint)

    def stat(self, name: str) -> Stored | None:
        if not (blob := self._existing(name)):
            return None
        return Stored(blob.size, str(blob.generation), (blob.metadata or {}).get("sha256", ""))

    def read(self, name: str) -> tuple[bytes | None, str]:
        def download(blob: Any) -> bytes:
            try:
                return bytes(blob.download_as_bytes(**self._patience))
            except api.NotFound:
                raise Transient(
                    f"{self.uri}/{name} keeps changing under us", "Run the command again."
                ) from None

        def attempt() -> tuple[bytes | None, str]:
            # Asking for one generation also gets past the cache in front of a public object.
            if not (blob := self._existing(name)):
                return None, ABSENT
            return self._guarded(partial(download, blob)), str(blob.generation)

        return retrying(attempt, pause=self.pause)

    def write(self, name: str, data: bytes, generation: str, serving: Serving) -> None:
        blob = self._new(name, hashlib.sha256(data).hexdigest(), serving)
        self._call(
            blob.upload_from_string,
            data,
            content_type=serving.content_type,
            if_generation_match=int(generation or 0),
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
        digest, crc = hashlib.sha256(), google_crc32c.Checksum()
        with path.open("rb") as stream:
            while chunk := stream.read(2**20):
                process.pause(0)
                digest.update(chunk)
                crc.update(chunk)
        if digest.hexdigest() != sha256:
            raise changed_on_the_way(path)
        blob = self._new(name, sha256, serving)
        # With this the service refuses damaged bytes, before any reader can see them.
        blob.crc32c = base64.b64encode(crc.digest()).decode()
        with Watched(path, advance) as watched:
            self._call(
                blob.upload_from_file,
                watched,
                size=path.stat().st_size,
                if_generation_match=int(generation or 0),
                checksum="crc32c",
            )

    def copy(
        self,
        name: str,
        source: Store,
        source_name: str,
        sha256: str,
        generation: str,
        serving: Serving,
    ) -> bool:
        if not isinstance(source, GcsStore):
            return False
        original = source._existing(source_name)
        if not original or (original.metadata or {}).get("sha256") != sha256:
            return False  # Then it is hashed on its way through this machine.
        blob = self._new(name, sha256, serving)
        rewrite = partial(
            self._call, blob.rewrite, original, if_generation_match=int(generation or 0)
        )
        token = rewrite()[0]
        while token:
            token = rewrite(token=token)[0]
        return True

    def download(self, name: str, path: Path) -> None:
        self._call(self._bucket.blob(self._prefix + name).download_to_filename, path)

    def files(self, folder: str) -> Iterator[tuple[str, float]]:
        listing = self._bucket.list_blobs(prefix=self._below(folder), **self._patience)
        for blob in self._guarded(lambda: list(listing)):
            if not blob.name.endswith("/"):
                yield blob.name.removeprefix(self._prefix), blob.updated.timestamp()

    def folders(self, folder: str) -> list[str]:
        listing = self._bucket.list_blobs(
            prefix=self._below(folder), delimiter="/", **self._patience
        )
        pages = self._guarded(lambda: list(listing.pages))
        return sorted({name.split("/")[-2] for page in pages for name in page.prefixes})

    def delete(self, name: str, generation: str | None = None) -> None:
        def delete() -> None:
            with suppress(api.NotFound):
                self._bucket.delete_blob(
                    self._prefix + name,
                    if_generation_match=int(generation) if generation else None,
                    **self._patience,
                )

        self._guarded(delete, is_conditional=bool(generation))

    def clear_leftovers(self) -> None:
        """An upload that was never finished is no object, and expires by itself."""

    def _existing(self, name: str) -> Any:
        return self._call(self._bucket.get_blob, self._prefix + name)

    def _new(self, name: str, sha256: str, serving: Serving) -> Any:
        blob = self._bucket.blob(self._prefix + name, chunk_size=_CHUNK_BYTES)
        blob.metadata = {"sha256": sha256}
        blob.content_type = serving.content_type
        if serving.cache_control:
            blob.cache_control = serving.cache_control
        return blob

    def _call(self, method: Callable[..., Any], *args: object, **options: object) -> Any:
        call = partial(method, *args, **options, **self._patience)
        return self._guarded(call, is_conditional="if_generation_match" in options)

    def _guarded(self, call: Callable[[], Result], *, is_conditional: bool = False) -> Result:
        """Ctrl-C gets past the client's sleeps, and its errors become ours."""
        try:
            return http.interruptible(call)
        except api.PreconditionFailed as error:
            # The service also answers 412 to a request that breaks one of its policies.
            if is_conditional and not _POLICY.search(str(error)):
                raise Changed from None
            raise WorkError(
                f"{self.uri} refused: {error}",
                "Federated credentials, as CI uses, need uniform access: run `gcloud storage "
                f"buckets update gs://{self._name} --uniform-bucket-level-access`. "
                "If it is on, look at the organisation's policies.",
            ) from None
        except (auth.DefaultCredentialsError, auth.RefreshError, auth.OAuthError) as error:
            raise WorkError(
                f"there are no working Google credentials for {self.uri}: {error}",
                f"Set {self.credentials[0]}, or run `gcloud auth application-default login`.",
            ) from None
        except (api.Forbidden, api.Unauthorized, api.NotFound) as error:
            raise WorkError(
                f"{self.uri} refused: {error}",
                "Check the bucket's name, and that the account may list, read, "
                "create and delete in it.",
            ) from None
        except (
            api.GoogleAPIError,
            auth.TransportError,
            requests.RequestException,
            DataCorruption,
            InvalidResponse,
        ) as error:
            raise InfraError(f"{self.uri} failed: {error}", "Run the same command again.") from None


STORE = GcsStore
