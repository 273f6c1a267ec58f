"""The TensorFlow training loop, with compiled epochs, TensorBoard logs and checkpoints."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import track

from sortline.core.errors import ErrorCode, SortlineError
from sortline_training.keras_backend import tf
from sortline_training.networks.dense import DenseEnsemble

# A step takes microseconds, far less than a call from Python, so each call runs many epochs.
EPOCHS_PER_CALL = 20


@dataclass(frozen=True)
class KerasTrainingSetup:
    """An ensemble with its optimizer, loss function and batching parameters."""

    network: DenseEnsemble
    optimizer: Any
    compute_losses: Callable[[Any], Any]  # row indices -> the loss of each member
    row_count: int
    batch_size: int
    seed: int

    def __post_init__(self) -> None:
        self.optimizer.build(self.network.trainable_variables)


def fit_ensemble(
    setup: KerasTrainingSetup, epoch_count: int, directory: Path, title: str = "Training"
) -> None:
    """Train `setup.network` in place, resuming exactly from any checkpoint in `directory`.

    Raises:
        SortlineError: If the loss is not finite.
    """
    variables = [*setup.network.trainable_variables, *setup.optimizer.variables]
    checkpoint, completed_epochs = directory / "checkpoint.npz", 0
    if checkpoint.exists():
        with np.load(checkpoint) as saved:
            completed_epochs = int(saved["done"])
            for index, variable in enumerate(variables):
                variable.assign(saved[f"arr_{index}"])
        title += f", resumed at epoch {completed_epochs}"

    call_count = math.ceil((epoch_count - completed_epochs) / EPOCHS_PER_CALL)
    with tf.summary.create_file_writer(str(directory)).as_default():
        for epoch, loss in track(
            train_epochs(setup, epoch_count, completed_epochs),
            title,
            call_count,
            console=Console(stderr=True),
        ):
            if not math.isfinite(loss):
                message = f"Training diverged by epoch {epoch}. Try a lower --set rate=NUMBER."
                raise SortlineError(ErrorCode.TRAINING_DIVERGED, message)
            tf.summary.scalar("loss", loss, epoch)
            temporary_path = directory / "checkpoint.tmp.npz"
            np.savez(temporary_path, *(variable.numpy() for variable in variables), done=epoch)
            temporary_path.replace(checkpoint)


def train_epochs(
    setup: KerasTrainingSetup, epoch_count: int, completed_epochs: int = 0
) -> Iterator[tuple[int, float]]:
    """Train, yielding the completed epoch count and the mean loss every `EPOCHS_PER_CALL`."""
    weights = setup.network.trainable_variables

    def train_batches(batches: Any) -> Any:
        total_loss = 0.0
        for row_indices in batches:
            with tf.GradientTape() as tape:
                # A sum keeps the members' gradients independent.
                loss = tf.reduce_sum(setup.compute_losses(row_indices))
            setup.optimizer.apply(tape.gradient(loss, weights), weights)
            total_loss += loss
        return total_loss / (len(batches) * setup.network.member_count)

    train_compiled = tf.function(train_batches, jit_compile=True)
    for start in range(completed_epochs, epoch_count, EPOCHS_PER_CALL):
        stop = min(start + EPOCHS_PER_CALL, epoch_count)
        batches = np.concatenate([_shuffle_batches(setup, epoch) for epoch in range(start, stop)])
        yield stop, float(train_compiled(batches))


def _shuffle_batches(setup: KerasTrainingSetup, epoch: int) -> np.ndarray:
    """Return the epoch's shuffled row indices by batch. The last batch wraps around."""
    order = np.random.default_rng([setup.seed, epoch]).permutation(setup.row_count)
    return np.resize(order, (math.ceil(setup.row_count / setup.batch_size), setup.batch_size))
