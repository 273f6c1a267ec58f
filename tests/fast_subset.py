"""The pytest plugin of `make test-fast`, which selects the unit tests of the serving packages."""

from pathlib import Path

PACKAGES = (
    "artifacts",
    "core",
    "engine",
    "inference",
    "inputs",
    "jobs",
    "protocol",
    "results",
    "sorting",
    "streams",
)
# The fixtures that require model weights, data sets or an external program.
EXCLUDED_FIXTURES = {"weights", "data", "s3_url"}
# A test module that imports one of these helpers starts Sortline processes, at seconds each.
EXCLUDED_HELPERS = {"run_cli", "start_server"}


def pytest_ignore_collect(collection_path):
    """Skip the other packages before import, because some import PyTorch and TensorFlow."""
    tests_directory = Path(__file__).parent
    if tests_directory not in collection_path.parents:
        return None
    return collection_path.relative_to(tests_directory).parts[0] not in PACKAGES or None


def is_excluded(item):
    return EXCLUDED_FIXTURES & {*item.fixturenames} or EXCLUDED_HELPERS & vars(item.module).keys()


def pytest_collection_modifyitems(config, items):
    excluded_items = [item for item in items if is_excluded(item)]
    config.hook.pytest_deselected(items=excluded_items)
    items[:] = [item for item in items if item not in excluded_items]
