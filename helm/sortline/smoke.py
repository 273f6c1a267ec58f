"""Smoke test of an installation, run in the Sortline image: keys, models, sorting and database.

Environment: URL, API_KEYS (name:key,...), MODELS (names) and, optionally, PHOTO (an image path).
"""

import os
import subprocess
import time
from pathlib import Path

import httpx2

api_key = os.environ["API_KEYS"].split(",")[0].partition(":")[2].strip()
models = os.environ["MODELS"].split()
anonymous_client = httpx2.Client(base_url=os.environ["URL"])
client = httpx2.Client(base_url=os.environ["URL"], headers={"X-API-Key": api_key}, timeout=90)


def check_status(expected_status: int, description: str, response: httpx2.Response) -> None:
    """Print the status of `response`, and exit unless it is `expected_status`."""
    print(f"{description}: {response.status_code}")
    if response.status_code != expected_status:
        raise SystemExit(f"Expected status {expected_status}. Response body: {response.text}")


check_status(401, "Without an API key", anonymous_client.get("/v1/models"))
deadline = time.monotonic() + 60  # A new pod's DNS record may not have propagated yet.
for model in models:
    while (response := client.get(f"/v1/models/{model}")).status_code == 503:
        if time.monotonic() > deadline:
            break
        time.sleep(1)
    check_status(200, model, response)

# This only reads, because a test record would be counted in the ranking.
if (response := client.get("/v1/inspections?limit=1")).status_code == 409:
    print("Inspections: disabled")
else:
    check_status(200, "Inspections", response)

if "PHOTO" not in os.environ:
    subprocess.run(["sortline", "sample"], cwd="/tmp", check=True, stdout=subprocess.DEVNULL)
image = Path(os.environ.get("PHOTO", "/tmp/sample.jpg")).read_bytes()

if "station-detector" in models:
    response = client.post("/v1/models/station-detector/predict", content=image)
    check_status(200, "Station detection", response)

if {"waste-detector", "waste-item"} <= set(models):
    response = client.post("/v1/sort", content=image)
    check_status(200, "Sorting", response)
    if not (items := response.json()["items"]):
        raise SystemExit("/v1/sort returned no items for the test image.")
    for item in items:
        print(f"  {item['item']}: {item['category']}")
