"""A zero-shot classifier head on SigLIP 2."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import onnx
from numpy.typing import NDArray

from sortline.schemas.manifest import Precision
from sortline_training.embeddings import Embeddings, embed_prompts
from sortline_training.networks.siglip import LOGIT_SCALE, WIDTH, VisionTower
from sortline_training.networks.siglip_fast import build_tower_graphs


@dataclass(frozen=True)
class PromptHead:
    """A linear layer with one row per prompt. A label's score sums its prompts' probabilities."""

    rows: Sequence[tuple[str, str]]  # (label, prompt) for each row of `weights`
    weights: NDArray[np.float32]
    bias: NDArray[np.float32]

    @classmethod
    def from_prompts(
        cls, prompts: Mapping[str, Sequence[str]], cached_weights: Mapping[str, Embeddings] = {}
    ) -> Self:
        """Embed each label's `prompts`, except for labels that have `cached_weights`."""
        rows = [(label, prompt) for label, texts in prompts.items() for prompt in texts]
        cached_labels = {
            label for label in prompts if len(cached_weights.get(label, [])) == len(prompts[label])
        }
        weights = np.empty((len(rows), WIDTH), np.float32)
        uncached_indices = [
            index for index, (label, _) in enumerate(rows) if label not in cached_labels
        ]
        weights[uncached_indices] = np.float32(LOGIT_SCALE) * embed_prompts(
            [rows[index][1] for index in uncached_indices]
        )
        for label in cached_labels:
            weights[[row_label == label for row_label, _ in rows]] = cached_weights[label]
        return cls(rows, weights, np.zeros(len(rows), np.float32))

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(label for label, _ in self.rows))

    @property
    def membership(self) -> NDArray[np.float32]:
        """A rows × labels matrix, with 1 where the row belongs to the label."""
        row_labels = np.array([label for label, _ in self.rows])
        return np.array(row_labels[:, None] == np.array(self.labels), np.float32)

    def compute_scores(self, embeddings: Embeddings) -> NDArray[np.float32]:
        """Return the probability of each label for each row of `embeddings`."""
        logits = embeddings @ self.weights.T + self.bias
        exponentials = np.exp(logits - logits.max(1, keepdims=True))
        scores: NDArray[np.float32] = (
            exponentials / exponentials.sum(1, keepdims=True) @ self.membership
        )
        return scores

    def add_nodes(self, tower: VisionTower) -> str:
        """Add the nodes that compute `compute_scores` to `tower`, and return the output's name."""
        logits = tower.add_op("Gemm", tower.embedding, self.weights, self.bias, transB=1)
        return tower.add_op("MatMul", tower.add_op("Softmax", logits), self.membership)

    def build_graphs(
        self, add_extra_outputs: Callable[[VisionTower], Mapping[str, str]] = lambda _: {}
    ) -> dict[Precision, onnx.ModelProto]:
        """Return the vision tower with this head and any extra outputs, in each precision."""
        return build_tower_graphs(
            lambda tower: {"scores": self.add_nodes(tower), **add_extra_outputs(tower)}
        )
