"""The text of a file, which may be gzipped, a block at a time."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from judgekit.formats import _limits
from judgekit.schema import InputError

_BLOCK = 2**16
_DAMAGED = (EOFError, zlib.error, gzip.BadGzipFile)


def text_blocks(path: Path) -> Iterator[str]:
    """Bytes that are not UTF-8 come as lone surrogates, so that they cost only their record."""
    utf8 = codecs.getincrementaldecoder("utf-8-sig")("surrogateescape")
    decoder = io.IncrementalNewlineDecoder(utf8, translate=True)
    with path.open("rb") as file:
        packed = file.peek(2).startswith(b"\x1f\x8b")
        stream = gzip.GzipFile(fileobj=file) if packed else file
        if packed and _unpacks_past(_limits.unpacked_limit(path), path):
            raise InputError(_limits.TOO_PACKED)
        try:
            while block := stream.read1(_BLOCK):
                yield decoder.decode(block)
        except _DAMAGED:
            raise InputError("the gzip data is damaged or cut off from here on.") from None
    yield decoder.decode(b"", final=True)


def _unpacks_past(limit: int, path: Path) -> bool:
    """Unpacking is far quicker than parsing, so the size is measured first."""
    with suppress(*_DAMAGED), gzip.open(path) as stream:
        while limit >= 0 and (block := stream.read(_limits.MB)):
            limit -= len(block)
    return limit < 0
