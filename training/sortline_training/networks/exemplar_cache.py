"""A cache of corrected crops, which raises their labels' scores for similar crops.

A few corrections contain no correctly classified examples, so fitting the head to them shifts every
prediction. The cache changes only predictions near an exemplar or a prototype.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from sortline.sorting.audit import MIN_HAZARD_PROBABILITY
from sortline_training.embeddings import Embeddings
from sortline_training.networks.item_prototypes import Floats, Prototypes
from sortline_training.networks.siglip import WIDTH, VisionTower

# The mean embedding of litter, written by studies/corrections.py. All small, blurred crops lie near
# it, so similarity is the cosine between embeddings after subtracting it.
MEAN_EMBEDDING_FILE = Path(__file__).with_name("exemplar_cache.npy")

# Kernel sharpness for a label without training crops, and for one with many.
MIN_SHARPNESS, MAX_SHARPNESS = 2.5, 6.0
WEIGHT_DECAY, STEP_COUNT = 0.03, 200
DUPLICATE_SIMILARITY = 0.97
# The similarity range over which the weight of "same object as the exemplar" rises from 0 to 1.
SAME_OBJECT_RANGE = (0.75, 0.9)
EPSILON = np.float32(1e-6)


@cache
def _load_mean_embedding() -> Floats:
    mean_embedding: Floats = np.load(MEAN_EMBEDDING_FILE)
    return mean_embedding


def compute_similarity(first: Embeddings, second: Embeddings) -> Floats:
    """Return the matrix of cosines between the centred rows of `first` and of `second`."""
    first_unit, second_unit = (
        x / np.linalg.norm(x, axis=1)[:, None]
        for x in (first - _load_mean_embedding(), second - _load_mean_embedding())
    )
    cosines: Floats = first_unit @ second_unit.T
    return cosines


@dataclass(frozen=True)
class ExemplarCache:
    """Corrected crops, one per row. Field names are stored as ONNX initializer names."""

    embeddings: Embeddings
    answers: Floats  # multi-hot: the labels that the crop may have
    sharpness: Floats  # decay rate of the lift as similarity decreases
    strength: Floats  # the lift, in logits, at a similarity of 1
    # Probability added for the same object: a moderate lift cannot override a confident error.
    head_start: Floats
    false_alarm: Floats  # 1 if the crop was wrongly classified as hazardous
    prototypes: Prototypes

    @classmethod
    def create_unfitted(cls, embeddings: Embeddings, label_masks: Floats) -> Self:
        """Return a cache of these exemplars, which has no effect until `fit_weights` is called."""
        zeros = np.zeros(len(embeddings), np.float32)
        prototypes = Prototypes.fit(embeddings[:0], label_masks[:0], label_masks[:0])
        return cls(embeddings, label_masks, zeros, zeros, zeros, zeros, prototypes)

    @classmethod
    def create_empty(cls, label_count: int) -> Self:
        """Return a cache without exemplars."""
        return cls.create_unfitted(
            np.zeros((0, WIDTH), np.float32), np.zeros((0, label_count), np.float32)
        )

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Floats], label_map: Floats) -> Self:
        """Load the exemplars from a graph's `tensors`. `label_map` is new labels × old labels."""
        if "memory.embeddings" not in tensors:
            return cls.create_empty(len(label_map))
        label_masks = tensors["memory.answers"] @ label_map.T
        return cls.create_unfitted(
            tensors["memory.embeddings"][label_masks.any(1)], label_masks[label_masks.any(1)]
        )

    def merge_exemplars(self, embeddings: Embeddings, label_masks: Floats) -> Self:
        """Return an unfitted cache with these exemplars added, replacing any duplicate crops."""
        similarity = compute_similarity(self.embeddings, embeddings)
        is_retained = (similarity < DUPLICATE_SIMILARITY).all(1)
        return self.create_unfitted(
            np.concatenate([self.embeddings[is_retained], embeddings]),
            np.concatenate([self.answers[is_retained], label_masks]),
        )

    def fit_weights(self, base_scores: Floats, crop_counts: Floats, hazardous: Floats) -> Self:
        """Return a copy with the smallest strengths that correct the exemplars' `base_scores`.

        Args:
            base_scores: The head's scores for the exemplars, without the cache.
            crop_counts: The number of training crops of each label.
            hazardous: 1 for each hazardous label.
        """
        if not len(base_scores):
            return self
        training_counts = self.answers @ crop_counts
        same_label_counts = (self.answers @ self.answers.T > 0).sum(1)
        # Above ten exemplars per label, each kernel narrows to keep their combined radius.
        density_term = 1.4 * np.log(np.maximum(same_label_counts / 10, 1))
        sharpness = (
            MIN_SHARPNESS
            + (MAX_SHARPNESS - MIN_SHARPNESS) * training_counts / (training_counts + 10)
            + density_term
        ).astype(np.float32)
        kernel = np.exp(sharpness * (compute_similarity(self.embeddings, self.embeddings) - 1))
        errors = 1 - (base_scores * self.answers).sum(1)
        is_flagged = base_scores @ hazardous >= MIN_HAZARD_PROBABILITY
        false_alarm = is_flagged & (self.answers @ hazardous == 0)
        return replace(
            self,
            sharpness=sharpness,
            strength=_fit_strengths(kernel, self.answers, base_scores),
            head_start=errors.clip(0) / self.answers.sum(1),
            false_alarm=false_alarm.astype(np.float32),
            prototypes=Prototypes.fit(self.embeddings, self.answers, base_scores),
        )

    def adjust_scores(self, scores: Floats, embeddings: Embeddings, hazardous: Floats) -> Floats:
        """Return `scores` adjusted by the exemplars similar to each of `embeddings`.

        The score of a hazardous label never decreases, except for the same object as an exemplar
        that was a false alarm.
        """
        if not len(self.embeddings):
            return scores
        similarity, (low, high) = compute_similarity(embeddings, self.embeddings), SAME_OBJECT_RANGE
        same_object = ((similarity - low) / (high - low)).clip(0, 1)
        lift = np.exp(self.sharpness * (similarity - 1)) * self.strength @ self.answers
        # An exemplar of the same object takes precedence over the prototypes.
        match_weight = same_object.max(1, keepdims=True)
        lift += self.prototypes.compute_lift(embeddings) * (1 - match_weight)
        lifted = _apply_lift(scores + same_object * self.head_start @ self.answers, lift)
        floor = scores * hazardous * (1 - (same_object * self.false_alarm).max(1, keepdims=True))
        excess = np.maximum(lifted - floor, EPSILON**2)
        remaining_mass = (1 - floor.sum(1)[:, None]).clip(0)
        result: Floats = floor + excess / excess.sum(1)[:, None] * remaining_mass
        return result

    def add_similarity_nodes(self, tower: VisionTower) -> str:
        """Add the nodes of `compute_similarity` between `tower.embedding` and the exemplars."""
        op, exemplars = tower.add_op, tower.add_constant(self.embeddings, "memory.embeddings")

        def add_centring(embeddings: str) -> str:
            x = op("Sub", embeddings, _load_mean_embedding())
            return op("Div", x, op("ReduceL2", x, np.array([1])))

        return op("Gemm", add_centring(tower.embedding), add_centring(exemplars), transB=1)

    def add_nodes(self, tower: VisionTower, scores: str, hazardous: Floats) -> str:
        """Add the nodes that compute `adjust_scores` to `tower`, and return the output's name."""
        if not len(self.embeddings):
            return scores
        op, column_axis, (zero, one) = tower.add_op, np.array([1]), np.array([0, 1], np.float32)
        low, high = np.array(SAME_OBJECT_RANGE, np.float32)
        label_masks, sharpness, strength, head_start, false_alarm = (
            tower.add_constant(value, f"memory.{name}")
            for name, value in vars(self).items()
            if name not in ("embeddings", "prototypes")
        )
        similarity = self.add_similarity_nodes(tower)
        same_object = op("Clip", op("Div", op("Sub", similarity, low), high - low), zero, one)
        kernel = op("Exp", op("Mul", op("Sub", similarity, one), sharpness))
        lift = op("MatMul", op("Mul", kernel, strength), label_masks)
        if len(self.prototypes.bias):
            weight = op("Sub", one, op("ReduceMax", same_object, column_axis))
            lift = op("Add", lift, op("Mul", self.prototypes.add_lift_nodes(tower), weight))
        offset_scores = op(
            "Add", scores, op("MatMul", op("Mul", same_object, head_start), label_masks)
        )
        lifted = op("Softmax", op("Add", op("Log", op("Add", offset_scores, EPSILON)), lift))
        false_alarm_weight = op("ReduceMax", op("Mul", same_object, false_alarm), column_axis)
        floor = op("Mul", op("Mul", scores, hazardous), op("Sub", one, false_alarm_weight))
        excess = op("Max", op("Sub", lifted, floor), EPSILON**2)
        remaining_mass = op("Relu", op("Sub", one, op("ReduceSum", floor, column_axis)))
        normalized_excess = op("Div", excess, op("ReduceSum", excess, column_axis))
        return op("Add", floor, op("Mul", normalized_excess, remaining_mass))


