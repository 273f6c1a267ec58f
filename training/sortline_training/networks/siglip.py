"""SigLIP 2's vision tower, as an ONNX graph whose weights are external data in the hub's file.

The graph is built node by node, so it has no shape arithmetic, which CUDA graphs cannot capture,
and references each weight at its offset in the published file.
"""

import json
import struct
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download

from sortline.schemas.manifest import HubWeights, Precision
from sortline_training.graph_builder import GraphBuilder

WEIGHTS = HubWeights(
    repo="google/siglip2-base-patch16-224",
    revision="75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    file="model.safetensors",
    start=1_129_264_008,
    end=1_500_800_904,
    sha256="18961e504f32bb65c0c1bb0ae3d0b23b7b2d587c733644d3df1be655b4a52fb5",
)
PREFIX = "vision_model."
SIZE, PATCH_SIDE = (224, 224), 16
WIDTH, HEADS, LAYERS = 768, 12, 12
LOGIT_SCALE = 112.7  # learned in pretraining


class VisionTower(GraphBuilder):
    """Builds the encoder. `embedding` names the L2-normalised FP32 embedding of the input."""

    def __init__(self, precision: Precision = "fp32") -> None:
        super().__init__("photos", onnx.TensorProto.UINT8, ["batch", *SIZE, 3])
        self._is_fp16 = precision == "fp16"
        self._tensor_index = _read_tensor_index()

        x = self.add_op(
            "Cast", self.add_op("Transpose", "photos", perm=[0, 3, 1, 2]), to=onnx.TensorProto.FLOAT
        )
        x = self._add_patch_tokens(
            self._cast_to_precision(
                self.add_op("Sub", self.add_op("Div", x, np.float32(127.5)), np.float32(1))
            )
        )
        for index in range(LAYERS):
            x = self._add_encoder_layer(x, index)
        x = self._add_pooling_head(self._add_layer_norm(x, "post_layernorm."))
        x = self.add_op("Cast", x, to=onnx.TensorProto.FLOAT)
        self.embedding = self._normalize_embedding(x)

    def _add_patch_tokens(self, pixels: str) -> str:
        x = self.add_op(
            "Conv",
            pixels,
            *self._add_weight_and_bias("embeddings.patch_embedding."),
            strides=[PATCH_SIDE, PATCH_SIDE],
        )
        x = self.add_op(
            "Transpose", self.add_op("Reshape", x, np.array([0, WIDTH, -1])), perm=[0, 2, 1]
        )
        return self.add_op("Add", x, self._add_position_embedding())

    def _add_position_embedding(self) -> str:
        return self._add_weight("embeddings.position_embedding.weight")

    def _add_encoder_layer(self, x: str, layer_index: int) -> str:
        prefix = f"encoder.layers.{layer_index}."
        projections = [f"{prefix}self_attn.{role}_proj." for role in "qkv"]
        q, k, v = self._add_projections(
            self._add_layer_norm(x, prefix + "layer_norm1."), *projections
        )
        (update,) = self._add_projections(
            self._add_attention(q, k, v), prefix + "self_attn.out_proj."
        )
        x = self.add_op("Add", x, update)
        x = self._merge_tokens(x, layer_index)
        update = self._add_mlp(self._add_layer_norm(x, prefix + "layer_norm2."), prefix + "mlp.")
        return self.add_op("Add", x, update)

    def _add_pooling_head(self, tokens: str) -> str:
        (x,) = self._add_projections(
            self._add_pooling_attention(tokens), "head.attention.out_proj."
        )
        x = self.add_op(
            "Add", x, self._add_mlp(self._add_layer_norm(x, "head.layernorm."), "head.mlp.")
        )
        return self.add_op("Flatten", x)

    def _add_attention(self, q: str, k: str, v: str) -> str:
        def split_heads(x: str, permutation: list[int]) -> str:
            heads = self.add_op("Reshape", x, np.array([0, 0, HEADS, -1]))
            return self.add_op("Transpose", heads, perm=permutation)

        scale = np.array((WIDTH / HEADS) ** -0.5, np.float16 if self._is_fp16 else np.float32)
        queries = self.add_op("Mul", split_heads(q, [0, 2, 1, 3]), scale)
        scores = self.add_op("MatMul", queries, split_heads(k, [0, 2, 3, 1]))
        x = self.add_op("MatMul", self._add_attention_softmax(scores), split_heads(v, [0, 2, 1, 3]))
        return self.add_op(
            "Reshape", self.add_op("Transpose", x, perm=[0, 2, 1, 3]), np.array([0, 0, -1])
        )

    def _add_mlp(self, x: str, name: str) -> str:
        x = self.add_op("Gelu", *self._add_projections(x, name + "fc1."), approximate="tanh")
        return self._add_projections(x, name + "fc2.")[0]

    # Int8VisionTower overrides the next five methods.

    def _add_projections(self, x: str, *names: str) -> list[str]:
        """Apply each named linear layer to `x`, and return the outputs' names."""
        return [self._add_linear(x, *self._add_weight_and_bias(name)) for name in names]

    def _merge_tokens(self, tokens: str, layer_index: int) -> str:
        return tokens

    def _add_attention_softmax(self, scores: str) -> str:
        return self.add_op("Softmax", scores)

    def _add_pooling_attention(self, tokens: str) -> str:
        """Add the attention of the pooling head's single learned query over `tokens`."""
        weight, bias = self._add_weight_and_bias("head.attention.in_proj_")
        q, k, v = (
            self._add_linear(
                x,
                *(
                    self.add_op("Gather", tensor, np.arange(WIDTH) + index * WIDTH)
                    for tensor in (weight, bias)
                ),
            )
            for index, x in enumerate([self._add_weight("head.probe"), tokens, tokens])
        )
        return self._add_attention(q, k, v)

    def _normalize_embedding(self, x: str) -> str:
        return self.add_op("Div", x, self.add_op("ReduceL2", x, np.array([1])))

    def _add_linear(self, x: str, weight: str, bias: str) -> str:
        return self.add_op(
            "Add", self.add_op("MatMul", x, self.add_op("Transpose", weight, perm=[1, 0])), bias
        )

    def _add_layer_norm(self, x: str, name: str) -> str:
        return self.add_op("LayerNormalization", x, *self._add_weight_and_bias(name), epsilon=1e-6)

    def _add_weight_and_bias(self, prefix: str) -> tuple[str, str]:
        return self._add_weight(prefix + "weight"), self._add_weight(prefix + "bias")

    def _add_weight(self, name: str) -> str:
        shape, offset, byte_count = self._tensor_index[name]
        return self._cast_to_precision(
            self.add_external_constant(name, shape, WEIGHTS.local_name, offset, byte_count)
        )

    def _cast_to_precision(self, x: str) -> str:
        return self.add_op("Cast", x, to=onnx.TensorProto.FLOAT16) if self._is_fp16 else x


def _read_tensor_index() -> dict[str, tuple[list[int], int, int]]:
    """Return each tensor's shape, byte offset and byte length in the weights file."""
    path = Path(hf_hub_download(WEIGHTS.repo, WEIGHTS.file, revision=WEIGHTS.revision))
    with path.open("rb") as file:
        (header_bytes,) = struct.unpack("<Q", file.read(8))
        header = json.loads(file.read(header_bytes))
    tensor_index = {}
    for name, entry in header.items():
        if name.startswith(PREFIX):
            start, end = entry["data_offsets"]
            offset = 8 + header_bytes + start - WEIGHTS.start
            tensor_index[name.removeprefix(PREFIX)] = entry["shape"], offset, end - start
    return tensor_index
