"""Every client gets the REST routes' results from an embedded server, model server and gateway."""

import base64
import json
import os
import queue
import subprocess
from contextlib import ExitStack
from pathlib import Path

import grpc
import numpy as np
import pytest
import tritonclient.grpc
import tritonclient.http
from google.protobuf.json_format import MessageToDict, ParseDict
from PIL import Image
from tritonclient.utils import InferenceServerException

from sortline.protocol.stubs import create_stub, get_message_class
from tests.images import draw_distant_can, draw_scene, encode_can_image, encode_image
from tests.support import require_program, start_gateway, start_server

DETECTOR, ITEM_CLASSIFIER, REGRESSOR = "waste-detector", "waste-item", "cotton-moisture"
TILED_CLASSIFIER = "aggregate-grade"
ROWS = {
    "temperature_c": [20.0, 21.5, 900.0],
    "humidity_pct": [65.0, 60.0, 65.0],
    "resistance_ohm": [1e8, 2e8, 1e8],
    "staple": ["fine", "长绒棉", "fine"],
    "picking": ["hand", "machine", "hand"],
}
SortRequest = get_message_class("sortline.SortRequest")


@pytest.fixture(scope="module")
def model_servers(weights):
    groups = [(DETECTOR, ITEM_CLASSIFIER), (REGRESSOR, TILED_CLASSIFIER)]
    with ExitStack() as stack:
        servers = [
            stack.enter_context(start_server(*(f"--model={n}" for n in group))) for group in groups
        ]
        yield {
            name: client for group, client in zip(groups, servers, strict=True) for name in group
        }


@pytest.fixture(scope="module", params=["embedded", "service", "gateway"])
def get_server(request, server, model_servers):
    """A function that returns the server under test for a model name."""
    if request.param == "gateway":
        with start_gateway(
            (name, model_server.grpc) for name, model_server in model_servers.items()
        ) as client:
            yield lambda name: client
    else:
        yield model_servers.get if request.param == "service" else lambda name: server


def build_tensor(name, values):
    datatype = "FP64" if isinstance(values[0], float) else "BYTES"
    return {"name": name, "datatype": datatype, "shape": [len(values)], "data": values}


def encode_base64(values):
    return [base64.b64encode(v).decode() if isinstance(v, bytes) else v for v in values]


def build_triton_inputs(module, inputs):
    for tensor in (build_tensor(*pair) for pair in inputs.items()):
        dtype = float if tensor["datatype"] == "FP64" else object
        triton_input = module.InferInput(tensor["name"], tensor["shape"], tensor["datatype"])
        triton_input.set_data_from_numpy(np.array(tensor["data"], dtype))
        yield triton_input


def flatten_values(values):
    """Flatten `values` to their JSON form: bytes become strings and NaN becomes None."""
    values = np.ravel(np.array(values, object)).tolist()
    return [v.decode() if isinstance(v, bytes) else None if v != v else v for v in values]


def create_triton_client(module, get_address):
    def infer(server, model, version, inputs, parameters, check_model_ready=True):
        with module.InferenceServerClient(get_address(server)) as client:
            assert client.is_server_live() and client.is_server_ready()
            assert not check_model_ready or client.is_model_ready(model, version)
            infer_inputs = list(build_triton_inputs(module, inputs))
            result = client.infer(model, infer_inputs, version, parameters=parameters)
        return lambda name: flatten_values(result.as_numpy(name))

    return infer


def infer_with_json(server, model, version, inputs, parameters):
    path = f"/v2/models/{model}" + (f"/versions/{version}" if version else "")
    body = {
        "inputs": [build_tensor(n, encode_base64(v)) for n, v in inputs.items()],
        "parameters": parameters,
    }
    outputs = server.post(f"{path}/infer", json=body).json()["outputs"]
    declared_outputs = server.get(path).json()["outputs"]
    assert [(output["name"], output["datatype"]) for output in outputs] == [
        (output["name"], output["datatype"]) for output in declared_outputs
    ]
    return {output["name"]: output["data"] for output in outputs}.get


def run_grpcurl(server, method, body):
    command = [require_program("grpcurl"), "-plaintext", "-d", "@", server.grpc, method]
    return json.loads(subprocess.check_output(command, input=json.dumps(body).encode()))


def infer_with_grpcurl(server, model, version, inputs, parameters):
    tensors = [build_tensor(*pair) for pair in inputs.items()]
    for tensor in tensors:
        values = [v.encode() if isinstance(v, str) else v for v in tensor.pop("data")]
        tensor["contents"] = {f"{tensor['datatype'].lower()}_contents": encode_base64(values)}
    body = {"model_name": model, "model_version": version, "inputs": tensors}
    body["parameters"] = {name: {"string_param": text} for name, text in parameters.items()}
    response = run_grpcurl(server, "inference.GRPCInferenceService/ModelInfer", body)
    result = tritonclient.grpc.InferResult(
        ParseDict(response, tritonclient.grpc.service_pb2.ModelInferResponse())
    )
    return lambda name: flatten_values(result.as_numpy(name))