def _apply_lift(scores: Floats, lift: Floats) -> Floats:
    weights = (scores + EPSILON) * np.exp(lift - lift.max(1, keepdims=True))
    lifted: Floats = weights / weights.sum(1, keepdims=True)
    return lifted


def _fit_strengths(kernel: Floats, label_masks: Floats, base_scores: Floats) -> Floats:
    """Minimise log loss with weight decay over non-negative strengths, by Nesterov's method."""

    def backpropagate(by_label: Floats) -> Floats:
        by_crop: Floats = (kernel.T @ by_label * label_masks).sum(1)
        return by_crop

    curvature = backpropagate(kernel @ label_masks) / 2 + 2 * WEIGHT_DECAY  # an upper bound
    strength = lookahead = np.zeros(len(base_scores), np.float32)
    for step in range(STEP_COUNT):
        scores = _apply_lift(base_scores, kernel @ (lookahead[:, None] * label_masks))
        target_scores = (scores + EPSILON**2) * label_masks
        gradient = (
            backpropagate(scores - target_scores / target_scores.sum(1, keepdims=True))
            + 2 * WEIGHT_DECAY * lookahead
        )
        previous, strength = strength, (lookahead - gradient / curvature).clip(0)
        lookahead = strength + step / (step + 3) * (strength - previous)
    return strength
