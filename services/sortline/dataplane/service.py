"""The data plane: admission and inference, independent of the transport."""

import asyncio
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from sortline import __version__
from sortline.core import metrics
from sortline.core.access import Principal, Scope
from sortline.core.request_context import RequestContext, get_request_context
from sortline.dataplane.auth import Authenticator
from sortline.dataplane.base64_images import decode_base64_image
from sortline.dataplane.body_limiter import BodyLimiter
from sortline.dataplane.load_shedding import QUEUE_TIME_DIVISOR, LoadShedder
from sortline.dataplane.parameters import (
    InspectionParameters,
    PredictParameters,
    SortParameters,
    parse_parameters,
)
from sortline.dataplane.rate_limit import RateLimiter
from sortline.dataplane.request_scope import RequestScope
from sortline.inference.predictor import InferenceResult, ModelProvider, Predictor
from sortline.inference.requests import InferenceRequest
from sortline.inspections.provider import InspectionProvider
from sortline.protocol import signatures
from sortline.protocol.tensors import Tensor
from sortline.results.log import ResultLog
from sortline.schemas.manifest import RegressSpec
from sortline.schemas.responses import SortResponse
from sortline.schemas.rules import Category, Material
from sortline.schemas.sorting import SortOptions, SortResult
from sortline.sorting.sorter import Sorter

if TYPE_CHECKING:
    from sortline.inspections.service import InspectionService, RecordingResult

SORT_WORKLOAD = "/sort"  # not a valid model name
LOGGED_FIELDS = set(SortResponse.model_fields)
SERVER_METADATA = {"name": "sortline", "version": __version__, "extensions": ["binary_tensor_data"]}
# Prefixes of parameters that Triton's clients add, which are ignored.
TRANSPORT_PARAMETERS = ("binary_data_output", "priority", "timeout", "sequence_", "triton_")


class TensorResponse(NamedTuple):
    """An Open Inference Protocol response, before a transport encodes it."""

    model_reference: dict[str, str]
    parameters: dict[str, str]
    outputs: list[Tensor]


