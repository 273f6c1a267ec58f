import socket
import time
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from sortline.core.errors import SortlineError
from sortline.inputs.video import LiveStream, read_video_frames
from tests.belts import save_video, serve_camera

NOISE = np.random.default_rng(0).integers(256, size=(100, 48, 64, 3), dtype=np.uint8)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "avi", "h264"])
def test_frames_are_sampled_evenly_from_each_container(tmp_path, suffix):
    video = save_video(tmp_path / f"a:b.{suffix}", map(Image.fromarray, NOISE), 25)
    assert [frame.seconds for frame in read_video_frames(video, 1)] == pytest.approx(
        [0, 1, 2, 3], abs=0.01
    )
    assert len(list(read_video_frames(video, 10, duration=2))) == 20


def test_rotation_metadata_is_applied(tmp_path):
    upright_image = Image.new("RGB", (48, 64))
    upright_image.paste("white", (0, 0, 48, 20))
    stored_image = upright_image.transpose(Image.Transpose.ROTATE_90)
    (frame,) = read_video_frames(save_video(tmp_path / "a.mp4", [stored_image], 1, rotation=-90), 1)
    assert np.abs(np.asarray(frame.image, int) - upright_image).mean() < 5


def test_truncated_file_yields_frames_and_then_raises(tmp_path):
    video = save_video(tmp_path / "a.mp4", map(Image.fromarray, NOISE), 25, movflags="faststart")
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    frames = read_video_frames(video, 1)
    assert next(frames).seconds == 0
    with pytest.raises(SortlineError, match="truncated"):
        list(frames)


def test_slow_consumer_gets_latest_frame():
    with serve_camera(Image.new("RGB", (160, 96), "black")) as camera:
        frames = LiveStream(camera.url, "belt").read_frames(fps=100, duration=30)
        assert next(frames).image.getpixel((0, 0))[0] < 50
        time.sleep(1)  # twenty more black frames arrive
        camera.picture = Image.new("RGB", (160, 96), "white")
        stale_frame_count = 0
        while time.sleep(0.3) or next(frames).image.getpixel((0, 0))[0] < 200:
            stale_frame_count += 1
        frames.close()
    assert stale_frame_count < 10


def test_stream_reconnects_when_decoding_lags(monkeypatch, caplog):
    monkeypatch.setattr("sortline.inputs.video.MAX_LAG_SECONDS", 0.3)
    with serve_camera(Image.new("RGB", (160, 96))) as camera:
        for _ in LiveStream(camera.url, "belt").read_frames(fps=10, duration=30):
            camera.slowness = 4
            if camera.connections > 1:
                break
    assert camera.connections > 1 and "decoding lagged" in caplog.text


def test_connection_error_omits_password():
    with socket.socket() as closed_socket, pytest.raises(SortlineError, match="belt") as error_info:
        closed_socket.bind(("127.0.0.1", 0))
        url = f"rtsp://a:secret@127.0.0.1:{closed_socket.getsockname()[1]}/"
        next(LiveStream(url, "belt").read_frames(1))
    assert "secret" not in str(error_info.value)


def encode_ramp(
    path, codec="libx264", options=None, sample_aspect_ratio=1, rotation=0, use_dts=False
):
    """Write 4 s at 25 frames a second, in which frame `index` has the grey level `2 * index`."""
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 25, options, width=64, height=48)
        stream.codec_context.sample_aspect_ratio = Fraction(sample_aspect_ratio)
        if rotation:
            stream.set_display_rotation(rotation)
        images = (Image.new("RGB", (64, 48), (2 * index,) * 3) for index in range(100))
        frames = [*map(av.VideoFrame.from_image, images), None]
        packets = [packet for frame in frames for packet in stream.encode(frame)]
        for index, packet in enumerate(packets if use_dts else []):
            packet.pts = packet.dts = index
        container.mux(packets)
    return path


@pytest.mark.parametrize(
    ("name", "codec", "options", "use_dts"),
    [
        ("a.avi", "libx264", {"x264-params": "bframes=3:b-adapt=0"}, False),
        ("a.avi", "libx264", {"x264-params": "bframes=16:b-adapt=0:scenecut=0"}, False),
        ("a.avi", "mpeg4", {"bf": "2"}, False),
        ("a.mp4", "libx264", {"x264-params": "bframes=3:b-adapt=0"}, False),
        ("a.mkv", "libx264", {"x264-params": "bframes=3:b-adapt=0"}, True),
        ("a.265", "libx265", {"x265-params": "bframes=3:log-level=none"}, False),
    ],
)
def test_b_frames_get_their_display_times(tmp_path, name, codec, options, use_dts):
    video = encode_ramp(tmp_path / name, codec, options, use_dts=use_dts)
    frames = list(read_video_frames(video, 25))
    assert [frame.seconds for frame in frames] == pytest.approx(np.arange(100) / 25, abs=0.005)
    levels = [frame.image.getpixel((0, 0))[0] for frame in frames]
    assert levels == pytest.approx(2 * np.arange(100), abs=10)


def test_time_continues_across_concatenated_recordings(tmp_path):
    video = encode_ramp(tmp_path / "a.ts", options={"x264-params": "bframes=3:b-adapt=0"})
    video.write_bytes(2 * video.read_bytes())
    seconds = [frame.seconds for frame in read_video_frames(video, 1)]
    assert seconds == pytest.approx(range(8), abs=0.005)


@pytest.mark.parametrize(
    ("name", "sample_aspect_ratio", "rotation", "expected_size"),
    [
        ("a.mp4", "2", 0, (128, 48)),
        ("a.ts", "3/4", 0, (48, 48)),
        ("a.h264", "3/2", 0, (96, 48)),
        ("a.mp4", "2", 90, (48, 128)),
    ],
)
def test_non_square_pixels_are_scaled_to_display_size(
    tmp_path, name, sample_aspect_ratio, rotation, expected_size
):
    video = encode_ramp(tmp_path / name, sample_aspect_ratio=sample_aspect_ratio, rotation=rotation)
    assert next(read_video_frames(video, 1)).image.size == expected_size
