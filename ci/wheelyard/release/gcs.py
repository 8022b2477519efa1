"""A store in a Google Cloud Storage bucket."""

import base64
import hashlib
import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import google_crc32c
import requests
from google.api_core import exceptions as api
from google.auth import exceptions as auth
from google.cloud import storage
from google.cloud.storage.exceptions import DataCorruption, InvalidResponse
from google.cloud.storage.retry import DEFAULT_RETRY

from wheelyard.errors import InfraError, WorkError
from wheelyard.release.store import ABSENT, Changed, Store, Stored, changed_on_the_way
from wheelyard.system import process

# The client holds a chunk in memory, and its own default is 100 MiB.
_CHUNK_BYTES = 16 * 2**20
_RETRY_BUDGET_IN_PAUSES = 120
_SHORT_LIFE = "max-age=30"
_DOCUMENT_TYPES = {".html": "text/html; charset=utf-8", ".json": "application/json"}


class _Watched(io.BufferedReader):
    def __init__(self, path: Path, advance: Callable[[int], None]) -> None:
        super().__init__(io.FileIO(path))
        self._advance = advance

    def read(self, size: int | None = -1, /) -> bytes:
        process.pause(0)
        data = super().read(size)
        self._advance(len(data))
        return data


class GcsStore:
    is_remote = True

    def __init__(self, uri: str, timeout: float, pause: float) -> None:
        self.uri, self.pause = uri.rstrip("/"), pause
        bucket, _, prefix = self.uri.removeprefix("gs://").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        retry = DEFAULT_RETRY.with_delay(initial=pause, maximum=pause * 30)
        budget = max(pause * _RETRY_BUDGET_IN_PAUSES, 2.0)
        self._patience = {"timeout": timeout, "retry": retry.with_timeout(budget)}
        # It would fetch the bucket's details in a background thread, which we never use.
        os.environ.setdefault("DISABLE_GCS_PYTHON_CLIENT_OTEL_BUCKET_METADATA", "true")
        with self._translated():
            self._bucket = storage.Client(project=None).bucket(bucket)

    def stat(self, name: str) -> Stored | None:
        if not (blob := self._existing(name)):
            return None
        return Stored(blob.size, str(blob.generation), (blob.metadata or {}).get("sha256", ""))

    def read(self, name: str) -> tuple[bytes | None, str]:
        # Asking for one generation also gets past the cache in front of a public object.
        while blob := self._existing(name):
            with self._translated(), suppress(api.NotFound):
                return blob.download_as_bytes(**self._patience), str(blob.generation)
            process.pause(self.pause)
        return None, ABSENT

    def write(self, name: str, data: bytes, generation: str) -> None:
        blob = self._new(name, hashlib.sha256(data).hexdigest())
        with self._translated():
            blob.upload_from_string(
                data,
                content_type=_DOCUMENT_TYPES[Path(name).suffix],
                if_generation_match=int(generation or 0),
                **self._patience,
            )

    def upload(
        self, name: str, path: Path, sha256: str, generation: str, advance: Callable[[int], None]
    ) -> None:
        digest, crc = hashlib.sha256(), google_crc32c.Checksum()
        with path.open("rb") as stream:
            while chunk := stream.read(2**20):
                digest.update(chunk)
                crc.update(chunk)
        if digest.hexdigest() != sha256:
            raise changed_on_the_way(path)
        blob = self._new(name, sha256)
        # With this the service refuses damaged bytes, before any reader can see them.
        blob.crc32c = base64.b64encode(crc.digest()).decode()
        with self._translated(), _Watched(path, advance) as watched:
            blob.upload_from_file(
                watched,
                size=path.stat().st_size,
                content_type="application/octet-stream",
                if_generation_match=int(generation or 0),
                checksum="crc32c",
                **self._patience,
            )

    def copy(
        self, name: str, source: Store, source_name: str, sha256: str, generation: str
    ) -> bool:
        if not isinstance(source, GcsStore):
            return False
        original = source._existing(source_name)
        if not original or (original.metadata or {}).get("sha256") != sha256:
            return False  # Then it is hashed on its way through this machine.
        blob, token = self._new(name, sha256), None
        blob.content_type = "application/octet-stream"
        with self._translated():
            while token := blob.rewrite(
                original, token=token, if_generation_match=int(generation or 0), **self._patience
            )[0]:
                process.pause(0)
        return True

    def download(self, name: str, path: Path) -> None:
        with self._translated():
            self._bucket.blob(self._prefix + name).download_to_filename(path, **self._patience)

    def files(self, folder: str) -> Iterator[tuple[str, float]]:
        with self._translated():
            for blob in self._bucket.list_blobs(prefix=self._below(folder), **self._patience):
                yield blob.name.removeprefix(self._prefix), blob.updated.timestamp()

    def folders(self, folder: str) -> list[str]:
        with self._translated():
            listing = self._bucket.list_blobs(
                prefix=self._below(folder), delimiter="/", **self._patience
            )
            return sorted({name.split("/")[-2] for page in listing.pages for name in page.prefixes})

    def delete(self, name: str) -> None:
        with self._translated(), suppress(api.NotFound):
            self._bucket.delete_blob(self._prefix + name, **self._patience)

    def _below(self, folder: str) -> str:
        return self._prefix + (f"{folder}/" if folder else "")

    def _existing(self, name: str) -> Any:
        with self._translated():
            return self._bucket.get_blob(self._prefix + name, **self._patience)

    def _new(self, name: str, sha256: str) -> Any:
        blob = self._bucket.blob(self._prefix + name, chunk_size=_CHUNK_BYTES)
        blob.metadata = {"sha256": sha256}
        # By default a public object is cached for an hour, and these names get new content.
        if Path(name).suffix in _DOCUMENT_TYPES or "/latest" in name:
            blob.cache_control = _SHORT_LIFE
        return blob

    @contextmanager
    def _translated(self) -> Iterator[None]:
        process.pause(0)
        try:
            yield
        except api.PreconditionFailed:
            raise Changed from None
        except (auth.DefaultCredentialsError, auth.RefreshError) as error:
            raise WorkError(
                f"there are no working Google credentials for {self.uri}: {error}",
                "Set GOOGLE_APPLICATION_CREDENTIALS, "
                "or run `gcloud auth application-default login`.",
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
