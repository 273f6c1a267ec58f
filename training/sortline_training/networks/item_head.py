"""The item classifier's head: prompts, a linear adapter, a score floor and an exemplar cache.

An adapter alone forgets labels: with medicine excluded from the crops, recall on medicine was 21%,
against 97% for the prompts. The floor therefore reserves part of the prompts' probability,
according to their confidence, for hazardous items, labels without crops and non-waste labels.
"""

from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np
import onnx
from onnx import numpy_helper

from sortline.artifacts.store import Artifact
from sortline.schemas.manifest import GRAPH_FILES, ClassifySpec, Precision
from sortline.sorting.catalogue import Catalogue
from sortline_training.embeddings import Embeddings
from sortline_training.networks.escalation_gate import EscalationGate
from sortline_training.networks.exemplar_cache import ExemplarCache
from sortline_training.networks.item_prototypes import Floats
from sortline_training.networks.prompt_head import PromptHead
from sortline_training.networks.siglip import WIDTH, VisionTower
from sortline_training.networks.siglip_draft import DraftVisionTower
from sortline_training.networks.siglip_fast import build_tower_graphs

MIN_SEEN_CROP_COUNT = 10
NOT_WASTE_EXPONENT = np.float32(5)  # the floor is the prompts' probability to this power
LOG_EPSILON = np.float32(1e-12)
ZERO = np.zeros((), np.float32)


@dataclass(frozen=True)
class LinearAdapter:
    """Logit offsets fitted on crops, one row per label. Field names are ONNX initializer names."""

    weights: Floats
    bias: Floats
    crops: Floats  # the number of training crops of each label
    temperature: Floats
    # The hazardous floor is scaled by the prompts' total for hazardous items, to this power.
    hazard_exponent: Floats
    not_waste: Floats  # 1 for each non-waste label that has a floor even if it has training crops

    @classmethod
    def create_identity(cls, label_count: int) -> Self:
        """Return an adapter that leaves the prompts' scores unchanged."""
        zeros = np.zeros((label_count, WIDTH), np.float32)
        return cls(zeros, zeros[:, 0], zeros[:, 0], np.ones((), np.float32), ZERO, zeros[:, 0])

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Floats], label_map: Floats) -> Self:
        """Load the adapter from a graph's `tensors`. `label_map` is new labels × old labels."""
        weights, bias, crops, temperature = (
            tensors[f"correction.{name}"] for name in ("weights", "bias", "crops", "temperature")
        )
        exponent = tensors.get("correction.hazard_exponent", ZERO)
        not_waste = label_map @ tensors.get("correction.not_waste", np.zeros_like(bias))
        return cls(
            label_map @ weights,
            label_map @ bias,
            label_map @ crops,
            temperature,
            exponent,
            not_waste,
        )


