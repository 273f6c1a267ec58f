"""Cameras as their watchers report them. No document contains a camera's URL.

GET /v1/cameras              CameraQuery -> CameraList
GET /v1/cameras/{id}         Camera
GET /v1/cameras/{id}/frame   the last frame, masked and reduced; takes `max_side`
GET /v1/storage              StorageIdentity
"""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from sortline.schemas.inference import ImageSize
from sortline.schemas.inspections import SitePath

Polygon = list[tuple[float, float]]  # in fractions of the frame
CameraState = Literal["starting", "online", "offline", "degraded", "unwatched"]


class CameraDescription(BaseModel):
    """The public part of a camera's entry in the cameras file."""

    id: str
    site: str | None
    interval_seconds: float
    zones: dict[str, Polygon] = {}
    masks: list[Polygon] = []
    rules: list[str] = Field([], description="The type of each rule.")


class CameraStatus(BaseModel):
    """The result of a camera's latest sample."""

    state: CameraState = Field(
        description="`starting` until the first sample, `offline` without a usable frame, "
        "`degraded` if inference fails, and `unwatched` if no watcher reports on the camera."
    )
    reason: str | None = Field(
        None,
        description="Why the camera is `offline` or `degraded`: `unreachable`, `unauthorized`, "
        "`invalid`, `frozen`, `dark` or `inference_failed`.",
    )
    message: str | None = Field(None, description="The details of `reason`, in English.")
    last_frame_at: datetime | None = Field(None, description="When the last frame was received.")
    image: ImageSize | None = Field(None, description="The full resolution of the last frame.")


class Camera(CameraStatus, CameraDescription):
    """A camera and its state."""

    watcher: str | None = Field(description="The host and process ID. Null if `unwatched`.")
    frame_url: str | None = Field(description="Null until a frame is stored.")
    frame_at: datetime | None = Field(
        description="The time of the frame at `frame_url`. Not every frame is stored."
    )
    open_events: int = Field(description="The number of open events, without false alarms.")


class CameraQuery(BaseModel):
    """The filter of a list of cameras."""

    model_config = ConfigDict(extra="forbid")

    site: SitePath | None = Field(None, description="This site path, and those below it.")


class CameraList(BaseModel):
    """Cameras in order of `id`."""

    cameras: list[Camera]


class StorageIdentity(BaseModel):
    """Random IDs, which are equal in two processes that use the same storage."""

    database: str
    evidence: str | None
