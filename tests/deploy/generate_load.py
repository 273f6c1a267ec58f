"""Send keep-alive load, without retries, to an installation until /tmp/stop exists.

Environment: URL, API_KEYS, PHOTO and INTERVAL_FACTOR, which scales the time between requests.
Exits with 1 if any request failed. Writes the acknowledged inspections' IDs to /tmp/inspection-ids.
"""

import io
import json
import os
import select
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, HTTPException
from itertools import count
from pathlib import Path

from PIL import Image

ADDRESS = os.environ["URL"].removeprefix("http://")
API_KEY = os.environ["API_KEYS"].split(",")[0].partition(":")[2]
IMAGE = Path(os.environ["PHOTO"]).read_bytes()
ROW = {
    "temperature_c": 20,
    "humidity_pct": 65,
    "resistance_ohm": 1e8,
    "staple": "fine",
    "picking": "hand",
}
INTERVAL_FACTOR = float(os.environ["INTERVAL_FACTOR"])
DEADLINE = time.monotonic() + 1800
inspection_ids = []


def create_image_body():
    return IMAGE + os.urandom(16)  # Trailing bytes force a cache miss.


def create_inspection_body():
    """Return a uniform image of a random colour, which is cheap to sort."""
    Image.new("RGB", (160, 120), tuple(os.urandom(3))).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def create_row_body():
    return json.dumps(ROW)


def run_client(path, create_body, interval_seconds, requests_per_connection=sys.maxsize):
    outcome_counts, connection = Counter(), HTTPConnection(ADDRESS, timeout=600)
    for request_count in count(1):
        if Path("/tmp/stop").exists() or time.monotonic() > DEADLINE:
            break
        # Like any connection pool, discard a connection that the server closed while it was idle.
        if connection.sock and select.select([connection.sock], [], [], 0)[0]:
            connection.close()
        try:
            connection.request("POST", path, create_body(), {"X-API-Key": API_KEY})
            response = connection.getresponse()
            body = response.read()
            error = None if response.status in (200, 201) else f"{response.status} {body.decode()}"
            if response.status == 201:
                inspection_ids.append(json.loads(body)["id"])
        except (OSError, HTTPException) as exception:
            error = repr(exception)
            connection.close()
        outcome_counts[path, "failed" if error else "succeeded"] += 1
        if error:
            print(time.strftime("%T"), path, error, flush=True)
        if request_count % requests_per_connection == 0:
            connection.close()
        time.sleep(interval_seconds * INTERVAL_FACTOR)
    return outcome_counts


REGRESSION_PATH = "/v1/models/cotton-moisture/predict?version=demo"
INSPECTION_PATH = "/v1/inspections?max_items=1&site=district/station"
CLIENTS = [
    ("/v1/sort", create_image_body, 3),
    ("/v1/models/waste-detector/predict", create_image_body, 0.5),
    (REGRESSION_PATH, create_row_body, 0.1),
    (REGRESSION_PATH, create_row_body, 0.1),
    # A Service load-balances per connection, so only new connections reach a new gateway pod.
    (REGRESSION_PATH, create_row_body, 0.1, 10),
    (INSPECTION_PATH, create_inspection_body, 0.25),
    (INSPECTION_PATH, create_inspection_body, 0.25, 5),
]
with ThreadPoolExecutor(len(CLIENTS)) as pool:
    totals = sum(pool.map(lambda arguments: run_client(*arguments), CLIENTS), Counter())
Path("/tmp/inspection-ids").write_text("\n".join(sorted(inspection_ids)))
for (path, outcome), request_count in sorted(totals.items()):
    print(f"{request_count:6} {outcome} {path}")
sys.exit(time.monotonic() > DEADLINE or {outcome for _, outcome in totals} != {"succeeded"})
