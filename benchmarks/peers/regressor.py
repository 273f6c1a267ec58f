"""The peers' regression: orjson for single rows, and Polars for tables in JSON or CSV.

On 10,000 rows, Polars reads JSON as fast as msgspec, and writes it faster than msgspec or orjson.
"""

from collections.abc import Sequence

import numpy as np
import orjson
import polars as pl

from benchmarks.peers.pipelines import Json, Pipeline


class Regressor(Pipeline):
    """Regression, with null for a row that has a missing or out-of-range value."""

    def __init__(self, job: Json) -> None:
        super().__init__(job)
        spec = self.graphs[0].spec
        self._choice_codes = {
            field["name"]: {choice["name"]: choice["code"] for choice in field.get("choices", [])}
            for field in spec["fields"]
        }
        self._schema = {
            name: pl.Enum([*codes]) if codes else pl.Float32
            for name, codes in self._choice_codes.items()
        }
        ranges = [field.get("range", (-np.inf, np.inf)) for field in spec["fields"]]
        self._lower_bounds, self._upper_bounds = np.array(ranges).T
        self._offsets = np.array([0, -spec["half_width"], spec["half_width"]])
        self._unit = spec["target"]["unit"]

    def __call__(self, bodies: Sequence[bytes]) -> list[bytes]:
        if self.job["max_batch_size"] == 1:
            return [*map(self._predict_table, bodies)]
        features = [
            [codes[row[name]] if codes else row[name] for name, codes in self._choice_codes.items()]
            for row in map(orjson.loads, bodies)
        ]
        return [
            orjson.dumps(
                {"predictions": [{"value": value, "interval": bounds, "unit": self._unit}]}
            )
            for value, *bounds in self._compute_intervals(np.array(features, np.float32)).tolist()
        ]

    def _predict_table(self, body: bytes) -> bytes:
        read_table = pl.read_json if body.startswith(b"[") else pl.read_csv
        features = read_table(body, schema=self._schema).select(
            pl.col(name).replace_strict(codes, return_dtype=pl.Float32) if codes else name
            for name, codes in self._choice_codes.items()
        )
        intervals = self._compute_intervals(features.to_numpy(order="c"))
        table = pl.DataFrame({"value": intervals[:, 0], "interval": intervals[:, 1:]})
        return (
            b'{"predictions":%b}'
            % table.with_columns(unit=pl.lit(self._unit)).write_json().encode()
        )

    def _compute_intervals(self, features: np.ndarray) -> np.ndarray:
        """Return the value, lower bound and upper bound of each row, or NaN if it is invalid."""
        is_in_range = ((features >= self._lower_bounds) & (features <= self._upper_bounds)).all(1)
        values = np.where(is_in_range, self.graphs[0].run_batch(features)["value"], np.nan)
        return (values[:, None] + self._offsets).round(3)
