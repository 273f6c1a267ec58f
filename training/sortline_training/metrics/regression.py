"""Regression error and interval coverage."""

from typing import cast

import numpy as np
from matplotlib.axes import Axes

from sortline.core.errors import ErrorCode, SortlineError
from sortline.inference.predictor import Predictor
from sortline.inference.requests import InferenceRequest
from sortline.inference.tasks.regression_output import RegressionOutput
from sortline.schemas.manifest import RegressSpec, Scores
from sortline_training.datasets.dataset import Dataset
from sortline_training.datasets.tabular import TabularSample, build_table, get_target_values
from sortline_training.metrics.result import EvaluationResult


async def evaluate_regressor(model: Predictor, dataset: Dataset[TabularSample]) -> EvaluationResult:
    """Return the RMSE on the rows of `dataset.val` that `model` accepts.

    The baseline is the RMSE of always predicting the mean.

    Raises:
        SortlineError: The dataset's target column is not the model's.
    """
    spec = cast(RegressSpec, model.manifest.spec)
    target, dataset_target = spec.target, dataset.val[0].target
    if target.name != dataset_target.name:
        message = (
            f"Version {model.manifest.version} predicts {target.name}, not {dataset_target.name}. "
            "--target picks the column to score it against."
        )
        raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
    output = cast(
        RegressionOutput, await model.predict(InferenceRequest(table=build_table(dataset.val)))
    )
    (values, lower_bounds, upper_bounds), targets = (
        output.compute_intervals().T,
        get_target_values(dataset.val),
    )
    is_predicted = ~np.isnan(values)
    # If most rows are rejected, they are scored as the mean, so rejection cannot lower the RMSE.
    is_scored = is_predicted if is_predicted.mean() >= 0.5 else np.ones_like(is_predicted)
    errors = np.abs(np.where(is_predicted, values, targets.mean()) - targets)[is_scored]
    scores = Scores(
        metric="RMSE",
        value=np.sqrt(np.mean(errors**2)),
        lower_is_better=True,
        guess=targets[is_scored].std(),
        samples=len(targets),
        more={
            "mean absolute error": errors.mean(),
            "largest error": errors.max(),
            "interval coverage": ((lower_bounds <= targets) & (targets <= upper_bounds))[
                is_scored
            ].mean(),
            "share answered": is_predicted.mean(),
        },
    )

    def plot_predictions(axes: Axes) -> None:
        error_bars = (values - lower_bounds, upper_bounds - values)
        axes.errorbar(targets, values, error_bars, fmt=".", ecolor="lightgrey")
        axes.axline((targets.mean(), targets.mean()), slope=1, color="black", linewidth=0.6)
        axes.set(xlabel="True", ylabel=f"Predicted, with its {spec.coverage:.0%} interval")

    return EvaluationResult(scores, plot_predictions)
