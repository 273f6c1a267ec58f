"""Applies a reviewer's edits to a sort's items, and computes the audit again.

Only the stored result is available, not the classifier's scores. Where that leaves a probability
unknown, the value that prevents a pass is assumed.
"""

import math
from collections.abc import Iterable, Sequence
from typing import cast

from sortline.core import limits
from sortline.core.box_types import Box, PixelBox
from sortline.core.boxes import compute_iou
from sortline.core.errors import ErrorCode, SortlineError
from sortline.schemas.inspections import AuditedItems, AuditRequest, InspectedItem, ItemEdit
from sortline.schemas.rules import Category
from sortline.schemas.sorting import Audit, Reason, SortResult
from sortline.sorting.audit import (
    MIN_CONTAMINANT_PROBABILITY,
    MIN_HAZARD_PROBABILITY,
    DetectedItem,
    audit_load,
)
from sortline.sorting.catalogue import Item, normalize_name
from sortline.sorting.category_resolver import ItemPrediction
from sortline.sorting.rule_set import RuleSet
from sortline.sorting.rules import ResolvedRule
from sortline.sorting.small_items import SAME_BOX_IOU
from sortline.sorting.sorter import create_sorted_item

MAX_ITEM_COUNT = 2 * limits.MAX_ITEMS
# Reasons that the listed items alone determine.
ITEM_REASONS = {"hazardous_item", "low_purity", "nothing_found", "mixed_heap", "unsure_items"}


def assign_item_ids(result: SortResult) -> AuditedItems:
    """Return the items of `result`, each with its index as `id`, and its audit."""
    items = [InspectedItem(**dict(item), id=index) for index, item in enumerate(result.items)]
    return AuditedItems(items=items, audit=result.audit)


def get_min_purity(requested: float | None, result: SortResult, rule_set: RuleSet) -> float:
    """Return `requested`, or by default the minimum purity of the city of `result`."""
    city = rule_set.cities[rule_set.resolve_city_name(result.city)]
    return city.min_purity if requested is None else requested


def audit_edited_result(request: AuditRequest, rule_set: RuleSet) -> AuditedItems:
    """Return the items and the audit that an inspection would have after the request's edits."""
    editor = ItemEditor(request.result, assign_item_ids(request.result), rule_set)
    editor.apply_edits(request.items, match_boxes=True)
    return editor.audit_items(get_min_purity(request.min_purity, request.result, rule_set))


def resolve_item_key(name: str, rule_set: RuleSet) -> str:
    """Return the key of the catalogue entry that `name` identifies, or raise 422."""
    catalogue = rule_set.catalogue
    if name in catalogue.entries:
        return name
    normalized_name = normalize_name(name)
    keys = [
        key for key in catalogue.entries if normalized_name in catalogue.get_effective_names(key)
    ]
    if len(keys) == 1:
        return keys[0]
    candidates = keys or rule_set.name_index.find_related_keys(name)[:5]
    hint = f"Is it {' or '.join(candidates)}?" if candidates and name else "/v1/items lists them."
    raise SortlineError(ErrorCode.UNKNOWN_ITEM, f"{name!r} does not name one item. {hint}")


