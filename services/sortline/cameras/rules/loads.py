"""The condition of `contamination`: one audit for each load that comes to rest in the zone."""

import asyncio
import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from PIL import Image

from sortline.cameras.frame import Frame
from sortline.cameras.rules.appearance import Appearance, View
from sortline.cameras.rules.conditions import Observation
from sortline.cameras.rules.config import ContaminationRule
from sortline.cameras.rules.interfaces import Inference, LoadInspected
from sortline.cameras.rules.occlusion import Change, ViewComparison
from sortline.cameras.rules.state_machine import Status
from sortline.cameras.rules.stored_state import DetectedObject, RuleState, is_false_alarm
from sortline.cameras.rules.zones import (
    FULL_FRAME,
    Zone,
    convert_to_fractions,
    convert_to_pixels,
    enclose_boxes,
)
from sortline.core.box_types import Box
from sortline.core.boxes import compute_iou
from sortline.schemas.sorting import SortOptions, SortResult

# Shares of the zone's pixels.
MAX_UNCHANGED_SHARE, MAX_SETTLED_SHARE = 0.015, 0.04
MAX_UNSETTLED_SAMPLES = 6  # after which a zone that keeps moving is sorted anyway
MIN_NEW_ITEM_CHANGE = 0.3  # the share of an item's pixels
MIN_SAME_ITEM_IOU = 0.5


@dataclass(frozen=True)
class Load:
    """The inspected contents of the zone."""

    view: View
    items: Sequence[DetectedObject]
    wrong_items: Sequence[DetectedObject]  # empty unless its audit failed


