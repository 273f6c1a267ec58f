"""Task-aligned assignment (Feng and others, 2021), quality focal and DIoU losses, distillation.

Every step is batched and reads no value back from the device, which avoids GPU synchronization.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from sortline_training.detection.batches import PADDING, Batch
from sortline_training.detection.canvas import COMPLETENESS_STRIDE
from sortline_training.networks.detector import Predictions

CELLS_PER_OBJECT = 8
MIN_RADIUS = 6  # in pixels; a smaller object could fall between the centres of cells
SCORE_WEIGHT, BOX_WEIGHT, FEATURE_WEIGHT = 2.0, 2.5, 0.5
MIN_TEACHER_SCORE = 0.2  # the teacher's boxes are targets from this score up


class Targets(NamedTuple):
    scores: Tensor  # batch, cell, class
    boxes: Tensor  # batch, cell, xyxy
    box_weights: Tensor  # batch, cell


def compute_loss(predictions: Predictions, batch: Batch, teacher: Predictions | None) -> Tensor:
    """Return the loss against the labels and, if there is one, against the teacher's outputs.

    A cell with no object is taught as background only as far as `batch.completeness` says.
    """
    targets = assign_targets(predictions, batch.truth)
    columns, rows = (predictions.cells[:, :2] // COMPLETENESS_STRIDE).long().unbind(1)
    completeness = batch.completeness[:, :, rows, columns].transpose(1, 2)
    score_weights = torch.where(targets.box_weights[..., None] > 0, 1, completeness)
    normalizer = targets.box_weights.sum().clamp(min=1)
    loss = _sum_losses(predictions, targets, score_weights) / normalizer
    if teacher is None:
        return loss

    scores = teacher.logits.sigmoid()
    best_scores = scores.amax(2)
    targets = Targets(scores, teacher.boxes, best_scores * (best_scores > MIN_TEACHER_SCORE))
    loss = loss + _sum_losses(predictions, targets, 1) / normalizer.maximum(
        targets.box_weights.sum()
    )
    for student_level, teacher_level in zip(predictions.features, teacher.features, strict=True):
        loss = loss + FEATURE_WEIGHT * F.mse_loss(
            _standardize_channels(student_level), _standardize_channels(teacher_level)
        )
    return loss


@torch.no_grad()
def assign_targets(predictions: Predictions, truth: Tensor) -> Targets:
    """Give each object the cells whose score and box already fit it best."""
    boxes, labels = truth[:, :, None, :4], truth[..., 4].long()
    centres, sizes = (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]
    offsets = (predictions.cells[:, :2] - centres).abs()
    is_inside = (offsets < (sizes / 2).clamp(min=MIN_RADIUS)).all(3) & (labels != PADDING)[
        ..., None
    ]
    labels = labels.clamp(min=0)
    # From here on: batch, object, cell.
    overlaps = compute_iou(boxes, predictions.boxes[:, None]) * is_inside
    scores = predictions.logits.sigmoid().transpose(1, 2).take_along_dim(labels[..., None], 1)
    alignments = scores.sqrt() * overlaps**4
    best_cells = alignments.topk(CELLS_PER_OBJECT, dim=2).indices
    is_chosen = torch.zeros_like(is_inside).scatter_(2, best_cells, True)
    scales = overlaps.amax(2, keepdim=True).sqrt() / alignments.amax(2, keepdim=True).clamp(1e-20)

    owners = (overlaps * is_chosen).argmax(1)  # batch, cell
    qualities = (alignments * scales * is_chosen).take_along_dim(owners[:, None], 1)[:, 0]
    target_scores = torch.zeros_like(predictions.logits).scatter_(
        2, labels.gather(1, owners)[..., None], qualities[..., None]
    )
    return Targets(target_scores, truth[..., :4].take_along_dim(owners[..., None], 1), qualities)


def compute_iou(first: Tensor, second: Tensor) -> Tensor:
    """Return the intersection over union of xyxy boxes, which broadcast against each other."""
    (ax1, ay1, ax2, ay2), (bx1, by1, bx2, by2) = first.unbind(-1), second.unbind(-1)
    width = (ax2.minimum(bx2) - ax1.maximum(bx1)).clamp(min=0)
    intersection = width * (ay2.minimum(by2) - ay1.maximum(by1)).clamp(min=0)
    total = (ax2 - ax1) * (ay2 - ay1) + (bx2 - bx1) * (by2 - by1)
    return intersection / (total - intersection + 1e-7)


def _sum_losses(predictions: Predictions, targets: Targets, score_weights: Tensor | int) -> Tensor:
    logits, actual, expected = predictions.logits, predictions.boxes, targets.boxes
    entropy = F.binary_cross_entropy_with_logits(logits, targets.scores, reduction="none")
    score_loss = entropy * (logits.sigmoid() - targets.scores).square() * score_weights
    distance = (actual[..., :2] + actual[..., 2:] - expected[..., :2] - expected[..., 2:]) / 2
    diagonal = actual[..., 2:].maximum(expected[..., 2:]) - actual[..., :2].minimum(
        expected[..., :2]
    )
    penalty = distance.square().sum(2) / (diagonal.square().sum(2) + 1e-7)
    box_loss = (1 - compute_iou(actual, expected) + penalty) * targets.box_weights
    return SCORE_WEIGHT * score_loss.sum() + BOX_WEIGHT * box_loss.sum()


def _standardize_channels(features: Tensor) -> Tensor:
    """Give each channel zero mean and unit variance over the batch (Cao and others, 2022)."""
    return F.batch_norm(features.float(), None, None, training=True, eps=1e-3)
