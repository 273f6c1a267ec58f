"""Linear regressors with known weights, and input data for them."""

import io

import numpy as np
import onnx
import openpyxl
from PIL import Image

from sortline.artifacts.store import ModelStore
from sortline.schemas.manifest import RegressSpec, SampleRegion
from sortline_training.datasets.composition import RIG
from sortline_training.datasets.cotton import METER
from sortline_training.graph_builder import GraphBuilder

READING = {
    "temperature_c": 20.5,
    "humidity_pct": 65,
    "resistance_ohm": 250_000_000,
    "staple": "fine",
    "picking": "hand",
}
REGAIN = 8.805  # the prediction of `meter` for READING
HEADER, ROW = ",".join(READING), ",".join(map(str, READING.values()))
BANDS = [field.name for field in RIG.fields[1:]]


def publish_regressors(url):
    """Publish `meter`, which accepts only fine staple, and `rig`, which predicts nm650 / 255."""
    store = ModelStore(str(url))
    temperature, humidity, resistance, staple, picking = METER.fields
    fields = [
        temperature.model_copy(update={"range": (-10, 40)}),
        humidity.model_copy(update={"range": (30, 90)}),
        resistance.model_copy(update={"range": (1e5, 1e10)}),
        staple.model_copy(update={"choices": staple.choices[1:]}),
        picking,
    ]
    meter = RegressSpec(fields=fields, target=METER.targets[0], coverage=0.9, half_width=0.3)
    _publish_linear_model(store, "meter", "cotton-moisture", meter, [0.01, 0.1, 8.4e-9, 0, 1])
    frame = SampleRegion(box=(10, 10, 50, 30), photo_size=(60, 40))
    rig = RegressSpec(
        fields=RIG.fields, target=RIG.targets[0], coverage=0.9, half_width=0.05, frame=frame
    )
    _publish_linear_model(store, "rig", "waste-composition", rig, [0, 0, 0, 0, 0, 1 / 255])
    return store


def _publish_linear_model(store, name, family, spec, weights):
    graph = GraphBuilder("readings", onnx.TensorProto.FLOAT, ["rows", len(weights)])
    model = graph.build_model({"value": graph.add_op("MatMul", "readings", np.float32(weights))})
    changes = {"name": name, "family": family, "spec": spec, "trained_on": "real"}
    manifest = store.open(family, "demo").manifest.model_copy(update=changes)
    store.publish(manifest, {"model.onnx": model.SerializeToString()})
    store.set_default(name, "1")


def create_framed_image(colour, size=(60, 40)):
    """Return a black PNG in which the sample region of `rig` has `colour`."""
    image, file = Image.new("RGB", size), io.BytesIO()
    image.paste(colour, (10, 10, 50, 30))
    image.save(file, "PNG")
    return file.getvalue()


def create_workbook(*sheets):
    """Return an xlsx file. Each of `sheets` is a list of rows."""
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    workbook.remove(workbook.active)
    for rows in sheets:
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(row if isinstance(row, dict) else list(row))
    workbook.save(file)
    return file.getvalue()
