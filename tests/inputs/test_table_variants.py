"""Invalid cells and localized table files, through every route and the CLI."""

import json
import math

import numpy as np

from tests.grpc_client import infer_over_grpc
from tests.regressors import HEADER, READING, ROW, create_workbook
from tests.support import parse_json_lines, run_cli

REGRESSOR = "cotton-moisture"


INVALID_CELLS = [
    *(("resistance_ohm", number) for number in (math.nan, math.inf, 1e39, 250.0)),
    ("humidity_pct", 0.65),
    ("staple", "wool"),
]


def test_invalid_cell_gives_null_value_and_same_error_on_every_route(server, tmp_path):
    rows = [READING | {name: cell} for name, cell in INVALID_CELLS] + [READING]
    url = f"/v1/models/{REGRESSOR}/predict?version=demo"
    expected = server.post(url, content=json.dumps(rows)).json()["predictions"]
    values, errors = ([row.get(key) for row in expected] for key in ("value", "error"))
    assert values[:-1] == [None] * len(INVALID_CELLS) and values[-1]
    assert [error.split()[0] for error in errors[:-1]] == [name for name, _ in INVALID_CELLS]

    columns = {name: [row[name] for row in rows] for name in READING}
    datatypes = {
        name: "BYTES" if isinstance(cell, str) else "FP64" for name, cell in READING.items()
    }
    inputs = [
        {"name": name, "datatype": datatypes[name], "shape": [len(rows)], "data": cells}
        for name, cells in columns.items()
    ]
    body = json.dumps({"inputs": inputs})
    value, _, error, _ = server.post(
        f"/v2/models/{REGRESSOR}/versions/demo/infer", content=body
    ).json()["outputs"]
    assert (value["data"], error["data"]) == (values, [*errors[:-1], ""])

    columns |= {name: [cell.encode() for cell in columns[name]] for name in ("staple", "picking")}
    raw_outputs = infer_over_grpc(server, REGRESSOR, columns, "demo")
    np.testing.assert_equal(np.frombuffer(raw_outputs["value"]), np.array(values, float))
    assert all(error.encode() in raw_outputs["error"] for error in errors[:-1])

    lines = [HEADER, *(",".join(map(str, row.values())) for row in rows)]
    (tmp_path / "day.csv").write_text("\n".join(lines))
    result = run_cli("predict", REGRESSOR, tmp_path / "day.csv", "--version", "demo", exit_code=1)
    assert [(row["value"], row.get("error")) for row in parse_json_lines(result)] == [
        *zip(values, errors, strict=True)
    ]


def test_localized_tables_give_same_prediction_as_plain_csv(server, tmp_path):
    german_csv = f"{HEADER.upper()}\r\n\r\n{ROW}".replace(",", ";").replace(".", ",")
    tables = {
        "clean.csv": f"{HEADER}\n{ROW}".encode(),
        "GERMAN.CSV": f"\ufeffEntkörnung 4\r\n{german_csv}\r\n;;;;\r\n".encode(),
        "十月.csv": "温度,湿度,电阻值,品种,采摘方式\n20.5,65,2.5E8,短绒棉,手工棉".encode(),
        "十月.xlsx": create_workbook([["十月"], [], list(READING), READING.values()]),
    }
    url = f"/v1/models/{REGRESSOR}/predict?version=demo"
    values = [
        server.post(url, content=table).json()["predictions"][0]["value"]
        for table in tables.values()
    ]
    system_files = dict.fromkeys(["Thumbs.db", "._十月.csv", "~$十月.xlsx"], b"\0\5")
    for name, data in (tables | system_files).items():
        (tmp_path / name).write_bytes(data)
    result = run_cli("predict", REGRESSOR, tmp_path, "--version", "demo")
    assert (
        values[0] and values + [row["value"] for row in parse_json_lines(result)] == [values[0]] * 8
    )
