"""Soak test of a gateway and every model: python -m tests.soak [MINUTES]

The load mixes valid, invalid and aborted requests. The test fails if a response is wrong or
missing, or if the memory of any process is still growing.
"""

import random
import socket
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from statistics import median

import grpc
import httpx

from sortline.artifacts.store import ModelStore
from sortline.protocol.stubs import create_stub, get_message_class
from tests.images import draw_scene, encode_can_image, encode_image
from tests.support import get_metric, start_gateway, start_server

CLIENT_COUNT = 6
MAX_MEMORY_GROWTH = 0.05  # from the second quarter of the run to the last, plus 10 MB
READING = {"temperature_c": 20, "humidity_pct": 65, "resistance_ohm": 1e8}
READING |= {"staple": "fine", "picking": "hand"}
BANDS = dict.fromkeys(["unfiltered", "nm510", "nm570", "nm590", "nm650"], 120)


def generate_requests():
    """Yield (path, body) pairs."""
    images = [
        encode_can_image(),
        *(
            encode_image(draw_scene().resize((width, width * 3 // 4)))
            for width in (333, 1001, 1920, 3264)
        ),
    ]
    for image in [*images, images[3][:9000], b"not an image"]:
        yield "/v1/sort?city=shanghai&bin=recyclable", image
        for model in "waste-detector", "station-detector", "waste-item", "water-surface":
            yield f"/v1/models/{model}/predict", image
        yield "/v1/models/aggregate-grade/predict?version=demo", image
    yield "/v1/models/waste-detector/predict?detail=high", images[3]
    rows = [READING | {"humidity_pct": 20 + index % 90} for index in range(3000)]
    for body in READING, rows, READING | {"staple": "wool"}, []:
        yield "/v1/models/cotton-moisture/predict?version=demo", body
    yield "/v1/models/waste-composition/predict?version=demo", [BANDS | {"weight_g": 200}]
    yield "/v1/sort?city=atlantis", encode_can_image()


def send_request(client, path, body):
    response = client.post(path, **{"content" if isinstance(body, bytes) else "json": body})
    return response.status_code, response.json() | {"request_id": None}


def abort_http_request(gateway, path, body, rng):
    header = (
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n".encode()
    )
    with socket.create_connection((gateway.base_url.host, gateway.base_url.port)) as connection:
        connection.sendall(header + body[: rng.choice([len(body) // 2, None])])
        time.sleep(rng.random() * 0.05)


def abort_grpc_request(channel, body, rng):
    request = get_message_class("sortline.SortRequest")(image=body)
    create_stub(channel, "sortline.Sorting.Sort").future(request, rng.random() * 0.05).exception()


def run_client(gateway, cases, deadline, seed):
    rng, outcome_counts = random.Random(seed), Counter()
    with (
        httpx.Client(base_url=gateway.base_url, timeout=120, trust_env=False) as client,
        grpc.insecure_channel(gateway.grpc) as channel,
    ):
        while time.monotonic() < deadline:
            time.sleep(rng.random() * 0.5)
            path, body, expected = rng.choice(cases)
            if isinstance(body, bytes) and expected[0] == 200 and rng.random() < 0.7:
                body += rng.randbytes(8)  # identical pixels, but a new cache key
                if (random_value := rng.random()) < 0.2:
                    if random_value < 0.1:
                        abort_http_request(gateway, path, body, rng)
                    else:
                        abort_grpc_request(channel, body, rng)
                    outcome_counts["aborted"] += 1
                    continue
            actual = send_request(client, path, body)
            outcome_counts["correct" if actual == expected else f"WRONG {path} {actual[0]}"] += 1
    return outcome_counts


def main(minutes):
    with ExitStack() as stack:
        store = stack.enter_context(tempfile.TemporaryDirectory())
        servers = {
            name: stack.enter_context(start_server("--model", name, "--no-cache", "--store", store))
            for name in ModelStore(store).list_models()
        }
        backends = [(name, server.grpc) for name, server in servers.items()]
        servers["gateway"] = gateway = stack.enter_context(
            start_gateway(backends, "--cache-seconds", 30)
        )
        cases = [
            (path, body, send_request(gateway, path, body)) for path, body in generate_requests()
        ]
        assert all(status < 500 for _, _, (status, _) in cases)

        deadline, rss_by_process = time.monotonic() + 60 * minutes, {name: [] for name in servers}
        with ThreadPoolExecutor(CLIENT_COUNT) as pool:
            futures = [
                pool.submit(run_client, gateway, cases, deadline, seed)
                for seed in range(CLIENT_COUNT)
            ]
            while time.monotonic() < deadline:
                for name, server in servers.items():
                    rss_by_process[name].append(
                        get_metric(server, "process_resident_memory_bytes") / 2**20
                    )
                time.sleep(minutes / 4)
        outcome_counts = sum((future.result() for future in futures), Counter())
        queue_depth = sum(get_metric(server, "sortline_queue_depth") for server in servers.values())

        print(f"{dict(outcome_counts)}; {queue_depth:.0f} samples left in queues")
        has_grown = []
        for name, rss_samples in rss_by_process.items():
            quarter = len(rss_samples) // 4
            early_rss = median(rss_samples[quarter : 2 * quarter])
            late_rss = median(rss_samples[-quarter:])
            print(
                f"{name}: {early_rss:.0f} MB in the second quarter, {late_rss:.0f} MB in the last"
            )
            has_grown.append(late_rss > early_rss * (1 + MAX_MEMORY_GROWTH) + 10)
    return int(any(has_grown) or queue_depth > 0 or outcome_counts.keys() != {"correct", "aborted"})


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]) if sys.argv[1:] else 20))
