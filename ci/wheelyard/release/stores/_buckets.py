"""What the stores in buckets have in common."""

import io
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

from wheelyard.config.settings import NetworkSettings


class Bucket:
    def __init__(self, uri: str, network: NetworkSettings) -> None:
        self.uri, self.pause = uri.rstrip("/"), network.retry_pause
        self._name, _, prefix = self.uri.partition("://")[2].partition("/")
        self._prefix = f"{prefix}/" if prefix else ""

    def slash_name(self, folder: str) -> str | None:
        # The top of a bucket can have none, as no object's name is empty.
        return self._below(folder).removeprefix(self._prefix) if self._below(folder) else None

    def _below(self, folder: str) -> str:
        return self._prefix + (f"{folder}/" if folder else "")

    def _address_at(self, endpoint: str) -> str:
        return f"{endpoint.rstrip('/')}/{self._name}/{quote(self._prefix)}"


class Watched(io.BufferedReader):
    """A file that reports how far it has been read. A client may go back and read it again."""

    def __init__(self, path: Path, advance: Callable[[int], None]) -> None:
        super().__init__(io.FileIO(path))
        self._advance, self._reported = advance, 0

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        self._advance(self.tell() - self._reported)
        self._reported = self.tell()
        return data