CLIENTS = {
    "tritonclient.http": create_triton_client(
        tritonclient.http, lambda s: s.base_url.netloc.decode()
    ),
    "tritonclient.grpc": create_triton_client(tritonclient.grpc, lambda s: s.grpc),
    "json": infer_with_json,
    "grpcurl": infer_with_grpcurl,
}


def predict_over_rest(server, model, version, inputs, parameters):
    query = parameters | ({"version": version} if version else {})
    if "image" in inputs:
        body = {"content": inputs["image"][0]}
    else:
        rows = zip(*inputs.values(), strict=True)
        body = {"json": [dict(zip(inputs, row, strict=True)) for row in rows]}
    return server.post(f"/v1/models/{model}/predict", params=query, **body).json()


def convert_to_tensors(response):
    if detections := response.get("detections"):
        return {
            "boxes": flatten_values([detection["box"] for detection in detections]),
            "labels": [detection["label"] for detection in detections],
            "scores": [detection["score"] for detection in detections],
        }
    if rows := response.get("predictions"):
        assert [bool(row.get("error")) for row in rows] == [False, False, True]
        return {
            "value": [row["value"] for row in rows],
            "interval": flatten_values([row["interval"] or [None, None] for row in rows]),
            "error": [row.get("error", "") for row in rows],
        }
    predictions = response.get("crops") or [response]
    tensors = {
        "label": [prediction["label"] or "" for prediction in predictions],
        "confidence": [prediction["confidence"] for prediction in predictions],
    }
    tiles = [label or "" for label in flatten_values(response.get("tiles", []))]
    return tensors | ({"tiles": tiles} if tiles else {})


CASES = {
    "detect": lambda: (DETECTOR, "", {"image": [encode_image(draw_scene())]}, {"min_score": "0.2"}),
    "classify": lambda: (
        ITEM_CLASSIFIER,
        "",
        {"image": [encode_can_image()]},
        {"boxes": "0,0,220,300;0,0,40,40"},
    ),
    "tiles": lambda: (TILED_CLASSIFIER, "demo", {"image": [encode_can_image()]}, {}),
    "regress": lambda: (REGRESSOR, "demo", ROWS, {}),
}


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("case", CASES)
def test_client_outputs_match_embedded_rest_response(server, get_server, client, case):
    arguments = CASES[case]()
    expected = convert_to_tensors(predict_over_rest(server, *arguments))
    assert convert_to_tensors(predict_over_rest(get_server(arguments[0]), *arguments)) == expected
    get_output = CLIENTS[client](get_server(arguments[0]), *arguments)
    assert {name: get_output(name) for name in expected} == expected


def test_kserve_client_outputs_match_embedded_rest_response(server, get_server):
    # kserve requires an older protobuf than Sortline, so it runs in a separate environment.
    if not (python := os.environ.get("SORTLINE_TEST_KSERVE")):
        pytest.skip("SORTLINE_TEST_KSERVE does not name a Python that has kserve")
    cases = [case() for case in CASES.values()]
    jobs = [
        {
            "url": str(get_server(model).base_url),
            "grpc": get_server(model).grpc,
            "model": model,
            "parameters": parameters | ({"version": version} if version else {}),
            "inputs": [
                build_tensor(name, encode_base64(values)) for name, values in inputs.items()
            ],
        }
        for model, version, inputs, parameters in cases
    ]
    command = [python, Path(__file__).with_name("kserve_client.py")]
    responses = json.loads(subprocess.check_output(command, input=json.dumps(jobs).encode()))
    for arguments, outputs_by_protocol in zip(cases, responses, strict=True):
        expected = convert_to_tensors(predict_over_rest(server, *arguments))
        for outputs in outputs_by_protocol:
            assert {name: flatten_values(outputs[name]) for name in expected} == expected


def drop_null_fields(document):
    if isinstance(document, list):
        return list(map(drop_null_fields, document))
    if isinstance(document, dict):
        fields = {key: value for key, value in document.items() if key != "request_id"}
        return {key: drop_null_fields(value) for key, value in fields.items() if value is not None}
    return document


def convert_sort_response(response):
    """Return a gRPC `SortResponse` in the form of the REST response."""
    document = drop_null_fields(MessageToDict(response, True, True))
    if audit := document.get("audit"):
        audit["reason_items"] = {k: v["indexes"] for k, v in audit["reason_items"].items()}
    return document


