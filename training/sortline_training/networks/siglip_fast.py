"""SigLIP 2's vision tower for CPUs: INT8 weights, and token merging in the later layers.

The graph references the hub's FP32 weights, which ONNX Runtime quantises at load time. No operator
mixes images, so an embedding does not depend on the rest of its batch.
"""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from sortline.artifacts import hub
from sortline.schemas.manifest import Precision
from sortline_training.graph_builder import CONTRIB_DOMAIN
from sortline_training.networks.siglip import HEADS, PATCH_SIDE, SIZE, WEIGHTS, WIDTH, VisionTower

Floats = NDArray[np.float32]

# The mean and the standard deviation of each input channel of each linear layer, and under the key
# "drift" the mean embedding error. Written by siglip_survey.py.
CALIBRATION_FILE = Path(__file__).with_name("siglip_survey.npz")
PATCH_COUNT = SIZE[0] * SIZE[1] // PATCH_SIDE**2
# Token count after attention, by layer index. Merging in earlier layers loses far more accuracy.
MERGED_TOKEN_COUNTS = {4: 180, 6: 136, 8: 112}
# The attention weight of a token of n patches is scaled by n to this power.
PATCH_COUNT_EXPONENT = np.float32(0.8)
# GELU's output is mostly zero and at most slightly negative. Other inputs are centred.
GELU_ZERO_POINT, CENTRED_ZERO_POINT = np.uint8(32), np.uint8(128)
LAST_AXIS = np.array([-1])


class Int8VisionTower(VisionTower):
    """The quantised tower. `calibration` defaults to the contents of `CALIBRATION_FILE`."""

    def __init__(self, calibration: Mapping[str, Any] | None = None) -> None:
        calibration = calibration or dict(np.load(CALIBRATION_FILE))
        self._calibration = {name: rows.astype(np.float32) for name, rows in calibration.items()}
        self._weights_file = np.memmap(hub.ensure_weights(WEIGHTS), np.uint8, "r")
        self._token_count = PATCH_COUNT
        self._patch_counts: str | None = None  # the number of patches merged into each token
        super().__init__()

    def _add_projections(self, x: str, *names: str) -> list[str]:
        if names[0] not in self._calibration:  # the pooling head, which runs on one token
            return super()._add_projections(x, *names)
        mean, deviation = self._calibration[names[0]]
        matrices = [self._read_weight(name + "weight") for name in names]
        smoothing = _compute_smoothing(deviation, np.concatenate(matrices))
        zero_point = GELU_ZERO_POINT
        if mean.any():
            x, zero_point = self.add_op("Sub", x, mean), CENTRED_ZERO_POINT
        quantized, input_scale = self._quantize_tokens(
            self.add_op("Mul", x, 1 / smoothing), zero_point, deviation / smoothing
        )

        outputs = []
        for name, matrix in zip(names, matrices, strict=True):
            scales = compute_weight_scales(matrix * smoothing)
            weight = self.add_op("Mul", self._add_weight(name + "weight"), smoothing)
            weight = self.add_op(
                "QuantizeLinear", weight, scales, np.zeros(len(scales), np.int8), axis=0
            )
            bias = self._read_weight(name + "bias") + matrix @ mean
            add_product = partial(
                self.add_op,
                "MatMulIntegerToFloat",
                quantized,
                self.add_op("Transpose", weight),
                domain=CONTRIB_DOMAIN,
            )
            if isinstance(input_scale, str):  # the operator takes no scale per token
                y = add_product(np.float32(1), scales, zero_point)
                outputs.append(self.add_op("Add", self.add_op("Mul", y, input_scale), bias))
            else:
                outputs.append(add_product(input_scale, scales, zero_point, "", bias))
        return outputs

    def _quantize_tokens(
        self, x: str, zero_point: np.uint8, deviation: Floats
    ) -> tuple[str, str | np.float32]:
        """Return uint8 values and one scale per token, since magnitudes vary 100-fold by token.

        A subclass may instead derive a constant scale from the `deviation` of each channel of `x`.
        """
        positive_scale = self.add_op(
            "Div", self.add_op("ReduceMax", x, LAST_AXIS), np.float32(255 - zero_point)
        )
        negative_scale = self.add_op(
            "Div", self.add_op("ReduceMin", x, LAST_AXIS), -np.float32(zero_point)
        )
        scales = self.add_op("Max", positive_scale, negative_scale, np.float32(1e-9))
        scaled = self.add_op("Div", x, scales)
        return self.add_op("QuantizeLinear", scaled, np.float32(1), zero_point), scales

    def _merge_tokens(self, tokens: str, layer_index: int) -> str:
        """Merge the even tokens nearest to an odd token (Bolya and others, 2023).

        Euclidean distance preserves the high-norm tokens, which encode the whole image.
        """
        if layer_index not in MERGED_TOKEN_COUNTS:
            return tokens
        op, is_odd = self.add_op, np.arange(self._token_count) % 2 == 1
        self._token_count = MERGED_TOKEN_COUNTS[layer_index]

        def transpose_tokens(x: str) -> str:
            return op("Transpose", x, perm=[0, 2, 1])

        products = op("MatMul", tokens, transpose_tokens(tokens))
        squares = op("Mul", tokens, tokens)
        squares = op("ReduceSum", squares, LAST_AXIS)
        distances = op(
            "Sub", op("Add", squares, transpose_tokens(squares)), op("Add", products, products)
        )
        mask_value = np.float32(1e30)
        nearest_odd = op("ReduceMin", op("Where", is_odd, distances, mask_value), LAST_AXIS)
        keep_priority = op("Where", is_odd[:, None], mask_value, nearest_odd)
        _, retained_indices = self.add_multi_output_op(
            "TopK", 2, keep_priority, np.array([self._token_count]), axis=1
        )

        membership = op(
            "Hardmax", op("Neg", op("GatherND", distances, retained_indices, batch_dims=1)), axis=1
        )
        if self._patch_counts:
            membership = op("Mul", membership, transpose_tokens(self._patch_counts))
        self._patch_counts = op("ReduceSum", membership, LAST_AXIS)
        return op(
            "MatMul", op("Div", membership, op("Max", self._patch_counts, np.float32(1))), tokens
        )

    def _add_attention_softmax(self, scores: str) -> str:
        """Weight each token by its patch count. An exponent of 1 would overcompensate."""
        if self._patch_counts:
            patch_counts = self.add_op("Reshape", self._patch_counts, np.array([0, 1, 1, -1]))
            log_weights = self.add_op("Mul", self.add_op("Log", patch_counts), PATCH_COUNT_EXPONENT)
            scores = self.add_op("Add", scores, log_weights)
        return super()._add_attention_softmax(scores)

    def _add_pooling_attention(self, tokens: str) -> str:
        """Compute the same attention with fewer operations.

        The query is constant, so the key matrix is folded into it. The value matrix is applied to
        each head's weighted mean of the tokens instead of to every token.
        """
        op, name = self.add_op, "head.attention.in_proj_"
        query_matrix, key_matrix, _ = self._read_weight(name + "weight").reshape(
            3, HEADS, -1, WIDTH
        )
        query_bias, _, value_bias = self._read_weight(name + "bias").reshape(3, HEADS, 1, -1)
        query = self._read_weight("head.probe") @ query_matrix.mT + query_bias
        queries = query @ key_matrix * np.float32((WIDTH / HEADS) ** -0.5)
        scores = op("MatMul", queries[:, 0], op("Transpose", tokens, perm=[0, 2, 1]))
        attention = self._add_attention_softmax(op("Unsqueeze", scores, np.array([2])))
        pooled_tokens = op("MatMul", op("Squeeze", attention, np.array([2])), tokens)
        matrices = op("Reshape", self._add_weight(name + "weight"), np.array([3, HEADS, -1, WIDTH]))
        value_matrix = op("Transpose", op("Gather", matrices, np.array(2)), perm=[0, 2, 1])
        x = op("MatMul", op("Unsqueeze", pooled_tokens, np.array([2])), value_matrix)
        x = op("Add", x, value_bias)
        return op("Reshape", x, np.array([0, 1, -1]))

    def _normalize_embedding(self, x: str) -> str:
        """Subtract the mean quantisation error, which biases litter towards bare ground."""
        return super()._normalize_embedding(
            self.add_op("Sub", super()._normalize_embedding(x), self._calibration["drift"])
        )

    def _read_weight(self, name: str) -> Floats:
        shape, offset, byte_count = self._tensor_index[name]
        data = self._weights_file[offset : offset + byte_count]
        return np.frombuffer(data, np.float32).reshape(shape)


