"""The commands of docs/backup.md, run against real servers."""

import os
import re
import subprocess
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import fsspec
import pytest

from tests.support import ROOT, require_program, start_server, wait_until

PAGE = (ROOT / "docs/backup.md").read_text("utf-8")
IMAGE = (ROOT / "docs/sample.jpg").read_bytes()
PROGRAMS = {"SQLite": ["sqlite3"], "PostgreSQL": ["pg_dump", "pg_restore", "psql"]}


class Installation:
    """An empty database and evidence location, and the page's variables that identify them."""

    def __init__(self, request, database_kind, evidence_kind, directory):
        directory.mkdir()
        if database_kind == "SQLite":
            self.variables = {"DATABASE_FILE": str(directory / "sortline.db")}
            self.database_url = f"sqlite:///{directory}/sortline.db"
        else:
            self.database_url = request.getfixturevalue("postgres_server").create_database()
            url = urlsplit(self.database_url)
            self.variables = {
                "PGHOST": url.hostname,
                "PGPORT": str(url.port),
                "PGUSER": url.username,
                "PGPASSWORD": url.password,
                "PGDATABASE": url.path[1:],
            }
        self.evidence_url = self.variables["EVIDENCE"] = str(directory / "evidence")
        if evidence_kind == "s3":
            request.getfixturevalue("minio")
            location = f"{uuid.uuid4().hex}/evidence"
            self.evidence_url = f"s3://{location}"
            self.variables["EVIDENCE"] = f":s3,env_auth:{location}"
            self.variables["RCLONE_S3_ENDPOINT"] = os.environ["AWS_ENDPOINT_URL"]

    def start_server(self):
        models = "--model=waste-detector", "--model=waste-item"
        env = {"SORTLINE_DATABASE": self.database_url, "SORTLINE_EVIDENCE": self.evidence_url}
        return start_server(*models, "--feedback=off", env=env)

    def run_commands(self, heading, working_directory):
        """Run the page's preamble, then its shell block under `heading`."""
        preamble = re.search(r"```sh\n(.*?)```", PAGE, re.S)[1]
        commands = re.search(rf"^### {heading}\n.*?```sh\n(.*?)```", PAGE, re.S | re.M)[1]
        env = os.environ | self.variables
        subprocess.run(
            ["sh", "-ec", preamble + commands], env=env, cwd=working_directory, check=True
        )

    def list_images(self):
        filesystem, root = fsspec.url_to_fs(self.evidence_url, use_listings_cache=False)
        return filesystem.find(root)


def create_inspection(server, idempotency_key):
    query, headers = {"bin": "kitchen", "site": "长宁区/站9"}, {"Idempotency-Key": idempotency_key}
    return server.post("/v1/inspections", params=query, headers=headers, content=IMAGE)


def record_until_stopped(server, stop_event, inspections):
    while not stop_event.wait(0.1):
        inspections.append(create_inspection(server, uuid.uuid4().hex).raise_for_status().json())


def list_inspections(server):
    inspections, query = [], {}
    while True:
        page = server.get("/v1/inspections", params=query).raise_for_status().json()
        inspections += page["inspections"]
        if not page["next_cursor"]:
            return inspections
        query["cursor"] = page["next_cursor"]


@pytest.mark.parametrize(
    ("database_kind", "evidence_kind"), [("SQLite", "directory"), ("PostgreSQL", "s3")]
)
def test_restore_recovers_records_and_images_when_backup_runs_during_writes(
    request, weights, tmp_path, database_kind, evidence_kind
):
    for program in "rclone", *PROGRAMS[database_kind]:
        require_program(program)
    source = Installation(request, database_kind, evidence_kind, tmp_path / "source")
    target = Installation(request, database_kind, evidence_kind, tmp_path / "target")

    with source.start_server() as server, ThreadPoolExecutor() as pool:
        inspection_path = f"/v1/inspections/{create_inspection(server, 'first').json()['id']}"
        review = {"verdict": "pass", "note": "复核通过"}
        inspections = [server.patch(inspection_path, json=review).raise_for_status().json()]
        expected_image = server.get(f"{inspection_path}/image").raise_for_status().content
        writer = pool.submit(
            record_until_stopped, server, stop_event := threading.Event(), inspections
        )
        try:
            wait_until(lambda: len(inspections) >= 3)
            acknowledged_inspections = list(inspections)
            source.run_commands(f"Back up {database_kind}", tmp_path)
            later_inspection = create_inspection(server, "after the dump").json()
            source.run_commands("Back up the evidence", tmp_path)
        finally:
            stop_event.set()
        writer.result()

    target.run_commands(f"Restore {database_kind}", tmp_path)
    target.run_commands("Restore the evidence", tmp_path)
    if evidence_kind == "directory":
        for path in target.variables["DATABASE_FILE"], *target.list_images():
            assert Path(path).stat().st_mode & 0o077 == 0

    with target.start_server() as server:
        restored_inspections = list_inspections(server)
        assert all(inspection in restored_inspections for inspection in acknowledged_inspections)
        assert later_inspection["id"] not in {record["id"] for record in restored_inspections}
        for inspection in restored_inspections:
            assert server.get(inspection["image_url"]).content == expected_image
        assert len(target.list_images()) == len(restored_inspections)
        assert create_inspection(server, "first").status_code == 200
        assert create_inspection(server, "after the restore").status_code == 201
