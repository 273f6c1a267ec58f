"""Decoded pixels that are shared by several requests on one image, such as those of a sort."""

import threading
import weakref

from PIL import Image

from sortline.core import limits

BYTES_PER_PIXEL = 4  # Pillow pads RGB


class DecodeCache:
    """The decoded forms of one image file, by scale. They are freed with this object.

    A JPEG's pixels depend on the scale at which it is decoded, so one scale never substitutes for
    another: a result is the same with and without the cache.
    """

    # All instances share one limit. The lock is reentrant, since a finalizer can run at any time.
    _lock = threading.RLock()
    _total_bytes = 0

    def __init__(self) -> None:
        self._images: dict[float, Image.Image] = {}

    def get_image(self, scale: float) -> Image.Image | None:
        """Return the image that was decoded at `scale`, if any. It must not be modified."""
        return self._images.get(scale)

    def add_image(self, scale: float, image: Image.Image) -> None:
        """Store the pixels of `image`, unless that would exceed `MAX_DECODE_CACHE_BYTES`."""
        byte_count = image.width * image.height * BYTES_PER_PIXEL
        with self._lock:
            if DecodeCache._total_bytes + byte_count > limits.MAX_DECODE_CACHE_BYTES:
                return
            self._add_bytes(byte_count)
        weakref.finalize(self, self._add_bytes, -byte_count)
        # The pixel buffer is shared, but not the decoder, whose memory `byte_count` does not cover.
        self._images[scale] = image._new(image.im)

    @staticmethod
    def _add_bytes(byte_count: int) -> None:
        with DecodeCache._lock:
            DecodeCache._total_bytes += byte_count
