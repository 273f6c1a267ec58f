"""The routes that sort an image or run one model."""

import orjson
from fastapi import APIRouter, Request, Response

from sortline.core.access import Scope
from sortline.core.errors import ErrorCode, SortlineError
from sortline.core.request_context import get_request_context
from sortline.dataplane.parameters import PredictParameters, SortParameters
from sortline.dataplane.service import SORT_WORKLOAD, DataPlane
from sortline.inference.requests import InferenceRequest
from sortline.inference.tasks.lookup import get_task_class
from sortline.schemas.inference import Classification, Detections, Predictions
from sortline.schemas.manifest import RegressSpec
from sortline.schemas.responses import ResponseMetadata, SortResponse
from sortline.transports.http import openapi
from sortline.transports.http.errors import JSON
from sortline.transports.http.routing import DirectRoute, require_scope, set_metric_label, shed_load
from sortline.transports.http.uploads import (
    parse_request_parameters,
    read_image_request,
    read_upload,
)

PREDICT_PARAMETER_NAMES = frozenset(PredictParameters.model_fields)


class DetectResponse(Detections, ResponseMetadata):
    """The response of a detector."""


class ClassifyResponse(Classification, ResponseMetadata):
    """The response of a classifier."""


class RegressResponse(Predictions, ResponseMetadata):
    """The response of a regressor."""


def create_inference_router(data_plane: DataPlane) -> APIRouter:
    """Return the routes /v1/sort and /v1/models/{name}/predict."""
    router = APIRouter(prefix="/v1", tags=["Inference"], route_class=DirectRoute)

    @router.post(
        "/sort",
        response_model=SortResponse,
        openapi_extra=openapi.describe_operation(
            openapi.IMAGE_BODY, SortParameters, {"sort": openapi.SORT_EXAMPLE}
        ),
    )
    @set_metric_label("sort")
    @require_scope(Scope.INFER)
    @shed_load(SORT_WORKLOAD)
    async def sort_image(request: Request) -> Response:
        """Detect and classify the items in an image, and return their bins. `bin` adds an audit."""
        image, parameters = await read_image_request(request, SortParameters)
        document = await data_plane.sort_image(image, parameters)
        return Response(orjson.dumps(document), media_type=JSON)

    @router.post(
        "/models/{name}/predict",
        response_model=DetectResponse | ClassifyResponse | RegressResponse,
        openapi_extra=openapi.describe_operation(
            openapi.PREDICT_BODY, PredictParameters, openapi.PREDICT_EXAMPLES
        ),
    )
    @set_metric_label("predict")
    @require_scope(Scope.INFER)
    @shed_load("{name}")
    async def run_model(name: str, request: Request) -> Response:
        """Run one model: a detector or a classifier on an image, or a regressor on rows."""
        upload = await read_upload(request)
        fields = upload.select_fields(PREDICT_PARAMETER_NAMES)
        parameters = parse_request_parameters(request, PredictParameters, fields)
        model = await data_plane.models.get_model(name, parameters.version)
        options = parameters.get_options()
        if isinstance(spec := model.manifest.spec, RegressSpec):
            table = upload.extract_table(spec, parameters.charset)
            inference_request = InferenceRequest(options=options, table=table)
        else:
            image, fields = await upload.extract_image()
            if fields:  # a row may have unknown fields, but an image request may not
                parse_request_parameters(request, PredictParameters, fields)
            if parameters.charset:
                raise SortlineError(ErrorCode.INVALID_PARAMETER, f"{name} does not take charset.")
            inference_request = InferenceRequest(image, options)
        result = await data_plane.run_model(model, inference_request)
        metadata = {"request_id": get_request_context().id, **parameters.get_metadata()}
        codec = get_task_class(model.manifest).codec
        return Response(codec.to_json(result, metadata), media_type=JSON)

    return router
