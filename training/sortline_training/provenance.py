"""The files that record a version's training data, so that evaluation can exclude it."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from sortline.artifacts.store import Artifact
from sortline_training.datasets.dataset import Dataset, ReadOptions, Sample
from sortline_training.datasets.splits import group_samples

TRAINING_DIGESTS_FILE, DATA_LOCATION_FILE = "trained-on.txt", "data.json"
DIGEST_PREFIX_LENGTH = 12

DataLocation = tuple[Sequence[Path], ReadOptions]


def build_provenance_files(
    datasets: Sequence[Dataset[Any]], parent: Artifact | None, data_location: DataLocation | None
) -> dict[str, bytes]:
    """Return the provenance files by name. The digests include those of `parent`."""
    digests = {
        sample.digest[:DIGEST_PREFIX_LENGTH] for dataset in datasets for sample in dataset.train
    }
    files = {
        TRAINING_DIGESTS_FILE: "".join(
            f"{digest}\n" for digest in sorted(digests | _read_training_digests(parent))
        ).encode()
    }
    if data_location:
        paths, options = data_location
        files[DATA_LOCATION_FILE] = json.dumps(
            {"paths": [str(path.resolve()) for path in paths], **asdict(options)}
        ).encode()
    return files


def read_data_location(artifact: Artifact) -> DataLocation | None:
    """Return the data paths and read options that `artifact` recorded, if any."""
    if DATA_LOCATION_FILE not in artifact.manifest.files:
        return None
    record = json.loads(artifact.read(DATA_LOCATION_FILE))
    return [Path(path) for path in record.pop("paths")], ReadOptions(**record)


def select_unseen_samples[S: Sample](
    dataset: Dataset[S], artifacts: Sequence[Artifact]
) -> Dataset[S]:
    """Return `dataset` with `val` set to the samples that none of `artifacts` trained on."""
    training_digests = set().union(*map(_read_training_digests, artifacts))
    # Without a predefined split, the whole group of each training sample is excluded.
    candidates = [[sample] for sample in dataset.val] or group_samples(dataset.train)
    unseen_groups = [
        group
        for group in candidates
        if not any(sample.digest[:DIGEST_PREFIX_LENGTH] in training_digests for sample in group)
    ]
    return replace(dataset, train=(), val=[sample for group in unseen_groups for sample in group])


def _read_training_digests(artifact: Artifact | None) -> set[str]:
    return set(artifact.read(TRAINING_DIGESTS_FILE).decode().split()) if artifact else set()
