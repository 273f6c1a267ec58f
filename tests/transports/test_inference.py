import base64
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from sortline.core import limits
from sortline.core.boxes import compute_iou
from tests.images import draw_scene, encode_can_image, encode_image, encode_with_orientation

DETECT_PATH = "/v1/models/waste-detector/predict"


def get_detections(response):
    assert response.status_code == 200, response.text
    return response.json()["detections"]


def assert_error(response, status, code):
    body = response.json()
    assert (response.status_code, body.get("code")) == (status, code), body
    assert body.keys() == {"error", "code", "request_id"}
    assert body["request_id"] == response.headers["x-request-id"]


def get_boxes(detections):
    return [detection["box"] for detection in detections]


def send_raw_request(server, request):
    with socket.create_connection((server.base_url.host, server.base_url.port), 60) as connection:
        connection.sendall(request)
        return connection.makefile("rb").read()


def test_detections_are_identical_for_every_body_encoding(server):
    encoded = base64.b64encode(encode_can_image()).decode()
    request_variants = [
        *(
            {"content": encode_can_image(), "headers": {"content-type": content_type}}
            for content_type in (
                "image/png",
                "application/json",
                "application/x-www-form-urlencoded",
                "multipart/form-data",
            )
        ),
        {"content": iter([encode_can_image()[:100], encode_can_image()[100:]])},
        {"files": {"image": ("=1+1.png", encode_can_image(), "text/plain")}},
        {"files": {"image": (None, encode_can_image())}},
        {"json": {"image": encoded}},
        {"json": {"image": "data:image/jpeg;base64," + encoded.rstrip("=")}},
        {"json": {"image": base64.encodebytes(encode_can_image()).decode()}},
        {"json": {"image": base64.urlsafe_b64encode(encode_can_image()).decode()}},
        {"content": json.dumps({"image": encoded}).encode("utf-8-sig")},
    ]
    expected = get_detections(server.post(DETECT_PATH, content=encode_can_image()))
    assert expected
    for request_options in request_variants:
        assert get_detections(server.post(DETECT_PATH, **request_options)) == expected


def test_boxes_are_identical_for_every_exif_orientation(server):
    upright_response = server.post(DETECT_PATH, content=encode_image(draw_scene()))
    expected_boxes = get_boxes(get_detections(upright_response))
    for orientation in range(2, 9):
        image = encode_with_orientation(draw_scene(), orientation)
        actual_boxes = get_boxes(get_detections(server.post(DETECT_PATH, content=image)))
        assert compute_iou(expected_boxes, actual_boxes).max(1).min() > 0.93


def test_response_echoes_site_timestamp_and_request_id(server):
    response = server.post(
        DETECT_PATH + "?taken_at=2026-05-01T08:30:00+08:00",
        files={"image": encode_can_image()},
        data={"site": "<b>三号站"},
        headers={"x-request-id": "truck-17"},
    )
    body = response.json()
    assert (body["site"], body["taken_at"]) == ("<b>三号站", "2026-05-01T08:30:00+08:00")
    assert body["request_id"] == response.headers["x-request-id"] == "truck-17"


@pytest.mark.parametrize("size", [(1, 1), (1, 4000), (4000, 1)])
def test_sort_warns_too_small_when_image_side_is_one_pixel(server, size):
    response = server.post("/v1/sort", content=encode_image(Image.new("RGB", size, "red")))
    assert response.json()["warnings"] == ["too_small"]


@pytest.mark.parametrize(
    ("request_options", "status", "code"),
    [
        ({"content": b""}, 400, "image_empty"),
        ({"content": b"hello"}, 415, "not_an_image"),
        ({"content": encode_can_image()[:3000]}, 400, "image_truncated"),
        ({"content": b'{"image": '}, 400, "invalid_json"),
        ({"content": b'{"image": ' + b"[" * 100_000}, 400, "invalid_json"),
        ({"json": {"image": "no*base64"}}, 400, "invalid_base64"),
        ({"json": {"image": 7}}, 400, "invalid_base64"),
        ({"json": {"image": "http://localhost/a.jpg"}}, 422, "url_not_fetched"),
        ({"json": {"photo": "AAAA"}}, 422, "image_missing"),
        (
            {
                "content": b'--x\r\nContent-Disposition: form-data; name="bin"\r\n\r\nother',
                "headers": {"content-type": "multipart/form-data; boundary=x"},
            },
            400,
            "invalid_form",
        ),
        ({"files": {"file": encode_can_image()}}, 422, "image_missing"),
        (
            {"files": [("image", encode_can_image()), ("image", encode_can_image())]},
            422,
            "too_many_images",
        ),
        (
            {"content": b"--x\r\n", "headers": {"content-type": "multipart/form-data"}},
            400,
            "invalid_form",
        ),
    ],
)
def test_invalid_body_returns_specific_error_code(server, request_options, status, code):
    assert_error(server.post("/v1/sort", **request_options), status, code)


