from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from sortline.core.errors import SortlineError, create_overloaded_error
from sortline.dataplane import load_shedding
from sortline.dataplane.load_shedding import LoadShedder


def start_requests(shedder, count):
    """Return a context for each admitted request, up to `count`. Closing one completes it."""
    requests = []
    for _ in range(count):
        request = ExitStack()
        try:
            request.enter_context(shedder.track_request("model"))
        except SortlineError:
            break
        requests.append(request)
    return requests


def fail_with_overload(request):
    with pytest.raises(SortlineError), request:
        raise create_overloaded_error()


@pytest.mark.parametrize(("concurrency", "expected_limit"), [(10, 999), (20, 16), (400, 100)])
def test_overload_sets_limit_once_and_only_at_high_concurrency(
    monkeypatch, concurrency, expected_limit
):
    monkeypatch.setattr(load_shedding, "GROWTH_PER_SECOND", 0)
    shedder = LoadShedder(max_queue_seconds=10)
    for request in start_requests(shedder, concurrency):
        fail_with_overload(request)
    assert len(start_requests(shedder, 999)) == expected_limit
    shedder.check_capacity("other-model")


def test_limit_expires_when_no_request_is_rejected(monkeypatch):
    shedder = LoadShedder(max_queue_seconds=10)
    requests = start_requests(shedder, 100)
    fail_with_overload(requests.pop())
    assert not start_requests(shedder, 1)
    monkeypatch.setattr(load_shedding, "LIMIT_TTL_SECONDS", 0)
    assert len(start_requests(shedder, 50)) == 50


@pytest.mark.parametrize(("success_count", "is_overloaded"), [(20, True), (100, False)])
def test_limit_is_set_when_measured_queue_time_is_too_long(
    monkeypatch, success_count, is_overloaded
):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(load_shedding, "time", clock)
    shedder = LoadShedder(max_queue_seconds=10)
    requests = start_requests(shedder, 500)
    assert len(requests) == 500
    for request in requests[:success_count]:
        request.close()
    clock.monotonic = lambda: load_shedding.SAMPLE_SECONDS
    assert (len(start_requests(shedder, 10)) < 10) == is_overloaded
