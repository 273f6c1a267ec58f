"""Converts a classifier's scores to an item and its category in one city."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from sortline.schemas.rules import Category
from sortline.sorting.catalogue import Catalogue, Item
from sortline.sorting.rules import City, ResolvedRule

MIN_CONFIDENCE = 0.6
MIN_HAZARDOUS_CONFIDENCE = 0.4  # lower, because a false negative costs more than a false positive


@dataclass(frozen=True)
class ItemPrediction:
    """The most probable item of one crop, with the probability of each category."""

    key: str
    item: Item
    rule: ResolvedRule
    is_confident: bool
    waste_probability: float
    category_probabilities: Mapping[Category | None, float]

    @property
    def category(self) -> Category | None:
        """None if the prediction is not confident, or is of a closed bag."""
        return self.rule.category if self.is_confident else None

    @property
    def confidence(self) -> float:
        return min(self.get_probability(self.rule.category), 1)

    def get_probability(self, category: Category | None) -> float:
        """Return the probability of `category`, or of a closed bag if that is None."""
        return self.category_probabilities.get(category, 0)


class CategoryResolver:
    """Applies the rules of `city` to scores over the entries of `catalogue`."""

    def __init__(self, catalogue: Catalogue, city: City) -> None:
        self._catalogue = catalogue
        self._rules = {key: city.resolve_image_rule(catalogue, key) for key in catalogue.items}

    def is_non_waste_subject(self, scores: Mapping[str, float]) -> bool:
        """Return whether `scores` indicate neither waste nor a backdrop, such as a person."""
        entries = self._catalogue.not_waste.items()
        probability = sum(scores.get(key, 0) for key, entry in entries if not entry.backdrop)
        return probability >= MIN_CONFIDENCE

    def resolve_scores(self, scores: Mapping[str, float]) -> ItemPrediction:
        """Select the most probable category, then its most probable material, then the item.

        Probabilities are summed at each level, because similar items usually share a category.
        """
        items = self._catalogue.items
        candidates = {key: score for key, score in scores.items() if key in items}
        probabilities: dict[Category | None, float] = defaultdict(float)
        for key, score in candidates.items():
            probabilities[self._rules[key].category] += score
        category = max(probabilities, key=probabilities.__getitem__)
        threshold = MIN_HAZARDOUS_CONFIDENCE if category == "hazardous" else MIN_CONFIDENCE
        if is_confident := probabilities[category] >= threshold:
            candidates = {
                key: score
                for key, score in candidates.items()
                if self._rules[key].category == category
            }

        material_scores: dict[str, float] = defaultdict(float)
        for key, score in candidates.items():
            material_scores[items[key].material] += score
        key = max(candidates, key=lambda k: (material_scores[items[k].material], candidates[k]))
        waste_probability = 1 - sum(scores.get(label, 0) for label in self._catalogue.not_waste)
        return ItemPrediction(
            key, items[key], self._rules[key], is_confident, waste_probability, probabilities
        )
