"""YOLOv4's loss: CIoU for boxes, cross-entropy for objectness and classes."""

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import box_iou, complete_box_iou_loss

from sortline_training.networks.yolov4 import ANCHORS, STRIDES, Candidates

# Both from Darknet's yolov4.cfg.
MIN_ANCHOR_IOU = 0.213  # every anchor whose shape IoU with an object exceeds this is assigned to it
IGNORE_IOU = 0.7  # unassigned candidates above this IoU with an object are ignored

BOX_WEIGHT = 2.0


def compute_yolo_loss(candidates: Candidates, targets: list[Tensor], side: int) -> Tensor:
    """Return the mean loss. `targets` has rows (x1, y1, x2, y2, class) for each square image."""
    boxes, objectness, class_logits = candidates
    ground_truth = torch.cat(targets)
    image_indices = torch.cat(
        [torch.full((len(rows),), index) for index, rows in enumerate(targets)]
    )
    box_indices, candidate_indices = assign_candidates(ground_truth[:, :4], side)
    assigned = image_indices.to(ground_truth.device)[box_indices], candidate_indices

    objectness_targets = torch.zeros_like(objectness)
    objectness_weights = torch.ones_like(objectness)
    for image_index, rows in enumerate(targets):
        objectness_weights[image_index] = (
            box_iou(boxes[image_index].detach(), rows[:, :4]) <= IGNORE_IOU
        ).all(1)
    objectness_targets[assigned] = objectness_weights[assigned] = 1
    class_targets = F.one_hot(ground_truth[box_indices, 4].long(), class_logits.shape[2]).float()

    total: Tensor = (
        BOX_WEIGHT * complete_box_iou_loss(boxes[assigned], ground_truth[box_indices, :4], "sum")
        + F.binary_cross_entropy_with_logits(
            objectness, objectness_targets, objectness_weights, reduction="sum"
        )
        + F.binary_cross_entropy_with_logits(class_logits[assigned], class_targets, reduction="sum")
    )
    return total / max(len(box_indices), len(targets))


def assign_candidates(boxes: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """Return the box and candidate indices of each assignment, in the cell of the box's centre."""
    anchors = boxes.new_tensor(ANCHORS).view(-1, 2)
    centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
    shape_iou = box_iou(F.pad(sizes, (2, 0)), F.pad(anchors, (2, 0)))
    box_indices, anchor_indices = (
        ((shape_iou > MIN_ANCHOR_IOU) | (shape_iou == shape_iou.amax(1, keepdim=True))).nonzero().T
    )

    strides = torch.tensor(STRIDES, device=boxes.device).repeat_interleave(3)
    grid_sides = side // strides
    anchor_offsets = (grid_sides**2).cumsum(0) - grid_sides**2
    column, row = (centres[box_indices].T / strides[anchor_indices]).long()
    return box_indices, anchor_offsets[anchor_indices] + row * grid_sides[anchor_indices] + column
