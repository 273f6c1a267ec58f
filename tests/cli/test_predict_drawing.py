"""`predict --draw`, and `--detail` on both commands."""

import numpy as np
import pytest
from PIL import Image, ImageColor
from typer.testing import CliRunner

from sortline.cli.main import create_cli
from sortline.client import Client
from sortline.core.boxes import compute_intersections
from sortline.jobs.image_predictor import BOX_COLOUR, ImagePrediction
from sortline.schemas.inference import Classification, Detection
from tests.belts import read_video, save_video
from tests.cli.blobs import create_image
from tests.images import draw_distant_can, encode_image
from tests.support import get_metric, parse_json_lines, run_cli

CAN_BOX = (200, 300, 233, 345)


def run_command(*arguments):
    result = CliRunner().invoke(create_cli(), list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return parse_json_lines(result)


def has_box_outline(drawing, box, original_width):
    x1, y1, _, y2 = (round(edge * drawing.width / original_width) for edge in box)
    pixel = drawing.convert("RGB").getpixel((x1 + 1, (y1 + y2) // 2))
    return np.abs(np.subtract(pixel, ImageColor.getrgb(BOX_COLOUR))).sum() < 150


@pytest.fixture
def distant_image_path(tmp_path):
    (path := tmp_path / "far.jpg").write_bytes(encode_image(draw_distant_can()))
    return path


@pytest.mark.parametrize("is_remote", [False, True])
def test_detail_option_is_passed_to_detector(server, distant_image_path, is_remote):
    options = ["--detail=high", *["--server", server.base_url] * is_remote]
    with Client(str(server.base_url)) as client:
        expected = client.detect("waste-detector", distant_image_path, detail="high").detections
        expected_items = client.sort(distant_image_path, detail="high").items
        assert expected != client.detect("waste-detector", distant_image_path).detections
        assert expected_items != client.sort(distant_image_path).items
    (row,) = run_command("predict", "waste-detector", distant_image_path, *options)
    assert [tuple(detection["box"]) for detection in row["detections"]] == [
        detection.box for detection in expected
    ]
    (row,) = run_command("sort", distant_image_path, *options)
    assert [tuple(item["box"]) for item in row["items"]] == [item.box for item in expected_items]


def test_sort_video_runs_tiled_detection_when_detail_is_high(server, tmp_path):
    video = save_video(tmp_path / "belt.mp4", [create_image("fruit")], 10)
    count_before = get_metric(server, "sortline_batch_size_sum", model="waste-detector")
    run_command("sort", video, "--detail=high", "--server", server.base_url)
    assert get_metric(server, "sortline_batch_size_sum", model="waste-detector") - count_before == 5


def test_detector_boxes_are_drawn_on_images_and_videos(store_env, tmp_path):
    image = create_image("fruit")
    image.save(image_path := tmp_path / "a.png")
    video = save_video(tmp_path / "a.mp4", [image] * 10, 5)
    arguments = "predict", "waste-detector", image_path, video, "--draw", tmp_path / "drawings"
    rows = parse_json_lines(run_cli(*arguments, env=store_env))
    frames = [frame for _, frame in read_video(tmp_path / "drawings/a.sorted.mp4")]
    drawings = [Image.open(tmp_path / "drawings/a.sorted.jpg"), *frames]
    assert len(rows) == 3
    for row, drawing in zip(rows, drawings, strict=True):
        assert has_box_outline(drawing, row["detections"][0]["box"], image.width)

    (tmp_path / "drawings/a.sorted.jpg").write_bytes(encode_image(image))
    assert "--force" in run_cli(*arguments, env=store_env, exit_code=1).stderr


def test_water_surface_drawing_contains_litter_boxes(server, distant_image_path, tmp_path):
    options = "--draw", tmp_path, "--server", server.base_url
    (row,) = run_command("predict", "water-surface", distant_image_path, *options)
    assert (
        row["model"] == "water-surface"
        and compute_intersections(CAN_BOX, row["litter_boxes"]).any()
    )
    assert has_box_outline(Image.open(tmp_path / "far.sorted.jpg"), row["litter_boxes"][0], 2400)


@pytest.mark.parametrize(
    ("litter", "box_count", "expected"),
    [
        (False, 0, "no litter found"),
        (False, 1, "possible litter, 1 boxed"),
        (None, 0, "cannot tell whether there is litter"),
        (True, 2, "litter found, 2 boxed"),
    ],
)
def test_footer_reports_no_litter_only_when_both_models_agree(litter, box_count, expected):
    result = Classification.model_construct(litter=litter)
    boxes = [Detection(box=CAN_BOX, label="waste", score=0.9)] * box_count
    assert ImagePrediction(result, boxes)._summarize_classification(result) == expected


def test_draw_is_rejected_for_regressor(store_env, tmp_path):
    result = run_cli("predict", "meter", "day.csv", "--draw", tmp_path, env=store_env, exit_code=1)
    assert "meter takes tables" in result.stderr
