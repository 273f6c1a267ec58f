"""The sort pipeline: detection, classification, a city's rules and the audit."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import cast

from sortline.core.boxes import compute_areas
from sortline.core.errors import SortlineError
from sortline.inference.predictor import ModelProvider, Predictor
from sortline.inference.requests import InferenceRequest
from sortline.inputs.decode_cache import DecodeCache
from sortline.schemas.manifest import ClassifySpec, DetectSpec
from sortline.schemas.sorting import Reason, SortedItem, SortOptions, SortResult
from sortline.sorting import small_items
from sortline.sorting.audit import DetectedItem, audit_load
from sortline.sorting.catalogue import Catalogue, load_shipped_catalogue, normalize_name
from sortline.sorting.category_resolver import ItemPrediction
from sortline.sorting.crop_classification import CropClassifier
from sortline.sorting.detector_passes import DetectorPasses
from sortline.sorting.rule_set import RuleSet
from sortline.sorting.rules import DEFAULT_ADVICE, DEFAULT_CITY, City, load_cities

DETECTOR, CLASSIFIER = "waste-detector", "waste-item"

# Under this share of the region, a contaminant of a tenth of the waste is too small to detect.
MIN_WASTE_AREA_SHARE = 0.03


class Sorter:
    """Sorts images with the detector and the classifier of `models`.

    Args:
        models: The provider that serves sorts, which may route a share of them to a canary.
        cities: Rules files or directories, in addition to the shipped cities.
        city: The city of a request that names none.
        default_models: `models` without its traffic split, so that look-ups and corrections
            always use the catalogue of the classifier's default version.
    """

    def __init__(
        self,
        models: ModelProvider,
        cities: Iterable[Path] = (),
        city: str = DEFAULT_CITY,
        default_models: ModelProvider | None = None,
    ) -> None:
        self._models, self._default_models = models, default_models or models
        self._shipped_rule_set = RuleSet(load_shipped_catalogue(), load_cities(cities), city)
        self._default_rule_set = self._shipped_rule_set
        self._rule_sets_by_digest: dict[str, RuleSet] = {}

    async def get_rule_set(self) -> RuleSet:
        """Return the default classifier's rule set, or the last one if that is unavailable."""
        with suppress(SortlineError):
            classifier = await self._default_models.get_model(CLASSIFIER)
            self._default_rule_set = self._get_classifier_rule_set(classifier)
        return self._default_rule_set

    async def check_rules(self) -> None:
        """Raise SortlineError if a city names an unknown item and the classifier is available."""
        try:
            classifier = await self._default_models.get_model(CLASSIFIER)
        except SortlineError:
            return
        self._get_classifier_rule_set(classifier).check_city_exceptions()

    async def sort_image(self, image: bytes, options: SortOptions) -> SortResult:
        """Return the items in the encoded `image`, and an audit if `options.bin` is set.

        Raises SortlineError for an invalid image or option, or an unavailable model.
        """
        rule_set = await self.get_rule_set()
        city_name = rule_set.resolve_city_name(options.city)
        city = rule_set.cities[city_name]
        category = None if options.bin is None else city.get_bin_category(options.bin)

        detector = await self._models.get_model(DETECTOR)
        request = InferenceRequest(image, decode_cache=DecodeCache())
        passes = DetectorPasses(detector, request, options)
        first_pass = await passes.detect_objects()
        detections = first_pass.detections[: options.max_items]
        used_models, unlisted = [detector], list[ItemPrediction]()
        if keys := _map_labels_to_items(detector, rule_set):
            resolver = rule_set.resolvers[city_name]
            items = [
                DetectedItem(d.box, resolver.resolve_scores({keys[d.label]: d.score}), d.score)
                for d in detections
            ]
        else:
            used_models.append(classifier := await self._models.get_model(CLASSIFIER))
            rule_set = self._get_classifier_rule_set(classifier)
            crops = CropClassifier(
                classifier, rule_set.resolvers[city_name], request, first_pass.region
            )
            items, unlisted = await crops.classify_items(detections, category)
            if category and items and len(first_pass.detections) <= options.max_items:
                candidates = await passes.detect_small_objects(first_pass)
                items += small_items.select_items(await crops.classify_boxes(candidates), items)

        is_truncated = max(len(first_pass.detections), len(items)) > options.max_items
        items = _truncate_items(items, options.max_items)
        review_reasons: list[Reason] = [*first_pass.warnings]
        if is_truncated:
            review_reasons.append("truncated")
        waste_area = compute_areas([item.box for item in items]).sum()
        if 0 < waste_area < MIN_WASTE_AREA_SHARE * compute_areas(first_pass.region)[0]:
            review_reasons.append("too_distant")
        min_purity = city.min_purity if options.min_purity is None else options.min_purity
        return SortResult(
            city=city_name,
            image=first_pass.image,
            models={model.manifest.name: model.manifest.version for model in used_models},
            rules_version=rule_set.versions[city_name],
            warnings=first_pass.warnings,
            items=[create_sorted_item(item, city) for item in items],
            truncated=is_truncated,
            audit=category and audit_load(items, category, min_purity, unlisted, review_reasons),
        )

    def _get_classifier_rule_set(self, classifier: Predictor) -> RuleSet:
        """Return the shipped rule set, with the entries that the `classifier` version adds."""
        shipped = self._shipped_rule_set
        additions = cast(ClassifySpec, classifier.manifest.spec).catalogue
        if additions and classifier.digest not in self._rule_sets_by_digest:
            catalogue = shipped.catalogue.merge_entries(Catalogue.model_validate(additions))
            rule_set = RuleSet(catalogue, shipped.cities, shipped.default_city)
            self._rule_sets_by_digest[classifier.digest] = rule_set
        return self._rule_sets_by_digest.get(classifier.digest, shipped)


def create_sorted_item(item: DetectedItem, city: City) -> SortedItem:
    """Return the response schema of `item`, with the bin names of `city`."""
    box, prediction, _ = item
    return SortedItem(
        box=box,
        item=prediction.key,
        name=prediction.item.name,
        material=prediction.item.material,
        category=prediction.category,
        bin_name=city.get_bin_name(prediction.category),
        confidence=round(prediction.confidence, 4),
        advice=prediction.rule.advice if prediction.is_confident else DEFAULT_ADVICE[None],
    )


def _truncate_items(items: Sequence[DetectedItem], max_count: int) -> list[DetectedItem]:
    """Return at most `max_count` of `items`, in order. Hazardous items are dropped last."""
    ranking = sorted(range(len(items)), key=lambda n: items[n].prediction.category != "hazardous")
    return [items[index] for index in sorted(ranking[:max_count])]


def _map_labels_to_items(detector: Predictor, rule_set: RuleSet) -> Mapping[str, str] | None:
    """Return the item key of each label of `detector`, or None unless every label is an item."""
    labels, keys = cast(DetectSpec, detector.manifest.spec).labels, rule_set.item_keys_by_name
    if all(normalize_name(label) in keys for label in labels):
        return {label: keys[normalize_name(label)] for label in labels}
    return None
