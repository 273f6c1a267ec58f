import pytest

from sortline.database.urls import DatabaseUrl
from sortline.inspections.locations import resolve_locations
from tests.inspections.support import assert_error

POSTGRES_URL = "postgresql://user:secret@db/sortline"


@pytest.fixture(autouse=True)
def _data_directory(monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", "/data")
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)


@pytest.mark.parametrize(
    ("database", "evidence", "expected"),
    [
        (None, None, ("sqlite:////data/sortline/sortline.db", "/data/sortline/evidence")),
        ("sqlite:////srv/a.db", None, ("sqlite:////srv/a.db", "/srv/evidence")),
        (POSTGRES_URL, None, (POSTGRES_URL, "/data/sortline/evidence")),
        (None, "s3://bucket", ("sqlite:////data/sortline/sortline.db", "s3://bucket")),
    ],
)
def test_locations_default_to_data_directory(tmp_path, database, evidence, expected):
    assert resolve_locations(database, evidence, "off", tmp_path) == (*expected, None)


def test_database_off_disables_inspections(tmp_path):
    assert resolve_locations("off", "/srv/evidence", None, tmp_path) is None


def test_container_has_no_default_locations(tmp_path):
    (tmp_path / ".dockerenv").touch()
    assert resolve_locations(None, None, None, tmp_path) is None
    for database, evidence in (POSTGRES_URL, None), (None, "/srv"), (POSTGRES_URL, "memory://x"):
        with assert_error(422, "invalid_parameter"):
            resolve_locations(database, evidence, None, tmp_path)


@pytest.mark.parametrize(
    "url",
    [
        "mysql://user:secret@db/sortline",
        "sqlite://",
        "sqlite:///:memory:",
        "host=db password=secret",
        "postgresql://user:secret/1@db/sortline",
        "postgresql://user:a@secret@db/sortline",
        "postgresql://user:1?secret@db/sortline",
        "postgresql://user:secret",
    ],
)
def test_invalid_database_url_is_rejected_without_quoting_it(url):
    with assert_error(422, "invalid_parameter") as error:
        DatabaseUrl(url)
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    "url",
    [
        POSTGRES_URL,
        "postgres://db/sortline?password=secret&sslmode=require",
        "postgresql+asyncpg://user:secret%40@db/sortline",
    ],
)
def test_database_description_omits_credentials(url):
    assert str(DatabaseUrl(url)) == "postgresql://db/sortline"
