"""The default recipe of both regressors: the best small network by cross-validation."""

import logging
import math
from typing import Any, NamedTuple

import numpy as np
from pydantic import PositiveInt

from sortline.inference.tasks.feature_parser import FloatArray
from sortline.schemas.inference import Region
from sortline.schemas.manifest import NumberColumn
from sortline_training.conformal import (
    FOLD_COUNT,
    RegressionData,
    build_regression_data,
    calibrate_interval,
    describe_limitations,
)
from sortline_training.datasets.tabular import TabularSample
from sortline_training.keras_backend import keras, tf
from sortline_training.keras_export import export_regressor
from sortline_training.keras_trainer import KerasTrainingSetup, fit_ensemble
from sortline_training.networks.dense import DenseEnsemble, HiddenLayers, Normalization
from sortline_training.recipe import RecipeSettings, TrainingResult, TrainingRun

log = logging.getLogger(__name__)

DEFAULT_STEP_COUNT = 1000
MAX_BATCH_SIZE = 512
LEARNING_RATE = 0.03
DEGREES_OF_FREEDOM = 5  # of the Student's t distribution of the residuals


class Settings(RecipeSettings):
    epochs: PositiveInt | None = None  # by default, enough for DEFAULT_STEP_COUNT steps
    frame: Region | None = None  # x1,y1,x2,y2 of the part of each image that holds the sample


class Candidate(NamedTuple):
    """An architecture to cross-validate."""

    name: str
    hidden_layers: HiddenLayers
    members_per_fold: int = 1
    prior_deviation: float = 1  # standard deviation of the Gaussian prior on the weights
    link: str = "linear"


CANDIDATES = (
    Candidate("linear", []),
    Candidate("log-linear", [], link="exponential"),
    Candidate("one hidden layer", [(12, "tanh")], members_per_fold=2, prior_deviation=0.3),
    Candidate(
        "two hidden layers", [(12, "tanh"), (8, "tanh")], members_per_fold=2, prior_deviation=0.3
    ),
)


def train(run: TrainingRun[TabularSample], settings: Settings) -> TrainingResult:
    """Cross-validate each applicable candidate, and return the one with the lowest error."""
    regression_data = build_regression_data(run.samples, run.seed, settings.frame)
    networks, predictions, errors = {}, {}, {}
    for candidate in CANDIDATES:
        if candidate.link == "linear" or regression_data.targets.min() > 0:
            name = candidate.name
            networks[name], predictions[name] = _cross_validate(
                candidate, regression_data, run, settings
            )
            errors[name] = np.abs(predictions[name] - regression_data.targets).mean()
    best_name = min(errors, key=errors.__getitem__)
    comparison = ", ".join(f"{name} {error:.3g}" for name, error in errors.items())
    log.info("Mean absolute error by cross-validation: %s. Selected %s.", comparison, best_name)

    spec = calibrate_interval(regression_data, predictions[best_name])
    description = (
        f"Predicts {spec.target.name} with the mean of {networks[best_name].member_count} small "
        f"networks ({best_name}), trained in TensorFlow. That kind had the lowest mean absolute "
        f"error in {FOLD_COUNT}-fold cross-validation: {comparison}. Those errors set the "
        "interval."
    )
    graphs = export_regressor(networks[best_name], regression_data.features)
    return TrainingResult(spec, graphs, description, describe_limitations(spec, regression_data))


def _cross_validate(
    candidate: Candidate,
    regression_data: RegressionData,
    run: TrainingRun[TabularSample],
    settings: Settings,
) -> tuple[DenseEnsemble, FloatArray]:
    """Return an ensemble whose members each exclude one fold, and out-of-fold predictions."""
    network = _create_ensemble(candidate, regression_data, run.seed)
    is_held_out = np.arange(network.member_count)[:, None] % FOLD_COUNT == regression_data.folds
    features, targets, training_mask = (
        tf.constant(array.astype(np.float32))
        for array in (regression_data.features, regression_data.targets, ~is_held_out)
    )
    row_count = len(regression_data.targets)
    batch_count = math.ceil(row_count / MAX_BATCH_SIZE)
    epoch_count = settings.epochs or math.ceil(DEFAULT_STEP_COUNT / batch_count)

    def compute_losses(row_indices: Any) -> Any:
        """Return each member's negative log posterior, with a Student's t likelihood.

        The noise scale is estimated from the batch, so the weight decay adapts to the noise and the
        row count, and an outlier has little influence.
        """
        weight = tf.gather(training_mask, row_indices, axis=1)
        weight /= tf.reduce_sum(weight, 1, keepdims=True)
        predictions = network.predict_members(tf.gather(features, row_indices))
        error = predictions - tf.gather(targets, row_indices)
        noise = tf.reduce_sum(weight * tf.abs(error), 1, keepdims=True)
        noise = tf.stop_gradient(1.25 * noise + 1e-3 * regression_data.targets.std())
        log_term = tf.math.log1p((error / noise) ** 2 / DEGREES_OF_FREEDOM)
        row_losses = (DEGREES_OF_FREEDOM + 1) / 2 * log_term + tf.math.log(noise)
        decay = sum(tf.reduce_sum(tf.square(kernel), (1, 2)) for kernel in network.kernels)
        prior_loss = decay / (2 * candidate.prior_deviation**2 * row_count)
        return tf.reduce_sum(weight * row_losses, 1) + prior_loss

    optimizer = keras.optimizers.Adam(
        keras.optimizers.schedules.CosineDecay(LEARNING_RATE, epoch_count * batch_count),
        beta_2=0.99,
    )
    setup = KerasTrainingSetup(
        network, optimizer, compute_losses, row_count, math.ceil(row_count / batch_count), run.seed
    )
    fit_ensemble(
        setup,
        epoch_count,
        run.directory / candidate.name.replace(" ", "-"),
        candidate.name.capitalize(),
    )
    return network, np.mean(network.predict_members(features).numpy(), 0, float, where=is_held_out)


def _create_ensemble(
    candidate: Candidate, regression_data: RegressionData, seed: int
) -> DenseEnsemble:
    log_mask = [
        isinstance(field, NumberColumn) and field.logarithmic for field in regression_data.fields
    ]
    inputs = np.log(regression_data.features, regression_data.features.copy(), where=log_mask)
    outputs = (
        np.log(regression_data.targets)
        if candidate.link == "exponential"
        else regression_data.targets
    )
    return DenseEnsemble(
        FOLD_COUNT * candidate.members_per_fold,
        Normalization(inputs.mean(0), inputs.std(0)),
        candidate.hidden_layers,
        Normalization(outputs.mean(), outputs.std()),
        candidate.link,
        log_mask,
        seed,
        shortcut=bool(candidate.hidden_layers),
    )
