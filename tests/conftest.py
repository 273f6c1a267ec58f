import os
from pathlib import Path

import pytest

from sortline.artifacts import hub
from sortline.artifacts.store import ModelStore
from sortline.core.errors import SortlineError
from tests.support import start_server

pytest_plugins = ["tests.postgres", "tests.redis_server", "tests.s3"]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Fail skipped tests in CI, where every optional dependency is installed."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _isolated_store(tmp_path_factory):
    """Isolate the tests from the user's model store, data directory and SORTLINE_* variables."""
    for name in [name for name in os.environ if name.startswith("SORTLINE_")]:
        if not name.startswith(("SORTLINE_TEST_", "SORTLINE_WEIGHTS")):
            del os.environ[name]
    os.environ["SORTLINE_STORE"] = str(tmp_path_factory.mktemp("store"))
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data-home"))
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state-home"))
    os.environ["SORTLINE_WORKERS"] = "1"  # the default depends on the machine


@pytest.fixture(scope="session")
def data():
    """The directory of real images named by SORTLINE_TEST_DATA."""
    if not os.environ.get("SORTLINE_TEST_DATA"):
        pytest.skip("SORTLINE_TEST_DATA does not name a directory of real images")
    return Path(os.environ["SORTLINE_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def weights(_isolated_store):
    """The path of the SigLIP 2 weights, which are downloaded if necessary."""
    try:
        return hub.ensure_weights(
            ModelStore(os.environ["SORTLINE_STORE"]).open("waste-item").manifest.hub_weights
        )
    except SortlineError as error:
        if error.code != "weights_unavailable":
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def server(weights):
    """An HTTP client of a server process that serves every shipped model."""
    with start_server() as client:
        yield client


@pytest.fixture
def colour_store(tmp_path):
    """A store directory with `colours` versions 1 (the default, in English) and 2 (in French)."""
    from tests.classifiers import publish_colour_model  # imports onnx, which most tests do not need

    directory = tmp_path / "store"
    publish_colour_model(directory)
    publish_colour_model(directory, ("rouge", "vert", "bleu"))
    ModelStore(str(directory)).set_default("colours", "1")
    return directory
