"""Stratified group splits, which keep near-duplicates out of the validation data."""

import hashlib
import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sortline.core.errors import ErrorCode, SortlineError
from sortline_training.datasets.dataset import Dataset, Sample

VALIDATION_FRACTION = 0.2

log = logging.getLogger(__name__)


def add_validation_split[S: Sample](dataset: Dataset[S]) -> Dataset[S]:
    """Return `dataset` with its predefined split minus exact duplicates, or with a new split.

    Raises:
        SortlineError: Either side of the split is empty.
    """
    if dataset.train_on_all and not dataset.val:
        return dataset
    if dataset.val:
        train, val = dataset.train, _drop_training_duplicates(dataset)
    else:
        train, val = split_samples(dataset.train, VALIDATION_FRACTION)
    if not train or not val:
        message = (
            f"{dataset.name} has too few distinct samples for a training and a validation split."
        )
        raise SortlineError(ErrorCode.TOO_LITTLE_DATA, message)
    return replace(dataset, train=train, val=val)


def _drop_training_duplicates[S: Sample](dataset: Dataset[S]) -> list[S]:
    digests = {sample.digest for sample in dataset.train}
    val = [sample for sample in dataset.val if sample.digest not in digests]
    if duplicate_count := len(dataset.val) - len(val):
        log.info(
            "%s: excluded %d validation duplicates of training samples.",
            dataset.name,
            duplicate_count,
        )
    training_keys = {group_key for sample in dataset.train for group_key in sample.group_keys}
    if related_count := sum(not training_keys.isdisjoint(sample.group_keys) for sample in val):
        log.warning(
            "%s: %d of the %d validation samples resemble a training sample or share its group, "
            "which inflates the scores.",
            *(dataset.name, related_count, len(val)),
        )
    return val


def split_samples[S: Sample](
    samples: Sequence[S], fraction: float, salt: str = ""
) -> tuple[list[S], list[S]]:
    """Return the training samples, and about `fraction` of each stratum for validation.

    Groups are assigned in the order of their hashes (with `salt`), so most validation samples
    remain so when data is added, and two versions can be compared on them.
    """
    total_counts = Counter(sample.stratum for sample in samples)
    val_counts: Counter[str] = Counter()
    train: list[S] = []
    val: list[S] = []

    def hash_group(group: list[S]) -> bytes:
        return hashlib.sha256((salt + min(sample.digest for sample in group)).encode()).digest()

    for group in sorted(group_samples(samples), key=hash_group):
        group_counts = Counter(sample.stratum for sample in group)
        main_stratum = max(group_counts, key=group_counts.__getitem__)
        is_below_quota = val_counts[main_stratum] < max(
            1, round(fraction * total_counts[main_stratum])
        )
        is_within_limit = all(
            val_counts[stratum] + count <= max(0.5, fraction) * total_counts[stratum]
            for stratum, count in group_counts.items()
            if stratum == main_stratum or total_counts[stratum] > count
        )
        if is_below_quota and is_within_limit:
            val_counts += group_counts
        (val if is_below_quota and is_within_limit else train).extend(group)
    return train, val


def group_samples[S: Sample](samples: Sequence[S]) -> list[list[S]]:
    """Return the connected components of samples that share a digest or a group key."""
    parents: dict[str, str] = {}

    def find_root(key: str) -> str:
        while parents.setdefault(key, key) != key:
            parents[key] = key = parents[parents[key]]
        return key

    for sample in samples:
        for group_key in sample.group_keys:
            parents[find_root(group_key)] = find_root(sample.digest)
    groups = defaultdict(list)
    for sample in samples:
        groups[find_root(sample.digest)].append(sample)
    return list(groups.values())
