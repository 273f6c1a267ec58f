"""Waste categories, and the format of a city's rules file."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, StringConstraints, model_validator

from sortline.core.yaml_loader import LocalizedText, NormalizeId, PhraseList, StrictModel

Category = Literal["recyclable", "kitchen", "hazardous", "other"]
CATEGORIES: tuple[Category, ...] = get_args(Category)
Material = Literal[
    "paper", "plastic", "metal", "glass", "textile", "food",
    "battery", "medicine", "chemical", "electronics", "other",
]  # fmt: skip
Id = Annotated[str, StringConstraints(pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$"), NormalizeId]


class RuleSource(StrictModel):
    """The publication that a rule cites."""

    title: str
    url: str | None = None


class Bin(StrictModel):
    """A city's name and CSS colour for one category."""

    name: LocalizedText
    colour: str
    aliases: PhraseList = []

    @model_validator(mode="before")
    @classmethod
    def _require_colour(cls, fields: object) -> object:
        """YAML parses an unquoted `#00aa55` as a comment."""
        if isinstance(fields, dict) and "colour" not in fields:
            raise ValueError('colour is missing. Put one like "#00aa55" in quotes')
        return fields


class CityException(StrictModel):
    """A city's override of one item's default category."""

    category: Annotated[Category, NormalizeId]
    source: Annotated[str, NormalizeId]
    advice: LocalizedText | None = None


class CityRules(StrictModel):
    """The contents of a city's rules file."""

    title: LocalizedText
    sources: dict[Annotated[str, NormalizeId], RuleSource] = {}
    bins: dict[Category, Bin]
    min_purity: float = Field(0.9, ge=0, le=1)
    exceptions: dict[Id, CityException] = {}

    @model_validator(mode="after")
    def _check_completeness(self) -> Self:
        if missing := [category for category in CATEGORIES if category not in self.bins]:
            raise ValueError(f"bins lacks {', '.join(missing)}")
        for item, exception in self.exceptions.items():
            if exception.source not in self.sources:
                raise ValueError(f"{item} cites {exception.source}, which is not under sources")
        return self
