"""Applies a review to an inspection, and determines the verdict that results."""

from datetime import UTC, datetime

from sortline.core.errors import ErrorCode, SortlineError
from sortline.schemas.inspections import AuditedItems, Inspection, Review, ReviewRequest
from sortline.schemas.sorting import Audit, Verdict
from sortline.sorting.review import ItemEditor
from sortline.sorting.rule_set import RuleSet

MAX_REVIEW_COUNT = 100
VERDICTS_BY_SEVERITY: list[Verdict | None] = [None, "pass", "review", "fail"]


def apply_review(
    inspection: Inspection,
    request: ReviewRequest,
    reviewer: str | None,
    rule_set: RuleSet,
    match_boxes: bool = False,
) -> Inspection:
    """Return a copy of `inspection` with one more review.

    Args:
        reviewer: The name of the key that sent `request`.
        match_boxes: As in `ItemEditor.apply_edits`.

    Raises:
        SortlineError: An edit is invalid, or the inspection has too many reviews.
    """
    if len(inspection.reviews) >= MAX_REVIEW_COUNT:
        message = f"An inspection can have at most {MAX_REVIEW_COUNT} reviews."
        raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
    current = AuditedItems(items=inspection.items, audit=inspection.audit)
    original, edits = inspection.original or current, []
    if request.items:
        used_ids = [edit.id or 0 for review in inspection.reviews for edit in review.items]
        editor = ItemEditor(inspection, original, rule_set, current.items, used_ids)
        edits = editor.apply_edits(request.items, match_boxes)
        current = editor.audit_items(inspection.min_purity)
    review = Review(
        created_at=datetime.now(UTC),
        created_by=reviewer,
        items=edits,
        verdict=request.verdict or _get_verdict_after_edits(inspection, current.audit),
        overruled=request.verdict is not None,
        note=request.note,
    )
    changes = {"verdict": review.verdict, "review": review, "original": original}
    reviews = [*inspection.reviews, review]
    return inspection.model_copy(update=dict(current) | changes | {"reviews": reviews})


def _get_verdict_after_edits(inspection: Inspection, audit: Audit | None) -> Verdict | None:
    """An overruling verdict remains, unless the edits add evidence for a more severe one."""
    previous_audit = inspection.audit
    if not audit or not previous_audit:
        return inspection.verdict
    if not any(review.overruled for review in inspection.reviews):
        return audit.verdict
    new_reasons = set(audit.reasons) - set(previous_audit.reasons)
    if new_reasons or len(audit.wrong_items) > len(previous_audit.wrong_items):
        return max(inspection.verdict, audit.verdict, key=VERDICTS_BY_SEVERITY.index)
    return inspection.verdict
