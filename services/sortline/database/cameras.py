"""The cameras that watchers have registered, with their status and last frame."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from urllib.parse import quote

from sqlalchemy import Row, bindparam, delete, func, select, union, update

from sortline.core.access import Principal
from sortline.database.conditions import build_camera_condition, build_retirement_condition
from sortline.database.dialects import build_upsert, read_clock
from sortline.database.engine import Database
from sortline.database.models import (
    EVENT_OUTCOMES,
    CameraFrameRow,
    CameraRow,
    EventRow,
    EventSourceRow,
)
from sortline.schemas.cameras import Camera, CameraDescription, CameraStatus
from sortline.schemas.inference import ImageSize

HEARTBEAT_TIMEOUT = timedelta(seconds=30)
ALERTING_OUTCOMES = [
    index
    for index, outcome in enumerate(EVENT_OUTCOMES)
    if outcome.state == "open" and not outcome.false_alarm
]


class WatcherIdentity(NamedTuple):
    """Identifies a watcher in the rows that it writes."""

    name: str  # of this process
    origin: str  # the host and the path of the cameras file, which survive a restart


class StoredFrame(NamedTuple):
    """The last frame of a camera."""

    jpeg: bytes
    taken_at: datetime


class CameraRepository:
    """The queries on `cameras` and `camera_frames`. An inaccessible camera is treated as absent."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def register_cameras(
        self, cameras: Sequence[CameraDescription], origin: str, max_age: timedelta | None
    ) -> None:
        """Store the descriptions of `cameras`, and delete the retired cameras.

        `origin` and `max_age` are those of `build_retirement_condition`.
        """
        descriptions = {camera.id: camera.model_dump(mode="json") for camera in cameras}
        async with self._database.begin_write() as connection:
            now = await read_clock(connection)
            rows = await connection.execute(select(CameraRow.id, CameraRow.description))
            stored_descriptions = {row.id: row.description for row in rows}
            for camera_id, description in sorted(descriptions.items()):
                if description == (previous := stored_descriptions.get(camera_id, {})):
                    continue
                columns = {"site": description["site"], "description": description}
                statement = build_upsert(connection, CameraRow).values(
                    id=camera_id, created_at=now, reported_at=now, origin=origin, **columns
                )
                await connection.execute(
                    statement.on_conflict_do_update(index_elements=["id"], set_=columns)
                )
                # The stored frame shows what a new mask hides, or belongs to another site.
                if any(description[name] != previous.get(name) for name in ("masks", "site")):
                    await connection.execute(delete(CameraFrameRow).filter_by(camera=camera_id))
            is_retired = build_retirement_condition(CameraRow, descriptions, origin, now, max_age)
            await connection.execute(delete(CameraRow).where(is_retired))
            is_orphan = CameraFrameRow.camera.not_in(select(CameraRow.id))
            await connection.execute(delete(CameraFrameRow).where(is_orphan))

    async def store_reports(
        self,
        identity: WatcherIdentity,
        statuses: Mapping[str, CameraStatus],
        frames: Mapping[str, StoredFrame],
    ) -> None:
        """Store `statuses`, which are also heartbeats, and `frames`, in one transaction."""
        # A watcher that has just started has no frame yet, and must not erase the last one's time.
        retained_columns = {
            column.name: func.coalesce(bindparam(f"new_{column.name}", type_=column.type), column)
            for column in (CameraRow.last_frame_at, CameraRow.width, CameraRow.height)
        }
        status_rows = [
            {
                "camera_id": camera_id,
                "state": status.state,
                "reason": status.reason,
                "message": status.message and status.message.replace("\0", ""),
                "new_last_frame_at": status.last_frame_at,
                "new_width": status.image and status.image.width,
                "new_height": status.image and status.image.height,
            }
            for camera_id, status in sorted(statuses.items())
        ]
        async with self._database.begin_write() as connection:
            if status_rows:
                status_update = (
                    update(CameraRow)
                    .where(CameraRow.id == bindparam("camera_id"))
                    .values(watcher=identity.name, origin=identity.origin)
                    .values(reported_at=await read_clock(connection), **retained_columns)
                )
                await connection.execute(status_update, status_rows)
            if frames:
                upsert = build_upsert(connection, CameraFrameRow)
                new_columns = {name: upsert.excluded[name] for name in StoredFrame._fields}
                await connection.execute(
                    upsert.on_conflict_do_update(index_elements=["camera"], set_=new_columns),
                    [{"camera": key, **frame._asdict()} for key, frame in sorted(frames.items())],
                )

    async def release_cameras(self, watcher: str, camera_ids: Collection[str]) -> None:
        """Mark `camera_ids` as unwatched, unless another process than `watcher` has them."""
        statement = update(CameraRow).filter_by(watcher=watcher).where(CameraRow.id.in_(camera_ids))
        async with self._database.begin_write() as connection:
            await connection.execute(statement.values(watcher=None))

    async def list_cameras(
        self, principal: Principal, site: str | None = None, camera_id: str | None = None
    ) -> list[Camera]:
        """Return the accessible cameras at or below `site`, or only the one with `camera_id`."""
        open_counts = (
            select(EventRow.camera, func.count().label("open_count"))
            .where(EventRow.outcome.in_(ALERTING_OUTCOMES))
            .with_hint(EventRow, "INDEXED BY ix_events_outcome", "sqlite")
            .where(build_camera_condition(principal, EventRow))
            .group_by(EventRow.camera)
            .subquery()
        )
        query = (
            select(CameraRow, CameraFrameRow.taken_at, open_counts.c.open_count)
            .outerjoin(CameraFrameRow, CameraFrameRow.camera == CameraRow.id)
            .outerjoin(open_counts, open_counts.c.camera == CameraRow.id)
            .where(build_camera_condition(principal, CameraRow, site))
            .order_by(CameraRow.id)
        )
        if camera_id is not None:
            query = query.where(CameraRow.id == camera_id)
        async with self._database.begin_read() as connection:
            now = await read_clock(connection)
            return [_parse_camera(row, now) for row in await connection.execute(query)]

    async def read_frame(self, camera_id: str, principal: Principal) -> bytes | None:
        """Return the last frame of a camera as a JPEG file, or None."""
        query = select(CameraFrameRow.jpeg).join(CameraRow, CameraFrameRow.camera == CameraRow.id)
        query = query.where(CameraRow.id == camera_id, build_camera_condition(principal, CameraRow))
        async with self._database.begin_read() as connection:
            return await connection.scalar(query)

    async def expire_frames(self, before: datetime) -> None:
        """Delete the frames that were taken before `before`."""
        async with self._database.begin_write() as connection:
            await connection.execute(delete(CameraFrameRow).where(CameraFrameRow.taken_at < before))

    async def list_sites(self, principal: Principal) -> list[str]:
        """Return the distinct sites of the accessible cameras and events."""
        queries = (
            select(table.site).where(build_camera_condition(principal, table))
            for table in (CameraRow, EventSourceRow)
        )
        async with self._database.begin_read() as connection:
            return list(filter(None, await connection.scalars(union(*queries))))


def _parse_camera(row: Row[*tuple[Any, ...]], now: datetime) -> Camera:
    is_watched = bool(row.watcher) and now - row.reported_at < HEARTBEAT_TIMEOUT
    return Camera(
        **row.description,
        state=row.state if is_watched else "unwatched",
        reason=row.reason if is_watched else None,
        message=row.message if is_watched else None,
        watcher=row.watcher if is_watched else None,
        last_frame_at=row.last_frame_at,
        image=ImageSize(width=row.width, height=row.height) if row.width else None,
        frame_url=row.taken_at and f"/v1/cameras/{quote(row.id, safe='')}/frame",
        frame_at=row.taken_at,
        open_events=row.open_count or 0,
    )
