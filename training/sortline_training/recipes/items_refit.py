"""Fitting waste-item's linear adapter to a large, diverse set of crops."""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray

from sortline_training.networks.item_head import LOG_EPSILON, ItemHead, LinearAdapter
from sortline_training.recipes.items_crops import Crops

WEIGHT_DECAY, BIAS_DECAY = 0.03, 1.0
TEMPERATURES = np.geomspace(0.6, 2, 25, dtype=np.float32)
MIN_CALIBRATION_CROP_COUNT = 200
# A confident hazardous score keeps its floor, while the adapter can remove a low one.
HAZARD_EXPONENT = np.array(0.5, np.float32)
# These crops show too little of one object to count towards MIN_SEEN_CROP_COUNT.
UNCOUNTED_KINDS = ("pasted", "tile", "unlabelled")
# Hazardous crops are overrepresented in the data, and an audit classifies many tiles.
HAZARDOUS_WEIGHT, HAZARDOUS_TILE_WEIGHT = 0.5, 0.15
# Unlabelled objects are the only evidence that not everything on a belt is a container.
UNLABELLED_WEIGHT = 3.0


def refit_head(head: ItemHead, crops: Crops, categories: NDArray[np.str_]) -> ItemHead:
    """Return `head` with its adapter and temperature fitted to `crops`.

    `categories` has each label's category, and "" for a label that is not waste.
    """
    # The non-waste floor stops crops of food among leaves from making plants kitchen waste.
    not_waste = np.array(categories == "", np.float32)
    head = replace(head, adapter=replace(head.adapter, not_waste=not_waste))
    return _fit_adapter(_calibrate_temperature(head, crops, categories), crops)


def _fit_adapter(head: ItemHead, crops: Crops) -> ItemHead:
    """Maximise the probability of each crop's accepted labels, with an L2 penalty on the update."""
    initial, prompt_scores = head.adapter, head.prompts.compute_scores(crops.embeddings)
    # Features are centred, so that only the bias learns the label frequencies.
    centre = crops.embeddings.mean(0)
    features, allowed = torch.from_numpy(crops.embeddings - centre), torch.from_numpy(crops.allowed)
    initial_logits = torch.from_numpy(
        np.log(prompt_scores + LOG_EPSILON) + crops.embeddings @ initial.weights.T + initial.bias
    )
    crop_weights = torch.from_numpy(_weigh_crops(crops, head))
    weights, bias = (
        torch.zeros(x.shape, requires_grad=True) for x in (initial.weights, initial.bias)
    )
    optimizer = torch.optim.LBFGS([weights, bias], max_iter=80, line_search_fn="strong_wolfe")

    def compute_loss() -> torch.Tensor:
        optimizer.zero_grad()
        accepted_scores = ((initial_logits + features @ weights.T + bias).softmax(1) * allowed).sum(
            1
        )
        # The constant bounds the loss of a mislabelled crop.
        total = (
            -(accepted_scores + 1e-3).log() @ crop_weights
            + WEIGHT_DECAY * weights.square().sum()
            + BIAS_DECAY * bias.square().sum()
        )
        total.backward()
        return total

    optimizer.step(compute_loss)
    weight_update, bias_update = weights.detach().numpy(), bias.detach().numpy()
    label_weights = prompt_scores * crops.allowed + LOG_EPSILON * crops.allowed
    counts = (label_weights / label_weights.sum(1, keepdims=True))[
        ~np.isin(crops.kinds, UNCOUNTED_KINDS)
    ].sum(0)
    adapter = LinearAdapter(
        initial.weights + weight_update,
        initial.bias + bias_update - weight_update @ centre,
        initial.crops + counts,
        initial.temperature,
        HAZARD_EXPONENT,
        initial.not_waste,
    )
    return replace(head, adapter=adapter)


def _weigh_crops(crops: Crops, head: ItemHead) -> NDArray[np.float32]:
    is_hazardous = crops.allowed @ (1 - head.hazardous) == 0
    return np.select(
        [is_hazardous & (crops.kinds == "tile"), is_hazardous, crops.kinds == "unlabelled"],
        [HAZARDOUS_TILE_WEIGHT, HAZARDOUS_WEIGHT, UNLABELLED_WEIGHT],
        1,
    ).astype(np.float32)


def _calibrate_temperature(head: ItemHead, crops: Crops, categories: NDArray[np.str_]) -> ItemHead:
    """Return `head` with the temperature that minimises category log loss on held-out crops."""
    held_out = crops.select_rows(crops.held_out & ~np.isin(crops.kinds, UNCOUNTED_KINDS))
    if len(held_out.embeddings) < MIN_CALIBRATION_CROP_COUNT:
        return head
    trial_head = _fit_adapter(head, crops.select_rows(~crops.held_out))
    same_category = held_out.allowed @ (categories[:, None] == categories)

    def replace_temperature(temperature: float | np.float32, head: ItemHead) -> ItemHead:
        return replace(
            head, adapter=replace(head.adapter, temperature=np.array(temperature, np.float32))
        )

    def compute_log_loss(temperature: float) -> float:
        accepted_scores = (
            replace_temperature(temperature, trial_head).compute_scores(held_out.embeddings)
            * same_category
        ).sum(1)
        return -float(np.log(accepted_scores + 1e-4).mean())

    temperature = np.float32(min(TEMPERATURES.tolist(), key=compute_log_loss))
    if head.adapter.crops.any():
        # The parent version may have been fitted on the held-out images, which biases the estimate.
        temperature = np.float32(max(float(temperature), float(head.adapter.temperature)))
    return replace_temperature(temperature, head)
