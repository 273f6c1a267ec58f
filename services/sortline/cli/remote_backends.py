"""Implements --server: adapts the HTTP client to the backend interfaces of the jobs."""

from typing import Unpack, cast

from sortline.artifacts.store import compute_sha256
from sortline.client import AsyncClient
from sortline.client.endpoints import build_predict_request
from sortline.client.requests import ApiRequest
from sortline.core.errors import ErrorCode, SortlineError
from sortline.inference.tasks.feature_parser import FeatureParser
from sortline.inference.tasks.image_features import is_image, open_image
from sortline.inputs.tables import Table, TableFile
from sortline.jobs.backends import (
    ImageResult,
    LogFields,
    PredictBackend,
    SortBackend,
    describe_model,
)
from sortline.jobs.recording import InspectionRecorder
from sortline.schemas.inference import Classification, Detections, InferenceOptions, Predictions
from sortline.schemas.inspections import Inspection, InspectionOptions
from sortline.schemas.manifest import DetectSpec, RegressSpec, Spec
from sortline.schemas.responses import NamedCity
from sortline.schemas.sorting import SortOptions, SortResult
from sortline.sorting.catalogue import load_shipped_catalogue
from sortline.sorting.rule_set import RuleSet
from sortline.sorting.rules import City
from sortline.sorting.sorter import CLASSIFIER, DETECTOR

CONCURRENCY = 8
# Applies after the first successful request. The retries span about a minute, to cover a restart.
CONNECTED_RETRIES = 10
ROW_ERROR_STATUSES = (400, 413, 415, 422)


class RemoteSortBackend(SortBackend):
    """Sorts images on the server of `client`."""

    concurrency = CONCURRENCY

    def __init__(self, client: AsyncClient) -> None:
        self._client = client

    async def get_city(self, city_name: str | None) -> City:
        return _convert_city(await self._fetch_city(city_name))

    async def describe_models(self, city_name: str | None) -> dict[str, str]:
        city = await self._fetch_city(city_name)
        description = {"city": city.name, "rules_version": city.rules_version}
        for model_name in DETECTOR, CLASSIFIER:
            try:
                status = await self._client.model(model_name)
            except SortlineError as error:
                # A server whose detector predicts item labels does not need the classifier.
                if error.code != ErrorCode.UNKNOWN_MODEL:
                    raise
            else:
                description |= describe_model(status, status.precision)
        return description

    async def sort_image(
        self, image: bytes, options: SortOptions, **log_fields: Unpack[LogFields]
    ) -> SortResult:
        # A resumed run resends some images. The server's log deduplicates them by this ID.
        request_id = compute_sha256(image)[:32]
        parameters = options.model_dump(exclude_defaults=True)
        return await self._client.sort(image, **parameters, **log_fields, request_id=request_id)

    async def detect_items(self, image: bytes, options: InferenceOptions) -> Detections:
        return await self._client.detect(
            DETECTOR, image, region=options.region, detail=options.detail
        )

    async def _fetch_city(self, city_name: str | None) -> NamedCity:
        response = await self._client.cities()
        self._client.retries = CONNECTED_RETRIES
        cities = {city.name: city for city in response.cities}
        rules = {name: _convert_city(city) for name, city in cities.items()}
        rule_set = RuleSet(load_shipped_catalogue(), rules, response.default)
        return cities[rule_set.resolve_city_name(city_name)]


class RemoteRecorder(InspectionRecorder):
    """Stores inspections on the server of `client`."""

    def __init__(self, client: AsyncClient) -> None:
        self._client, self.destination = client, client.url

    async def record_image(
        self, image: bytes, options: InspectionOptions, idempotency_key: str
    ) -> Inspection:
        parameters = options.model_dump(exclude_defaults=True)
        return await self._client.create_inspection(
            image, **parameters, idempotency_key=idempotency_key
        )


class RemotePredictBackend(PredictBackend):
    """Runs `version` of the model `model_name`, which has `spec`, on the server of `client`."""

    concurrency = CONCURRENCY

    def __init__(
        self, client: AsyncClient, model_name: str, version: str | None, spec: Spec
    ) -> None:
        self._client, self.model_name, self._version, self.spec = client, model_name, version, spec
        client.retries = CONNECTED_RETRIES

    async def describe_models(self) -> dict[str, str]:
        status = await self._client.model(self.model_name)
        if self._version in (None, status.version):
            return describe_model(status, status.precision)
        # For a non-default version the server publishes only the card, with its data and scores.
        digest = compute_sha256(status.cards.get(self._version or "", "").encode())[:12]
        return {
            f"model {self.model_name}": f"{self._version} (card {digest})",
            f"precision of {self.model_name}": str(status.precision),
        }

    async def predict_image(self, image: bytes, options: InferenceOptions) -> ImageResult:
        result_type: type[ImageResult] = (
            Detections if isinstance(self.spec, DetectSpec) else Classification
        )
        parameters = {"version": self._version, **options.model_dump()}
        request: ApiRequest[ImageResult] = build_predict_request(
            self.model_name, parameters, result_type, content=image
        )
        return await self._client.send(request)

    async def predict_table(
        self, table: Table, file: TableFile, options: InferenceOptions
    ) -> Predictions:
        """Upload `file`, then resend each row that references images, with their content."""
        parameters = {"version": self._version, "charset": file.encoding, **options.model_dump()}
        response = await self._client.send(
            build_predict_request(self.model_name, parameters, Predictions, content=file.data)
        )
        column_keys = FeatureParser(cast(RegressSpec, self.spec).fields).headings
        columns = [table.get_column(keys) for keys in column_keys.values()]
        for index, cells in enumerate(zip(*columns, strict=True)):
            if not any(map(is_image, cells)) or index in table.row_errors:
                continue
            try:
                for image_cell in filter(is_image, cells):
                    open_image(image_cell)  # raises a row error if the file is missing
                row_response = await self._client.regress(
                    self.model_name,
                    dict(zip(column_keys, cells, strict=True)),
                    version=self._version,
                    region=options.region,
                )
                response.predictions[index] = row_response.predictions[0]
            except SortlineError as error:
                if error.status not in ROW_ERROR_STATUSES:
                    raise
                is_out_of_range = error.code == ErrorCode.OUT_OF_RANGE
                prediction = response.predictions[index]
                prediction["error"] = str(error)
                prediction["code"] = "out_of_range" if is_out_of_range else "invalid_row"
        return response


def _convert_city(city: NamedCity) -> City:
    return City.model_validate(city.model_dump(exclude={"name", "rules_version"}))
