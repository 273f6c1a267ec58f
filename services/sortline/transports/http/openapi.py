"""OpenAPI descriptions and examples for the routes that accept several body formats."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from sortline.core import limits

_FILE = {"type": "string", "format": "binary"}
_BASE64 = {"type": "string", "description": "Base64, or a data URL."}
FILE_BODY: dict[str, dict[str, Any]] = {"application/octet-stream": {"schema": _FILE}}


def _describe_image_field(schema: dict[str, str]) -> dict[str, Any]:
    return {"schema": {"type": "object", "required": ["image"], "properties": {"image": schema}}}


IMAGE_BODY: dict[str, dict[str, Any]] = {
    "multipart/form-data": _describe_image_field(_FILE),
    **FILE_BODY,
    "application/json": _describe_image_field(_BASE64),
    "application/x-www-form-urlencoded": _describe_image_field(_BASE64),
}

_ROW = {
    "type": "object",
    "title": "Row",
    "description": "A value for each of the model's `spec.fields`. Other names are ignored.",
    "additionalProperties": {"type": ["number", "string", "null"]},
}
_ROW_FORM = {
    "type": "object",
    "title": "Row with images",
    "description": "One row, with an image for any field that takes one; or one table as a file.",
    "additionalProperties": {"anyOf": [{"type": "string"}, _FILE]},
}
_EXAMPLE_ROW = {
    "temperature_c": 20,
    "humidity_pct": 65,
    "resistance_ohm": 1e8,
    "staple": "fine",
    "picking": "hand",
}


def _describe_image_or(media_type: str, *schemas: dict[str, Any]) -> dict[str, Any]:
    return {"schema": {"anyOf": [IMAGE_BODY[media_type]["schema"], *schemas]}}


PREDICT_BODY = IMAGE_BODY | {
    "multipart/form-data": _describe_image_or("multipart/form-data", _ROW_FORM),
    "application/json": {
        **_describe_image_or(
            "application/json", _ROW, {"type": "array", "items": _ROW, "maxItems": limits.MAX_ROWS}
        ),
        "examples": {
            "one row": {"value": _EXAMPLE_ROW},
            "rows": {"value": [_EXAMPLE_ROW, _EXAMPLE_ROW | {"picking": "machine"}]},
        },
    },
    "text/csv": {
        "schema": {"type": "string"},
        "example": f"{','.join(_EXAMPLE_ROW)}\n{','.join(map(str, _EXAMPLE_ROW.values()))}\n",
    },
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": {"schema": _FILE},
}

INFER_BODY = {
    "application/json": {
        "schema": {"type": "object", "required": ["inputs"]},
        "example": {
            "inputs": [{"name": "image", "datatype": "BYTES", "shape": [1], "data": ["<base64>"]}]
        },
    }
}

SORT_EXAMPLE = {
    "request_id": "3f2b8c0e9d6a4b1f8e7c5a2d4f6b8c0e",
    "city": "shanghai",
    "image": {"width": 4032, "height": 3024},
    "models": {"waste-detector": "builtin-1", "waste-item": "builtin-1"},
    "rules_version": "9c1d0e7ab352",
    "warnings": [],
    "items": [
        {
            "box": [812, 640, 1490, 1822],
            "item": "drink-can",
            "name": {"en": "drink can", "zh": "易拉罐"},
            "material": "metal",
            "category": "recyclable",
            "bin_name": {"en": "Recyclables", "zh": "可回收物"},
            "confidence": 0.97,
            "advice": {"en": "Empty it and rinse it first.", "zh": "请清空内容物并冲洗后投放。"},
        }
    ],
    "truncated": False,
    "audit": {
        "bin": "kitchen",
        "verdict": "fail",
        "purity": 0.0,
        "wrong_items": [0],
        "hazardous": False,
        "reasons": ["low_purity"],
    },
}

PREDICT_EXAMPLE = {
    "request_id": "3f2b8c0e9d6a4b1f8e7c5a2d4f6b8c0e",
    "model": "waste-detector",
    "version": "builtin-1",
    "trained_on": "real",
    "image": {"width": 4032, "height": 3024},
    "region": [0, 0, 4032, 3024],
    "warnings": [],
    "detections": [{"box": [812, 640, 1490, 1822], "label": "waste", "score": 0.91}],
}

ROWS_EXAMPLE = {
    "request_id": "3f2b8c0e9d6a4b1f8e7c5a2d4f6b8c0e",
    "model": "cotton-moisture",
    "version": "1",
    "trained_on": "real",
    "target": "regain_pct",
    "coverage": 0.9,
    "predictions": [
        {"value": 7.5, "interval": [7.16, 7.84], "unit": "%"},
        {"value": 7.32, "interval": [6.98, 7.66], "unit": "%"},
    ],
}

PREDICT_EXAMPLES = {"detect": PREDICT_EXAMPLE, "regress": ROWS_EXAMPLE}


def describe_json_operation(body_class: type[BaseModel]) -> dict[str, Any]:
    """Return the `openapi_extra` of a route that calls `read_json_request`."""
    return describe_operation({"application/json": {"schema": _build_inline_schema(body_class)}})


def _build_inline_schema(model_class: type[BaseModel]) -> Any:
    """Return a JSON schema without references, which would not resolve inside an operation."""
    schema = model_class.model_json_schema()
    definitions = schema.pop("$defs", {})

    def resolve_references(node: Any) -> Any:
        if isinstance(node, list):
            return [resolve_references(child) for child in node]
        if not isinstance(node, dict):
            return node
        members = definitions.get(node.get("$ref", "").rpartition("/")[2], {}) | node
        return {key: resolve_references(child) for key, child in members.items() if key != "$ref"}

    return resolve_references(schema)


def describe_operation(
    body: dict[str, Any],
    parameters: type[BaseModel] | None = None,
    examples: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Return the `openapi_extra` of a route that parses its own body.

    Args:
        body: The request body's OpenAPI content, by media type.
        parameters: Query parameters that may also be fields of the body.
        examples: Response bodies, by name.
    """
    operation: dict[str, Any] = {"requestBody": {"required": True, "content": body}}
    if parameters:
        operation["parameters"] = [
            {
                "name": name,
                "in": "query",
                "description": schema["description"],
                "schema": schema.get("anyOf", [schema])[0],  # a query cannot express null
            }
            for name, schema in _build_inline_schema(parameters)["properties"].items()
        ]
    if examples:
        content = {"examples": {name: {"value": example} for name, example in examples.items()}}
        operation["responses"] = {"200": {"content": {"application/json": content}}}
    return operation
