import json
import os
import signal
import subprocess
from collections import Counter

import numpy as np

from sortline.inputs.sample_image import draw_items
from tests.belts import generate_belt_frames, read_video, save_video, serve_camera
from tests.cli.blobs import create_image
from tests.support import COMMAND, parse_json_lines, run_cli

RECYCLABLE_COLOUR = (0, 0, 255)


def test_sort_counts_each_item_on_simulated_belt_once(server, tmp_path):
    frames = generate_belt_frames((draw_items() * 3)[:10], speed=500, spacing=190, fps=10)
    video_path = save_video(tmp_path / "belt.mp4", frames, 10)
    options = "--bin", "recyclable", "--draw", tmp_path, "--server", server.base_url
    result = run_cli("sort", video_path, *options)
    rows = parse_json_lines(result)
    assert 9 <= len(rows) <= 11 and f"{len(rows)} counted" in result.stderr
    assert [row["track"] for row in rows] == list(range(1, len(rows) + 1))
    actual_counts = Counter((row["items"][0]["material"], row["belongs"]) for row in rows)
    expected_counts = Counter(
        {("metal", True): 3, ("glass", True): 3, ("food", False): 2, ("battery", False): 2}
    )
    assert (actual_counts & expected_counts).total() >= 9

    output_frames = read_video(tmp_path / "belt.sorted.mp4")
    assert [time for time, _ in output_frames] == [time for time, _ in read_video(video_path)]
    pixels = np.asarray(output_frames[len(output_frames) // 2][1]).astype(int)
    assert (np.abs(pixels - RECYCLABLE_COLOUR).sum(2) < 90).sum() > 500


def test_predict_samples_each_second_and_reports_invalid_video_as_row(store_env, tmp_path):
    frames = [create_image(item) for item in ("fruit", "dry-cell") for _ in range(10)]
    save_video(tmp_path / "a.mp4", frames, 5)
    (tmp_path / "b.mp4").write_text("plain text")
    result = run_cli("predict", "waste-item", tmp_path, env=store_env, exit_code=1)
    *rows, error_row = parse_json_lines(result)
    expected_labels = [(0, "fruit"), (1, "fruit"), (2, "dry-cell"), (3, "dry-cell")]
    assert [(row["seconds"], row["label"]) for row in rows] == expected_labels
    assert error_row["code"] == "video_damaged"


def test_sort_keeps_results_and_drawing_when_video_is_truncated(store_env, tmp_path):
    path = save_video(tmp_path / "a.mp4", [create_image("fruit")] * 200, 10, movflags="faststart")
    path.write_bytes(path.read_bytes()[:-1200])
    result = run_cli("sort", path, "--draw", tmp_path, env=store_env, exit_code=1)
    item_row, error_row = parse_json_lines(result)
    assert item_row["items"][0]["item"] == "fruit" and error_row["code"].startswith("video_")
    assert 3 <= len(read_video(tmp_path / "a.sorted.mp4")) < 200


def test_sort_reconnects_to_stream_and_stops_on_sigint(store_env, tmp_path):
    with (
        serve_camera(create_image("fruit")) as camera,
        subprocess.Popen(
            [*COMMAND, "sort", camera.url, "--draw", tmp_path, "--duration", "60"],
            env=os.environ | store_env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            # A shell starts a background job with SIGINT ignored, and child processes inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process,
    ):
        first_line = process.stdout.readline()
        camera.disconnect_event.set()
        assert "Reconnecting" in (warning := process.stderr.readline())
        camera.picture = create_image("drink-can").transpose(0)
        camera.picture.paste("grey", (90, 0, 120, 96))
        second_line = process.stdout.readline()
        process.send_signal(signal.SIGINT)
        remaining_stdout, stderr = process.communicate()
    item_ids = [json.loads(line)["items"][0]["item"] for line in (first_line, second_line)]
    assert item_ids == ["fruit", "drink-can"]
    assert not remaining_stdout and "2 counted" in stderr and "Traceback" not in stderr
    assert "secret" not in first_line + warning + stderr
    assert len(read_video(next(tmp_path.glob("stream-*.sorted.mp4")))) >= 6
