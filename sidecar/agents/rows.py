"""The rows of a session log, read from an offset. A log may end in half a frame or half a line."""

from collections.abc import Iterator
from typing import BinaryIO

import zstandard

from sidecar.errors import Invalid, TooLarge

MAX_ROW = 64 << 20
MAX_FRAME = 512 << 20
# The decoder has no output limit, and one input byte can become 32 KiB, so it is fed small chunks.
_CHUNK_BYTES = 1024


def read_rows(file: BinaryIO, offset: int, *, compressed: bool) -> Iterator[bytes | int]:
    """Yields rows and, whenever the rows so far are whole, the offset from which to resume.

    Rows that no offset follows belong to a torn frame, and must be dropped.
    """
    file.seek(offset)
    return _frames(file, offset) if compressed else _lines(file, offset)


def _lines(file: BinaryIO, offset: int) -> Iterator[bytes | int]:
    while (line := file.readline(MAX_ROW + 1)).endswith(b"\n"):
        offset += len(line)
        yield line
        yield offset
    _check_row(len(line))


def _frames(file: BinaryIO, offset: int) -> Iterator[bytes | int]:
    decompressor = zstandard.ZstdDecompressor()
    decoder = decompressor.decompressobj()
    row, decoded, chunk = bytearray(), 0, b""
    while chunk := chunk or file.read(_CHUNK_BYTES):
        try:
            data = decoder.decompress(chunk)
        except zstandard.ZstdError as error:
            raise Invalid(f"it is damaged near byte {offset:,} ({error})") from None
        decoded += len(data)
        if decoded > MAX_FRAME:
            raise TooLarge("a frame decodes to more than the limit of 512 MiB")
        whole, newline, rest = data.rpartition(b"\n")
        if newline:
            _check_row(len(row) + data.index(b"\n"))
            yield from filter(None, (bytes(row) + whole).split(b"\n"))
            row.clear()
        row += rest
        _check_row(len(row))
        unused = decoder.unused_data if decoder.eof else b""
        offset += len(chunk) - len(unused)
        chunk = unused
        if decoder.eof:
            if not row:
                yield offset
            decoder, decoded = decompressor.decompressobj(), 0


def _check_row(size: int) -> None:
    if size > MAX_ROW:
        raise TooLarge("a row is larger than the limit of 64 MiB")
