"""Image formats, colour modes and invalid files, through every route and the CLI."""

import base64
import struct
import zlib
from functools import cache

import numpy as np
import pytest
from google.protobuf.json_format import MessageToDict
from PIL import Image

from sortline.core import limits
from sortline.core.boxes import compute_iou
from sortline.protocol.stubs import get_message_class
from tests.grpc_client import call_grpc, infer_over_grpc
from tests.images import (
    CAN_BOX,
    draw_scene,
    encode_can_image,
    encode_image,
    encode_with_orientation,
)
from tests.support import parse_json_lines, run_cli

DETECTOR = "waste-detector"


@cache
def create_image_variants():
    """Return {file name: (data, name of the baseline JPEG whose result it must match)}."""
    colour = draw_scene().crop(CAN_BOX)
    grey, transparent = colour.convert("L"), colour.convert("RGBA")
    white, black = colour.copy(), (0, 0, 0, 0)
    for border in (0, 0, 20, colour.height), (0, 0, colour.width, 20):
        white.paste("white", border)
        transparent.paste(black, border)
    grey_16_bit = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    variants_by_reference = {
        "=1+1.JPG": {
            "=1+1.JPG": encode_can_image(),
            **{
                f"<b>{orientation}.jpg": encode_with_orientation(colour, orientation)
                for orientation in range(2, 9)
            },
            "cmyk.jpg": encode_image(colour.convert("CMYK")),
            "progressive.jpg": encode_image(colour, progressive=True),
            "two frames.jpg": encode_image(colour, "MPO", save_all=True, append_images=[grey]),
            "a jpeg.png": encode_can_image(),
            "苹果.HEIC": encode_image(colour, "HEIF"),
            **{
                f"can.{image_format}": encode_image(colour, image_format)
                for image_format in ("WEBP", "TIFF", "GIF", "BMP")
            },
            "6 MB.bmp": encode_image(colour, "BMP").ljust(6 * 2**20, b"\0"),
        },
        "white.jpg": {
            "white.jpg": encode_image(white),
            "rgba.png": encode_image(transparent, "PNG"),
            "palette.png": encode_image(transparent.quantize(), "PNG"),
        },
        "grey.jpg": {
            "grey.jpg": encode_image(grey.convert("RGB")),
            "one channel.jpg": encode_image(grey),
            "16 bits.png": encode_image(grey_16_bit, "PNG"),
            "16 bits.tif": encode_image(grey_16_bit, "TIFF"),
        },
    }
    return {
        name: (data, reference_name)
        for reference_name, group in variants_by_reference.items()
        for name, data in group.items()
    }


@cache
def create_edge_case_images():
    """Return {file name: (data, expected error code, or None if the image is valid)}."""
    oversized_png = bytearray(encode_image(Image.new("L", (8, 8)), "PNG"))
    oversized_png[16:24] = struct.pack(">II", 11_000, 11_000)
    oversized_png[29:33] = struct.pack(">I", zlib.crc32(oversized_png[12:29]))
    return {
        "empty.jpg": (b"", "image_empty"),
        "cut.jpg": (encode_can_image()[:3000], "image_truncated"),
        "page.jpg": (b"<html>", "not_an_image"),
        "huge.png": (bytes(oversized_png), "image_too_large"),
        "dot.png": (encode_image(Image.new("RGB", (1, 1)), "PNG"), None),
        "line.png": (encode_image(Image.new("RGB", (1, 4000)), "PNG"), None),
    }


def sort_over_http(server, data):
    return server.post("/v1/sort", content=data).json()


def sort_over_grpc(server, data):
    response = call_grpc(
        server, "sortline.Sorting.Sort", get_message_class("sortline.SortRequest")(image=data)
    )
    return response if isinstance(response, dict) else MessageToDict(response, True, True)


def detect_over_grpc(server, data):
    response = infer_over_grpc(server, DETECTOR, {"image": [data]})
    return (
        response
        if "code" in response
        else convert_to_items(np.frombuffer(response["boxes"], "<i4"))
    )


def detect_over_http(server, data):
    text = "data:image/jpeg;base64," + base64.encodebytes(data).decode().rstrip("=\n")
    body = {"inputs": [{"name": "image", "datatype": "BYTES", "shape": [1], "data": [text]}]}
    response = server.post(f"/v2/models/{DETECTOR}/infer", json=body).json()
    return response if "code" in response else convert_to_items(response["outputs"][0]["data"])


def convert_to_items(boxes):
    return {"items": [{"box": box} for box in np.reshape(boxes, (-1, 4)).tolist()]}


def assert_expected_responses(responses):
    for name, (_, reference_name) in create_image_variants().items():
        actual, expected = (
            responses[key].get("items") or responses[key]["detections"]
            for key in (name, reference_name)
        )
        assert compute_iou(expected[0]["box"], [item["box"] for item in actual]).max() > 0.85, name
        assert actual[0].get("material") == expected[0].get("material"), name
    for name, (_, code) in create_edge_case_images().items():
        assert responses[name].get("code") == code, name


@pytest.mark.parametrize(
    "send_image", [sort_over_http, sort_over_grpc, detect_over_grpc, detect_over_http]
)
def test_server_gives_reference_result_for_every_image_variant(server, send_image):
    assert_expected_responses(
        {
            name: send_image(server, data)
            for name, (data, _) in (create_image_variants() | create_edge_case_images()).items()
        }
    )


@pytest.mark.parametrize("command", ["sort", "predict"])
def test_cli_gives_reference_result_for_every_image_variant(server, tmp_path, command):
    files = {
        name: data
        for name, (data, _) in (create_image_variants() | create_edge_case_images()).items()
    }
    for name, data in (files | dict.fromkeys(["Thumbs.db", "._苹果.HEIC"], b"\0\5")).items():
        (tmp_path / name).write_bytes(data)
    with (tmp_path / "big.jpg").open("wb") as file:
        file.truncate(limits.MAX_BODY_BYTES + 1)
    options = ["--server", server.base_url] if command == "sort" else [DETECTOR]
    result = run_cli(command, *options, ".", exit_code=1, cwd=tmp_path)
    responses = {response["file"]: response for response in parse_json_lines(result)}
    assert (
        responses.keys() == {*files, "big.jpg"} and responses["big.jpg"]["code"] == "body_too_large"
    )
    assert_expected_responses(responses)


@pytest.mark.parametrize("send_image", [sort_over_grpc, detect_over_grpc])
def test_grpc_rejects_image_over_body_limit(server, send_image):
    error_body = send_image(server, encode_can_image().ljust(limits.MAX_BODY_BYTES + 1, b"\0"))
    assert error_body["code"] in ("body_too_large", "RESOURCE_EXHAUSTED")
