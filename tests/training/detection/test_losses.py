import pytest
import torch

from sortline_training.detection.batches import PADDING, Batch
from sortline_training.detection.losses import CELLS_PER_OBJECT, assign_targets, compute_loss
from sortline_training.networks.detector import Predictions, create_cell_grid

CELLS = create_cell_grid(torch.empty(0, 0, 8, 8), 8)
TRUTH = torch.tensor([[[0, 0, 32, 32, 1], [PADDING] * 5]], dtype=torch.float32)
FAR_CELL = -1


def create_predictions(logit=0.0):
    boxes = torch.cat([CELLS[:, :2] - 14, CELLS[:, :2] + 14], 1)[None]
    return Predictions(boxes, torch.full((1, 64, 2), logit, requires_grad=True), CELLS, [])


def compute_gradients(completeness, teacher=None):
    predictions = create_predictions()
    batch = Batch(torch.empty(0), TRUTH, torch.full((1, 2, 8, 8), completeness))
    compute_loss(predictions, batch, teacher).backward()
    return predictions.logits.grad[0]


def test_assignment_selects_best_cells_and_ignores_padding():
    targets = assign_targets(create_predictions(), TRUTH)
    is_assigned = targets.box_weights[0] > 0
    assert is_assigned.sum() == CELLS_PER_OBJECT
    assert (CELLS[is_assigned, :2] < 32).all()
    assert (targets.boxes[0, is_assigned] == TRUTH[0, 0, :4]).all()
    assert targets.scores[0, :, 0].sum() == 0 < targets.scores[0, :, 1].sum()


def test_completeness_scales_only_the_background_loss():
    complete, partial = compute_gradients(1.0), compute_gradients(0.25)
    is_assigned = assign_targets(create_predictions(), TRUTH).box_weights[0] > 0
    assert (complete[FAR_CELL] > 0).all()
    assert partial[FAR_CELL].tolist() == pytest.approx((complete[FAR_CELL] / 4).tolist())
    assert torch.equal(partial[is_assigned], complete[is_assigned])


def test_teacher_provides_targets_for_unlabelled_objects():
    assert (compute_gradients(0.0)[FAR_CELL] == 0).all()
    assert (compute_gradients(0.0, teacher=create_predictions(logit=3.0))[FAR_CELL] < 0).all()
