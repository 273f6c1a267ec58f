"""Ensembles of small dense Keras networks, batched so that ten train about as fast as one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sortline_training.keras_backend import keras

HiddenLayers = Sequence[tuple[int, str]]  # the width and the activation of each hidden layer


@dataclass(frozen=True)
class Normalization:
    """An affine normalisation: `(value - offset) / scale`."""

    offset: ArrayLike = 0
    scale: ArrayLike = 1


class DenseEnsemble(keras.Model):  # type: ignore[misc]
    """Networks of one architecture with independent weights. Calling it returns their mean."""

    def __init__(
        self,
        member_count: int,
        input_normalization: Normalization,
        hidden_layers: HiddenLayers,
        output_normalization: Normalization,
        link: str,
        log_mask: Sequence[bool],
        seed: int,
        shortcut: bool = False,
    ) -> None:
        """Create `member_count` networks with weights initialised from `seed`.

        Args:
            input_normalization: Applied to the features.
            hidden_layers: The width and the activation of each hidden layer.
            output_normalization: Inverted on the last layer's output.
            link: The activation applied after `output_normalization`.
            log_mask: For each feature, whether its logarithm is used.
            shortcut: Whether to add a linear path around the hidden layers.
        """
        super().__init__()
        self.member_count, self._link = member_count, keras.activations.get(link)
        self._input_normalization = _convert_to_arrays(input_normalization)
        self._output_normalization = _convert_to_arrays(output_normalization)
        self._log_mask = np.array(log_mask)
        seed_generator, input_width = keras.random.SeedGenerator(seed), len(log_mask)
        self._shortcut = (
            _Dense(member_count, input_width, 1, "linear", seed_generator) if shortcut else None
        )
        self._stack = []
        for units, activation in (*hidden_layers, (1, "linear")):
            self._stack.append(_Dense(member_count, input_width, units, activation, seed_generator))
            input_width = units
        self.built = True

    @property
    def kernels(self) -> list[Any]:
        """The kernels of all layers except the shortcut."""
        return [layer.kernel for layer in self._stack]

    def predict_before_link(self, features: Any) -> Any:
        """Return members × rows of values before the link, for rows × fields of `features`."""
        ops, (offset, scale) = keras.ops, self._input_normalization
        if self._log_mask.any():
            features = ops.where(self._log_mask, ops.log(ops.maximum(features, 1e-30)), features)
        x = normalized = (features - offset) / scale
        for layer in self._stack:
            x = layer(x)
        if self._shortcut:
            x += self._shortcut(normalized)
        offset, scale = self._output_normalization
        return ops.squeeze(x, -1) * scale + offset

    def predict_members(self, features: Any) -> Any:
        """Return members × rows of predictions, for rows × fields of `features`."""
        return self._link(self.predict_before_link(features))

    def call(self, features: Any) -> Any:
        return keras.ops.mean(self.predict_members(features), 0)


class _Dense(keras.Layer):  # type: ignore[misc]
    def __init__(
        self, member_count: int, input_width: int, units: int, activation: str, seed_generator: Any
    ) -> None:
        super().__init__()
        glorot_limit = (6 / (input_width + units)) ** 0.5
        initializer = keras.initializers.RandomUniform(-glorot_limit, glorot_limit, seed_generator)
        self.kernel = self.add_weight((member_count, input_width, units), initializer)
        self.bias = self.add_weight((member_count, 1, units), "zeros")
        self._activation = keras.activations.get(activation)
        self.built = True

    def call(self, x: Any) -> Any:
        return self._activation(keras.ops.matmul(x, self.kernel) + self.bias)


def _convert_to_arrays(normalization: Normalization) -> tuple[np.ndarray, np.ndarray]:
    """Return the offset and the scale as arrays. A constant feature gets a scale of 1."""
    offset = np.asarray(normalization.offset, np.float32)
    scale = np.asarray(normalization.scale, np.float32)
    return offset, np.where(scale > 1e-6 * np.abs(offset), scale, np.float32(1))
