"""Requests generated from the OpenAPI document, both valid and invalid."""

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import GenerationMode

from tests.images import encode_can_image

# A random model name or version would always return 404.
KNOWN_PARAMETER_VALUES = {
    "name": ["waste-detector", "cotton-moisture", "aggregate-grade"],
    "version": ["demo"],
}

seeded_settings = settings(
    derandomize=True,
    max_examples=15,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)


def test_generated_requests_never_return_5xx(server):
    document = server.get("/openapi.json").json()
    for operations in document["paths"].values():
        for parameter in (
            declared for spec in operations.values() for declared in spec.get("parameters", [])
        ):
            if known_values := KNOWN_PARAMETER_VALUES.get(parameter["name"]):
                parameter["schema"] = {"type": "string", "enum": known_values}
    statuses = set()

    def check_response(case):
        response = case.call(str(server.base_url))
        statuses.add(response.status_code)
        assert response.status_code < 500, response.text
        if response.status_code >= 400:
            assert response.json().keys() == {"error", "code", "request_id"}
        if case.path.endswith("/predict") and case.query:  # repeat the query with a valid image
            image_response = server.post(response.request.path_url, content=encode_can_image())
            assert image_response.status_code < 500, image_response.text

    for result in schemathesis.openapi.from_dict(document).get_all_operations():
        operation = result.ok()
        cases = operation.as_strategy()
        if operation.method == "post":
            cases |= operation.as_strategy(generation_mode=GenerationMode.NEGATIVE)
        seeded_settings(given(cases)(lambda case: check_response(case)))()
    assert {200, 400, 422} <= statuses