def test_grpc_sort_matches_rest_and_stream_continues_after_invalid_frame(server, get_server):
    options = {"city": "shanghai", "bin": "kitchen", "site": "东门"}
    request = {"url": "/v1/sort", "params": options, "content": encode_can_image()}
    expected = drop_null_fields(server.post(**request).json())
    assert drop_null_fields(get_server(ITEM_CLASSIFIER).post(**request).json()) == expected
    frames = [
        SortRequest(image=image, **options)
        for image in (encode_can_image(), b"text", encode_can_image())
    ]
    with grpc.insecure_channel(get_server(ITEM_CLASSIFIER).grpc) as channel:
        unary_response = create_stub(channel, "sortline.Sorting.Sort")(frames[0])
        sort_frames = create_stub(channel, "sortline.Sorting.SortFrames")
        first_frame, invalid_frame, last_frame = sort_frames(iter(frames))
    assert invalid_frame.error.code == "not_an_image"
    assert 0 in unary_response.audit.reason_items["low_purity"].indexes
    for response in unary_response, first_frame.sorted, last_frame.sorted:
        assert convert_sort_response(response) == expected


def test_detail_option_gives_same_result_over_rest_and_grpc(server, get_server):
    image, options = encode_image(draw_distant_can()), {"detail": "high"}
    standard = drop_null_fields(get_server(ITEM_CLASSIFIER).post("/v1/sort", content=image).json())
    expected = drop_null_fields(server.post("/v1/sort", params=options, content=image).json())
    assert expected["items"] != standard["items"]
    with grpc.insecure_channel(get_server(ITEM_CLASSIFIER).grpc) as channel:
        sort = create_stub(channel, "sortline.Sorting.Sort")
        assert convert_sort_response(sort(SortRequest(image=image, **options))) == expected
        with pytest.raises(grpc.RpcError, match="'standard' or 'high'"):
            sort(SortRequest(image=image, detail="highest"))

    request = DETECTOR, "", {"image": [image]}
    detections = predict_over_rest(server, *request, options)["detections"]
    assert detections != predict_over_rest(get_server(DETECTOR), *request, {})["detections"]
    get_output = CLIENTS["tritonclient.grpc"](get_server(DETECTOR), *request, options)
    assert get_output("boxes") == flatten_values([detection["box"] for detection in detections])


def test_tritonclient_stream_accepts_image_over_4_mb_after_invalid_frame(get_server):
    noise = np.random.default_rng(0).integers(256, size=(1400, 1400, 3), dtype=np.uint8)
    results = queue.SimpleQueue()
    with tritonclient.grpc.InferenceServerClient(get_server(DETECTOR).grpc) as client:
        client.start_stream(lambda result, error: results.put(error or result))
        for image in encode_can_image(), b"", encode_image(Image.fromarray(noise), "BMP"):
            inputs = list(build_triton_inputs(tritonclient.grpc, {"image": [image]}))
            client.async_stream_infer(DETECTOR, inputs)
        first_result, empty_image_error, large_result = (results.get(timeout=60) for _ in range(3))
    assert len(first_result.as_numpy("boxes")) and "empty" in empty_image_error.message()
    assert large_result.as_numpy("image_size").tolist() == [1400, 1400]


@pytest.mark.parametrize(
    ("model", "inputs", "status", "code"),
    [
        (DETECTOR, {"image": [b"text"]}, "INVALID_ARGUMENT", "not_an_image"),
        (DETECTOR, {"photo": [b"text"]}, "INVALID_ARGUMENT", "image_missing"),
        (DETECTOR, {"image": [b"a", b"b"]}, "INVALID_ARGUMENT", "invalid_tensor"),
        (REGRESSOR, ROWS, "FAILED_PRECONDITION", "not_calibrated"),
        ("nothing", ROWS, "NOT_FOUND", "unknown_model"),
    ],
)
def test_error_message_is_identical_over_http_and_grpc(get_server, model, inputs, status, code):
    server = get_server(model) or get_server(REGRESSOR)
    body = {
        "inputs": [build_tensor(name, encode_base64(values)) for name, values in inputs.items()]
    }
    error_body = server.post(f"/v2/models/{model}/infer", json=body).json()
    with pytest.raises(InferenceServerException) as raised:
        CLIENTS["tritonclient.grpc"](server, model, "", inputs, {}, check_model_ready=False)
    assert error_body["code"] == code
    assert (raised.value.status(), raised.value.message()) == (
        f"StatusCode.{status}",
        error_body["error"],
    )


def test_server_exposes_model_metadata_health_and_reflection(server, get_server):
    regressor_server, path = get_server(REGRESSOR), f"/v1/models/{REGRESSOR}"
    assert regressor_server.get(path).json() == server.get(path).json()
    health = run_grpcurl(regressor_server, "grpc.health.v1.Health/Check", {})
    assert health == {"status": "SERVING"}
    with tritonclient.grpc.InferenceServerClient(regressor_server.grpc) as client:
        assert [tensor.name for tensor in client.get_model_metadata(REGRESSOR).inputs] == list(ROWS)
        assert not client.is_model_ready(REGRESSOR)
