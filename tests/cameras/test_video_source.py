import asyncio
import base64
import socket
import threading
from contextlib import aclosing

import av
import pytest
from PIL import Image

from sortline.cameras.sampler import CameraSampler, Sample
from sortline.cameras.sources.packet_sampler import PacketSampler
from sortline.cameras.sources.video import LagMonitor
from tests.belts import save_video
from tests.cameras.source_support import create_camera, create_tls_files, take_samples
from tests.rtsp import encode_video, start_rtsp_server
from tests.snapshot_server import PASSWORD
from tests.support import get_free_port

RTSP_PASSWORD = "p@ss#w&rd+1"  # mediamtx does not accept all characters
CODECS = "libx264", "libx265"
FPS, FRAME_COUNT, LEVEL_STEP = 100, 40, 5
# The red level of a frame encodes its index.
IMAGES = [
    Image.new("RGB", (128, 72), (20 + LEVEL_STEP * index, 160, 60)) for index in range(FRAME_COUNT)
]


def get_frame_index(image):
    red, green, blue = image.getpixel((8, 8))
    assert abs(green - 160) < 8 and abs(blue - 60) < 8, "the frame lacks its reference frames"
    return round((red - 20) / LEVEL_STEP)


def write_video(directory, gop_size, codec="libx264"):
    return encode_video(directory / "video.mp4", IMAGES, FPS, gop_size, codec, qp="4")


@pytest.fixture(scope="module")
def tls_files(tmp_path_factory):
    return create_tls_files(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def rtsp_server(tls_files):
    with (
        pytest.MonkeyPatch.context() as patch,
        start_rtsp_server(RTSP_PASSWORD, tls_files) as server,
    ):
        patch.setenv("PASSWORD", RTSP_PASSWORD)
        server.url = f"rtsp://viewer:${{PASSWORD}}@127.0.0.1:{server.port}"
        yield server


def decode_samples(path, interval_seconds, is_frame_requested=True, first_packet_index=0):
    """Return the index of each frame that a `PacketSampler` returns."""
    with av.open(path) as container:
        sampler = PacketSampler(container.streams.video[0].codec_context, interval_seconds)
        packets = [packet for packet in container.demux(video=0) if packet.size]
        frames = [
            sampler.add_packet(packet, index / FPS, is_frame_requested)
            for index, packet in enumerate(packets[first_packet_index:])
        ]
        return [get_frame_index(frame.to_image()) for frame in frames if frame]


@pytest.mark.parametrize("codec", CODECS)
def test_packet_sampler_decodes_only_requested_key_frames(tmp_path, codec):
    path = write_video(tmp_path, 10, codec)
    assert decode_samples(path, 0.2) == [0, 10, 20, 30]
    assert decode_samples(path, 0.2, first_packet_index=3) == [10, 20, 30]
    assert decode_samples(path, 0.2, is_frame_requested=False) == []


@pytest.mark.parametrize("codec", CODECS)
def test_packet_sampler_decodes_all_frames_when_gop_exceeds_interval(tmp_path, codec):
    indices = decode_samples(write_video(tmp_path, 20, codec), 0.05)
    assert indices[0] == 0 and indices[1] <= 7
    assert indices[1:] == list(range(indices[1], indices[-1] + 1)) and indices[-1] >= 37


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize(("gop_size", "interval_seconds"), [(10, 10), (FRAME_COUNT, 0.05)])
def test_rtsp_stream_yields_current_frames(
    rtsp_server, tmp_path, codec, gop_size, interval_seconds
):
    name = f"{codec}-{gop_size}"
    camera = create_camera(f"{rtsp_server.url}/{name}", interval_seconds=interval_seconds)
    with rtsp_server.publish_video(name, write_video(tmp_path, gop_size, codec)):
        indices = [get_frame_index(sample.frame.preview) for sample in take_samples(camera, 3)]
    assert len(set(indices)) > 1
    assert gop_size == FRAME_COUNT or all(index % gop_size == 0 for index in indices)


@pytest.mark.parametrize(
    ("get_arrival_time", "is_lag_expected"),
    [
        (lambda seconds: 1.5 * seconds, True),
        (lambda seconds: seconds if seconds < 10 else max(seconds, 20 + seconds / 4), False),
    ],
    ids=["slow-decoder", "recovery-after-stall"],
)
def test_lag_monitor_reports_only_growing_lag(get_arrival_time, is_lag_expected):
    monitor = LagMonitor()
    results = [monitor.is_lag_growing(seconds, get_arrival_time(seconds)) for seconds in range(60)]
    assert any(results) == is_lag_expected


def test_rtsp_stream_reconnects_when_camera_returns(rtsp_server, tmp_path):
    path = write_video(tmp_path, 5)

    async def wait_for_result(sampler, expected_type):
        while not isinstance(await sampler.take_sample(), expected_type):
            await asyncio.sleep(0.01)

    async def interrupt_stream():
        camera = create_camera(f"{rtsp_server.url}/restarting")
        async with asyncio.timeout(30), aclosing(CameraSampler(camera)) as sampler:
            for _ in range(2):
                with rtsp_server.publish_video("restarting", path):
                    await wait_for_result(sampler, Sample)
                await wait_for_result(sampler, Exception)

    asyncio.run(interrupt_stream())


def test_rtsps_stream_verifies_certificate(rtsp_server, tls_files, tmp_path):
    url = f"rtsps://viewer:${{PASSWORD}}@127.0.0.1:{rtsp_server.tls_port}/tls"
    with rtsp_server.publish_video("tls", write_video(tmp_path, 5)):
        assert isinstance(*take_samples(create_camera(url)), Exception)
        assert isinstance(*take_samples(create_camera(url, tls_ca=tls_files[0])), Sample)
        assert isinstance(*take_samples(create_camera(url, tls_verify=False)), Sample)


def test_rtsp_request_carries_any_password(monkeypatch):
    def reject_requests():
        with listener.accept()[0] as connection:
            while request := connection.recv(4096):
                requests.append(request)
                connection.sendall(
                    b"RTSP/1.0 401 Unauthorized\r\nCSeq: %d\r\n" % len(requests)
                    + b'WWW-Authenticate: Basic realm="a"\r\n\r\n'
                )

    requests = []
    monkeypatch.setenv("PASSWORD", PASSWORD)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=reject_requests, daemon=True).start()
        take_samples(create_camera(f"rtsp://a:${{PASSWORD}}@127.0.0.1:{listener.getsockname()[1]}"))
    assert base64.b64encode(f"a:{PASSWORD}".encode()) in requests[1]


