import asyncio
import inspect

import pytest

from tests.inspections.support import open_service


@pytest.fixture
def runner():
    """The event loop that runs `service` and the coroutine tests."""
    with asyncio.Runner() as runner:
        yield runner


@pytest.fixture
def service(runner, database_url, tmp_path):
    """An `InspectionService` on each kind of database, with its files under `tmp_path`."""
    context = open_service(database_url, tmp_path)
    yield runner.run(context.__aenter__())
    runner.run(context.__aexit__(None, None, None))


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Run a coroutine test on the loop of the `runner` fixture."""
    if not inspect.iscoroutinefunction(pyfuncitem.obj):
        return None
    fixtures = pyfuncitem.funcargs
    arguments = {name: fixtures[name] for name in inspect.signature(pyfuncitem.obj).parameters}
    fixtures["runner"].run(pyfuncitem.obj(**arguments))
    return True