class ItemEditor:
    """The items of one image under review.

    Args:
        result: Supplies the image's size and its city.
        original: The model's items and audit.
        rule_set: Resolves the names in edits.
        items: The items after earlier reviews. By default the model's.
        used_ids: The IDs in earlier reviews, which an added item must not reuse.
    """

    def __init__(
        self,
        result: SortResult,
        original: AuditedItems,
        rule_set: RuleSet,
        items: Sequence[InspectedItem] | None = None,
        used_ids: Iterable[int] = (),
    ) -> None:
        self._size = result.image.width, result.image.height
        self._original, self._rule_set = original, rule_set
        self._city = rule_set.cities[rule_set.resolve_city_name(result.city)]
        self._items = {item.id: item for item in (original.items if items is None else items)}
        self._next_id = max([len(original.items) - 1, *used_ids]) + 1

    def apply_edits(self, edits: Iterable[ItemEdit], match_boxes: bool = False) -> list[ItemEdit]:
        """Apply `edits` in order, and return the effective ones with `id`, `box` and item keys.

        Args:
            match_boxes: Identify items by an edit's `box`, because its `id` is from another sort.

        Raises:
            SortlineError: An ID, item name or box is invalid.
        """
        applied_edits = [self._apply_edit(edit, match_boxes) for edit in edits]
        if len(self._items) > MAX_ITEM_COUNT:
            message = f"An image can have at most {MAX_ITEM_COUNT} items."
            raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
        return [edit for edit in applied_edits if edit]

    def audit_items(self, min_purity: float) -> AuditedItems:
        """Return the current items and their audit, with each reason that no edit addressed."""
        items, original_audit = list(self._items.values()), self._original.audit
        if not original_audit or items == self._original.items:
            return AuditedItems(items=items, audit=original_audit)
        image_reasons = [
            cast(Reason, reason)
            for reason in original_audit.reasons
            if reason not in ITEM_REASONS and not original_audit.reason_items.get(reason)
        ]
        detections = [self._restore_detection(item, original_audit) for item in items]
        audit = audit_load(detections, original_audit.bin, min_purity, (), image_reasons)
        if self._is_purity_certain(original_audit):
            audit.reason_items.pop("unsure_items", None)
        audit.reasons = list(audit.reason_items)
        audit.verdict = audit.verdict if audit.reasons else "pass"
        return AuditedItems(items=items, audit=audit)

    def _apply_edit(self, edit: ItemEdit, match_boxes: bool) -> ItemEdit | None:
        key = None if edit.item is None else resolve_item_key(edit.item, self._rule_set)
        is_removal = key not in self._rule_set.catalogue.items
        if target := self._find_item(edit, match_boxes):
            item_id, box = target.id, target.box
        elif key is None:  # the item is already absent
            return None
        elif edit.box and (edit.id is None or match_boxes):
            item_id, box = self._next_id, self._clip_box(edit.box)
            self._next_id += 1
        else:
            message = f"Item {edit.id} was removed by an earlier edit. Add it again with its box."
            raise SortlineError(ErrorCode.UNKNOWN_ITEM, message, 409)
        if key is None or is_removal:
            self._items.pop(item_id, None)
        else:
            self._items[item_id] = self._create_item(item_id, key, box)
        return ItemEdit(id=item_id, item=key, remove=key is None, box=box)

    def _find_item(self, edit: ItemEdit, match_boxes: bool) -> InspectedItem | None:
        items = list(self._items.values())
        if edit.box and edit.id is None:  # a repeated addition edits the item that it added
            box = self._clip_box(edit.box)
            return next((item for item in items if item.reviewed and item.box == box), None)
        item_id = cast(int, edit.id)
        if edit.box and match_boxes:
            known_items = [*self._original.items, *items]
            if not any(item.id == item_id and item.box == edit.box for item in known_items):
                ious = compute_iou(edit.box, [item.box for item in items])[0]
                return items[ious.argmax()] if (ious >= SAME_BOX_IOU).any() else None
        if item_id >= self._next_id:
            raise SortlineError(ErrorCode.UNKNOWN_ITEM, f"No item has the id {item_id}.")
        return self._items.get(item_id)

    def _clip_box(self, box: Box) -> PixelBox:
        width, height = self._size
        left, top = max(math.floor(box[0]), 0), max(math.floor(box[1]), 0)
        right, bottom = min(math.ceil(box[2]), width), min(math.ceil(box[3]), height)
        if left >= right or top >= bottom:
            message = f"The box {list(box)} lies outside the image of {width}×{height} pixels."
            raise SortlineError(ErrorCode.BOX_OUTSIDE_IMAGE, message)
        return left, top, right, bottom

    def _create_item(self, item_id: int, key: str, box: PixelBox) -> InspectedItem:
        catalogue = self._rule_set.catalogue
        rule = self._city.resolve_rule(catalogue, key)
        prediction = ItemPrediction(key, catalogue.items[key], rule, True, 1, {rule.category: 1})
        item = create_sorted_item(DetectedItem(box, prediction), self._city)
        return InspectedItem(**dict(item), id=item_id, reviewed=True)

    def _restore_detection(self, item: InspectedItem, original_audit: Audit) -> DetectedItem:
        """Return the input from which `audit_load` derives the reasons that `item` causes."""
        catalogue, category = self._rule_set.catalogue, item.category
        entry = catalogue.items.get(item.item)
        if entry and not category and not item.reviewed:  # `confidence` refers to this category
            category = self._city.resolve_image_rule(catalogue, item.item).category
        probabilities: dict[Category | None, float] = {category: item.confidence}
        reasons = {
            reason
            for reason, indexes in original_audit.reason_items.items()
            if item.id in indexes and not item.reviewed
        }
        if "closed_bag" in reasons:
            probabilities[None] = max(probabilities.get(None, 0), MIN_CONTAMINANT_PROBABILITY)
        if "possibly_hazardous" in reasons:
            probabilities["hazardous"] = max(
                probabilities.get("hazardous", 0), MIN_HAZARD_PROBABILITY
            )
        elif original_audit.hazardous:  # such an audit omits `possibly_hazardous`
            probabilities.setdefault("hazardous", 1 - item.confidence)
        entry = entry or Item(  # the item has left the catalogue
            name=item.name,
            prompts=[item.item],
            material=item.material,
            category=category,
            heap="mixed_heap" in reasons,
        )
        prediction = ItemPrediction(
            key=item.item,
            item=entry,
            rule=ResolvedRule(category, item.advice),
            is_confident=item.category is not None,
            waste_probability=1,
            category_probabilities=probabilities,
        )
        is_whole_image = item.box == (0, 0, *self._size)
        return DetectedItem(item.box, prediction, None if is_whole_image else 1)

    def _is_purity_certain(self, original_audit: Audit) -> bool:
        """Return whether the model was certain of the purity, and no edit can have lowered it."""
        return (
            not {"low_purity", "unsure_items"} & set(original_audit.reasons)
            and self._items.keys() == {item.id for item in self._original.items}
            and all(
                item.category == original_audit.bin
                for item in self._items.values()
                if item.reviewed
            )
        )
