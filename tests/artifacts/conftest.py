import pytest


@pytest.fixture(params=["directory", "s3"])
def url(request, tmp_path):
    """The URL of an empty store, for each storage backend."""
    if request.param == "s3":
        return request.getfixturevalue("s3_url")
    return str(tmp_path / "模型 [1]")
