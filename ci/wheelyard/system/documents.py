"""Reads and writes the versioned JSON files that wheelyard stores."""

from pathlib import Path
from typing import TypeVar

import msgspec

from wheelyard.errors import UsageError

FORMAT = 1
MAX_BYTES = 64 * 2**20

Document = TypeVar("Document")


class NewerFormat(UsageError):
    """The file is sound, but a later wheelyard wrote it."""


class _Versioned(msgspec.Struct):
    format: int


def encode(document: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(document), indent=1) + b"\n"


def decode(data: bytes, kind: type[Document], where: str) -> Document:
    try:
        text = data.decode("utf-8-sig")
        version = msgspec.json.decode(text, type=_Versioned).format
        if version > FORMAT:
            raise NewerFormat(
                f"{where} has format {version}, and this wheelyard reads up to {FORMAT}",
                "Upgrade wheelyard.",
            )
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UsageError(
            f"{where} is not a valid {kind.__name__} file: {error}",
            "Use the UTF-8 JSON file just as wheelyard wrote it.",
        ) from None


def load(path: Path, kind: type[Document]) -> Document:
    if not path.is_file():
        raise UsageError(f"{path} does not exist, or is not a file", "Check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise UsageError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB", "Check the path.")
    return decode(path.read_bytes(), kind, str(path))
