"""SigLIP 2's vision tower at a third of the tokens, as the first stage of a cascade on CPUs.

The image is reduced to 8×8 patches. Low-rank updates of the weights, fitted by
siglip_distillation.py, make the embedding approximate the full tower's, so every head applies
unchanged.
"""

from pathlib import Path

import numpy as np
import onnx
from numpy.typing import ArrayLike
from PIL import Image

from sortline_training.networks.siglip import PATCH_SIDE, SIZE, WIDTH
from sortline_training.networks.siglip_fast import (
    CALIBRATION_FILE,
    GELU_ZERO_POINT,
    Floats,
    Int8VisionTower,
)

# "positions", "registers", "drift", "belt_weights" and "belt_bias", and for each linear layer "up",
# "down" and "shift".
UPDATES_FILE = Path(__file__).with_name("siglip_draft.npz")
GRID_SIZE = 8  # patches per side
# In units of a tensor's RMS deviation. A constant scale saves a tenth of the time. A smaller range
# would clip the register tokens.
QUANTIZATION_RANGE = 20


def compute_resize_matrix() -> Floats:
    """Return the matrix of a bicubic resize from the full tower's side to the draft tower's."""
    identity = Image.fromarray(np.eye(SIZE[0], dtype=np.float32))
    return np.array(identity.resize((SIZE[0], GRID_SIZE * PATCH_SIDE), Image.Resampling.BICUBIC))


class DraftVisionTower(Int8VisionTower):
    """The reduced tower, with the updates in `UPDATES_FILE`."""

    def __init__(self) -> None:
        self._updates = dict(np.load(UPDATES_FILE))
        self._constant_names: dict[tuple[object, ...], str] = {}
        super().__init__({**np.load(CALIBRATION_FILE), "drift": self._updates["drift"]})

    def add_belt_score(self) -> str:
        """Add a linear probe of whether each image is a crop of a sorting belt."""
        product = self.add_op("MatMul", self.embedding, self._add_update("belt_weights"))
        return self.add_op("Add", product, self._add_update("belt_bias"))

    def escalate_rows(self, row_mask: str) -> None:
        """Replace each row of `embedding` that `row_mask` selects with the full tower's."""
        op, full_tower = self.add_op, Int8VisionTower()
        full_model = full_tower.build_model({"embedding": full_tower.embedding})
        indexes = op("Transpose", op("NonZero", row_mask))

        def add_full_tower() -> str:
            outputs = self.include_graph(full_model, op("GatherND", "photos", indexes))
            return op("ScatterND", self.embedding, indexes, outputs["embedding"])

        has_rows = op("Greater", op("Size", indexes), np.array(0))
        self.embedding = self.add_if(has_rows, add_full_tower, self.embedding)

    def add_constant(self, value: ArrayLike, name: str = "") -> str:
        """Store equal constants once, since a cascade applies its head twice."""
        array = np.asarray(value)
        key = name, array.dtype, array.shape, array.tobytes()
        if key not in self._constant_names:
            self._constant_names[key] = super().add_constant(array, name)
        return self._constant_names[key]

    def _add_patch_tokens(self, pixels: str) -> str:
        """Append the register tokens, which SigLIP otherwise keeps at four border positions."""
        op, matrix = self.add_op, compute_resize_matrix()
        tokens = super()._add_patch_tokens(op("MatMul", matrix, op("MatMul", pixels, matrix.T)))
        registers = self._add_update("registers")
        shape = op("Concat", op("Shape", tokens, end=1), np.array([1, WIDTH]), axis=0)
        return op("Concat", tokens, op("Expand", registers, shape), axis=1)

    def _add_position_embedding(self) -> str:
        return self._add_update("positions")

    def _merge_tokens(self, tokens: str, layer_index: int) -> str:
        return tokens

    def _quantize_tokens(
        self, x: str, zero_point: np.uint8, deviation: Floats
    ) -> tuple[str, str | np.float32]:
        if zero_point == GELU_ZERO_POINT:  # its range varies too much by token
            return super()._quantize_tokens(x, zero_point, deviation)
        scale = np.float32(QUANTIZATION_RANGE * np.sqrt(np.square(deviation).mean()) / 127)
        return self.add_op("QuantizeLinear", x, scale, zero_point), scale

    def _add_weight(self, name: str) -> str:
        weight, layer = super()._add_weight(name), name.removesuffix("weight")
        if layer + "up" not in self._updates:
            return weight
        up, down = self._add_update(layer + "up"), self._add_update(layer + "down")
        return self.add_op("Gemm", up, down, weight)

    def _read_weight(self, name: str) -> Floats:
        layer, _, kind = name.rpartition(".")
        weight = super()._read_weight(name)
        if f"{layer}.up" not in self._updates:
            return weight
        up, down, shift = (
            np.array(self._updates[f"{layer}.{part}"], np.float32)
            for part in ("up", "down", "shift")
        )
        return weight + (shift if kind == "bias" else up @ down)

    def _add_update(self, name: str) -> str:
        """Add a fitted tensor, which is stored in FP16, as FP32."""
        return self.add_op("Cast", self._updates[name], to=onnx.TensorProto.FLOAT)
