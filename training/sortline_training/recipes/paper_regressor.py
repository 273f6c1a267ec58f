"""Training shared by the two published regressors, with a conformal interval added."""

from collections.abc import Callable

import numpy as np

from sortline.inference.tasks.feature_parser import FloatArray
from sortline_training.conformal import (
    MIN_RESIDUAL_COUNT,
    RegressionData,
    calibrate_interval,
    create_too_little_data_error,
    describe_limitations,
)
from sortline_training.datasets.tabular import TabularSample
from sortline_training.keras_export import export_regressor
from sortline_training.keras_trainer import KerasTrainingSetup, fit_ensemble
from sortline_training.recipe import TrainingResult, TrainingRun


def train_single_network(
    run: TrainingRun[TabularSample],
    regression_data: RegressionData,
    create_setup: Callable[[FloatArray, FloatArray], KerasTrainingSetup],
    epoch_count: int,
    description: str,
) -> TrainingResult:
    """Train one network on all folds but the first, and calibrate its interval on that fold.

    These networks vary widely by seed, so only the published network's own residuals are valid.

    Raises:
        SortlineError: If the calibration fold has too few rows.
    """
    is_held_out = regression_data.folds == 0
    if is_held_out.sum() < MIN_RESIDUAL_COUNT:
        fold_size = f"{is_held_out.sum()}, not {MIN_RESIDUAL_COUNT}"
        raise create_too_little_data_error(
            f"this recipe sets it on a fifth of the rows: {fold_size}"
        )
    setup = create_setup(
        regression_data.features[~is_held_out], regression_data.targets[~is_held_out]
    )
    fit_ensemble(setup, epoch_count, run.directory)
    predictions = setup.network(regression_data.features.astype(np.float32)).numpy()
    spec = calibrate_interval(
        regression_data, np.where(is_held_out, predictions.astype(float), np.nan)
    )
    description += f" The interval is conformal, from {is_held_out.sum()} held-out rows."
    graphs = export_regressor(setup.network, regression_data.features)
    return TrainingResult(spec, graphs, description, describe_limitations(spec, regression_data))
