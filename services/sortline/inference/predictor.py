"""The interfaces through which every route and command calls a model."""

from typing import Protocol

from sortline.core.errors import ErrorCode, SortlineError
from sortline.inference.requests import InferenceRequest
from sortline.inference.tasks.regression_output import RegressionOutput
from sortline.schemas.inference import Classification, Detections, ModelStatus
from sortline.schemas.manifest import Manifest, Precision

InferenceResult = Detections | Classification | RegressionOutput


class Predictor(Protocol):
    """One version of one model."""

    manifest: Manifest
    digest: str  # SHA-256 of the manifest, which contains the digest of every file
    precision: Precision

    async def predict(self, request: InferenceRequest) -> InferenceResult:
        """Run the model. Raise `SortlineError` if `request` is invalid or cannot be served."""


class ModelProvider(Protocol):
    """The models that a process serves."""

    @property
    def names(self) -> list[str]:
        """The names of the models."""

    async def get_model(self, name: str, version: str | None = None) -> Predictor:
        """Return `version` of the model `name`, or its default version.

        Raises:
            SortlineError: If the model or version is unknown, or cannot be loaded.
        """

    async def get_status(self, name: str) -> ModelStatus:
        """Return the status of the model `name`. Raise `SortlineError` if it is unknown."""


class ModelProviderWrapper:
    """Delegates `names` and `get_status` to `inner`. A subclass implements `get_model`."""

    def __init__(self, inner: ModelProvider) -> None:
        self.inner = inner

    @property
    def names(self) -> list[str]:
        return self.inner.names

    async def get_status(self, name: str) -> ModelStatus:
        return await self.inner.get_status(name)


def create_unknown_model_error(name: str, names: list[str]) -> SortlineError:
    """Return the 404 error for a `name` that is not among the served `names`."""
    message = f"This server has no model {name!r}. It has: {', '.join(names)}."
    return SortlineError(ErrorCode.UNKNOWN_MODEL, message, 404)