@dataclass
class DataPlane:
    """Every transport handles a request in the same steps:

        async with data_plane.open_request(protocol, route, headers) as request:
            await data_plane.admit_request(request, [Scope.INFER])
            request.reserve_memory(body_size)
            ...  # call `sort_image`, `run_model` or `infer_tensors`

    Attributes:
        is_draining: The process reports unready, but still accepts requests.
        is_stopping: The process only completes the requests in flight.
    """

    models: ModelProvider
    sorter: Sorter
    inspections: InspectionProvider
    authenticator: Authenticator
    rate_limiter: RateLimiter
    timeout_seconds: float
    result_log: ResultLog | None = None
    is_draining: bool = False
    is_stopping: bool = False
    _body_limiter: BodyLimiter = field(default_factory=BodyLimiter, init=False)
    _load_shedder: LoadShedder = field(init=False)

    def __post_init__(self) -> None:
        self._load_shedder = LoadShedder(self.timeout_seconds / QUEUE_TIME_DIVISOR)
        # Each series starts at 0, because Prometheus' increase() ignores a series' first value.
        for labels in product([*get_args(Category), "unsure"], get_args(Material)):
            metrics.ITEMS.labels(*labels)
        for labels in product(get_args(Category), ["pass", "fail", "review"]):
            metrics.AUDITS.labels(*labels)

    def open_request(
        self,
        protocol: str,
        route: str,
        headers: Mapping[str, str],
        client_timeout_seconds: float | None = None,
    ) -> RequestScope:
        """Return the scope of a new request, with the shorter of the two sides' timeouts."""
        timeout_seconds = min(client_timeout_seconds or self.timeout_seconds, self.timeout_seconds)
        return RequestScope(protocol, route, headers, timeout_seconds, self._body_limiter)

    async def admit_request(
        self, request: RequestScope, scopes: Sequence[Scope], principal: Principal | None = None
    ) -> Principal:
        """Authenticate, rate-limit and authorize a request, and return its principal.

        Args:
            scopes: The key must have at least one of them.
            principal: Given if the request belongs to a stream that is already authenticated.

        Raises:
            SortlineError: 401 without a valid key, 429 above its rate limit, or 403.
        """
        principal = principal or self.authenticator.authenticate_client(request.headers)
        request.context.principal = principal
        await self.rate_limiter.check_rate_limit(principal.name)
        principal.require_scope(*scopes)
        return principal

    def check_capacity(self, workload: str) -> None:
        """Raise 503 if a model name or `SORT_WORKLOAD` is overloaded, before reading a body."""
        self._load_shedder.check_capacity(workload)

    async def sort_image(self, image: bytes, parameters: SortParameters) -> dict[str, Any]:
        """Sort an image, update the metrics and the results log, and return the JSON document.

        Raises:
            SortlineError: 403 if the result would be logged for a site outside the key's sites.
        """
        context = get_request_context()
        if parameters.site and parameters.log:
            context.principal.require_site(parameters.site)
        result = await self._run_sorter(image, parameters)
        document = {"request_id": context.id, **parameters.get_metadata()}
        document |= result.model_dump(mode="json")
        if result.audit and parameters.log:
            metrics.AUDITS.labels(result.audit.bin, result.audit.verdict).inc()
        if self.result_log and parameters.log:
            digest = await asyncio.to_thread(_hash_request, context, parameters, image)
            self.result_log.add(document | {"request_digest": digest})
        return document

    def require_inspections(self) -> InspectionService:
        """Return the service that stores inspections, or raise 409 if they are off."""
        return self.inspections.get_service()

    async def record_inspection(
        self,
        image: bytes,
        parameters: InspectionParameters,
        principal: Principal,
        idempotency_key: str | None,
    ) -> RecordingResult:
        """Sort and store an image. Only a new record counts as a load in the metrics and log."""
        inspection, is_new = result = await self.require_inspections().record_inspection(
            image, parameters, principal, self._run_sorter, idempotency_key
        )
        if is_new and parameters.log:
            if inspection.audit:
                metrics.AUDITS.labels(inspection.audit.bin, inspection.audit.verdict).inc()
            if self.result_log:
                document = inspection.model_dump(mode="json", include=LOGGED_FIELDS)
                self.result_log.add(document | {"request_digest": inspection.id})
        return result

    async def _run_sorter(self, image: bytes, options: SortOptions) -> SortResult:
        with self._load_shedder.track_request(SORT_WORKLOAD):
            result = await self.sorter.sort_image(image, options)
        for item in result.items:
            metrics.ITEMS.labels(item.category or "unsure", item.material).inc()
        return result

    async def run_model(self, model: Predictor, request: InferenceRequest) -> InferenceResult:
        """Return `model`'s result for `request`, subject to load shedding."""
        with self._load_shedder.track_request(model.manifest.name):
            return await model.predict(request)

    async def infer_tensors(
        self,
        name: str,
        version: str | None,
        raw_parameters: Mapping[str, Any],
        inputs: Sequence[Tensor],
        output_names: Sequence[str],
    ) -> TensorResponse:
        """Run a model on Open Inference Protocol tensors. Empty `output_names` selects all."""
        pairs = [
            pair for pair in raw_parameters.items() if not pair[0].startswith(TRANSPORT_PARAMETERS)
        ]
        pairs += [("version", version)] if version else []
        parameters = parse_parameters(PredictParameters, pairs)
        model = await self.models.get_model(name, parameters.version)
        manifest, options = model.manifest, parameters.get_options()
        if isinstance(manifest.spec, RegressSpec):
            request = InferenceRequest(options=options, table=signatures.extract_table(inputs))
        elif isinstance(image := signatures.extract_image(inputs), bytes):
            request = InferenceRequest(image, options)
        else:
            request = InferenceRequest(await asyncio.to_thread(decode_base64_image, image), options)
        result = await self.run_model(model, request)
        return TensorResponse(
            {"model_name": manifest.name, "model_version": manifest.version},
            signatures.get_response_parameters(manifest) | parameters.get_metadata(),
            signatures.build_output_tensors(manifest.spec, result, output_names),
        )

    async def get_model_metadata(self, name: str, version: str | None) -> dict[str, Any]:
        """Return a model's versions and tensor signatures, as the Open Inference Protocol does."""
        status = await self.models.get_status(name)
        manifest = (await self.models.get_model(name, version)).manifest if version else status
        return {
            "name": name,
            "versions": status.versions,
            "platform": "onnxruntime_onnx",
            "inputs": _describe_tensors(signatures.get_input_signature(manifest.spec)),
            "outputs": _describe_tensors(signatures.get_output_signature(manifest.spec)),
        }


def _describe_tensors(signature: Mapping[str, tuple[str, Sequence[int]]]) -> list[dict[str, Any]]:
    return [
        {"name": name, "datatype": datatype, "shape": shape}
        for name, (datatype, shape) in signature.items()
    ]


def _hash_request(context: RequestContext, parameters: SortParameters, image: bytes) -> str:
    """Return a digest that is equal for a request and its retries, on any replica or protocol.

    The request ID alone is insufficient, because a client may use one ID for a batch of images.
    """
    prefix = f"{context.principal.name}\n{context.id}\n{parameters.model_dump_json()}\n"
    digest = hashlib.sha256(prefix.encode())
    digest.update(image)
    return digest.hexdigest()[:32]
