import pytest

from tests.events.support import start_receiver
from tests.inspections.conftest import pytest_pyfunc_call, runner, service  # noqa: F401


@pytest.fixture
def receiver():
    with start_receiver() as server:
        yield server


@pytest.fixture(autouse=True)
def _short_intervals(monkeypatch):
    monkeypatch.setattr("sortline.events.backend.POLL_INTERVAL_SECONDS", 0.02)
    monkeypatch.setattr("sortline.events.dispatcher.POLL_INTERVAL_SECONDS", 0.02)
    monkeypatch.setattr("sortline.events.queue.MAX_RETRY_SECONDS", 0.05)
    monkeypatch.setattr("sortline.events.queue.MIN_RETRY_SECONDS", 0.02)
