"""The options and results of a sort, an audit and an item look-up."""

from typing import Literal

from pydantic import BaseModel, Field

from sortline.core import limits
from sortline.core.box_types import PixelBox
from sortline.core.yaml_loader import LocalizedText
from sortline.schemas.inference import (
    DETAIL_DESCRIPTION,
    Detail,
    ImageOptions,
    ImageSize,
    ImageWarning,
)
from sortline.schemas.rules import Category, Material, RuleSource

MatchKind = Literal["exact", "partial"]
Verdict = Literal["pass", "fail", "review"]
Reason = (
    Literal[
        "hazardous_item", "low_purity", "nothing_found", "closed_bag", "mixed_heap",
        "unsure_items", "possibly_hazardous", "unboxed_waste", "too_distant", "truncated",
    ]
    | ImageWarning
)  # fmt: skip


class SortOptions(ImageOptions):
    city: str | None = Field(None, description="The city whose rules apply; see `/v1/cities`.")
    bin: str | None = Field(
        None, description="Audit the load against this category, or this bin of the city."
    )
    min_purity: float | None = Field(
        None, ge=0, le=1, description="By default the city's, which is usually 0.9."
    )
    max_items: int = Field(
        30, ge=1, le=limits.MAX_ITEMS, description="Classify at most this many items."
    )
    detail: Detail = Field("standard", description=DETAIL_DESCRIPTION)


class ItemDisposal(BaseModel):
    """An item, with its bin and disposal advice in one city."""

    item: str
    name: LocalizedText
    material: Material
    category: Category | None
    bin_name: LocalizedText | None
    advice: LocalizedText


class ListedItem(ItemDisposal):
    aliases: list[str]
    source: RuleSource | None = Field(description="Set if the city has its own rule for the item.")
    match: MatchKind = Field(
        "exact",
        description="`partial` if the item is inferred from parts of the query, or is one of "
        "several that the query can name.",
    )
    in_catalogue: bool = Field(
        True,
        description="False for an item that exists only in the look-up, which a correction cannot "
        "name. If its `category` is null, no bin accepts it, and `advice` gives its destination.",
    )


class SortedItem(ItemDisposal):
    box: PixelBox
    confidence: float = Field(description="The calibrated probability of the category.")


class Audit(BaseModel):
    bin: Category
    verdict: Verdict
    purity: float | None = Field(
        description="The share of the classified items' area that belongs in the bin."
    )
    wrong_items: list[int] = Field(description="Indexes into `items`.")
    hazardous: bool = Field(description="Whether any item is hazardous.")
    # `str` admits the reasons of a later release, in its responses and its logs.
    reasons: list[Reason | str]
    reason_items: dict[str, list[int]] = Field(
        {},
        description="For each reason, the indexes into `items` that cause it. A list is empty if "
        "the cause is the image itself, or lies outside every item's box.",
    )


class SortResult(BaseModel):
    city: str
    image: ImageSize
    models: dict[str, str] = Field(description="The version of each model that was used.")
    rules_version: str
    warnings: list[ImageWarning]
    items: list[SortedItem] = Field(description="In descending order of detection score.")
    truncated: bool = Field(description="Whether the image has more than `max_items` items.")
    audit: Audit | None = Field(description="Null without `bin`.")