def test_rtsp_errors_omit_credentials(rtsp_server, capfd):
    with socket.create_server(("127.0.0.1", 0)) as silent_listener:
        expected_reasons = {
            (get_free_port(), 10): "unreachable",
            (silent_listener.getsockname()[1], 0.1): "unreachable",
            (rtsp_server.port, 10): "unauthorized",
        }
        for (port, timeout_seconds), expected_reason in expected_reasons.items():
            url = f"rtsp://viewer:secret@127.0.0.1:{port}/a?token=secret"
            (error,) = take_samples(create_camera(url, timeout_seconds=timeout_seconds))
            assert error.reason == expected_reason and "secret" not in str(error)
    assert "secret" not in capfd.readouterr().err


def test_video_file_loops_and_is_never_frozen(tmp_path):
    samples = take_samples(create_camera(write_video(tmp_path, 20)), 4)
    indices = [get_frame_index(sample.frame.preview) for sample in samples]
    assert indices[0] == 0 and set(indices) <= {0, 20}
    assert (samples[-1].frame.taken_at - samples[0].frame.taken_at).total_seconds() > 0.5
    assert create_camera(tmp_path / "video.mp4").get_frozen_seconds() is None


def test_video_file_yields_frames_that_decoder_delayed(tmp_path):
    path = encode_video(tmp_path / "a.mp4", IMAGES[:3], fps=10, gop_size=9, qp="4")
    samples = take_samples(create_camera(path, interval_seconds=0.02), 5)
    assert 2 in [get_frame_index(sample.frame.preview) for sample in samples]


def test_video_file_is_rotated_upright(tmp_path):
    (sample,) = take_samples(create_camera(save_video(tmp_path / "a.mp4", IMAGES[:2], FPS, 90)))
    assert sample.frame.size == sample.frame.preview.size == (72, 128)


def test_video_file_reports_invalid_content(tmp_path):
    (path := tmp_path / "video.mp4").write_text("not a video")
    (error,) = take_samples(create_camera(path))
    assert error.reason == "invalid"
