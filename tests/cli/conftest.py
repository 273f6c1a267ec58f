import pytest

from tests.cli.blobs import publish_blob_models
from tests.regressors import publish_regressors
from tests.support import start_server

API_KEY = "a-key-for-the-tests"


@pytest.fixture(scope="session")
def store_env(tmp_path_factory):
    """The environment that selects a model store of small test models."""
    publish_regressors(store := tmp_path_factory.mktemp("store"))
    publish_blob_models(store)
    return {"SORTLINE_STORE": str(store)}


@pytest.fixture(scope="session")
def server_options(store_env):
    """The --server and --api-key options for a server with the models of `store_env`."""
    models = [f"--model={name}" for name in ("waste-detector", "waste-item", "meter", "rig")]
    with start_server(*models, env=store_env | {"SORTLINE_API_KEYS": f"tests:{API_KEY}"}) as server:
        yield "--server", str(server.base_url), "--api-key", API_KEY
