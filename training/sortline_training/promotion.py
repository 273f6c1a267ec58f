"""Promotion of a version to be its model's default."""

import asyncio
import logging
import math

from sortline.artifacts.store import Artifact, ModelStore
from sortline.core.errors import ErrorCode, SortlineError
from sortline.inference.smoke_test import verify_version
from sortline.schemas.manifest import Scores
from sortline_training import provenance
from sortline_training.evaluation import evaluate_artifact, read_unseen_datasets

log = logging.getLogger(__name__)


def exceeds_baseline(scores: Scores) -> bool:
    """Return whether `scores.value` is clearly better than the baseline, `scores.guess`.

    It must close a quarter of the gap to a perfect score and, where higher is better, exceed the
    baseline by two standard errors.
    """
    if scores.lower_is_better:
        return scores.value < 0.75 * scores.guess
    sampling_margin = 2 * math.sqrt(scores.guess * (1 - scores.guess) / scores.samples)
    return scores.value - scores.guess > max(0.25 * (1 - scores.guess), sampling_margin)


def promote_first_version(store: ModelStore, artifact: Artifact) -> str:
    """Promote `artifact` if its model has no default, its data is real and it beats the baseline.

    Returns:
        A message for the user that states the outcome.
    """
    name, version = artifact.manifest.name, artifact.manifest.version
    if artifact.manifest.trained_on == "simulated":
        return f"It was trained on simulated data, so requests must specify version={version}."
    if default_version := store.get_default_version(name):
        command = f"sortline models promote {name} {version}"
        return f"The default is still {default_version}. To switch: {command}"
    if not _exceeds_all_baselines(artifact):
        advice = "Check the labels, add data, or train for more --epochs."
        return f"It does not clearly beat guessing, so it is not the default. {advice}"
    verify_version(artifact)
    store.set_default(name, version)
    return "It is now the default."


def promote_version(
    store: ModelStore,
    name: str,
    version: str,
    data_location: provenance.DataLocation | None,
    force: bool,
) -> None:
    """Make `version` the default version of the model `name`.

    Args:
        data_location: The data on which it is compared with the current default. None selects
            the version's own validation data.
        force: Skip the comparison.

    Raises:
        SortlineError: The version is not promotable or scores worse, or the data is missing.
    """
    store.log_if_missing()
    candidate = store.open(name, version)
    candidate.check_promotable()
    verify_version(candidate)
    if not force and store.get_default_version(name) != version:
        if store.get_default_version(name):
            _check_not_worse(
                candidate,
                store.open(name),
                data_location or provenance.read_data_location(candidate),
            )
        elif not _exceeds_all_baselines(candidate):
            raise _create_not_better_error(f"{name} {version} does not clearly beat guessing")
    store.set_default(name, version)


def _check_not_worse(
    candidate: Artifact, current: Artifact, data_location: provenance.DataLocation | None
) -> None:
    if data_location is None or not all(path.exists() for path in data_location[0]):
        raise SortlineError(
            ErrorCode.DATA_NEEDED, "Give --data to score both versions on, or --force."
        )
    if not data_location[0]:
        log.info("The version has no validation data, so it is not compared. Pass --data.")
        return
    try:
        verify_version(current)
    except SortlineError as error:
        message = f"{error} --force promotes {candidate.manifest.version} without comparing."
        raise SortlineError(error.code, message, error.status) from error
    datasets = read_unseen_datasets([candidate, current], *data_location)
    candidate_scores, current_scores = (
        [result.scores for result in asyncio.run(evaluate_artifact(artifact, datasets)).values()]
        for artifact in (candidate, current)
    )
    versions = candidate.manifest.version, current.manifest.version
    weighted_gain = 0.0
    for dataset, new_scores, old_scores in zip(
        datasets, candidate_scores, current_scores, strict=True
    ):
        metric, values = _select_common_metric(new_scores, old_scores)
        comparison = ", ".join(
            f"{value:.4g} for {version}" for value, version in zip(values, versions, strict=True)
        )
        log.info("%s on %d samples of %s: %s", metric, new_scores.samples, dataset.name, comparison)
        weighted_gain += (
            (values[0] - values[1]) * new_scores.samples * (-1 if new_scores.lower_is_better else 1)
        )
    if weighted_gain < 0:
        raise _create_not_better_error("{} is worse than {}".format(*versions))


def _select_common_metric(first: Scores, second: Scores) -> tuple[str, list[float]]:
    """Return a metric that both scores have, and its two values.

    A multi-class detector (mAP50) and a class-agnostic one have only AP50 in common.
    """
    metric_tables = [{**scores.more, scores.metric: scores.value} for scores in (first, second)]
    metric = first.metric if first.metric in metric_tables[1] else second.metric
    return metric, [table[metric] for table in metric_tables]


def _exceeds_all_baselines(artifact: Artifact) -> bool:
    return all(map(exceeds_baseline, artifact.manifest.scores.values()))


def _create_not_better_error(reason: str) -> SortlineError:
    return SortlineError(ErrorCode.NOT_BETTER, f"{reason}. --force promotes it anyway.", 409)
