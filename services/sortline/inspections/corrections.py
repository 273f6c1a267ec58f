"""Stores the edits of reviews as corrections, for `sortline train waste-item`."""

import math
from collections.abc import Iterable

from sortline.artifacts.store import compute_sha256
from sortline.inputs.images import SourceImage
from sortline.inspections.evidence_image import get_media_type
from sortline.schemas.inspections import Inspection, Review
from sortline.sorting.feedback import CORRECTIONS, Feedback, FeedbackStore, get_image_path
from sortline.sorting.stored_image import StoredImage


class ReviewCorrectionStore(FeedbackStore):
    """Each item of an inspection has at most one correction, which its latest edit replaces."""

    def store_review(self, inspection: Inspection, review: Review, evidence: bytes) -> None:
        """Store a correction for each item that `review` names, with `evidence` as its image."""
        reduction = math.ceil(inspection.image.width / SourceImage(evidence).width)
        image = StoredImage(evidence, get_media_type(evidence).removeprefix("image/"), reduction)
        image_path = get_image_path(image)
        predictions = {item.id: item.item for item in (inspection.original or inspection).items}
        edits = {edit.id or 0: edit for edit in review.items}
        for item_id, edit in edits.items():
            if not (edit.item and edit.box):  # a removal has no label
                self._delete_corrections(inspection, [item_id])
                continue
            left, top, right, bottom = map(int, edit.box)
            correction = Feedback(
                id=get_correction_id(inspection, item_id),
                created=review.created_at,
                created_by=review.created_by,
                photo=image_path,
                box=image.scale_box((left, top, right, bottom)),
                item=edit.item,
                predicted=predictions.get(item_id),
                site=inspection.site,
                taken_at=inspection.taken_at.isoformat(),
            )
            self.store_correction(correction, evidence)

    def delete_reviews(self, inspection: Inspection) -> None:
        """Delete the corrections from every review of `inspection`, and their image."""
        item_ids = {edit.id or 0 for review in inspection.reviews for edit in review.items}
        self._delete_corrections(inspection, item_ids)

    def _delete_corrections(self, inspection: Inspection, item_ids: Iterable[int]) -> None:
        for item_id in item_ids:
            correction_id = get_correction_id(inspection, item_id)
            if self._storage.has_file(f"{CORRECTIONS}/{correction_id}.json"):
                self.delete_correction(correction_id)


def get_correction_id(inspection: Inspection, item_id: int) -> str:
    """Return the ID of the correction for one item of `inspection`."""
    digest = compute_sha256(f"{inspection.id}/{item_id}".encode())
    return f"{inspection.created_at:%Y%m%dT%H%M%SZ}-{digest[:12]}"
