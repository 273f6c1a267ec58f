"""Compressed and URL-encoded request bodies."""

import base64
import gzip
import zlib
from urllib.parse import quote_from_bytes, urlencode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sortline.core import limits
from sortline.transports.http.forms import parse_urlencoded
from tests.images import encode_can_image
from tests.regressors import HEADER, READING, ROW

DETECT_PATH = "/v1/models/waste-detector/predict"
REGRESS_PATH = "/v1/models/cotton-moisture/predict?version=demo"
FORM_HEADERS = {"content-type": "application/x-www-form-urlencoded"}


def compress_as_two_members(data, level=9):
    return gzip.compress(data[:1000], level) + gzip.compress(data[1000:], level)


def post_encoded(server, body, coding):
    return server.post(DETECT_PATH, content=body, headers={"content-encoding": coding})


@pytest.fixture(scope="module")
def expected_detections(server):
    return server.post(DETECT_PATH, content=encode_can_image()).json()["detections"]


@pytest.mark.parametrize(
    ("coding", "compress"),
    [
        ("gzip", gzip.compress),
        ("X-Gzip", gzip.compress),
        ("gzip, identity", compress_as_two_members),
        ("deflate", zlib.compress),
    ],
)
def test_compressed_body_is_decoded_up_to_size_limit(server, expected_detections, coding, compress):
    image = encode_can_image()
    assert post_encoded(server, compress(image), coding).json()["detections"] == expected_detections
    oversized_body = compress(bytes(2 * limits.MAX_BODY_BYTES), 1)
    assert post_encoded(server, oversized_body, coding).json()["code"] == "body_too_large"
    for damaged_body in compress(image)[:-9], compress(image) + b"extra", image:
        assert post_encoded(server, damaged_body, coding).json()["code"] == "invalid_encoding"


@pytest.mark.parametrize("coding", ["br", "zstd", "compress", "gzip, gzip", "base64", "é"])
def test_unsupported_content_encoding_returns_415(server, coding):
    response = post_encoded(server, encode_can_image(), coding.encode())
    assert (response.status_code, response.json()["code"]) == (415, "unsupported_encoding")


@pytest.mark.parametrize("coding", ["identity", "UTF-8"])
def test_identity_or_charset_as_content_encoding_is_ignored(server, expected_detections, coding):
    assert (
        post_encoded(server, encode_can_image(), coding).json()["detections"] == expected_detections
    )


def test_urlencoded_image_matches_raw_image(server, expected_detections):
    image = encode_can_image()
    encoded_image = base64.b64encode(image)
    for body in (
        image,
        f"image={quote_from_bytes(encoded_image, safe='')}\n",
        b"image=" + encoded_image,
        b"site=x&image=" + base64.encodebytes(image),
    ):
        response = server.post(DETECT_PATH, content=body, headers=FORM_HEADERS)
        assert response.json()["detections"] == expected_detections
    response = server.post(DETECT_PATH, data={"site": "东门 1", "image": encoded_image.decode()})
    assert response.json()["site"] == "东门 1"


def test_urlencoded_row_and_csv_match_json_row(server):
    expected = server.post(REGRESS_PATH, json=READING).json()["predictions"]
    for body in urlencode(READING), f"{HEADER}\n{ROW}\n", f"lot=7\n{HEADER}\n{ROW}\n":
        response = server.post(REGRESS_PATH, content=body, headers=FORM_HEADERS)
        assert response.json()["predictions"] == expected


@pytest.mark.parametrize(
    ("body", "code"),
    [("photo=AAAA", "image_missing"), ("image=%FF", "invalid_form"), ("a=&" * 99, "invalid_form")],
)
def test_invalid_urlencoded_form_returns_error_code(server, body, code):
    assert server.post(DETECT_PATH, content=body, headers=FORM_HEADERS).json()["code"] == code


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.text(), st.integers(65_525, 65_540))
def test_urlencoded_value_round_trips_across_chunk_boundary(text, prefix_length):
    value = "a" * prefix_length + text
    assert parse_urlencoded(urlencode({"site": value}).encode()) == [("site", value)]