@dataclass(frozen=True)
class ItemHead:
    """Maps SigLIP 2 embeddings to probabilities over the catalogue's labels."""

    prompts: PromptHead
    adapter: LinearAdapter
    hazardous: Floats  # 1 for each hazardous label
    cache: ExemplarCache
    gate: EscalationGate

    @classmethod
    def from_catalogue(
        cls, catalogue: Catalogue, parent: Artifact | None, changed_labels: Container[str] = ()
    ) -> Self:
        """Return a head for `catalogue` that inherits the weights and exemplars of `parent`.

        Only the prompts of labels that are new or in `changed_labels` are embedded.
        """
        prompts = {key: entry.prompts for key, entry in catalogue.entries.items()}
        hazardous_keys = [
            key for key, item in catalogue.items.items() if item.category == "hazardous"
        ]
        hazardous = np.isin(list(prompts), hazardous_keys).astype(np.float32)
        gate = EscalationGate.from_catalogue(catalogue)
        if parent is None:
            untrained_parts = (
                LinearAdapter.create_identity(len(prompts)),
                hazardous,
                ExemplarCache.create_empty(len(prompts)),
            )
            return cls(PromptHead.from_prompts(prompts), *untrained_parts, gate)

        parent_labels = cast(ClassifySpec, parent.manifest.spec).labels
        graph = onnx.load_from_string(parent.read(GRAPH_FILES["fp32"])).graph
        tensors = {
            tensor.name: numpy_helper.to_array(tensor)
            for tensor in graph.initializer
            if tensor.raw_data
        }
        cached_weights = {
            key: rows
            for key, rows in _extract_prompt_weights(tensors, parent_labels).items()
            if key not in changed_labels
        }
        label_map = np.array(
            np.array(list(prompts))[:, None] == np.array(parent_labels), np.float32
        )
        return cls(
            PromptHead.from_prompts(prompts, cached_weights),
            LinearAdapter.from_tensors(tensors, label_map),
            hazardous,
            ExemplarCache.from_tensors(tensors, label_map),
            gate,
        ).refit_cache()

    def add_exemplars(self, embeddings: Embeddings, label_masks: Floats) -> Self:
        """Return a copy with `embeddings` cached as exemplars of the multi-hot `label_masks`."""
        return replace(
            self, cache=self.cache.merge_exemplars(embeddings, label_masks)
        ).refit_cache()

    def refit_cache(self) -> Self:
        """Return a copy whose cache is fitted to the current prompts and adapter."""
        base_scores = self._compute_base_scores(self.cache.embeddings)
        cache = self.cache.fit_weights(base_scores, self.adapter.crops, self.hazardous)
        return replace(self, cache=cache)

    @property
    def _unseen_mask(self) -> Floats:
        return (self.adapter.crops < MIN_SEEN_CROP_COUNT) * (1 - self.hazardous)

    def compute_scores(self, embeddings: Embeddings) -> Floats:
        """Return the probability of each label for each row of `embeddings`."""
        return self.cache.adjust_scores(
            self._compute_base_scores(embeddings), embeddings, self.hazardous
        )

    def _compute_base_scores(self, embeddings: Embeddings) -> Floats:
        prompt_scores, adapter = self.prompts.compute_scores(embeddings), self.adapter
        logits = np.log(prompt_scores + LOG_EPSILON) + embeddings @ adapter.weights.T + adapter.bias
        adapted_scores = np.exp((logits - logits.max(1, keepdims=True)) / adapter.temperature)
        adapted_scores /= adapted_scores.sum(1, keepdims=True)
        unseen = prompt_scores * self._unseen_mask
        hazardous = prompt_scores * self.hazardous
        floor = hazardous * hazardous.sum(1, keepdims=True) ** adapter.hazard_exponent
        floor += unseen * unseen.sum(1, keepdims=True) ** 2
        floor = np.maximum(floor, prompt_scores**NOT_WASTE_EXPONENT * adapter.not_waste)
        scores: Floats = floor + (1 - floor.sum(1, keepdims=True)) * adapted_scores
        return scores

    def build_graphs(self) -> dict[Precision, onnx.ModelProto]:
        """Return the vision tower with this head, in each precision. INT8 is a cascade."""
        cascade = DraftVisionTower()
        cascade.escalate_rows(self.add_gate_nodes(cascade))
        return build_tower_graphs(lambda tower: {"scores": self._add_nodes(tower)}, cascade)

    def add_gate_nodes(self, tower: DraftVisionTower) -> str:
        """Add the nodes that select the rows for the full tower, and return their mask's name."""
        similarity = self.cache.add_similarity_nodes(tower) if len(self.cache.embeddings) else None
        return self.gate.add_nodes(tower, self._add_nodes(tower), self._unseen_mask, similarity)

    def _add_nodes(self, tower: VisionTower) -> str:
        """Add the nodes that compute `compute_scores` to `tower`, and return the output's name."""
        op, label_axis = tower.add_op, np.array([1])
        weights, bias, _, temperature, hazard_exponent, not_waste = (
            tower.add_constant(value, f"correction.{name}")
            for name, value in vars(self.adapter).items()
        )
        prompt_scores = self.prompts.add_nodes(tower)
        logits = op(
            "Add",
            op("Log", op("Add", prompt_scores, LOG_EPSILON)),
            op("Gemm", tower.embedding, weights, bias, transB=1),
        )
        adapted_scores = op("Softmax", op("Div", logits, temperature))
        unseen = op("Mul", prompt_scores, self._unseen_mask)
        unseen_scale = op("Pow", op("ReduceSum", unseen, label_axis), np.float32(2))
        hazardous = op("Mul", prompt_scores, self.hazardous)
        hazard_scale = op("Pow", op("ReduceSum", hazardous, label_axis), hazard_exponent)
        floor = op("Add", op("Mul", hazardous, hazard_scale), op("Mul", unseen, unseen_scale))
        floor = op("Max", floor, op("Mul", op("Pow", prompt_scores, NOT_WASTE_EXPONENT), not_waste))
        remaining_mass = op("Sub", np.float32(1), op("ReduceSum", floor, label_axis))
        return self.cache.add_nodes(
            tower, op("Add", floor, op("Mul", remaining_mass, adapted_scores)), self.hazardous
        )


def _extract_prompt_weights(tensors: Mapping[str, Floats], labels: list[str]) -> dict[str, Floats]:
    """Return each label's prompt weights. The first two unnamed matrices are the prompt head's."""
    weights, membership = [
        matrix for name, matrix in tensors.items() if matrix.ndim == 2 and "." not in name
    ][:2]
    return {label: weights[membership[:, index] > 0] for index, label in enumerate(labels)}
