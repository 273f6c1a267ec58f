"""The two regressor papers' own comparisons, each over several seeds, as Markdown tables.

python -m sortline_training.studies.regressors waste-composition TABLE
python -m sortline_training.studies.regressors cotton-moisture TABLE
"""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import typer

from sortline.inference.tasks.feature_parser import FloatArray
from sortline_training.conformal import build_regression_data
from sortline_training.datasets.dataset import ReadOptions
from sortline_training.evaluation import read_datasets
from sortline_training.keras_trainer import KerasTrainingSetup, train_epochs
from sortline_training.recipes import composition_paper, cotton_paper

SEED_COUNT = 10
EPOCHS = (80, 200, 400, 1000, 2000)

NamedSetupFactory = tuple[str, Callable[[FloatArray, FloatArray], KerasTrainingSetup]]


def _list_composition_variants() -> Iterator[NamedSetupFactory]:
    for variant, rate in product(composition_paper.ACTIVATIONS, (0.1, 0.01, 0.001)):
        settings = composition_paper.Settings(variant=variant, rate=rate)
        create_setup = partial(
            composition_paper.create_training_setup,
            settings=settings,
            seed=0,
            member_count=SEED_COUNT,
        )
        yield f"{variant} at {rate}", create_setup


def _list_cotton_variants() -> Iterator[NamedSetupFactory]:
    for layer_count in 1, 2:
        settings = cotton_paper.Settings(hidden_layers=layer_count)
        create_setup = partial(
            cotton_paper.create_training_setup, settings=settings, seed=0, member_count=SEED_COUNT
        )
        yield f"5-{'3-' * layer_count}1", create_setup


STUDIES = {
    "waste-composition": _list_composition_variants,
    "cotton-moisture": _list_cotton_variants,
}


def run_study(model: str, table: Path) -> None:
    """Print the RMSE on a held-out fifth of TABLE: the median over the seeds, and the range."""
    if model not in STUDIES:
        raise typer.BadParameter(f"MODEL must be one of: {', '.join(STUDIES)}.")
    (dataset,) = read_datasets(model, [table], ReadOptions())
    regression_data = build_regression_data(dataset.train, seed=0)
    is_held_out = regression_data.folds == 0
    features = regression_data.features[is_held_out].astype(np.float32)
    targets = regression_data.targets[is_held_out]
    print(f"{(~is_held_out).sum()} rows to train on, {is_held_out.sum()} held out.")
    print(f"RMSE of predicting the mean: {targets.std():.3f}\n")
    _print_row(["Network", *(f"{epochs} epochs" for epochs in EPOCHS), "CPU seconds"])
    _print_row(["---"] * (len(EPOCHS) + 2))
    for name, create_setup in STUDIES[model]():
        setup = create_setup(
            regression_data.features[~is_held_out], regression_data.targets[~is_held_out]
        )
        start_seconds = time.process_time()
        cells = []
        for epoch, _ in train_epochs(setup, EPOCHS[-1]):
            if epoch in EPOCHS:
                rmse = np.sqrt(
                    np.mean((setup.network.predict_members(features).numpy() - targets) ** 2, 1)
                )
                cells.append(f"{np.median(rmse):.3f} ({rmse.min():.3f}-{rmse.max():.3f})")
        _print_row([name, *cells, f"{time.process_time() - start_seconds:.0f}"])


def _print_row(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    typer.run(run_study)
