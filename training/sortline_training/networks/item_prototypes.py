"""Class prototypes, which generalise several corrections with one label to other objects.

Two images of a refuse bag differ more in background and lighting than a bag differs from a bottle,
so cosine similarity to single exemplars does not match them. Linear discriminant analysis does,
because it downweights the directions in which all crops vary.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sortline_training.embeddings import Embeddings
from sortline_training.networks.siglip import WIDTH, VisionTower

Floats = NDArray[np.float32]

# The mean and the principal components of ordinary crops, which studies/corrections.py writes.
STATISTICS_FILE = Path(__file__).with_name("item_prototypes.npz")
COMPONENT_COUNT = 128
RIDGE = 3.0  # added to the covariance's diagonal, in units of its mean eigenvalue

MIN_CROP_COUNT, FULL_CROP_COUNT = 3, 10
# The lift is this multiple of the corrections' log loss at its upper quartile, up to MAX_LIFT.
LIFT_FACTOR, MAX_LIFT = 2.0, 16.0
# A crop's projection on a discriminant is in standard deviations of ordinary crops. The lift starts
# at MIN_THRESHOLD, or at RELATIVE_THRESHOLD of a typical correction's projection if that is more.
MIN_THRESHOLD, RELATIVE_THRESHOLD, RAMP_WIDTH = 1.4, 0.5, 2.0


def save_statistics(embeddings: Embeddings) -> None:
    """Write the mean and the low-rank covariance of `embeddings` to `STATISTICS_FILE`."""
    variances, components = np.linalg.eigh(np.cov(embeddings.T))
    np.savez(
        STATISTICS_FILE,
        mean=embeddings.mean(0),
        components=components[:, -COMPONENT_COUNT:].astype(np.float16),
        variances=variances[-COMPONENT_COUNT:],
        residual_variance=variances[:-COMPONENT_COUNT].mean(),
    )


@cache
def _load_statistics() -> tuple[Floats, Floats, Floats]:
    """Return the mean, the covariance and the regularised inverse covariance of ordinary crops."""
    with np.load(STATISTICS_FILE) as file:
        components, residual = file["components"].astype(float), file["residual_variance"]
        covariance = components * (file["variances"] - residual) @ components.T
        covariance += residual * np.eye(WIDTH)
        ridge = RIDGE * covariance.trace() / WIDTH * np.eye(WIDTH)
        return file["mean"], covariance, np.linalg.inv(covariance + ridge)


@dataclass(frozen=True)
class Prototypes:
    """One discriminant per label mask with similar crops. Fields are ONNX initializer names."""

    weights: Floats
    bias: Floats
    lifts: Floats  # the logits added to each label for a crop at the top of the ramp

    @classmethod
    def fit(cls, embeddings: Embeddings, label_masks: Floats, scores: Floats) -> Self:
        """Fit the discriminants. `scores` are the head's for `embeddings`, without the cache."""
        weights, bias, lifts = [], [], []
        for label_mask in np.unique(label_masks, axis=0):
            rows = (label_masks == label_mask).all(1)
            crops = embeddings[rows]
            if len(crops) >= MIN_CROP_COUNT and (ramp := _fit_ramp(crops)):
                weights.append(ramp[0])
                bias.append(ramp[1])
                log_loss = -np.log(np.quantile(scores[rows] @ label_mask, 0.25) + 1e-9)
                lift = min(LIFT_FACTOR * log_loss, MAX_LIFT)
                lifts.append(label_mask * lift * min(len(crops) / FULL_CROP_COUNT, 1))
        return cls(
            np.array(weights, np.float32).reshape(-1, WIDTH),
            np.array(bias, np.float32),
            np.array(lifts, np.float32).reshape(-1, label_masks.shape[1]),
        )

    def compute_lift(self, embeddings: Embeddings) -> Floats:
        """Return the logits to add to each label, for each row of `embeddings`."""
        lift: Floats = (embeddings @ self.weights.T + self.bias).clip(0, 1) @ self.lifts
        return lift

    def add_lift_nodes(self, tower: VisionTower) -> str:
        """Add the nodes that compute `compute_lift` to `tower`, and return the output's name."""
        weights, bias, lifts = (
            tower.add_constant(value, f"prototypes.{name}") for name, value in vars(self).items()
        )
        ramp = tower.add_op("Gemm", tower.embedding, weights, bias, transB=1)
        return tower.add_op(
            "MatMul", tower.add_op("Clip", ramp, np.float32(0), np.float32(1)), lifts
        )


def _fit_ramp(crops: Embeddings) -> tuple[Floats, float] | None:
    """Return the ramp's weights and bias, or None if the other crops do not predict each crop."""
    mean, covariance, precision = _load_statistics()

    def compute_discriminants(offsets: Floats) -> Floats:
        rows = offsets @ precision
        scaled: Floats = rows / np.sqrt((rows @ covariance * rows).sum(-1, keepdims=True))
        return scaled

    offsets = crops - mean
    leave_one_out = (compute_discriminants(offsets.sum(0) - offsets) * offsets).sum(1)
    typical_projection = float(np.median(leave_one_out))
    if typical_projection <= MIN_THRESHOLD:
        return None
    threshold = max(MIN_THRESHOLD, RELATIVE_THRESHOLD * typical_projection)
    discriminant = compute_discriminants(offsets.sum(0))
    return discriminant / RAMP_WIDTH, -float(discriminant @ mean + threshold) / RAMP_WIDTH
