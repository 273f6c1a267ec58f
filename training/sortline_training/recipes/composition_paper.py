"""The networks A1 to A4 of Chen and others (Sichuan Environment 42(5), 2023) for paper share."""

from functools import partial
from typing import Any, Literal

from pydantic import PositiveFloat, PositiveInt

from sortline.core.errors import ErrorCode, SortlineError
from sortline.inference.tasks.feature_parser import FloatArray
from sortline.schemas.inference import Region
from sortline_training.conformal import build_regression_data
from sortline_training.datasets.tabular import TabularSample
from sortline_training.keras_backend import keras, tf
from sortline_training.keras_trainer import KerasTrainingSetup
from sortline_training.networks.dense import DenseEnsemble, Normalization
from sortline_training.recipe import RecipeSettings, TrainingResult, TrainingRun
from sortline_training.recipes.paper_regressor import train_single_network

Variant = Literal["A1", "A2", "A3", "A4"]

ACTIVATIONS: dict[Variant, tuple[str, str]] = {
    "A1": ("relu", "relu"),
    "A2": ("tanh", "tanh"),
    "A3": ("tanh", "relu"),
    "A4": ("relu", "tanh"),
}
BATCH_SIZE = 5


class Settings(RecipeSettings):
    variant: Variant = "A4"
    rate: PositiveFloat = 0.01
    epochs: PositiveInt = 2000
    frame: Region | None = None  # x1,y1,x2,y2 of the part of each image that holds the sample


def train(run: TrainingRun[TabularSample], settings: Settings) -> TrainingResult:
    """Train the selected variant. Raises SortlineError unless every target is in [0, 1]."""
    regression_data = build_regression_data(run.samples, run.seed, settings.frame)
    if regression_data.targets.min() < 0 or regression_data.targets.max() > 1:
        message = "This recipe predicts a share from 0 to 1. For another --target, use `default`."
        raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
    description = (
        f"The published 6-4-4-1 network {settings.variant}, trained in TensorFlow: inputs divided "
        f"by 250, {', '.join(ACTIVATIONS[settings.variant])} and sigmoid activations, "
        f"cross-entropy, and Adam on batches of {BATCH_SIZE}."
    )
    create_setup = partial(create_training_setup, settings=settings, seed=run.seed)
    return train_single_network(run, regression_data, create_setup, settings.epochs, description)


def create_training_setup(
    features: FloatArray, targets: FloatArray, settings: Settings, seed: int, member_count: int = 1
) -> KerasTrainingSetup:
    """Return `member_count` untrained networks, with the paper's loss and optimizer."""
    hidden_layers = [(4, activation) for activation in ACTIVATIONS[settings.variant]]
    log_mask = [False] * features.shape[1]
    network = DenseEnsemble(
        member_count,
        Normalization(scale=250),
        hidden_layers,
        Normalization(),
        "sigmoid",
        log_mask,
        seed,
    )
    x, y = tf.constant(features, tf.float32), tf.constant(targets, tf.float32)

    def compute_losses(row_indices: Any) -> Any:
        logits = network.predict_before_link(tf.gather(x, row_indices))
        batch_targets = tf.broadcast_to(tf.gather(y, row_indices), logits.shape)
        return tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(batch_targets, logits), 1)

    optimizer = keras.optimizers.Adam(settings.rate, epsilon=1e-8)
    return KerasTrainingSetup(network, optimizer, compute_losses, len(targets), BATCH_SIZE, seed)