class ContaminationCondition:
    """The `Condition` that holds while the load in `zone` fails its audit."""

    def __init__(self, rule: ContaminationRule, zone: Zone, inference: Inference) -> None:
        self._rule, self._zone, self._inference = rule, zone, inference
        self._load: Load | None = None
        self._previous_view: View | None = None
        self._sorted_view: View | None = None
        self._empty_view: View | None = None
        self._unsettled_count = 0
        self._observation = Observation(Status.CLEAR)
        self._sorted_at: datetime | None = None

    async def observe_frame(
        self, frame: Frame, view: View, false_alarms: Sequence[RuleState]
    ) -> Observation:
        previous_view, self._previous_view = self._previous_view, view
        if self._matches_zone(self._sorted_view, view, MAX_UNCHANGED_SHARE):
            self._unsettled_count = 0
            return self._filter_observation(frame.taken_at, view, false_alarms)
        self._unsettled_count += 1
        is_settled = self._matches_zone(previous_view, view, MAX_SETTLED_SHARE)
        if not is_settled and self._unsettled_count <= MAX_UNSETTLED_SAMPLES:
            return Observation(Status.UNKNOWN)

        zone_frame = await asyncio.to_thread(_mask_outside_zone, frame, self._zone)
        options = self._create_options(frame)
        result = await self._inference.sort_image(zone_frame, options)
        self._sorted_view, self._sorted_at, self._unsettled_count = view, frame.taken_at, 0
        is_new_load = self._update_load(result, view)
        observation = self._filter_observation(frame.taken_at, view, false_alarms)
        inspection = LoadInspected(self._rule.key, frame.taken_at, zone_frame, options, result)
        return replace(observation, inspection=inspection if is_new_load else None)

    def update_event(self, is_open: bool) -> None:
        """Do nothing: a load is independent of the event."""

    def export_state(self, view: View) -> RuleState:
        return RuleState.from_views(self._observation.objects, view, self._empty_view)

    def restore_state(self, state: RuleState, frame: Frame) -> None:
        if state.objects:
            self._load = Load(state.decode_view(), state.objects, state.objects)
            self._empty_view = state.decode_background()

    def _create_options(self, frame: Frame) -> SortOptions:
        rule, bounds = self._rule, self._zone.bounds
        return SortOptions(
            region=None if bounds == FULL_FRAME else convert_to_pixels(bounds, frame.size),
            **rule.model_dump(include={"bin", "city", "min_purity", "detail"}),
        )

    def _matches_zone(self, reference: View | None, view: View, max_share: float) -> bool:
        return (
            reference is not None
            and ViewComparison(reference, view).measure_change(self._zone.bounds) <= max_share
        )

    def _update_load(self, result: SortResult, view: View) -> bool:
        """Update the load and the observation from `result`, and return whether the load is new."""
        size = result.image.width, result.image.height
        items = [
            DetectedObject(convert_to_fractions(item.box, size), item.item, item.confidence)
            for item in result.items
        ]
        audit, load = result.audit, self._load
        if not items and {"dark", "overexposed"} & {*result.warnings}:
            self._observation = Observation(Status.UNKNOWN)
            return False

        if any(load is None or _is_new_item(item, load, view) for item in items):
            wrong_items, details = [], dict[str, str | int | float]()
            if audit and audit.verdict == "fail":
                wrong_items = [items[index] for index in audit.wrong_items]
                details["reason"] = audit.reasons[0]
            self._load = Load(view, items, wrong_items)
            status = Status.HOLDS if wrong_items else Status.CLEAR
            self._observation = Observation(status, wrong_items, details)
            return True

        if load is None or (not items and self._is_removed(load, load.items, view)):
            self._load, self._empty_view = None, view
            self._observation = Observation(Status.CLEAR)
        else:
            self._observation = self._observe_wrong_items(load, view)
        return False

    def _observe_wrong_items(self, load: Load, view: View) -> Observation:
        """Return the status of `load` in a `view` that has changed but has no new item."""
        visible_items = [
            item for item in load.wrong_items if Appearance(load.view, item.box).matches_view(view)
        ]
        if visible_items:
            return Observation(Status.HOLDS, visible_items)
        is_clear = not load.wrong_items or self._is_removed(load, load.wrong_items, view)
        return Observation(Status.CLEAR if is_clear else Status.UNKNOWN)

    def _is_removed(self, load: Load, items: Sequence[DetectedObject], view: View) -> bool:
        if self._matches_zone(self._empty_view, view, MAX_SETTLED_SHARE):
            return True
        box: Box = enclose_boxes(item.box for item in items)
        change = ViewComparison(load.view, view).classify_change(box)
        return change in (Change.REMOVED, Change.NEW_SCENE)

    def _filter_observation(
        self, time: datetime, view: View, false_alarms: Sequence[RuleState]
    ) -> Observation:
        """Return the last sort's observation, as clear if it is a false alarm or has timed out."""
        observation = self._observation
        if observation.status is Status.UNKNOWN:
            hidden_seconds = (time - (self._sorted_at or time)).total_seconds()
            is_clear = hidden_seconds > self._rule.max_hidden_seconds
        else:
            is_clear = all(is_false_alarm(i.box, view, false_alarms) for i in observation.objects)
        return Observation(Status.CLEAR) if is_clear else observation


def _is_new_item(item: DetectedObject, load: Load, view: View) -> bool:
    """Return whether `item` is neither an item of `load` nor on pixels that `load` already had."""
    same_label_boxes = [other.box for other in load.items if other.label == item.label]
    return (
        not (compute_iou(item.box, same_label_boxes) >= MIN_SAME_ITEM_IOU).any()
        and ViewComparison(load.view, view).measure_change(item.box) >= MIN_NEW_ITEM_CHANGE
    )


def _mask_outside_zone(frame: Frame, zone: Zone) -> Frame:
    """Return `frame`, with the part of the bounds of `zone` that is outside `zone` in black."""
    x1, y1, x2, y2 = zone.bounds
    if {*zone.points} == {(x1, y1), (x2, y1), (x2, y2), (x1, y2)}:
        return frame
    image = Image.open(io.BytesIO(frame.encode_jpeg())).convert("RGB")
    is_outside = Zone([(x1, y1), (x2, y1), (x2, y2), (x1, y2)]).create_mask(image.size)
    image.paste("black", mask=Image.fromarray(is_outside & ~zone.create_mask(image.size)))
    return Frame.from_image(image, frame.taken_at)
