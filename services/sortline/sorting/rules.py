"""A city's rules: its bins, and its overrides of items' default categories."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from PIL import ImageColor
from pydantic import field_validator

from sortline.core.errors import ErrorCode, SortlineError
from sortline.core.yaml_loader import LocalizedText, read_yaml
from sortline.inputs.directories import is_user_file
from sortline.schemas.rules import CATEGORIES, Bin, Category, CityRules, RuleSource
from sortline.sorting.catalogue import Catalogue, normalize_name

DEFAULT_CITY = "national"
BIN_PLACEHOLDER = re.compile(rf"\{{({'|'.join(CATEGORIES)})\}}")

DEFAULT_ADVICE: dict[Category | None, LocalizedText] = {
    "recyclable": LocalizedText(en="Keep it clean and dry.", zh="请保持清洁干燥。"),
    "kitchen": LocalizedText(en="Take off any packaging first.", zh="请去除包装后投放。"),
    "hazardous": LocalizedText(
        en="Keep it whole, and hand it in separately.", zh="请保持完整，单独投放。"
    ),
    "other": LocalizedText(en="Drain off any liquid first.", zh="请沥干水分后投放。"),
    None: LocalizedText(
        en="Check it by eye, or take a closer photo.", zh="请人工确认，或靠近后重新拍摄。"
    ),
}
LOOKALIKE_ADVICE = LocalizedText(
    en="A photo cannot tell which it is: put it in {hazardous} unless its label says otherwise.",
    zh="照片无法区分具体类型，未核对标签时请按{hazardous}投放。",
)


class ResolvedRule(NamedTuple):
    category: Category | None
    advice: LocalizedText
    source: RuleSource | None = None


class City(CityRules):
    """A city's rules, applied to catalogue items."""

    @field_validator("bins")
    @classmethod
    def _check_colours(cls, bins: dict[Category, Bin]) -> dict[Category, Bin]:
        for bin_ in bins.values():
            ImageColor.getrgb(bin_.colour)
        return bins

    def resolve_rule(self, catalogue: Catalogue, key: str) -> ResolvedRule:
        """Return the rule for the item `key` when its identity is certain."""
        item = catalogue.items[key]
        return self.apply_rules(key, item.category, item.advice)

    def apply_rules(
        self, key: str, category: Category | None, advice: LocalizedText | None
    ) -> ResolvedRule:
        """Return the rule for the item `key`, whose default `category` and `advice` are given."""
        source = None
        if exception := self.exceptions.get(key):
            category, advice = exception.category, exception.advice
            source = self.sources[exception.source]
        return ResolvedRule(
            category, self._insert_bin_names(advice or DEFAULT_ADVICE[category]), source
        )

    def _insert_bin_names(self, advice: LocalizedText) -> LocalizedText:
        """Replace each placeholder in `advice`, such as {other}, with the name of that bin."""
        names: dict[str, LocalizedText] = {
            category: bin_.name for category, bin_ in self.bins.items()
        }
        return LocalizedText(
            en=BIN_PLACEHOLDER.sub(lambda match: names[match[1]].en, advice.en),
            zh=BIN_PLACEHOLDER.sub(lambda match: names[match[1]].zh, advice.zh),
        )

    def resolve_image_rule(self, catalogue: Catalogue, key: str) -> ResolvedRule:
        """Return the rule for the item `key`, or `hazardous` if its `looks_like` item is."""
        rule, lookalike = self.resolve_rule(catalogue, key), catalogue.items[key].looks_like
        if (
            not lookalike
            or rule.category == "hazardous"
            or self.resolve_rule(catalogue, lookalike).category != "hazardous"
        ):
            return rule
        advice = LocalizedText(
            en=f"{rule.advice.en} {LOOKALIKE_ADVICE.en}",
            zh=rule.advice.zh + LOOKALIKE_ADVICE.zh,
        )
        return ResolvedRule("hazardous", self._insert_bin_names(advice), rule.source)

    def get_bin_name(self, category: Category | None) -> LocalizedText | None:
        """Return the name of the bin for `category`, or None if that is None."""
        return self.bins[category].name if category else None

    def get_bin_category(self, name: str) -> Category:
        """Return the category of the bin called `name`. Raises SortlineError if none is."""
        for category, bin_ in self.bins.items():
            if normalize_name(name) in map(
                normalize_name, (category, bin_.name.en, bin_.name.zh, *bin_.aliases)
            ):
                return category
        bin_names = ", ".join(
            f"{category} ({bin_.name.zh})" for category, bin_ in self.bins.items()
        )
        raise SortlineError(
            ErrorCode.UNKNOWN_BIN, f"Unknown bin {name!r}. Use one of: {bin_names}."
        )


def load_cities(user_paths: Iterable[Path] = ()) -> dict[str, City]:
    """Return the shipped cities and those in `user_paths`, keyed by file name."""
    cities: dict[str, City] = {}
    for path in (Path(__file__).with_name("cities"), *user_paths):
        files = [path]
        if path.is_dir():
            entries = sorted(file for file in path.iterdir() if is_user_file(file.name))
            files = [file for file in entries if file.suffix.lower() in (".yaml", ".yml")]
        if not files:
            raise SortlineError(
                ErrorCode.INVALID_FILE, f"{path} contains no .yaml file of city rules."
            )
        cities |= {file.stem.casefold(): read_yaml(file, City) for file in files}
    return cities
