"""The route that returns a regressor's input table joined with its predictions."""

import asyncio
import io
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Annotated, cast

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from sortline.core.access import Scope
from sortline.core.errors import ErrorCode, SortlineError
from sortline.core.request_context import get_request_context
from sortline.dataplane.parameters import NoParameters
from sortline.dataplane.service import DataPlane
from sortline.inference.requests import InferenceRequest
from sortline.inference.tasks.feature_parser import FeatureParser
from sortline.inference.tasks.regression_output import RegressionOutput
from sortline.inputs.tables import Table, read_table
from sortline.results.prediction_table import flatten_prediction, join_predictions
from sortline.results.tables import Row, write_csv_text
from sortline.schemas.inference import Predictions
from sortline.schemas.manifest import RegressSpec
from sortline.transports.http import openapi
from sortline.transports.http.errors import JSON
from sortline.transports.http.routing import UNAMBIGUOUS_QUERY, require_scope, shed_load
from sortline.transports.http.uploads import read_body

# A parsed table can take 400 MB, so larger files are processed one at a time.
MAX_CONCURRENT_TABLE_BYTES = 2**20


class TableParameters(NoParameters):
    """The query of a table request."""

    version: str | None = Field(None, description="By default, the model's default version.")
    charset: str | None = Field(
        None, max_length=40, description="A CSV's encoding, such as `gb18030`."
    )


class TableResponse(Predictions):
    """A regressor's predictions, and the input table joined with them."""

    request_id: str
    row_numbers: list[int] = Field(description="Of each prediction, as a spreadsheet shows them.")
    csv: str = Field(description="Each row's number, its input columns and its prediction.")


def create_table_router(data_plane: DataPlane) -> APIRouter:
    """Return the route /v1/models/{name}/table."""
    router = APIRouter(prefix="/v1", tags=["Inference"], dependencies=[UNAMBIGUOUS_QUERY])
    large_table_lock = asyncio.Lock()

    @router.post(
        "/models/{name}/table",
        response_model=TableResponse,
        openapi_extra=openapi.describe_operation(openapi.FILE_BODY),
    )
    @require_scope(Scope.INFER)
    @shed_load("{name}")
    async def predict_table(
        name: str, parameters: Annotated[TableParameters, Query()], request: Request
    ) -> Response:
        """Run a regressor on a CSV, xlsx or JSON file, and return its rows with predictions."""
        body = await read_body(request)
        model = await data_plane.models.get_model(name, parameters.version)
        if not isinstance(spec := model.manifest.spec, RegressSpec):
            message = f"{name} takes an image, not a table. Use /v1/models/{name}/predict."
            raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
        column_keys = FeatureParser(spec.fields).headings
        async with large_table_lock if len(body) > MAX_CONCURRENT_TABLE_BYTES else nullcontext():
            table = await asyncio.to_thread(read_table, body, column_keys, parameters.charset)
            output = await data_plane.run_model(model, InferenceRequest(table=table))
            content = await asyncio.to_thread(
                _encode_response, table, cast(RegressionOutput, output)
            )
        return Response(content, media_type=JSON)

    return router


def _encode_response(table: Table, output: RegressionOutput) -> bytes:
    predictions, csv_text = output.to_predictions(), io.StringIO()

    def generate_rows() -> Iterator[Row]:
        for row in join_predictions(table, predictions, with_row_numbers=True):
            yield from flatten_prediction(row)

    write_csv_text(generate_rows, csv_text)
    table_fields = {"row_numbers": list(table.row_numbers), "csv": csv_text.getvalue()}
    return output.to_json({"request_id": get_request_context().id, **table_fields})
