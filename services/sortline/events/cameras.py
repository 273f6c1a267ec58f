"""The operations on cameras, with their authorization, independent of the transport."""

from sortline.core.access import Principal, Scope
from sortline.core.errors import ErrorCode, SortlineError
from sortline.database.cameras import CameraRepository
from sortline.events.identity import read_storage_identity
from sortline.inspections.service import InspectionService
from sortline.schemas.cameras import Camera, StorageIdentity


class CameraService:
    """Reads what watchers have reported to the storage of `inspections`."""

    def __init__(self, inspections: InspectionService) -> None:
        self._database, self._evidence = inspections.database, inspections.evidence
        self._repository = CameraRepository(self._database)

    async def list_cameras(self, site: str | None, principal: Principal) -> list[Camera]:
        """Return the accessible cameras at or below `site`."""
        principal.require_scope(Scope.READ)
        return await self._repository.list_cameras(principal, site)

    async def get_camera(self, camera_id: str, principal: Principal) -> Camera:
        """Return one camera, or raise 404."""
        principal.require_scope(Scope.READ)
        if "\0" not in camera_id:  # PostgreSQL rejects it
            for camera in await self._repository.list_cameras(principal, camera_id=camera_id):
                return camera
        message = f"There is no camera {camera_id[:100]!r}."
        raise SortlineError(ErrorCode.UNKNOWN_CAMERA, message, 404)

    async def read_frame(self, camera_id: str, principal: Principal) -> bytes:
        """Return the last frame of a camera as a JPEG file, or raise 404."""
        camera = await self.get_camera(camera_id, principal)
        if frame := await self._repository.read_frame(camera.id, principal):
            return frame
        raise SortlineError(ErrorCode.NO_FRAME, "No frame of this camera is stored.", 404)

    async def read_storage_identity(self) -> StorageIdentity:
        """Return the IDs that a watcher compares with those of its own storage."""
        return await read_storage_identity(self._database, self._evidence, is_server=True)
