"""The HTTP responses that both the server and the client use."""

from pydantic import BaseModel, Field

from sortline.core.box_types import PixelBox
from sortline.schemas.rules import CityRules
from sortline.schemas.sorting import SortResult


class ResponseMetadata(BaseModel):
    """The request's ID, and the `site` and `taken_at` parameters if it had them."""

    request_id: str
    site: str | None = None
    taken_at: str | None = None


class SortResponse(SortResult, ResponseMetadata):
    """The items in an image and, if a bin was given, the audit of the load."""


class FeedbackResponse(ResponseMetadata):
    """A stored correction."""

    id: str = Field(description="The name of the correction's file.")
    item: str
    box: PixelBox


class NamedCity(CityRules):
    """A city's rules, with the `name` that selects them."""

    name: str
    rules_version: str


class CityList(BaseModel):
    """All cities of a server, and the name of its default."""

    default: str
    cities: list[NamedCity]
