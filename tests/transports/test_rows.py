import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.regressors import (
    BANDS,
    HEADER,
    READING,
    REGAIN,
    ROW,
    create_framed_image,
    create_workbook,
    publish_regressors,
)
from tests.support import start_server

METER_PATH, RIG_PATH = "/v1/models/meter/predict", "/v1/models/rig/predict"
EXPECTED_PREDICTION = {"value": REGAIN, "interval": [8.505, 9.105], "unit": "%"}
GB18030_CSV = "温度,湿度,电阻值,staple,picking\n20.5,65,250000000,细绒棉,手采棉\n".encode("gb18030")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    publish_regressors(store := tmp_path_factory.mktemp("store"))
    names = ("meter", "rig", "cotton-moisture", "waste-composition")
    with start_server("--store", store, *(f"--model={name}" for name in names)) as client:
        yield client


@pytest.mark.parametrize(
    "request_options",
    [
        {"json": READING},
        {"json": [READING | {"bale": 7}]},
        {"content": f"{HEADER}\n{ROW}"},
        {"content": create_workbook([list(READING), READING.values()])},
        {"content": GB18030_CSV, "params": {"charset": "gb18030"}},
        {"content": GB18030_CSV, "headers": {"Content-Type": "text/csv; charset=GB18030"}},
        {"files": {"file": ("day.csv", GB18030_CSV)}, "data": {"charset": "gb18030"}},
        {"files": {name: (None, str(cell)) for name, cell in READING.items()}},
    ],
)
def test_prediction_is_identical_for_every_row_encoding(client, request_options):
    assert client.post(METER_PATH, **request_options).json()["predictions"] == [EXPECTED_PREDICTION]


@pytest.mark.parametrize(
    ("field", "json_value", "code"),
    [
        ("temperature_c", "NaN", "invalid_row"),
        ("temperature_c", "true", "invalid_row"),
        ("temperature_c", '"2_0"', "invalid_row"),
        ("temperature_c", "[20]", "invalid_row"),
        ("resistance_ohm", "1e999", "invalid_row"),
        ("resistance_ohm", "9" * 400, "invalid_row"),
        ("picking", "null", "invalid_row"),
        ("resistance_ohm", "1e39", "out_of_range"),
        ("resistance_ohm", "250", "out_of_range"),
        ("humidity_pct", "0.65", "out_of_range"),
        ("staple", '"long"', "out_of_range"),
        ("picking", "-1", "out_of_range"),
    ],
)
def test_invalid_value_fails_only_its_row_and_error_names_field(client, field, json_value, code):
    invalid_row = json.dumps(READING | {field: "?"}).replace('"?"', json_value)
    single_row_response = client.post(METER_PATH, content=invalid_row)
    assert (single_row_response.status_code, single_row_response.json()["code"]) == (422, code)
    assert single_row_response.json()["error"].startswith(field)

    response = client.post(METER_PATH, content=f"[{invalid_row},{json.dumps(READING)}]")
    invalid_prediction, valid_prediction = response.json()["predictions"]
    assert invalid_prediction["value"] is None
    assert invalid_prediction["error"] == single_row_response.json()["error"]
    assert valid_prediction == EXPECTED_PREDICTION


def test_large_table_predictions_preserve_row_order(client):
    humidities = [30 + index % 70 for index in range(20_000)]
    rows = "".join(f"\n0,{humidity},1e5,fine,hand" for humidity in humidities)
    values = [
        prediction["value"]
        for prediction in client.post(METER_PATH, content=HEADER + rows).json()["predictions"]
    ]
    assert values == [
        round(humidity / 10 + 0.001, 3) if humidity <= 90 else None for humidity in humidities
    ]


def test_batched_concurrent_requests_receive_their_own_predictions(client):
    def predict_value(humidity):
        row = READING | {"temperature_c": 0, "humidity_pct": humidity, "resistance_ohm": 1e5}
        return client.post(METER_PATH, json=row).json()["predictions"][0]["value"]

    with ThreadPoolExecutor(16) as pool:
        values = list(pool.map(predict_value, range(30, 91)))
    assert values == [round(humidity / 10 + 0.001, 3) for humidity in range(30, 91)]


