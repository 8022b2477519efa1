"""Keeps archives as they were published, so that the lock's hash can vouch for each use."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry

PROGRESS = "downloaded"
_SILENCE_SECONDS = 120
_CHUNK = 2**20


def download(url: str, sha256: str, folder: Path) -> Path:
    path = folder / sha256 / unquote(url.rpartition("/")[2])
    if path.is_file():
        with path.open("rb") as kept:
            if hashlib.file_digest(kept, "sha256").hexdigest() == sha256:
                os.utime(path.parent)
                _report(kept.tell())
                return path
    path.parent.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256()
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        with Path(scratch, "file").open("wb") as stream:
            for chunk in chunks_of(url):
                digest.update(chunk)
                _report(stream.write(chunk))
        if digest.hexdigest() != sha256:
            raise ValueError(f"{path.name} does not have the SHA-256 that its lock gives")
        return Path(scratch, "file").replace(path)


def chunks_of(url: str) -> Iterator[bytes]:
    if (parts := urlsplit(url)).scheme == "file":
        with open(unquote(parts.path), "rb") as stream:
            yield from iter(lambda: stream.read(_CHUNK), b"")
        return
    with requests.Session() as session:
        retry = Retry(3, backoff_factor=0.5, status_forcelist=(429, 500, 502, 503, 504))
        session.mount(f"{parts.scheme}://", HTTPAdapter(max_retries=retry))
        with session.get(url, stream=True, timeout=_SILENCE_SECONDS) as response:
            response.raise_for_status()
            yield from response.iter_content(_CHUNK)


def _report(size: int) -> None:
    # One write, as several threads do this.
    os.write(1, f"{PROGRESS} {size}\n".encode())
