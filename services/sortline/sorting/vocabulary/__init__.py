"""The look-up's data files: words, items without image prompts, and compound-name qualifiers."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from sortline.core.yaml_loader import LocalizedText, PhraseList, StrictModel, read_yaml
from sortline.schemas.rules import Category, Id, Material


class ExtraItem(StrictModel):
    """An item outside the catalogue. A `category` of None means that no bin takes it."""

    name: LocalizedText
    aliases: PhraseList = []
    material: Material
    category: Category | None
    advice: LocalizedText | None = None


class ExtraItemsFile(StrictModel):
    items: dict[Id, ExtraItem]


class WordsFile(StrictModel):
    words: dict[Id, PhraseList]


class MaterialQualifier(StrictModel):
    words: PhraseList
    material: Material | None = None
    items: dict[str, Id]


class ConditionQualifier(StrictModel):
    words: PhraseList
    items: dict[Id, Id | None]


class Qualifiers(StrictModel):
    """The contents of qualifiers.yaml, which describes each field."""

    question_words: PhraseList
    ambiguous: dict[str, list[Id]]
    neutral: PhraseList
    blocking: PhraseList
    cooking: PhraseList
    food_parts: PhraseList
    plant_parts: PhraseList
    plant_scraps: dict[Id, Id]
    shapes: dict[str, PhraseList]
    materials: list[MaterialQualifier]
    conditions: list[ConditionQualifier]
    contaminants: frozenset[Id]
    contaminated_shapes: frozenset[str]
    packaging: frozenset[Id]
    greasy_foods: frozenset[Id]
    generic_items: frozenset[Id]


@dataclass(frozen=True)
class Vocabulary:
    extra_items: dict[str, ExtraItem]
    words: list[tuple[str, list[str]]]  # each word, with the keys of the items that it names
    qualifiers: Qualifiers


@cache
def load_vocabulary() -> Vocabulary:
    directory = Path(__file__).parent
    qualifiers = read_yaml(directory / "qualifiers.yaml", Qualifiers)
    words = [
        (word, [key])
        for path in sorted(directory.glob("words-*.yaml"))
        for key, item_words in read_yaml(path, WordsFile).words.items()
        for word in item_words
    ]
    extra_items = read_yaml(directory / "extra-items.yaml", ExtraItemsFile).items
    return Vocabulary(extra_items, [*words, *qualifiers.ambiguous.items()], qualifiers)