@pytest.mark.parametrize(
    ("body", "code"),
    [(b"[" * 100_000, "invalid_json"), (b"[{}", "invalid_json"), (b"[]", "table_empty")],
    ids=["deeply nested", "truncated", "empty"],
)
def test_invalid_json_array_returns_specific_error_code(client, body, code):
    assert client.post(METER_PATH, content=body).json()["code"] == code


def test_parameters_are_read_from_row_and_unsupported_ones_return_422(client):
    response = client.post(METER_PATH, json=READING | {"version": "1", "site": "Aksu"}).json()
    assert response["site"] == "Aksu"
    assert (response["target"], response["coverage"]) == ("regain_pct", 0.9)
    for query in "tiles=2", "region=0,0,9,9", "charset=klingon", "colour=red":
        assert client.post(f"{METER_PATH}?{query}", content=f"{HEADER}\n{ROW}").status_code == 422


def predict_from_images(client, last_image, **parameters):
    files = {band: ("a.png", create_framed_image("white")) for band in BANDS}
    files["nm650"] = ("a.png", last_image)
    return client.post(RIG_PATH, files=files, data={"weight_g": 200}, params=parameters).json()


def test_image_feature_is_mean_of_frame_region(client):
    image = create_framed_image((153, 0, 0))
    response_from_means = client.post(
        RIG_PATH, json={"weight_g": 200} | dict.fromkeys(BANDS, 51)
    ).json()
    assert predict_from_images(client, image)["predictions"] == response_from_means["predictions"]
    assert response_from_means["predictions"][0]["value"] == 0.2
    assert predict_from_images(client, image, region="0,10,20,30")["predictions"][0]["value"] == 0.1
    white_response = predict_from_images(client, create_framed_image("white"))
    assert white_response["predictions"][0]["interval"] == [0.95, 1]


def test_error_names_field_when_image_is_invalid(client):
    error = predict_from_images(client, create_framed_image("red", (120, 80)))["error"]
    assert error.startswith("nm650") and "120×80" in error and "60×40" in error
    assert "nm650" in predict_from_images(client, create_framed_image("red")[:60])["error"]


def test_server_does_not_open_file_path_given_in_row(client, tmp_path):
    (path := tmp_path / "a.png").write_bytes(create_framed_image("red"))
    response = client.post(RIG_PATH, json={"weight_g": 200} | dict.fromkeys(BANDS, str(path)))
    assert response.status_code == 422 and "not a finite number" in response.json()["error"]


@pytest.mark.parametrize("name", ["cotton-moisture", "waste-composition"])
def test_simulated_model_requires_demo_version(client, name):
    fields = client.get(f"/v1/models/{name}").json()["spec"]["fields"]
    row = {field["name"]: sum(field["range"]) / 2 if "range" in field else 1 for field in fields}
    error_response = client.post(f"/v1/models/{name}/predict", json=row)
    assert (error_response.status_code, error_response.json()["code"]) == (409, "not_calibrated")
    response = client.post(f"/v1/models/{name}/predict?version=demo", json=row).json()
    ((low, high),) = (prediction["interval"] for prediction in response["predictions"])
    assert (
        response["trained_on"] == "simulated" and low <= response["predictions"][0]["value"] <= high
    )


def test_openapi_examples_match_actual_responses(client):
    route = client.get("/openapi.json").json()["paths"]["/v1/models/{name}/predict"]["post"]
    bodies = route["requestBody"]["content"]
    examples = route["responses"]["200"]["content"]["application/json"]["examples"]
    example_response = examples["regress"]["value"]
    url = "/v1/models/cotton-moisture/predict?version=demo"
    response = client.post(url, json=bodies["application/json"]["examples"]["rows"]["value"]).json()
    assert response.keys() == example_response.keys()
    assert [row.keys() for row in response["predictions"]] == [
        row.keys() for row in example_response["predictions"]
    ]
    csv_response = client.post(url, content=bodies["text/csv"]["example"]).json()
    assert csv_response["predictions"] == response["predictions"][:1]
    assert csv_response["predictions"][0]["value"] == pytest.approx(7.5, abs=0.2)
