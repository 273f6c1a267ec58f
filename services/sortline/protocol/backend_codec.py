"""The payloads that a gateway and a model server exchange in the messages of proto/relay.proto."""

import asyncio
from collections import deque
from typing import Any

import msgpack
from msgspec.structs import astuple
from pydantic import BaseModel, ConfigDict

from sortline.core import limits
from sortline.inference.requests import InferenceRequest
from sortline.inference.tasks.codecs import UNICODE_ERRORS
from sortline.inputs.spreadsheets import create_table_too_large_error
from sortline.inputs.tables import Table, TableFile
from sortline.protocol.stubs import Message, get_message_class
from sortline.schemas.inference import InferenceOptions
from sortline.schemas.manifest import Manifest, Precision

Job, Jobs = get_message_class("sortline.Job"), get_message_class("sortline.Jobs")
Result, Results = get_message_class("sortline.Result"), get_message_class("sortline.Results")

BATCH_BYTES = 2**20
MAX_TABLE_BYTES = 2 * limits.MAX_BODY_BYTES  # a short number is longer in MessagePack than in JSON
MAX_MESSAGE_BYTES = MAX_TABLE_BYTES + 2 * BATCH_BYTES


class LoadedVersion(BaseModel):
    """A model version that a replica has loaded."""

    model_config = ConfigDict(from_attributes=True)

    manifest: Manifest
    digest: str
    precision: Precision


class ModelVersions(BaseModel):
    """The versions of one model that a replica has loaded."""

    default: str | None
    versions: dict[str, LoadedVersion]


class ReplicaStatus(BaseModel):
    """The content of `Results.offer`: a replica's loaded models, by name.

    A server with several workers is `worker_count` replicas on one port.
    """

    draining: bool = False
    models: dict[str, ModelVersions] = {}
    worker_index: int = 0
    worker_count: int = 1


def encode_request(request: InferenceRequest) -> dict[str, Any]:
    """Return the fields of a `Job`. Raise `SortlineError` if the table is too large to send."""
    table_data = b""
    if not request.image:
        table_data = msgpack.packb(
            astuple(request.table), default=_convert_unsupported, unicode_errors=UNICODE_ERRORS
        )
    if len(table_data) > MAX_TABLE_BYTES:
        raise create_table_too_large_error(f"is larger than {MAX_TABLE_BYTES // 2**20} MB")
    options_json = request.options.model_dump_json(exclude_none=True)
    return {"image": request.image, "options": options_json, "table": table_data}


def decode_request(job: Message) -> InferenceRequest:
    """Return the request that `encode_request` stored in `job`."""
    options = InferenceOptions.model_validate_json(job.options or "{}")
    if not (table_data := job.table):
        return InferenceRequest(job.image, options)
    fields = msgpack.unpackb(table_data, strict_map_key=False, unicode_errors=UNICODE_ERRORS)
    table_class = TableFile if isinstance(fields[0], bytes) else Table
    return InferenceRequest(options=options, table=table_class(*fields))


def _convert_unsupported(value: object) -> object:
    """Convert a `range` to a list, and an integer of over 64 bits to a string, for MessagePack."""
    return list(value) if isinstance(value, range) else str(value)


class SendQueue:
    """Buffers the entries for a stream, so that several are written in one message."""

    def __init__(self) -> None:
        self._entries: deque[tuple[Any, int]] = deque()
        self._ready = asyncio.Event()

    def put(self, entry: Any, size: int = 0) -> None:
        """Append `entry`, whose payload is `size` bytes."""
        self._entries.append((entry, size))
        self.notify()

    def notify(self) -> None:
        """Make `take_batch` return, even if the queue is empty."""
        self._ready.set()

    async def take_batch(self) -> list[Any]:
        """Wait for `put` or `notify`, then remove entries until they total `BATCH_BYTES`."""
        await self._ready.wait()
        batch, remaining_bytes = [], BATCH_BYTES
        while self._entries and remaining_bytes > 0:
            entry, size = self._entries.popleft()
            batch.append(entry)
            remaining_bytes -= size
        if not self._entries:
            self._ready.clear()
        return batch