def compute_weight_scales(matrix: Floats) -> Floats:
    """Return the smallest INT8 scale for each row of `matrix` that cannot saturate on any CPU.

    Without VNNI, x86 sums each pair of adjacent products in saturating 16-bit arithmetic. With
    inputs up to 255, a pair of weights may therefore sum to at most 128. This bound keeps half a
    bit more precision than the usual 7-bit weights.
    """
    pair_sums = np.add.reduceat(matrix, np.arange(0, matrix.shape[1], 2), axis=1)
    max_magnitude = np.maximum(np.abs(matrix).max(1), np.abs(pair_sums).max(1))
    return np.array(np.maximum(max_magnitude, 1e-12) / 127, np.float32)


def _compute_smoothing(deviation: Floats, matrix: Floats) -> Floats:
    """Return the SmoothQuant factor of each input channel (Xiao and others, 2023).

    Activations are divided by it and weights multiplied, so that neither has outlier channels.
    """
    weight_rms = np.sqrt(np.square(matrix).mean(0))
    # A channel with low variance in calibration may have more on other images.
    typical_deviation = np.minimum(deviation, np.quantile(deviation, 0.99)).mean()
    ratio = np.maximum(deviation, typical_deviation / 2) / np.maximum(
        weight_rms, weight_rms.mean() / 10
    )
    return np.array(np.sqrt(ratio), np.float32)


def build_tower_graphs(
    add_outputs: Callable[[VisionTower], Mapping[str, str]],
    int8_tower: Int8VisionTower | None = None,
) -> dict[Precision, onnx.ModelProto]:
    """Return the tower in each precision, with the named outputs that `add_outputs` adds."""
    towers: dict[Precision, VisionTower] = {
        "fp32": VisionTower("fp32"),
        "fp16": VisionTower("fp16"),
        "int8": int8_tower or Int8VisionTower(),
    }
    return {precision: tower.build_model(add_outputs(tower)) for precision, tower in towers.items()}
