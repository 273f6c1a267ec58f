"""End-to-end evaluation of /v1/sort on labelled boxes: items, categories and audits."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sortline.artifacts.store import ModelStore
from sortline.core.boxes import compute_iou, compute_visible_areas
from sortline.engine.devices import PrecisionMode
from sortline.inference.registry import ModelRegistry
from sortline.schemas.inference import Detail
from sortline.schemas.rules import CATEGORIES, Category
from sortline.schemas.sorting import SortOptions, SortResult
from sortline.sorting.sorter import CLASSIFIER, DETECTOR, Sorter
from sortline_training.datasets.boxes import LabelledImage
from sortline_training.datasets.class_items import AcceptedLabels, get_accepted_labels
from sortline_training.datasets.dataset import ReadOptions
from sortline_training.evaluation import read_unseen_datasets
from sortline_training.metrics.items import ItemOutcome, summarize_outcomes
from sortline_training.metrics.result import EvaluationResult, map_concurrently

MIN_MATCH_IOU = 0.5
MIN_PURITY = 0.9


class LabelledLoad(NamedTuple):
    """An image audited against the bin that accepts the largest share of its labelled area."""

    image: LabelledImage
    objects: list[AcceptedLabels]
    bin: Category
    is_in_bin: list[bool]
    purity: float

    @property
    def is_hazardous(self) -> bool:
        return any(expected.categories == {"hazardous"} for expected in self.objects)


async def evaluate_sorting(
    store: ModelStore,
    paths: Sequence[Path],
    options: ReadOptions,
    precision_mode: PrecisionMode = PrecisionMode.AUTO,
    detail: Detail | None = None,
) -> dict[str, EvaluationResult]:
    """Evaluate the default detector and classifier together. Return results by dataset name."""
    datasets = read_unseen_datasets([store.open(DETECTOR), store.open(CLASSIFIER)], paths, options)
    models = ModelRegistry(
        store, [DETECTOR, CLASSIFIER], max_queue_seconds=math.inf, precision_mode=precision_mode
    )
    sorter = Sorter(models)
    rule_set = await sorter.get_rule_set()

    async def sort_load(load: LabelledLoad) -> SortResult:
        return await sorter.sort_image(
            load.image.path.read_bytes(),
            SortOptions(bin=load.bin, min_purity=MIN_PURITY, detail=detail or "standard"),
        )

    evaluations = {}
    for dataset in datasets:
        classes = [
            get_accepted_labels(name, rule_set.catalogue, dataset.name) for name in dataset.classes
        ]
        loads = [_build_load(image, classes) for image in dataset.val if len(image.ground_truth)]
        results = list(zip(loads, await map_concurrently(sort_load, loads), strict=True))
        outcomes = [outcome for load, result in results for outcome in _match_items(load, result)]
        recall = len(outcomes) / max(
            1, sum(accepted.is_informative for load in loads for accepted in load.objects)
        )
        summary = summarize_outcomes(
            outcomes, **{"share of objects found": recall}, **_count_audit_outcomes(results)
        )
        evaluations[dataset.name] = summary.replace_precision(models.defaults[CLASSIFIER].precision)
    return evaluations


def _build_load(image: LabelledImage, classes: Sequence[AcceptedLabels]) -> LabelledLoad:
    objects = [classes[int(label)] for label in image.ground_truth[:, 4]]
    areas = compute_visible_areas(image.ground_truth[:, :4])
    # The hazardous bin is excluded, because a hazardous item must fail another bin's audit.
    bin_masks = {
        bin_: [bin_ in accepted.categories for accepted in objects]
        for bin_ in CATEGORIES
        if bin_ != "hazardous"
    }
    bin_ = max(bin_masks, key=lambda bin_: areas[bin_masks[bin_]].sum())
    return LabelledLoad(
        image, objects, bin_, bin_masks[bin_], areas[bin_masks[bin_]].sum() / areas.sum()
    )


def _match_items(load: LabelledLoad, result: SortResult) -> list[ItemOutcome]:
    """Greedily match each predicted item to the unmatched labelled object of highest IoU."""
    iou_matrix = compute_iou([item.box for item in result.items], load.image.ground_truth[:, :4])
    outcomes = []
    for item, ious in zip(result.items, iou_matrix, strict=True):
        best_index = int(ious.argmax())
        if ious[best_index] >= MIN_MATCH_IOU and load.objects[best_index].is_informative:
            outcomes.append(
                ItemOutcome(
                    item.item,
                    item.material,
                    item.category,
                    item.confidence,
                    load.objects[best_index],
                )
            )
            iou_matrix[:, best_index] = 0
    return outcomes


def _count_audit_outcomes(results: Sequence[tuple[LabelledLoad, SortResult]]) -> dict[str, float]:
    """Return the image count of each kind of load, and how many meet each criterion."""
    flags: dict[tuple[str, str], list[bool]] = defaultdict(list)
    for load, result in results:
        assert result.audit
        has_passed = result.audit.verdict == "pass"
        if len(load.objects) == 1 and load.objects[0].is_informative:
            is_correct = any(
                item.material in load.objects[0].materials for item in result.items[:1]
            )
            flags["photos of one item", "first item's material right"].append(is_correct)
        if load.is_hazardous:
            flags["hazardous loads", "flagged"].append(result.audit.hazardous)
            flags["hazardous loads", "passed"].append(has_passed)
        elif all(load.is_in_bin):
            flags["clean loads", "passed"].append(has_passed)
            flags["clean loads", "failed"].append(result.audit.verdict == "fail")
        elif any(load.is_in_bin):
            flags["mixed loads", "passed"].append(has_passed)
            if load.purity < MIN_PURITY:
                flags[f"mixed loads under {MIN_PURITY} pure", "passed"].append(has_passed)
    metrics: dict[str, float] = {}
    for (kind, criterion), values in sorted(flags.items()):
        metrics |= {kind: len(values), f"{kind}: {criterion}": sum(values)}
    return metrics
