"""The rules, zones and hours of a cameras file."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field

from sortline.core.yaml_loader import PhraseList, StrictModel
from sortline.schemas.inference import Detail
from sortline.schemas.manifest import Name

MINUTES_PER_DAY = 24 * 60
MAX_SECONDS = 7 * 24 * 3600
MIN_POLYGON_AREA = 1e-5
TIME_RANGE_PATTERN = re.compile(r"\s*(\d\d?):([0-5]\d)\s*[-–~]\s*(\d\d?):([0-5]\d)\s*")

Point = tuple[float, float]


def parse_hours(text: str) -> list[tuple[int, int]]:
    """Return the start and end minute of each range in `text`. Raises ValueError."""
    ranges = []
    for part in re.split("[,，、]", text.replace("：", ":")):
        if not (match := TIME_RANGE_PATTERN.fullmatch(part)):
            raise ValueError('expected ranges such as "09:00-18:00" or "22:00-06:00, 12:00-14:00"')
        start_hour, start_minute, end_hour, end_minute = map(int, match.groups())
        start, end = 60 * start_hour + start_minute, 60 * end_hour + end_minute
        if start >= MINUTES_PER_DAY or end > MINUTES_PER_DAY or start == end:
            raise ValueError(f"{part.strip()} must have two different times from 00:00 to 24:00")
        ranges.append((start, end))
    return ranges


def _check_hours(text: str) -> str:
    parse_hours(text)
    return text


def _check_polygon_area(points: list[Point]) -> list[Point]:
    edges = zip(points, [*points[1:], points[0]], strict=True)
    if abs(sum(x1 * y2 - x2 * y1 for (x1, y1), (x2, y2) in edges)) / 2 < MIN_POLYGON_AREA:
        raise ValueError("the polygon has no area: list its corners in order around its outline")
    return points


Share = Annotated[float, Field(ge=0, le=1)]
Seconds = Annotated[float, Field(ge=0, le=MAX_SECONDS)]
Text = Annotated[str, Field(min_length=1, max_length=100)]
Polygon = Annotated[
    list[tuple[Share, Share]],
    Field(min_length=3, max_length=200),
    AfterValidator(_check_polygon_area),
]


class BaseRule(StrictModel):
    """The settings of every rule."""

    model_config = ConfigDict(allow_inf_nan=False)

    type: str
    name: Text | None = Field(None, description="Distinguishes two otherwise equal rules.")
    for_seconds: Seconds = 60
    clear_seconds: Seconds | None = Field(None, description="By default `for_seconds`.")
    hours: Annotated[str, AfterValidator(_check_hours)] | None = None

    @property
    def key(self) -> str:
        """Identifies the rule on its camera, whatever its index, durations and thresholds."""
        return ":".join([self.type, *(part or "" for part in self._get_key_parts())]).rstrip(":")

    @property
    def closing_seconds(self) -> float:
        """`clear_seconds`, or its default."""
        return self.for_seconds if self.clear_seconds is None else self.clear_seconds

    def _get_key_parts(self) -> list[str | None]:
        return [self.name]

    def is_scheduled(self, local_time: datetime) -> bool:
        """Return whether `local_time` is within `hours`, whose ranges may cross midnight."""
        minute = 60 * local_time.hour + local_time.minute
        return self.hours is None or any(
            start <= minute < end if start < end else not end <= minute < start
            for start, end in parse_hours(self.hours)
        )


class ZoneRule(BaseRule):
    """A rule about the contents of `zone`, or of the whole frame."""

    zone: Text | None = None
    max_hidden_seconds: Seconds = Field(7200, description="A longer occlusion counts as clear.")

    def _get_key_parts(self) -> list[str | None]:
        return [self.zone, self.name]


class DetectorRule(ZoneRule):
    """A rule that holds while `model` detects certain objects."""

    model: Name
    detail: Detail = "standard"
    min_score: Annotated[float, Field(gt=0, le=1)] | None = Field(
        None, description="By default derived from the model's own."
    )


class OverflowRule(DetectorRule):
    """Holds while a bin is overflowing."""

    type: Literal["overflow"]
    model: Name = "station-detector"


class DumpingRule(DetectorRule):
    """Holds while a bag or a heap lies outside any bin."""

    type: Literal["dumping"]
    model: Name = "station-detector"


class WaterLitterRule(DetectorRule):
    """Holds while at least `min_count` pieces of litter cover at least `min_share` of the zone."""

    type: Literal["water_litter"]
    model: Name = "waste-detector"
    detail: Detail = "high"
    max_hidden_seconds: Seconds = 600
    min_count: int = Field(1, ge=1, le=20)
    min_share: Share = 0


class DetectionRule(DetectorRule):
    """Holds while `model` detects one of `labels`."""

    type: Literal["detection"]
    labels: Annotated[PhraseList, Field(min_length=1)]

    def _get_key_parts(self) -> list[str | None]:
        return [self.zone, self.model, ",".join(sorted(self.labels)), self.name]


class ContaminationRule(ZoneRule):
    """Holds while the load in the zone fails its audit against `bin`."""

    type: Literal["contamination"]
    for_seconds: Seconds = 0
    bin: Text
    city: Text | None = None
    min_purity: Share | None = None
    detail: Detail = "standard"

    def _get_key_parts(self) -> list[str | None]:
        return [self.zone, self.bin, self.name]


class CameraOfflineRule(BaseRule):
    """Holds while no usable frame arrives. A camera that does not list it has the default."""

    type: Literal["camera_offline"]
    name: None = None
    for_seconds: Seconds = 30


Rule = Annotated[
    OverflowRule
    | DumpingRule
    | ContaminationRule
    | WaterLitterRule
    | DetectionRule
    | CameraOfflineRule,
    Field(discriminator="type"),
]


def check_rules(rules: Sequence[Rule], zones: Mapping[str, Sequence[Point]]) -> None:
    """Raise ValueError if one of `rules` names a zone that is not in `zones`, or is repeated."""
    key_counts = Counter(rule.key for rule in rules)
    for rule in rules:
        if isinstance(rule, ZoneRule) and rule.zone is not None and rule.zone not in zones:
            zone_names = ", ".join(zones) or "none"
            raise ValueError(
                f"the {rule.type} rule names the zone {rule.zone!r}; the zones are: {zone_names}"
            )
        if key_counts[rule.key] > 1:
            remedy = "remove one" if rule.type == "camera_offline" else "give each a different name"
            raise ValueError(f"the {rule.type} rule is given twice: {remedy}")
