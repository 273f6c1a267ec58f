"""The water classifier's head: prompt weights fitted to images, and a familiarity score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from sortline_training.embeddings import Embeddings
from sortline_training.networks.prompt_head import PromptHead
from sortline_training.networks.siglip import VisionTower

BIAS_PENALTY = 0.01
# In logits. Some fitted offset favours any image by about this much, so a label without images
# starts with this bias, which decreases only if it causes errors on the other labels.
UNSEEN_LABEL_BIAS = 1.5


def fit_head(
    head: PromptHead,
    embeddings: Embeddings,
    true_labels: Sequence[str],
    litter_labels: Sequence[str],
    penalty: float,
) -> PromptHead:
    """Return `head` fitted to `embeddings`, with one weight offset per label that has images.

    The offsets sum to zero and are orthogonal to the mean embedding, so they cannot suppress the
    labels that have no images.

    Args:
        true_labels: The label of each embedding.
        litter_labels: The labels that count as litter, for the binary term of the loss.
        penalty: The L2 penalty on the offsets.
    """
    mean_direction = F.normalize(torch.tensor(embeddings.mean(0)), dim=0)
    projection = torch.eye(len(mean_direction)) - mean_direction.outer(mean_direction)
    residuals = torch.tensor(embeddings) @ projection
    prompt_logits = torch.tensor(head.compute_scores(embeddings)).clamp(min=1e-30).log()
    classes = torch.tensor([head.labels.index(true_label) for true_label in true_labels])
    is_litter = torch.tensor([label in litter_labels for label in head.labels])
    same_litter_status = is_litter == is_litter[classes, None]
    has_images = classes.bincount(minlength=len(head.labels)).clamp(max=1).float()
    zero_sum = has_images.diag() - has_images.outer(has_images) / has_images.sum()

    offsets = torch.zeros(len(has_images), len(mean_direction), requires_grad=True)
    initial_biases = UNSEEN_LABEL_BIAS * (1 - has_images)
    biases = initial_biases.clone().requires_grad_()
    optimizer = torch.optim.LBFGS([offsets, biases], max_iter=300, line_search_fn="strong_wolfe")

    def compute_loss() -> Tensor:
        optimizer.zero_grad()
        log_scores = (prompt_logits + residuals @ (zero_sum @ offsets).T + biases).log_softmax(1)
        label_loss = _compute_balanced_mean(
            F.nll_loss(log_scores, classes, reduction="none"), classes
        )
        status_log_scores = log_scores.masked_fill(~same_litter_status, -torch.inf).logsumexp(1)
        litter_loss = _compute_balanced_mean(-status_log_scores, is_litter[classes].long())
        regularization = (
            penalty * offsets.square().sum()
            + BIAS_PENALTY * (biases - initial_biases).square().sum()
        )
        (total := label_loss + litter_loss + regularization).backward()
        return total

    optimizer.step(compute_loss)
    return replace(
        head,
        weights=head.weights + head.membership @ (zero_sum @ offsets @ projection).detach().numpy(),
        bias=head.bias + head.membership @ biases.detach().numpy(),
    )


def _compute_balanced_mean(losses: Tensor, groups: Tensor) -> Tensor:
    """Return the mean of `losses`, with equal total weight for each group."""
    weights = 1 / groups.bincount()[groups]
    return losses @ weights / weights.sum()


def compute_class_centroids(embeddings: Embeddings, true_labels: Sequence[str]) -> Embeddings:
    """Return the L2-normalised mean embedding of each label, in sorted label order."""
    sums = np.array(
        [embeddings[np.array(true_labels) == label].sum(0) for label in sorted(set(true_labels))]
    )
    centroids: Embeddings = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    return centroids


@dataclass(frozen=True)
class FamiliarityScorer:
    """Scores whether an image is in distribution.

    The score reaches `threshold` if the image is that similar to a centroid, or is more similar to
    a class prompt than to any of `negative_prompts`. The second condition accepts bridges and
    images from other cameras.
    """

    centroids: Embeddings
    threshold: float
    prompts: Embeddings
    negative_prompts: Embeddings

    def add_nodes(self, tower: VisionTower) -> str:
        """Add the nodes that compute the score to `tower`, and return the output's name."""

        def add_max_cosine(rows: Embeddings) -> str:
            cosines = tower.add_op("MatMul", tower.embedding, rows.T)
            return tower.add_op("ReduceMax", cosines, np.array([1]), keepdims=0)

        margin = tower.add_op(
            "Sub", add_max_cosine(self.prompts), add_max_cosine(self.negative_prompts)
        )
        return tower.add_op(
            "Max",
            add_max_cosine(self.centroids),
            tower.add_op("Add", margin, np.float32(self.threshold)),
        )
