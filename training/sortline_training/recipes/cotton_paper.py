"""The 5-3-1 network of Wang and Zhang (王婷婷, 张学东) for the regain of seed cotton."""

from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from sortline.inference.tasks.feature_parser import FloatArray
from sortline_training.conformal import build_regression_data
from sortline_training.datasets.tabular import TabularSample
from sortline_training.keras_backend import keras, tf
from sortline_training.keras_trainer import KerasTrainingSetup
from sortline_training.networks.dense import DenseEnsemble, Normalization
from sortline_training.recipe import RecipeSettings, TrainingResult, TrainingRun
from sortline_training.recipes.paper_regressor import train_single_network

BATCH_SIZE = 16


class Settings(RecipeSettings):
    """The paper specifies no learning rate, batch size or epoch count."""

    hidden_layers: Annotated[int, Field(ge=1, le=2)] = 1
    rate: PositiveFloat = 0.05
    epochs: PositiveInt = 2000


def train(run: TrainingRun[TabularSample], settings: Settings) -> TrainingResult:
    """Train the paper's network, and return its graph and prediction interval."""
    description = (
        f"The published 5-{'3-' * settings.hidden_layers}1 network, trained in TensorFlow: ReLU, "
        "inputs and output scaled from their least to their greatest, squared error, and plain "
        "gradient descent."
    )
    create_setup = partial(create_training_setup, settings=settings, seed=run.seed)
    return train_single_network(
        run,
        build_regression_data(run.samples, run.seed),
        create_setup,
        settings.epochs,
        description,
    )


def create_training_setup(
    features: FloatArray, targets: FloatArray, settings: Settings, seed: int, member_count: int = 1
) -> KerasTrainingSetup:
    """Return `member_count` untrained networks, with the paper's loss and optimizer."""
    network = DenseEnsemble(
        member_count,
        Normalization(features.min(0), np.ptp(features, 0)),
        [(3, "relu")] * settings.hidden_layers,
        Normalization(targets.min(), np.ptp(targets)),
        "linear",
        [False] * features.shape[1],
        seed,
    )
    x, y = tf.constant(features, tf.float32), tf.constant(targets, tf.float32)

    def compute_losses(row_indices: Any) -> Any:
        predictions = network.predict_members(tf.gather(x, row_indices))
        error = (predictions - tf.gather(y, row_indices)) / np.ptp(targets)
        return tf.reduce_mean(error**2, 1)

    return KerasTrainingSetup(
        network, keras.optimizers.SGD(settings.rate), compute_losses, len(targets), BATCH_SIZE, seed
    )
