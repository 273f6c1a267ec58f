"""Users' corrections, stored with their images for `sortline train waste-item`.

photos/<SHA-256>.<type>        upright and without metadata, deduplicated by content
corrections/<id>.json          written last, so its image always exists
"""

import json
import logging
import os
import re
import uuid
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import platformdirs
from pydantic import Field, ValidationError

from sortline.artifacts.store import compute_sha256
from sortline.core.access import ANONYMOUS, Principal, Scope
from sortline.core.box_types import Box, PixelBox
from sortline.core.errors import ErrorCode, SortlineError, format_validation_errors
from sortline.core.storage import ObjectStorage
from sortline.inputs.images import SourceImage
from sortline.schemas.manifest import FrozenModel
from sortline.sorting.stored_image import StoredImage, strip_metadata

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
CORRECTIONS = "corrections"
OFF = "off"
ID_PATTERN = r"[0-9]{8}T[0-9]{6}Z-[0-9a-f]{12}"
READ_THREAD_COUNT = 16
DISK_FULL_MESSAGE = (
    "The correction was not stored, because its disk is nearly full. Earlier ones are intact. "
    "Free some space on the server, or give --feedback a larger disk."
)


class Feedback(FrozenModel):
    """One correction."""

    format: int = FORMAT_VERSION
    id: str
    created: datetime
    created_by: str | None = Field(None, description="The name of the key that sent it.")
    photo: str = Field(pattern=r"^photos/[0-9a-f]{64}\.[a-z]+$")
    box: PixelBox
    item: str = Field(description="The correct label: the id of a catalogue entry.")
    predicted: str | None = None
    site: str | None = None
    taken_at: str | None = None

    def is_deletable_by(self, principal: Principal) -> bool:
        """Return whether `principal` is the creator or an admin, with access to the site."""
        if self.created_by == principal.name:
            return not self.site or principal.can_access_site(self.site)
        return Scope.ADMIN in principal.scopes and principal.can_access_site(self.site)


class FeedbackStore:
    """The corrections in the directory or fsspec location `url`."""

    def __init__(self, url: str) -> None:
        self._storage = ObjectStorage(url, "The corrections storage", private=True)

    def add_correction(
        self, image: bytes, box: Box | None, item: str, **metadata: str | None
    ) -> Feedback:
        """Store a correction and its image, and return when both are durable.

        The returned box is in pixels of `image`, and the stored one in pixels of the stored image.
        """
        clipped_box = SourceImage(image).clip_box(box, "box")
        stored_image = strip_metadata(image)
        now = datetime.now(UTC)
        feedback = Feedback(
            id=f"{now:%Y%m%dT%H%M%SZ}-{uuid.uuid4().hex[:12]}",
            created=now,
            photo=get_image_path(stored_image),
            box=stored_image.scale_box(clipped_box),
            item=item,
            **metadata,
        )
        self.store_correction(feedback, stored_image.data)
        return feedback.model_copy(update={"box": clipped_box})

    def store_correction(self, feedback: Feedback, image: bytes) -> None:
        """Write or replace `feedback`, after its `image`. Raises 507 if the disk is nearly full."""
        if not self._storage.has_free_space(len(image)):
            log.error("A correction was rejected, because its disk is nearly full.")
            raise SortlineError(ErrorCode.FEEDBACK_FULL, DISK_FULL_MESSAGE, 507)
        self._storage.write(feedback.photo, image)
        record = feedback.model_dump_json(indent=1, exclude_none=True) + "\n"
        self._storage.write(f"{CORRECTIONS}/{feedback.id}.json", record.encode())
        if not self._storage.has_file(feedback.photo):  # a concurrent deletion removed it
            self._storage.write(feedback.photo, image)

    def delete_correction(self, correction_id: str, principal: Principal = ANONYMOUS) -> bool:
        """Delete a correction, and return whether its image was unreferenced and deleted too.

        A correction that `principal` may not delete counts as unknown.
        """
        path = f"{CORRECTIONS}/{correction_id}.json"
        record = self._storage.read(path) if re.fullmatch(ID_PATTERN, correction_id) else None
        try:
            feedback = None if record is None else parse_feedback(record)
        except ValueError as error:
            message = f"{path} cannot be read, so nothing was deleted: {error}"
            raise SortlineError(ErrorCode.CORRECTION_UNREADABLE, message, 409) from None
        if not record or not feedback or not feedback.is_deletable_by(principal):
            scope = f" for the key {principal.name}" if principal.name else ""
            message = f"There is no correction {correction_id[:100]!r}{scope}."
            raise SortlineError(ErrorCode.UNKNOWN_CORRECTION, message, 404)
        self._storage.delete(path)
        try:
            return self._delete_image_if_unreferenced(feedback.photo)
        except SortlineError:
            self._storage.write(path, record)  # so that a retry finds the image
            raise

    def _delete_image_if_unreferenced(self, image_path: str) -> bool:
        """Replicas share no lock, so this and `store_correction` both recheck after writing."""
        names = set(self._storage.list_names(CORRECTIONS))
        if self._is_referenced(image_path, names) or not (data := self._storage.read(image_path)):
            return False
        self._storage.delete(image_path)
        if self._is_referenced(image_path, set(self._storage.list_names(CORRECTIONS)) - names):
            self._storage.write(image_path, data)
            return False
        return True

    def _is_referenced(self, image_path: str, record_names: Iterable[str]) -> bool:
        """Search the records' bytes, so that a damaged or newer one retains its image too."""
        paths = [f"{CORRECTIONS}/{name}" for name in record_names if name.endswith(".json")]
        image_name = Path(image_path).name.encode()
        with ThreadPoolExecutor(READ_THREAD_COUNT) as pool:
            return any(
                image_name in (record or b"") for record in pool.map(self._storage.read, paths)
            )


def get_image_path(image: StoredImage) -> str:
    """Return the path of `image` in the store, which depends only on its content."""
    return f"photos/{compute_sha256(image.data)}.{image.extension}"


def parse_feedback(data: bytes) -> Feedback:
    """Return the correction in the JSON `data`. Raises ValueError if that is invalid."""
    match json.loads(data):
        case {"format": int(number)} if number > FORMAT_VERSION:
            raise ValueError("it was written by a newer Sortline")
        case document:
            try:
                return Feedback.model_validate(document)
            except ValidationError as error:
                raise ValueError(format_validation_errors(error.errors())) from None


def resolve_storage_url(configured_url: str | None, root: Path = Path("/")) -> str | None:
    """Return `configured_url`, or by default a path in the user's data directory.

    Returns None if storage is off, or would be ephemeral: in memory or in a container.
    """
    if configured_url:
        return (
            None
            if configured_url.casefold() == OFF or configured_url.startswith("memory:")
            else configured_url
        )
    markers = root / ".dockerenv", root / "run/.containerenv"
    if "KUBERNETES_SERVICE_HOST" in os.environ or any(map(Path.exists, markers)):
        return None
    return str(platformdirs.user_data_path("sortline", False) / "feedback")
