"""The watcher of `sortline serve --cameras`."""

from pathlib import Path

from sortline.cameras.embedded_backend import EmbeddedBackend
from sortline.cameras.file import CamerasFile
from sortline.cameras.frame_inference import FrameInference
from sortline.cameras.model_check import check_file_models
from sortline.cameras.sharding import Shard
from sortline.cameras.watcher import Watcher, create_no_database_error
from sortline.dataplane.service import DataPlane
from sortline.events.backend import WatcherBackend
from sortline.transports.process import ServerProcess


async def start_watcher(
    process: ServerProcess, data_plane: DataPlane, cameras_path: Path, spool: str | None
) -> None:
    """Watch this worker's shard of the cameras, with the models and storage of `data_plane`.

    Raises:
        SortlineError: The file is invalid, a rule's model is not served, or there is no database.
    """
    cameras_file, inference = CamerasFile(cameras_path), FrameInference(EmbeddedBackend(data_plane))
    await check_file_models(cameras_file, inference)
    if not data_plane.inspections.is_enabled:
        raise create_no_database_error()
    storage, spool_directory = data_plane.require_inspections(), Path(spool) if spool else None
    backend = WatcherBackend(storage.database, storage.evidence, cameras_path, spool_directory)
    shard = Shard(process.worker.index, process.worker.count)
    process.services.start_task(Watcher(cameras_file, inference, backend, shard.contains).run())
