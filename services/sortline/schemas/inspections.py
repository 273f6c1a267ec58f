"""Stored inspections, their reviews, and the requests that change or list them."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import from_json

from sortline.core import limits
from sortline.core.access import normalize_site
from sortline.schemas.inference import Corners
from sortline.schemas.periods import IsoTime, Period, TimeZoneName
from sortline.schemas.sorting import Audit, SortedItem, SortOptions, SortResult, Verdict

MAX_PAGE_SIZE = 200


def _reject_null_character(text: str) -> str:
    if "\0" in text:  # PostgreSQL cannot store it
        raise ValueError("must not contain a NUL character")
    return text


def _parse_json_text(value: object) -> object:
    """A query or a form supplies an object as JSON text."""
    return from_json(value) if isinstance(value, str | bytes) else value


STORABLE = AfterValidator(_reject_null_character)
_JSON_TEXT = BeforeValidator(_parse_json_text)
SitePath = Annotated[str, Field(max_length=200), AfterValidator(normalize_site)]
Note = Annotated[str, Field(max_length=2000), STORABLE]
Metadata = Annotated[
    dict[
        Annotated[str, Field(min_length=1, max_length=100), STORABLE],
        Annotated[str, Field(max_length=1000), STORABLE],
    ],
    Field(max_length=50),
]


class ItemEdit(BaseModel):
    """One of `{id, item}` to rename, `{id, remove: true}` to remove, and `{item, box}` to add."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    id: int | None = Field(
        None, ge=0, description="The item's `id`. In a sort's result, that is its index."
    )
    item: str | None = Field(
        None,
        max_length=200,
        description="The ID or name of the correct item. A non-waste class removes the item.",
    )
    remove: bool = False
    box: Corners | None = Field(
        None,
        description="The box of an added item. With `id`, the item's box as the client saw it, "
        "which identifies the item if another model version sorts the image.",
    )

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        has_item = self.item is not None
        if has_item == self.remove or (self.id is None and (self.remove or self.box is None)):
            raise ValueError("expected id and item, id and remove, or item and box")
        return self


ItemEdits = Annotated[list[ItemEdit], Field(max_length=2 * limits.MAX_ITEMS)]


class ReviewRequest(BaseModel):
    """Edits to an inspection's items, a verdict that overrules its audit, or both."""

    model_config = ConfigDict(extra="forbid")

    items: ItemEdits = []
    verdict: Verdict | None = Field(None, description="Overrules the audit. Requires `note`.")
    note: Note | None = None

    @model_validator(mode="after")
    def _check_content(self) -> Self:
        if not self.items and not self.verdict:
            raise ValueError("a review requires items or a verdict")
        if self.verdict and not (self.note or "").strip():
            raise ValueError("a verdict requires a note that gives the reason")
        return self


class InspectionOptions(SortOptions):
    """The options of a sort that is stored."""

    site: SitePath | None = Field(None, description="A path, such as `长宁区/新华街道/站9`.")
    taken_at: IsoTime | None = Field(
        None, description="When the image was taken, in ISO 8601. By default the current time."
    )
    timezone: TimeZoneName = Field("UTC", description="The zone of a `taken_at` with no offset.")
    metadata: Annotated[Metadata, _JSON_TEXT] = Field(
        {}, description='A flat JSON object of text, such as `{"truck": "A12"}`.'
    )
    review: Annotated[ReviewRequest | None, _JSON_TEXT] = Field(
        None, description="A review to store with the record, as JSON."
    )


class PageQuery(Period):
    """The period, the sites and the position of a page of records."""

    model_config = ConfigDict(extra="forbid")

    site: SitePath | None = Field(None, description="This site path, and those below it.")
    limit: int = Field(50, ge=1, le=MAX_PAGE_SIZE, description="The size of the page.")
    cursor: str | None = Field(None, description="The previous page's `next_cursor`.")


class InspectionQuery(PageQuery):
    """The filters and the position of a page of inspections."""

    verdict: Verdict | None = Field(None, description="The verdict, after any review.")
    hazardous: bool | None = Field(
        None, description="Whether a hazardous item is outside the hazardous bin."
    )


class Review(BaseModel):
    """One stored review."""

    created_at: datetime
    created_by: str | None = Field(description="The name of the key that sent it.")
    items: list[ItemEdit] = Field(description="The edits as applied, each with `id` and `box`.")
    verdict: Verdict | None = Field(description="The inspection's verdict after this review.")
    overruled: bool = Field(description="Whether this review gave the verdict explicitly.")
    note: str | None


class InspectedItem(SortedItem):
    """An item of an inspection."""

    id: int = Field(description="Identifies the item within its inspection, and never changes.")
    reviewed: bool = Field(False, description="Whether a review named or added the item.")


class AuditedItems(BaseModel):
    """Items, and the audit that follows from them."""

    items: list[InspectedItem]
    audit: Audit | None


class AuditRequest(BaseModel):
    """A sort's result, and the edits to apply to it."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    result: SortResult = Field(description="The response of `/v1/sort`, unchanged.")
    items: ItemEdits = []
    min_purity: float | None = Field(None, ge=0, le=1, description="As in the sort's request.")

    @model_validator(mode="after")
    def _check_result(self) -> Self:
        items, size = self.result.items, self.result.image
        numbers = [size.width, size.height, *(edge for item in items for edge in item.box)]
        if len(items) > limits.MAX_ITEMS or not all(
            [0 <= number <= limits.MAX_PIXELS for number in numbers]
            + [0 <= item.confidence <= 1 for item in items]
        ):
            raise ValueError("result is not a response of /v1/sort")
        return self


class Inspection(SortResult):
    """A stored sort. `items` and `audit` include the edits of every review."""

    id: str
    request_id: str = Field(description="The ID of the request that created the record.")
    site: str | None
    taken_at: datetime = Field(description="In UTC. By default `created_at`.")
    created_at: datetime
    created_by: str | None = Field(description="The name of the key that created the record.")
    metadata: dict[str, str]
    min_purity: float = Field(description="The request's, or else the city's.")
    image_url: str | None = Field(description="Null once retention has deleted the image.")
    items: list[InspectedItem]  # type: ignore[assignment]
    verdict: Verdict | None = Field(
        description="The latest review's if there is one, else the audit's. Null without `bin`."
    )
    review: Review | None = Field(description="The latest of `reviews`.")
    reviews: list[Review] = Field(description="Oldest first.")
    original: AuditedItems | None = Field(description="The model's result, if it was reviewed.")


class InspectionPage(BaseModel):
    """Inspections in descending order of `taken_at`."""

    inspections: list[Inspection]
    next_cursor: str | None = Field(description="The next page's `cursor`; null on the last page.")


class DeletedInspection(BaseModel):
    """An inspection that was deleted."""

    id: str
    image_deleted: bool = Field(description="If false, the server retries until it succeeds.")


class SiteList(BaseModel):
    """The site paths of the inspections, events and cameras that the key can read."""

    sites: list[str]
