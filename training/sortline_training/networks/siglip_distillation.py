"""Fits the draft tower's weight updates, so that its embeddings approximate the full tower's.

The result is stored in the package, and every version of waste-item that is trained includes it.

Usage:
    python -m sortline_training.networks.siglip_distillation DATA_DIRECTORY
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from rich.console import Console
from rich.progress import track
from torch import Tensor, nn

from sortline.artifacts.store import SHIPPED_DIRECTORY, ModelStore
from sortline.inputs.images import Pixels
from sortline.sorting.catalogue import load_shipped_catalogue
from sortline_training.embeddings import embed_image
from sortline_training.evaluation import read_datasets
from sortline_training.networks.item_head import LOG_EPSILON, ItemHead
from sortline_training.networks.siglip import PATCH_SIDE, SIZE, WEIGHTS, WIDTH
from sortline_training.networks.siglip_draft import GRID_SIZE, UPDATES_FILE, compute_resize_matrix
from sortline_training.networks.siglip_fast import CALIBRATION_FILE
from sortline_training.recipe import TrainingRun
from sortline_training.recipes.items import Settings
from sortline_training.recipes.items_crops import LabelledCrop, generate_crops
from sortline_training.shipped import create_training_config

RANK = 8
CROP_COUNT, BATCH_SIZE = 2400, 4
LEARNING_RATE, WARMUP_STEP_COUNT, TOTAL_RATE_DECAY = 4e-4, 10, 0.6
LABEL_LOSS_WEIGHT = 0.03
BELT_DATASET, PASTED_KINDS, RIDGE_PENALTY = "belt-farwest", ("pasted", "tile"), 0.3
FULL_GRID_SIZE = SIZE[0] // PATCH_SIDE
# The rows and the columns of the patches whose position embeddings have a far higher norm.
REGISTER_INDEXES = [2, 2, 3, 10], [0, 13, 13, 13]


class AdaptedLinear(nn.Module):
    """A frozen `linear` layer with a trainable low-rank update (Hu and others, 2022).

    The update is parametrised in units of the deviation of each input and output channel, so one
    learning rate suits every layer. `mean` and `deviation` are those of the input.
    """

    def __init__(self, linear: nn.Linear, mean: Tensor, deviation: Tensor) -> None:
        super().__init__()
        self.linear, self._mean = linear, mean
        self._input_deviation = deviation.clamp(min=deviation.median().item() / 2)
        self._output_deviation = (linear.weight * deviation).norm(dim=1)
        self.down = nn.Parameter(torch.randn(RANK, linear.in_features) / linear.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(linear.out_features, RANK))
        self.shift = nn.Parameter(torch.zeros(linear.out_features))

    def compute_update(self) -> dict[str, Tensor]:
        """Return `up` and `down`, whose product is added to the weight, and the bias's `shift`."""
        down, up = self.down / self._input_deviation, self.up * self._output_deviation[:, None]
        shift = self.shift * self._output_deviation - up @ (down @ self._mean)
        return {"up": up, "down": down, "shift": shift}

    def forward(self, x: Tensor) -> Tensor:
        up, down, shift = self.compute_update().values()
        output: Tensor = self.linear(x) + nn.functional.linear(x @ down.T, up, shift)
        return output


