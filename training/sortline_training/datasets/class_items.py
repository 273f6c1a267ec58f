"""The mapping from a dataset's class names to catalogue items. `Metal` maps to several."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import yaml

from sortline.core.errors import ErrorCode, SortlineError
from sortline.schemas.rules import Category
from sortline.sorting.catalogue import Catalogue, normalize_name


class AcceptedLabels(NamedTuple):
    """The predictions that count as correct for one dataset class."""

    name: str
    items: frozenset[str]
    materials: frozenset[str]
    categories: frozenset[Category | None]

    @property
    def is_informative(self) -> bool:
        """False for a class such as "unlabeled litter", which accepts almost any prediction."""
        return 1 <= len(self.materials) <= 3


def get_accepted_labels(name: str, catalogue: Catalogue, dataset_name: str = "") -> AcceptedLabels:
    """Return the items, materials and categories that the class `name` accepts."""
    keys = resolve_class_items(name, catalogue, dataset_name)
    items = [catalogue.items[key] for key in keys if key in catalogue.items]
    materials = frozenset(item.material for item in items)
    return AcceptedLabels(name, keys, materials, frozenset(item.category for item in items))


def resolve_class_items(name: str, catalogue: Catalogue, dataset_name: str = "") -> frozenset[str]:
    """Return the keys of the catalogue entries that the class `name` can denote.

    Raises:
        SortlineError: `name` matches no item and no material.
    """

    def find_matching_keys(word: str) -> set[str]:
        material_keys = {key for key, item in catalogue.items.items() if item.material == word}
        return material_keys or {
            key for key in catalogue.entries if word in catalogue.get_effective_names(key)
        }

    if keys := _load_public_classes().get(normalize_name(f"{dataset_name}/{name}")):
        return frozenset(keys)
    if name in catalogue.entries:  # as an id, plastic-film is one item; as TACO's class, three
        return frozenset([name])
    words = _load_public_classes().get(normalize_name(name), [name])
    if matched_keys := frozenset().union(
        *(find_matching_keys(normalize_name(word)) for word in words)
    ):
        return matched_keys
    message = (
        f"The class {name!r} is not an item or material. Rename it, or add it with --catalogue."
    )
    raise SortlineError(ErrorCode.UNKNOWN_CLASS, message)


@cache
def _load_public_classes() -> dict[str, list[str]]:
    table = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
    return {normalize_name(name): words for name, words in table.items()}
