"""Kills a server with SIGKILL under load, and verifies every acknowledged inspection.

Usage: python -m tests.inspections.crash [--database URL | --postgres] [--kill-count N]
"""

import argparse
import itertools
import json
import random
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
from PIL import Image

from tests.cli.blobs import create_image, publish_blob_models
from tests.inspections.support import encode_image, list_files
from tests.postgres import start_postgres
from tests.support import get_free_port, start_server, wait_until

CLIENT_COUNT = 4


def create_request_image(key):
    """Return an image that is unique to `key`, and that is stored byte for byte."""
    image = create_image("fruit")
    image.paste(Image.frombytes("L", (32, 1), key.encode().ljust(32)))
    return encode_image(image, "PNG")


class RetryingLoad:
    """Clients that retry each request with its Idempotency-Key until it is acknowledged."""

    def __init__(self, url):
        self.ids_by_key, self.replay_count, self.interrupted_count = {}, 0, 0
        self.is_stopping, self.is_aborted = threading.Event(), threading.Event()
        self._url = url

    def run_client(self, client_index):
        """Record inspections until `is_stopping` is set."""
        with httpx.Client(base_url=self._url, timeout=60, trust_env=False) as client:
            for request_index in itertools.count():
                key = f"{client_index}-{request_index}"
                while not (response := self._send_request(client, key)):
                    if self.is_aborted.wait(0.2):
                        return
                assert response.status_code in (200, 201), response.text
                self.replay_count += response.status_code == 200
                self.ids_by_key[key] = response.json()["id"]
                if self.is_stopping.is_set():
                    return

    def wait_for_responses(self, count):
        """Block until `count` more requests are acknowledged."""
        expected_count = len(self.ids_by_key) + count
        wait_until(lambda: len(self.ids_by_key) >= expected_count)

    def _send_request(self, client, key):
        parameters = {"bin": "kitchen", "site": "a/1", "metadata": json.dumps({"key": key})}
        try:
            return client.post(
                "/v1/inspections",
                params=parameters,
                content=create_request_image(key),
                headers={"Idempotency-Key": key},
            )
        except httpx.TransportError as error:
            self.interrupted_count += not isinstance(error, httpx.ConnectError)
            return None


def list_all_inspections(server):
    inspections, parameters = [], {"limit": 200}
    while True:
        page = server.get("/v1/inspections", params=parameters).raise_for_status().json()
        inspections += page["inspections"]
        if not page["next_cursor"]:
            return inspections
        parameters["cursor"] = page["next_cursor"]


def run_crash_test(database_url, directory, kill_count):
    """Assert that each acknowledged request has one record and one image. Return the counts."""
    publish_blob_models(directory / "store")
    port, generator = get_free_port(), random.Random(0)
    options = ["--port", port, "--grpc-port", 0, "--store", directory / "store", "--feedback=off"]
    options += ["--model=waste-detector", "--model=waste-item", "--database", database_url]
    options += ["--evidence", evidence_directory := directory / "evidence"]
    load = RetryingLoad(f"http://127.0.0.1:{port}")
    with ThreadPoolExecutor(CLIENT_COUNT) as pool, ExitStack() as stack:
        stack.callback(load.is_aborted.set)
        clients = [pool.submit(load.run_client, index) for index in range(CLIENT_COUNT)]
        for _ in range(kill_count):
            with start_server(*options):  # sends SIGKILL on exit
                load.wait_for_responses(10)
                time.sleep(generator.uniform(0, 1))
        server = stack.enter_context(start_server(*options))
        load.is_stopping.set()
        for client in clients:
            client.result()

        inspections = list_all_inspections(server)
        stored_pairs = [(record["metadata"]["key"], record["id"]) for record in inspections]
        assert sorted(stored_pairs) == sorted(load.ids_by_key.items())
        for record in inspections:
            expected_image = create_request_image(record["metadata"]["key"])
            assert server.get(record["image_url"]).content == expected_image
        wait_until(lambda: len(list_files(evidence_directory)) == len(inspections), 30)
    return {
        "kills": kill_count,
        "records": len(inspections),
        "image_files": len(list_files(evidence_directory)),
        "interrupted_requests": load.interrupted_count,
        "replayed_requests": load.replay_count,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", help="An empty database. By default a temporary SQLite file.")
    parser.add_argument("--postgres", action="store_true", help="Start a temporary PostgreSQL.")
    parser.add_argument("--kill-count", type=int, default=20)
    arguments = parser.parse_args()
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        database_url = arguments.database or f"sqlite:///{directory}/sortline.db"
        if arguments.postgres:
            database_url = stack.enter_context(start_postgres(fsync=True)).create_database()
        print(json.dumps(run_crash_test(database_url, directory, arguments.kill_count)))


if __name__ == "__main__":
    main()
