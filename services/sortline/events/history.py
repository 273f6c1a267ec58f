"""Detects when the database's view of a camera differs from its evaluator's."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from sortline.database.events import EventRepository
from sortline.schemas.transitions import CameraHistory, EventClosing, EventOpening, Transition


@dataclass
class TrackedCamera:
    """What the evaluator of one camera has been told, or has submitted.

    Attributes:
        open_ids: The ID of each rule's open event.
        false_alarm_ids: None until the first history is taken.
        revision: The camera's revision when its history was loaded, or None to load it again.
        update: A loaded history that differs, and that has not been taken.
        submission_count: Identifies a history that was loaded before the latest submission.
    """

    rule_keys: Collection[str]
    open_ids: dict[str, str] = field(default_factory=dict)
    false_alarm_ids: set[str] | None = None
    revision: int | None = None
    update: CameraHistory | None = None
    submission_count: int = 0


class HistoryTracker:
    """Polls one number for each camera, and loads the history of those whose number changed.

    Args:
        has_pending: Returns whether a camera has transitions that are not in the database.
    """

    def __init__(self, repository: EventRepository, has_pending: Callable[[str], bool]) -> None:
        self._repository, self._has_pending = repository, has_pending
        self.cameras: dict[str, TrackedCamera] = {}

    def record_transition(self, transition: Transition) -> None:
        """Apply a transition that is being submitted, which outdates any loaded history."""
        if not (camera := self.cameras.get(transition.camera)):
            return
        camera.revision, camera.update = None, None
        camera.submission_count += 1
        match transition:
            case EventOpening():
                camera.open_ids[transition.rule_key] = transition.id
            case EventClosing():
                camera.open_ids.pop(transition.rule_key, None)

    def take_history(self, camera_id: str) -> CameraHistory | None:
        """Return the camera's history if the evaluator must adopt it, and otherwise None."""
        if not ((camera := self.cameras.get(camera_id)) and (history := camera.update)):
            return None
        camera.update = None
        camera.open_ids, camera.false_alarm_ids = _list_ids(history)
        return history

    async def refresh_histories(self) -> None:
        """Load the histories that may have changed. Raises SortlineError if the database fails."""
        revisions = await self._repository.get_camera_revisions() if self.cameras else {}
        for camera_id, camera in list(self.cameras.items()):
            revision, submission_count = revisions.get(camera_id, 0), camera.submission_count
            if revision == camera.revision or self._has_pending(camera_id):
                continue
            history = CameraHistory(open_events=[], false_alarms=[])
            if revision or submission_count:
                history = await self._repository.load_history(camera_id)
            if any(event.rule_key not in camera.rule_keys for event in history.open_events):
                await self._repository.close_removed_rules(camera_id, camera.rule_keys)
            elif submission_count == camera.submission_count:
                is_known = _list_ids(history) == (camera.open_ids, camera.false_alarm_ids)
                camera.revision, camera.update = revision, None if is_known else history


def _list_ids(history: CameraHistory) -> tuple[dict[str, str], set[str]]:
    open_ids = {record.rule_key: record.event.id for record in history.open_events}
    return open_ids, {record.event.id for record in history.false_alarms}
