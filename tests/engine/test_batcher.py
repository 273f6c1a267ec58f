import asyncio
import math
import threading
import time
from contextlib import ExitStack
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sortline.core.errors import SortlineError
from sortline.core.metrics import ModelMetrics
from sortline.core.request_context import REQUEST_CONTEXT, RequestContext
from sortline.engine.batcher import MAX_QUEUED_SAMPLES, MIN_OVERLOAD_CONCURRENCY, Batcher
from sortline.engine.session import CpuSession

METRICS = ModelMetrics("doubler", "1")


def create_sample(value, width=2):
    return np.full((1, width), value, np.float32)


@pytest.fixture
def session(doubler):
    session = CpuSession(doubler, [create_sample(0)])
    session.concurrency, session.prefetch_count, session.max_batch_size = 1, 0, 8
    return session


def test_concurrent_requests_are_batched_by_shape_and_get_their_own_outputs(session):
    async def run_requests():
        batcher = Batcher(session, 1, METRICS)
        samples = [create_sample(index, 2 + index % 2) for index in range(12)]
        return await asyncio.gather(*(batcher.run([sample]) for sample in samples))

    outputs = [output for (output,) in asyncio.run(run_requests())]
    assert [output["double"].item() for output in outputs] == list(range(0, 24, 2))
    assert {output["batch"].item() for output in outputs} == {6}  # one batch for each shape


def test_small_request_completes_before_earlier_large_request(session):
    async def run_requests():
        batcher = Batcher(session, 1, METRICS)
        large_request = asyncio.create_task(batcher.run(list(map(create_sample, range(200)))))
        await asyncio.sleep(0)
        await batcher.run([create_sample(1)])
        assert not large_request.done()
        return await large_request

    outputs = asyncio.run(run_requests())
    assert [output["double"].item() for output in outputs] == list(range(0, 400, 2))


def test_cancelled_request_is_excluded_from_batches(session):
    async def run_requests():
        batcher = Batcher(session, 1, METRICS)
        cancelled_request = asyncio.create_task(batcher.run([create_sample(0)] * 200))
        await asyncio.sleep(0)
        cancelled_request.cancel()
        return await batcher.run([create_sample(4)])

    (outputs,) = asyncio.run(run_requests())
    assert (outputs["double"].item(), outputs["batch"].item()) == (8, 1)


def test_batcher_runs_next_batch_when_a_batch_fails(session):
    async def run_requests():
        batcher = Batcher(session, 1, METRICS)
        invalid_request = batcher.run([np.zeros((1, 2, 2), np.float32)])
        valid_request = batcher.run([create_sample(3)])
        return await asyncio.gather(invalid_request, valid_request, return_exceptions=True)

    error, (outputs,) = asyncio.run(run_requests())
    assert "rank" in str(error)
    assert outputs["double"].item() == 6


def test_unbatched_function_is_skipped_when_cancelled_in_queue(session):
    started_indices, release_event = [], threading.Event()
    thread_count = session.executor._max_workers

    def run_sample(index, run_batch):
        started_indices.append(index)
        release_event.wait(30)
        return run_batch(create_sample(index))["double"].item()

    async def run_requests():
        batcher = Batcher(session, 1, METRICS)
        tasks = [
            asyncio.create_task(batcher.run_unbatched(partial(run_sample, index)))
            for index in range(thread_count + 2)
        ]
        await asyncio.sleep(0)
        tasks.pop(thread_count).cancel()
        await asyncio.sleep(0.01)
        release_event.set()
        return await asyncio.gather(*tasks)

    assert asyncio.run(run_requests()) == [2 * index for index in sorted(started_indices)]
    assert thread_count not in started_indices


def is_rejected(batcher, sample_count, timeout_seconds=60):
    try:
        context = RequestContext(deadline=time.monotonic() + timeout_seconds)
        with REQUEST_CONTEXT.set(context), batcher.admit(sample_count):
            return False
    except SortlineError as error:
        return error.status == 503


def test_admit_rejects_request_when_queue_time_or_size_exceeds_limit(session):
    session.seconds_per_sample = 1
    batcher = Batcher(session, 10, METRICS)
    with batcher.admit(200):
        assert not is_rejected(batcher, 2)
        assert is_rejected(batcher, 200)
    assert not is_rejected(batcher, 200)
    with batcher.admit(MAX_QUEUED_SAMPLES):
        assert is_rejected(batcher, 1)


def test_admit_allows_wait_until_deadline_when_few_requests_are_queued(session):
    session.seconds_per_sample = 1
    batcher = Batcher(session, 10, METRICS)
    with ExitStack() as stack:
        for _ in range(MIN_OVERLOAD_CONCURRENCY - 1):
            stack.enter_context(batcher.admit(1))
        assert not is_rejected(batcher, 1)
        assert is_rejected(batcher, 1, timeout_seconds=12)
        stack.enter_context(batcher.admit(1))
        assert is_rejected(batcher, 1)


# Each request: sample width, sample count, and event loop iterations until it is cancelled.
REQUESTS = st.lists(st.tuples(st.integers(1, 3), st.integers(1, 12), st.none() | st.integers(0, 9)))


@settings(derandomize=True, deadline=None, max_examples=50)
@given(REQUESTS, st.integers(1, 3), st.integers(1, 8))
def test_outputs_match_inputs_when_other_requests_are_cancelled(
    doubler, requests, concurrency, max_batch_size
):
    session = CpuSession(doubler, [create_sample(0)])
    session.concurrency, session.max_batch_size = concurrency, max_batch_size
    batcher = Batcher(session, math.inf, METRICS)

    async def check_request(index, width, sample_count, cancel_after):
        values = range(100 * index, 100 * index + sample_count)
        with batcher.admit(sample_count):
            task = asyncio.create_task(batcher.run([create_sample(v, width) for v in values]))
            if cancel_after is not None:
                for _ in range(cancel_after):
                    await asyncio.sleep(0)
                task.cancel()
            await asyncio.wait([task], timeout=30)
        assert task.done() and (cancel_after is not None or not task.cancelled())
        if not task.cancelled():
            actual = [output["double"].item() / 2 for output in task.result()]
            assert actual == pytest.approx(values)

    async def run_requests():
        await asyncio.gather(*(check_request(i, *request) for i, request in enumerate(requests)))

    asyncio.run(run_requests())
    session.close()
    assert not is_rejected(batcher, MAX_QUEUED_SAMPLES)
