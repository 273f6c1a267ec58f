"""The model server's side of the multiplexed stream from a gateway."""

import asyncio
from collections.abc import AsyncIterator

import grpc

from sortline.core.access import Principal, Scope
from sortline.core.errors import ErrorCode, SortlineError, create_shutdown_error
from sortline.dataplane.request_scope import BACKEND_PROTOCOL, RequestScope
from sortline.dataplane.service import DataPlane
from sortline.inference.registry import ModelRegistry
from sortline.inference.tasks.lookup import get_task_class
from sortline.protocol.backend_codec import (
    Job,
    LoadedVersion,
    ModelVersions,
    ReplicaStatus,
    Result,
    Results,
    SendQueue,
    decode_request,
)
from sortline.protocol.stubs import Message, create_service_handler
from sortline.schemas.errors import ErrorBody
from sortline.transports.grpc.base import Context, Servicer
from sortline.transports.workers.worker import Worker


class BackendServicer(Servicer):
    """Runs jobs on `registry` directly: the gateway caches, splits traffic and sheds load."""

    def __init__(self, data_plane: DataPlane, registry: ModelRegistry, worker: Worker) -> None:
        super().__init__(data_plane)
        self._registry, self._worker = registry, worker
        self._send_queues: set[SendQueue] = set()
        self._status_revision = 0
        registry.change_listeners.append(self.notify_status_change)

    def create_handlers(self) -> list[grpc.GenericRpcHandler]:
        """Return the handler of the `sortline.Relay` service."""
        return [create_service_handler("sortline.Relay", {"Connect": self._handle_stream})]

    def notify_status_change(self) -> None:
        """Send the current `ReplicaStatus` to every connected gateway."""
        self._status_revision += 1
        for send_queue in self._send_queues:
            send_queue.notify()

    async def _handle_stream(self, batches: AsyncIterator[Message], context: Context) -> None:
        principal = await self._authorize_stream(context, [Scope.INFER])
        await context.send_initial_metadata(())  # or a stream that ends mid-write sends it twice
        send_queue, job_tasks = SendQueue(), dict[int, asyncio.Task[None]]()
        self._send_queues.add(send_queue)
        writer_task = asyncio.create_task(self._write_results(send_queue, context))
        try:
            async for batch in batches:
                for job in batch.jobs:
                    task = asyncio.create_task(self._handle_job(job, principal, send_queue))
                    job_tasks[job.id] = task
                    task.add_done_callback(lambda _, job_id=job.id: job_tasks.pop(job_id, None))  # type: ignore[misc]
                for job_id in batch.cancelled:
                    if job_id in job_tasks:
                        job_tasks[job_id].cancel()
        finally:
            self._send_queues.remove(send_queue)
            for task in (writer_task, *job_tasks.values()):
                task.cancel()

    async def _write_results(self, send_queue: SendQueue, context: Context) -> None:
        results, sent_revision = list[Message](), -1
        while True:
            status = b"" if sent_revision == self._status_revision else self._encode_status()
            sent_revision = self._status_revision
            try:
                await context.write(Results(results=results, offer=status))
            except grpc.aio.BaseError:
                return  # the gateway has disconnected, which also ends `_handle_stream`
            results = await send_queue.take_batch()

    def _encode_status(self) -> bytes:
        models = {name: ModelVersions(default=None, versions={}) for name in self._registry.names}
        for (name, version), model in self._registry.loaded.items():
            models[name].versions[version] = LoadedVersion.model_validate(model)
        for name, model in self._registry.defaults.items():
            models[name].default = model.manifest.version
        status = ReplicaStatus(
            draining=self._data_plane.is_draining,
            models=models,
            worker_index=self._worker.index,
            worker_count=self._worker.count,
        )
        return status.model_dump_json().encode()

    async def _handle_job(self, job: Message, principal: Principal, send_queue: SendQueue) -> None:
        headers = {**job.trace, "x-request-id": job.request_id}
        route = Job.Kind.Name(job.kind).lower()
        scope = self._data_plane.open_request(BACKEND_PROTOCOL, route, headers, job.timeout)
        self.in_flight_count += 1
        try:
            async with scope:
                await self._data_plane.admit_request(scope, [Scope.INFER], principal)
                payload = await self._run_job(job, scope)
            send_queue.put(Result(id=job.id, answer=payload), len(payload))
        except SortlineError as error:
            body = ErrorBody.from_error(error, job.request_id)
            result = Result(id=job.id, status=error.status, code=body.code, message=body.error)
            send_queue.put(result)
        finally:
            self.in_flight_count -= 1

    async def _run_job(self, job: Message, scope: RequestScope) -> bytes:
        if self._data_plane.is_stopping:
            raise create_shutdown_error()
        if job.kind == Job.STATUS:
            return (await self._registry.get_status(job.model)).model_dump_json().encode()
        model = await self._registry.get_model(job.model, job.version or None)
        if job.kind == Job.LOAD:
            return LoadedVersion.model_validate(model).model_dump_json().encode()
        if model.digest != job.digest:
            message = f"The replicas of {job.model} have different files for version {job.version}."
            raise SortlineError(ErrorCode.MODEL_UNAVAILABLE, message, 503)
        request = decode_request(job)
        scope.reserve_memory(len(request.image))
        return get_task_class(model.manifest).codec.encode(await model.predict(request))
