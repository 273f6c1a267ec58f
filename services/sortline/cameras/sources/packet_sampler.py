"""Decodes as few of a video stream's packets as its sampling interval allows."""

from collections import deque
from contextlib import suppress

import av

from sortline.cameras.frame import MAX_FRAME_PIXELS

KEY_FRAME_JITTER = 1.2  # as a multiple of the sampling interval
MAX_BUFFERED_BYTES = 16 * 2**20
MAX_BUFFERED_PACKETS = 3000

type Packet = av.Packet[av.VideoStream]


class PacketSampler:
    """Decodes only the sampled key frames, while they are at most `interval_seconds` apart.

    Otherwise it decodes every packet. Smart codecs lengthen the group of pictures (GOP) without
    notice, so the packets since the last key frame are buffered for that change.
    """

    def __init__(self, decoder: av.VideoCodecContext, interval_seconds: float) -> None:
        decoder.thread_count = 1  # each further thread delays the output by a frame
        decoder.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
        self._decoder, self._max_gop_seconds = decoder, KEY_FRAME_JITTER * interval_seconds
        self._packets = deque[Packet]()
        self._buffered_bytes = 0
        self._key_frame_time: float | None = None
        self._is_gop_long = False

    def add_packet(
        self, packet: Packet, packet_time: float, is_frame_requested: bool
    ) -> av.VideoFrame | None:
        """Consume `packet`, which is `packet_time` seconds into the stream.

        Returns the newest frame if any was decoded.
        """
        if self._key_frame_time is None and not packet.is_keyframe:
            return None
        previous_time = packet_time if self._key_frame_time is None else self._key_frame_time
        is_key_frame_overdue = packet_time - previous_time > self._max_gop_seconds
        if packet.is_keyframe:
            if self._is_gop_long and not is_key_frame_overdue:
                self._decoder.flush_buffers()  # discards delayed frames, which would become stale
            self._key_frame_time, self._is_gop_long = packet_time, is_key_frame_overdue
            self._packets.clear()
            self._buffered_bytes = 0
        self._packets.append(packet)
        self._buffered_bytes += packet.size
        is_full = (
            self._buffered_bytes > MAX_BUFFERED_BYTES or len(self._packets) > MAX_BUFFERED_PACKETS
        )
        self._is_gop_long |= is_key_frame_overdue or is_full
        if self._is_gop_long:
            return self._decode_buffered_packets()
        return self._decode_key_frame(packet) if packet.is_keyframe and is_frame_requested else None

    def drain_frames(self) -> list[av.VideoFrame]:
        """Return the frames that the decoder delayed for reordering, at the end of the stream."""
        return self._decode_packet(None)

    def _decode_key_frame(self, packet: Packet) -> av.VideoFrame | None:
        """Decode `packet` alone. It stays buffered, since draining resets the decoder."""
        frames = self._decode_packet(packet) + self.drain_frames()
        self._decoder.flush_buffers()
        self._is_gop_long = not frames  # with intra refresh, a key frame is not a whole picture
        return frames[-1] if frames else None

    def _decode_buffered_packets(self) -> av.VideoFrame | None:
        frames: list[av.VideoFrame] = []
        while self._packets:
            frames = self._decode_packet(self._packets.popleft()) or frames
        self._buffered_bytes = 0
        return frames[-1] if frames else None

    def _decode_packet(self, packet: Packet | None) -> list[av.VideoFrame]:
        with suppress(av.InvalidDataError):  # the decoder recovers at the next key frame
            return [frame for frame in self._decoder.decode(packet) if not frame.is_corrupt]
        return []
