from tests.inspections.conftest import pytest_pyfunc_call, runner, service  # noqa: F401
