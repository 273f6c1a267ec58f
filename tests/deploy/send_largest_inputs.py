"""Send several of the largest valid images and tables to an installation concurrently.

Environment: URL and API_KEYS. Exits with 1 unless each input is processed at least once, and the
other requests are refused for lack of capacity or time.
"""

import io
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx2
from PIL import Image

CONCURRENCY = 3
API_KEY = os.environ["API_KEYS"].split(",")[0].partition(":")[2]
client = httpx2.Client(base_url=os.environ["URL"], headers={"X-API-Key": API_KEY}, timeout=600)


def encode_image(mode, size, image_format, **options):
    Image.new(mode, size, "gray").save(buffer := io.BytesIO(), image_format, **options)
    return buffer.getvalue()


def create_table():
    """Return a CSV file at the limits of 250,000 rows and 5 million cells."""
    header = "temperature_c,humidity_pct,resistance_ohm,staple,picking"
    header += "".join(f",extra_{index}" for index in range(15))
    return (
        header + "\n" + ("20.5,65,25000000,fine,hand" + ",12345" * 15 + "\n") * 250_000
    ).encode()


def send_request(path, body, request_index):
    """Return the response's status, and its error code if it has one."""
    # Trailing bytes force a cache miss, and a CSV parser ignores empty lines.
    response = client.post(path, content=body + b"\n" * request_index)
    return response.status_code, response.json()["code"] if response.is_error else None


png = encode_image("RGBA", (12_000, 10_000), "PNG", compress_level=1)
jpeg = encode_image("RGB", (12_000, 10_000), "JPEG", progressive=True, subsampling=0)
webp = encode_image("RGB", (8600, 7000), "WEBP", lossless=True, method=0)
CASES = [
    ("CSV", "/v1/models/cotton-moisture/table?version=demo", create_table()),
    ("CSV", "/v1/models/cotton-moisture/predict?version=demo", create_table()),
    ("PNG", "/v1/sort?max_items=1", png),
    ("JPEG", "/v1/inspections?max_items=1&site=district/station", jpeg),
    ("WebP", "/v1/inspections?max_items=1&site=district/station", webp),
    ("WebP", "/v1/models/waste-item/predict", webp),
]
CAPACITY_ERRORS = {(503, "overloaded"), (504, "deadline_exceeded")}

has_failed = False
with ThreadPoolExecutor(CONCURRENCY) as pool:
    for description, path, body in CASES:
        start_time = time.monotonic()
        outcomes = list(pool.map(partial(send_request, path, body), range(CONCURRENCY)))
        statuses = {status for status, _ in set(outcomes) - CAPACITY_ERRORS}
        has_failed |= statuses not in ({200}, {201})
        print(
            f"{description} {path}: {outcomes} in {time.monotonic() - start_time:.0f} s", flush=True
        )
sys.exit(has_failed)
