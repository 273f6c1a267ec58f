"""Rounding, prediction intervals and JSON encoding of a regressor's values."""

import math
import threading

import numpy as np
import orjson
from numpy.typing import NDArray

from sortline.schemas.inference import Prediction, RowErrorCode

Steps = NDArray[np.int64]  # values, in units of 1 / `OutputRounder.steps_per_unit`

CACHE_SIZE = 2**15  # a power of two, since the cache index is a bit mask


class OutputRounder:
    """Quantises a target to three significant digits of the interval's `half_width`.

    Values and interval bounds are clipped to `limits`.
    """

    def __init__(self, unit: str, limits: tuple[float, float], half_width: float) -> None:
        self.steps_per_unit: int = 10 ** max(0, 2 - math.floor(math.log10(max(half_width, 1e-6))))
        self._unit, self._limits, self._half_width = unit, limits, half_width
        # Encoding a row costs more than predicting it, so its JSON is in a direct-mapped cache.
        self._cached_steps = np.arange(CACHE_SIZE) + 1  # no key maps to its own index: all miss
        self._cached_json = np.zeros(CACHE_SIZE, bytes)
        self._cache_lock = threading.Lock()

    def compute_intervals(self, steps: Steps) -> NDArray[np.float64]:
        """Return one row per step, with the columns value, lower bound and upper bound."""
        values = (np.array(steps, float) / self.steps_per_unit).clip(*self._limits)
        bounds: NDArray[np.float64] = values[:, None] + (0, -self._half_width, self._half_width)
        return np.clip(np.rint(bounds * self.steps_per_unit) / self.steps_per_unit, *self._limits)

    def create_predictions(self, steps: Steps) -> list[Prediction]:
        """Return the prediction for each step."""
        return [
            {"value": value, "interval": (low, high), "unit": self._unit}
            for value, low, high in self.compute_intervals(steps).tolist()
        ]

    def create_error_prediction(self, code: RowErrorCode, message: str) -> Prediction:
        """Return the prediction for a row that has an error."""
        return {"value": None, "interval": None, "unit": self._unit, "error": message, "code": code}

    def encode_predictions(self, steps: Steps) -> NDArray[np.bytes_]:
        """Return the JSON of the prediction for each step, prefixed with a comma."""
        cache_indices = steps & (CACHE_SIZE - 1)
        with self._cache_lock:
            encoded_rows = self._cached_json.take(cache_indices)
            if (is_miss := self._cached_steps.take(cache_indices) != steps).any():
                new_steps, inverse_indices = np.unique(steps[is_miss], return_inverse=True)
                new_rows = np.array(
                    [b"," + orjson.dumps(row) for row in self.create_predictions(new_steps)]
                )
                if new_rows.itemsize > encoded_rows.itemsize:
                    encoded_rows = encoded_rows.astype(new_rows.dtype)
                    self._cached_json = self._cached_json.astype(new_rows.dtype)
                encoded_rows[is_miss] = new_rows[inverse_indices]
                self._cached_json[new_steps % CACHE_SIZE] = new_rows
                self._cached_steps[new_steps % CACHE_SIZE] = new_steps
        return encoded_rows