class DraftNetwork(nn.Module):
    """`DraftVisionTower` in FP32, with its updates as the trainable parameters."""

    def __init__(self) -> None:
        super().__init__()
        transformers.logging.set_verbosity_error()  # suppress the unused-weights warning
        self.tower: Any = transformers.SiglipVisionModel.from_pretrained(
            WEIGHTS.repo, revision=WEIGHTS.revision
        ).requires_grad_(False)
        self.adapted_layers: dict[str, AdaptedLinear] = {}
        calibration = np.load(CALIBRATION_FILE)
        for name, layer in list(self.tower.encoder.named_modules(prefix="encoder")):
            if isinstance(layer, nn.Linear):
                key = name.replace("k_proj", "q_proj").replace("v_proj", "q_proj") + "."
                adapted_layer = AdaptedLinear(layer, *torch.tensor(calibration[key]).float())
                self.adapted_layers[name] = adapted_layer
                self.tower.set_submodule(name, adapted_layer)

        # The central positions are a far better start than interpolated ones, since early layers
        # attend to the positions that are adjacent at the full size.
        embeddings: Any = self.tower.embeddings
        grid = embeddings.position_embedding.weight.view(FULL_GRID_SIZE, FULL_GRID_SIZE, WIDTH)
        centre = slice((FULL_GRID_SIZE - GRID_SIZE) // 2, (FULL_GRID_SIZE + GRID_SIZE) // 2)
        self.positions = nn.Parameter(grid[centre, centre].reshape(-1, WIDTH))
        self.registers = nn.Parameter(grid[REGISTER_INDEXES] + embeddings.patch_embedding.bias)
        self.drift = nn.Parameter(torch.zeros(WIDTH))
        self._resize_matrix = torch.from_numpy(compute_resize_matrix())

    def forward(self, images: Tensor) -> Tensor:
        tower, matrix = self.tower, self._resize_matrix
        pixels = matrix @ (images.permute(0, 3, 1, 2) / 127.5 - 1) @ matrix.T
        tokens = tower.embeddings.patch_embedding(pixels).flatten(2).mT + self.positions
        tokens = torch.cat([tokens, self.registers.expand(len(tokens), -1, -1)], 1)
        pooled = tower.head(tower.post_layernorm(tower.encoder(tokens).last_hidden_state))
        return nn.functional.normalize(nn.functional.normalize(pooled) - self.drift)

    def export_updates(self) -> dict[str, Any]:
        """Return the trained tensors, by their names in `UPDATES_FILE`."""
        tensors: dict[str, Tensor] = dict(self.named_parameters(recurse=False))
        for name, layer in self.adapted_layers.items():
            tensors |= {f"{name}.{part}": value for part, value in layer.compute_update().items()}
        return {name: tensor.detach().half().numpy() for name, tensor in tensors.items()}


def fit_updates(images: Sequence[Pixels], head: ItemHead) -> dict[str, Any]:
    """Return the updates after one pass over `images`.

    The loss is the cosine distance from the full tower's embedding, plus the divergence between
    the label probabilities of `head`, which stresses the directions that separate waste items.
    """
    torch.manual_seed(0)
    network = DraftNetwork()
    layers, step_count = network.adapted_layers.values(), len(images) // BATCH_SIZE
    parameters_by_rate_factor = {
        1: [parameter for layer in layers for parameter in (layer.up, layer.shift)],
        0.5: [layer.down for layer in layers],
        2: [network.positions, network.registers],
        0.1: [network.drift],
    }
    optimizer = torch.optim.Adam(
        [
            {"params": parameters, "lr": factor * LEARNING_RATE}
            for factor, parameters in parameters_by_rate_factor.items()
        ],
        betas=(0.9, 0.99),
    )
    scheduler = torch.optim.lr_scheduler.LambdaLR(
        optimizer,
        lambda step: min((step + 1) / WARMUP_STEP_COUNT, 1 - TOTAL_RATE_DECAY * step / step_count),
    )
    prompt_weights, membership, adapter_weights, adapter_bias = map(
        torch.tensor,
        (head.prompts.weights, head.prompts.membership, head.adapter.weights, head.adapter.bias),
    )

    def compute_log_probabilities(embeddings: Tensor) -> Tensor:
        prompt_scores = (embeddings @ prompt_weights.T).softmax(1) @ membership
        offsets = embeddings @ adapter_weights.T + adapter_bias
        return ((prompt_scores + float(LOG_EPSILON)).log() + offsets).log_softmax(1)

    for step in track(range(step_count), "Steps", console=Console(stderr=True)):
        batch = np.array(images[step * BATCH_SIZE : (step + 1) * BATCH_SIZE])
        expected = torch.tensor(np.array([embed_image(image) for image in batch]))
        actual = network(torch.from_numpy(batch))
        divergence = nn.functional.kl_div(
            compute_log_probabilities(actual),
            compute_log_probabilities(expected),
            reduction="batchmean",
            log_target=True,
        )
        optimizer.zero_grad()
        (1 - (actual * expected).sum(1).mean() + LABEL_LOSS_WEIGHT * divergence).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimizer.step()
        scheduler.step()
    return network.export_updates()


def fit_belt_probe(crops: Sequence[LabelledCrop]) -> dict[str, Any]:
    """Return a ridge regression that maps crops of the belt to 1, and all others to 0."""
    embeddings = np.array([embed_image(row.crop.view) for row in crops])
    is_belt = np.array(
        [row.dataset_name == BELT_DATASET and row.crop.kind not in PASTED_KINDS for row in crops]
    )
    centred = embeddings - embeddings.mean(0)
    covariance = centred.T @ centred + RIDGE_PENALTY * np.eye(WIDTH)
    weights = np.linalg.solve(covariance, centred.T @ is_belt)
    bias = is_belt.mean() - embeddings.mean(0) @ weights
    return {"belt_weights": weights.astype(np.float16), "belt_bias": np.float16(bias)}


def sample_training_crops(data_directory: Path) -> list[LabelledCrop]:
    """Return a random subset of the crops that the shipped waste-item is fitted on."""
    config = create_training_config("waste-item", data_directory, Path())
    datasets = read_datasets(config.model, config.data, config.read_options)
    run = TrainingRun([replace(dataset, val=()) for dataset in datasets], config.seed, Path(), None)
    settings = Settings.model_validate(config.settings)
    crops = list(generate_crops(run, load_shipped_catalogue(), settings, augment=True))
    return [crops[index] for index in np.random.default_rng(0).permutation(len(crops))[:CROP_COUNT]]


def main(data_directory: Path) -> None:
    shipped_version = ModelStore(str(SHIPPED_DIRECTORY)).open("waste-item")
    head = ItemHead.from_catalogue(load_shipped_catalogue(), shipped_version)
    crops = sample_training_crops(data_directory)
    updates = fit_updates([row.crop.view for row in crops], head)
    np.savez_compressed(UPDATES_FILE, **updates, **fit_belt_probe(crops))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