@pytest.mark.parametrize(
    ("url", "status", "code"),
    [
        ("/v1/sort?city=atlantis", 422, "unknown_city"),
        ("/v1/sort?bin=湿垃圾", 422, "unknown_bin"),
        ("/v1/sort?bin=", 422, "unknown_bin"),
        ("/v1/sort?town=shanghai", 422, "invalid_parameter"),
        ("/v1/sort?city=beijing&city=shanghai", 422, "invalid_parameter"),
        ("/v1/sort?min_purity=nan", 422, "invalid_parameter"),
        ("/v1/sort?max_items=0", 422, "invalid_parameter"),
        ("/v1/sort?taken_at=yesterday", 422, "invalid_parameter"),
        ("/v1/sort?region=1,2,3", 422, "invalid_parameter"),
        ("/v1/sort?region=9,9,1,1", 422, "invalid_parameter"),
        ("/v1/sort?region=0,0,1e999,5", 422, "invalid_parameter"),
        ("/v1/sort?region=5000,0,6000,10", 422, "box_outside_image"),
        (DETECT_PATH + "?tiles=2", 422, "invalid_parameter"),
        (DETECT_PATH + "?version=../waste-item/builtin-1", 404, "unknown_version"),
        ("/v1/models/nothing/predict", 404, "unknown_model"),
        ("/v2/models/waste-detector/infer?version=1", 422, "invalid_parameter"),
        ("/v1/nowhere", 404, "not_found"),
        ("/healthz", 405, "method_not_allowed"),
    ],
)
def test_invalid_url_returns_specific_error_code(server, url, status, code):
    assert_error(server.post(url, content=encode_can_image()), status, code)


def test_server_returns_413_before_upload_when_content_length_exceeds_limit(server):
    header = f"POST /v1/sort HTTP/1.0\r\nContent-Length: {10**10}\r\n\r\n"
    assert send_raw_request(server, header.encode()).startswith(b"HTTP/1.1 413")


def test_chunked_body_returns_413_when_it_exceeds_limit(server):
    chunks = (b"\0" * 2**20 for _ in range(limits.MAX_BODY_BYTES // 2**20 + 1))
    assert_error(server.post("/v1/sort", content=chunks), 413, "body_too_large")


def test_body_is_read_when_request_offers_h2c_upgrade(server):
    header = (
        f"POST {DETECT_PATH} HTTP/1.1\r\nHost: localhost\r\n"
        "Connection: Upgrade, HTTP2-Settings, close\r\n"
        "Upgrade: h2c\r\nHTTP2-Settings: AAEAAEAA\r\n"
        f"Content-Length: {len(encode_can_image())}\r\n\r\n"
    )
    assert b'"label":"waste"' in send_raw_request(server, header.encode() + encode_can_image())


def test_invalid_requests_do_not_affect_concurrent_valid_requests(server):
    images = [encode_can_image(), encode_can_image()[:3000], encode_image(draw_scene()), b"junk"]
    sequential_detections = [
        server.post(DETECT_PATH, content=image).json().get("detections") for image in images
    ]
    with ThreadPoolExecutor(12) as pool:
        responses = list(
            pool.map(lambda image: server.post(DETECT_PATH, content=image), images * 10)
        )
    assert [response.status_code for response in responses] == [200, 400, 200, 415] * 10
    for response, expected in zip(responses[::2], sequential_detections[::2] * 10, strict=True):
        actual_boxes = get_boxes(get_detections(response))
        assert compute_iou(actual_boxes, get_boxes(expected)).max(1).min() > 0.98
