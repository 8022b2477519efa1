"""Feeds lxml a report of any size, without the bytes that XML forbids or that nobody reads."""

import codecs
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import BinaryIO

_CHUNK = 2**16
_FORBIDDEN = bytes(set(range(32)) - set(b"\t\n\r"))
_FORBIDDEN_REFERENCE = re.compile(
    rb"&#(?:0*(?:[0-8]|1[124-9]|2\d|3[01])|[xX]0*(?:[0-8bBcCeEfF]|1[\da-fA-F]));"
)
_COLOUR = re.compile(rb"(?:\x1b|&#0*27;|&#[xX]0*1[bB];)\[[0-9;?]*[A-Za-z]")
_UNFINISHED = re.compile(rb"(?:<[^<>]{0,12}|&[^&;]{0,10}|\]{1,2}|[\xc0-\xff][\x80-\xbf]{0,3})\Z")
_CUT = b"\n[... cut ...]\n"


def clean_chunks(stream: BinaryIO) -> Iterator[bytes]:
    first = stream.read(_CHUNK)
    chunks: Iterable[bytes] = chain([first], iter(partial(stream.read, _CHUNK), b""))
    if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        texts = codecs.iterdecode(chunks, "utf-16", "replace")
        chunks = (re.sub(r"^<\?xml[^>]*>", "", text).encode() for text in texts)
    for chunk in _without_long_middles(_on_boundaries(chunks)):
        if b"\x1b" in chunk or (b"&" in chunk and b"&#" in chunk):
            chunk = _FORBIDDEN_REFERENCE.sub(b"", _COLOUR.sub(b"", chunk))
        yield chunk.translate(None, _FORBIDDEN)


def _on_boundaries(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """No chunk ends inside a character, a reference or a CDATA marker."""
    held = b""
    for chunk in chunks:
        chunk = held + chunk
        unfinished = _UNFINISHED.search(chunk, max(0, len(chunk) - 16))
        end = unfinished.start() if unfinished else len(chunk)
        held = chunk[end:]
        yield chunk[:end]
    yield held


def _without_long_middles(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Keeps the start and the end of a text that spans many chunks: lxml would hold it all."""
    in_cdata = in_tag = False
    run, last = 0, b""
    for chunk in chunks:
        ending = (b"]]>",) if in_cdata else (b"<", b">", b'"') if in_tag else (b"<",)
        if not any(mark in chunk for mark in ending) and len(chunk) > _CHUNK // 2:
            run += 1
            if run == 1:
                yield chunk
            else:
                last = chunk
            continue
        if last:
            yield _CUT * (run > 2) + last
        run, last = 0, b""
        yield chunk
        if b"[" in chunk or b"]" in chunk:
            opened, closed = chunk.rfind(b"<![CDATA["), chunk.rfind(b"]]>")
            in_cdata = opened > closed if opened != closed else in_cdata
        opened, closed = chunk.rfind(b"<"), chunk.rfind(b">")
        in_tag = opened > closed if opened != closed else in_tag
    yield last
