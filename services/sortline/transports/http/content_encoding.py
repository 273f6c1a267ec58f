"""Compressed request bodies."""

import zlib

from sortline.core import limits
from sortline.core.errors import ErrorCode, SortlineError
from sortline.dataplane.body_limiter import check_body_size

COMPRESSED_CODINGS = ("gzip", "x-gzip", "deflate")
MAX_GZIP_MEMBERS = 10_000
INPUT_CHUNK_BYTES = 2**16


def is_compressed(content_encoding: str) -> bool:
    """Return whether the body needs `decompress_body`. Raise 415 for an unsupported coding."""
    names = (name.strip() for name in content_encoding.lower().split(","))
    coding = ",".join(name for name in names if name not in ("", "identity"))
    if coding in COMPRESSED_CODINGS:
        return True
    if coding and not _is_charset(coding):  # some clients put the charset in this header
        message = f"Content-Encoding {coding[:100]!r} is not supported. Use gzip or deflate, once."
        raise SortlineError(ErrorCode.UNSUPPORTED_ENCODING, message, 415)
    return False


def decompress_body(body: bytes) -> bytes:
    """Return the content of a zlib stream or of concatenated gzip members.

    Raises:
        SortlineError: 400 if the data is damaged, or 413 as soon as the output exceeds the limit.
    """
    output, offset = bytearray(), 0
    try:
        for _ in range(MAX_GZIP_MEMBERS):
            decompressor = zlib.decompressobj(zlib.MAX_WBITS | 32)  # detects either header
            while not decompressor.eof and (chunk := body[offset : offset + INPUT_CHUNK_BYTES]):
                output += decompressor.decompress(chunk, limits.MAX_BODY_BYTES + 1 - len(output))
                check_body_size(len(output))
                offset += len(chunk) - len(decompressor.unused_data)
            if not decompressor.eof:
                raise zlib.error("the stream is truncated")
            if offset == len(body):
                return bytes(output)
        raise zlib.error(f"it has more than {MAX_GZIP_MEMBERS} members")
    except zlib.error as error:
        message = f"The body cannot be decompressed as its Content-Encoding declares: {error}."
        raise SortlineError(ErrorCode.INVALID_ENCODING, message, 400) from None


def _is_charset(name: str) -> bool:
    try:
        "".encode(name[:40])
    except LookupError, ValueError:
        return False
    return True
