"""The interfaces through which a job reaches its models, and their in-process implementations."""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Protocol, TypedDict, Unpack, cast

from sortline.artifacts.store import ModelStore, compute_sha256
from sortline.engine.devices import Device, PrecisionMode
from sortline.engine.executors import get_cpu_count
from sortline.inference.registry import ModelRegistry
from sortline.inference.requests import InferenceRequest
from sortline.inference.smoke_test import VerifiedModel
from sortline.inference.tasks.regression_output import RegressionOutput
from sortline.inputs.tables import Table, TableFile
from sortline.schemas.inference import Classification, Detections, InferenceOptions, Predictions
from sortline.schemas.manifest import Manifest, Precision, Spec
from sortline.schemas.sorting import SortOptions, SortResult
from sortline.sorting.rules import DEFAULT_CITY, City
from sortline.sorting.sorter import CLASSIFIER, DETECTOR, Sorter

LOCAL_CONCURRENCY = min(get_cpu_count() + 1, 5)

ImageResult = Detections | Classification


class LogFields(TypedDict, total=False):
    """The parameters that affect only a server's results log."""

    site: str | None
    taken_at: str | None
    log: bool


class SortBackend(Protocol):
    """Sorts images, with up to `concurrency` of them in progress."""

    concurrency: int

    async def get_city(self, city_name: str | None) -> City:
        """Return the rules of `city_name`, or the default rules if it is None."""

    async def describe_models(self, city_name: str | None) -> dict[str, str]:
        """Return the identifiers of the models and rules that determine the results."""

    async def sort_image(
        self, image: bytes, options: SortOptions, **log_fields: Unpack[LogFields]
    ) -> SortResult:
        """Detect and classify the items in `image`."""

    async def detect_items(self, image: bytes, options: InferenceOptions) -> Detections:
        """Run only the waste detector on `image`."""


class PredictBackend(Protocol):
    """Runs one version of one model, with up to `concurrency` images in progress."""

    concurrency: int
    model_name: str
    spec: Spec

    async def describe_models(self) -> dict[str, str]:
        """Return the identifiers of the model and precision that determine the results."""

    async def predict_image(self, image: bytes, options: InferenceOptions) -> ImageResult:
        """Run the detector or classifier on `image`."""

    async def predict_table(
        self, table: Table, file: TableFile, options: InferenceOptions
    ) -> Predictions:
        """Run the regressor on `table`, which was parsed from `file`."""


def describe_model(manifest: Manifest, precision: Precision | None) -> dict[str, str]:
    """Return identifiers that are equal for the same model, whether it is local or on a server."""
    digest = compute_sha256(manifest.model_dump_json(include={"files", "spec"}).encode())[:12]
    return {
        f"model {manifest.name}": f"{manifest.version} ({digest})",
        f"precision of {manifest.name}": str(precision),
    }


class LocalSortBackend(SortBackend):
    """Loads the sorting models from `store_url`, and adds the city rules in `city_paths`."""

    concurrency = LOCAL_CONCURRENCY

    def __init__(
        self,
        store_url: str | None,
        device: Device,
        precision_mode: PrecisionMode,
        city_paths: Sequence[Path],
    ) -> None:
        store, names = ModelStore(store_url), [DETECTOR, CLASSIFIER]
        self._registry = ModelRegistry(
            store, names, device, math.inf, precision_mode=precision_mode
        )
        self.sorter = Sorter(self._registry, city_paths, DEFAULT_CITY)

    async def get_city(self, city_name: str | None) -> City:
        (rule_set := await self.sorter.get_rule_set()).check_city_exceptions()
        return rule_set.cities[rule_set.resolve_city_name(city_name)]

    async def describe_models(self, city_name: str | None) -> dict[str, str]:
        rule_set = await self.sorter.get_rule_set()
        city_name = rule_set.resolve_city_name(city_name)
        description = {"city": city_name, "rules_version": rule_set.versions[city_name]}
        for model_name in DETECTOR, CLASSIFIER:
            model = await self._registry.get_model(model_name)
            description |= describe_model(model.manifest, model.precision)
        return description

    async def sort_image(
        self, image: bytes, options: SortOptions, **log_fields: Unpack[LogFields]
    ) -> SortResult:
        return await self.sorter.sort_image(image, options)

    async def detect_items(self, image: bytes, options: InferenceOptions) -> Detections:
        detector = await self._registry.get_model(DETECTOR)
        return cast(Detections, await detector.predict(InferenceRequest(image, options)))


class LocalPredictBackend(PredictBackend):
    """Runs `version` of the model `name` from `store_url`. The graph is loaded on first use."""

    concurrency = LOCAL_CONCURRENCY

    def __init__(
        self,
        store_url: str | None,
        device: Device,
        precision_mode: PrecisionMode,
        name: str,
        version: str | None,
    ) -> None:
        (store := ModelStore(store_url)).log_if_missing()
        self._artifact = store.open(name, version)
        self._device, self._precision_mode = device, precision_mode
        self.model_name, self.spec = name, self._artifact.manifest.spec

    @cached_property
    def _model(self) -> VerifiedModel:
        return VerifiedModel(
            self._artifact, self._device, math.inf, precision_mode=self._precision_mode
        )

    async def describe_models(self) -> dict[str, str]:
        return describe_model(self._model.manifest, self._model.precision)

    async def predict_image(self, image: bytes, options: InferenceOptions) -> ImageResult:
        return cast(ImageResult, await self._model.predict(InferenceRequest(image, options)))

    async def predict_table(
        self, table: Table, file: TableFile, options: InferenceOptions
    ) -> Predictions:
        output = await self._model.predict(InferenceRequest(options=options, table=table))
        return cast(RegressionOutput, output).to_predictions()
