"""Requests and background load for the small `colours` model."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import count

import httpx

from tests.classifiers import RED, create_grid_image
from tests.images import encode_image
from tests.support import wait_until

PREDICT_PATH = "/v1/models/colours/predict"
_serial_numbers = count()


@cache
def get_red_image():
    """Return an encoded, uniformly red image."""
    return encode_image(create_grid_image([RED]))


def create_unique_image():
    """Return the red image with a unique suffix, so that it misses the cache."""
    return get_red_image() + b"%d" % next(_serial_numbers)


def get_model_server_options(store):
    """Return the options of a model server for `colours` in the `store` directory."""
    return "--model=colours", "--store", store, "--no-cache"


def get_served_version(server):
    """Return the version that handles a request that names none."""
    return server.post(PREDICT_PATH, content=get_red_image()).json()["version"]


class ResponseLog(list):
    """A list of responses, each with its request's monotonic start time as `sent_at`."""

    def wait_for_responses(self, response_count=30):
        """Block until `response_count` more responses have arrived."""
        expected_length = len(self) + response_count
        wait_until(lambda: len(self) >= expected_length)


@contextmanager
def generate_traffic(server, client_count=4):
    """Run keep-alive clients and yield their `ResponseLog`. Assert that every request succeeds.

    Half of the clients repeat one image, and the others send unique images.
    """
    responses, stop_event = ResponseLog(), threading.Event()

    def run_client(create_image):
        with httpx.Client(base_url=server.base_url, timeout=60, trust_env=False) as client:
            while not stop_event.wait(0.01):
                sent_at = time.monotonic()
                response = client.post(PREDICT_PATH, content=create_image())
                response.sent_at = sent_at
                responses.append(response)

    image_factories = get_red_image, create_unique_image
    with ThreadPoolExecutor(client_count) as pool:
        futures = [
            pool.submit(run_client, image_factories[index % 2]) for index in range(client_count)
        ]
        try:
            responses.wait_for_responses()
            yield responses
            responses.wait_for_responses()
        finally:
            stop_event.set()
    for future in futures:
        future.result()
    assert not [response.text for response in responses if response.status_code != 200]
