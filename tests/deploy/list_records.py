"""Print the ID, verdict or state, and image digest of each inspection and event, sorted by ID.

Runs in a gateway container. The argument is the path of its keys file, whose first key must read
every record. Exits with 1 unless the evidence volume contains exactly the images of those records.
"""

import sys
from hashlib import sha256
from pathlib import Path

import httpx2
import yaml

api_key = yaml.safe_load(Path(sys.argv[1]).read_text())["keys"][0]["key"]
client = httpx2.Client(base_url="http://127.0.0.1:8000", headers={"X-API-Key": api_key}, timeout=60)


def list_records(collection):
    records, query = [], {"limit": 200}
    while True:
        page = client.get(f"/v1/{collection}", params=query).raise_for_status().json()
        records += page[collection]
        if not page["next_cursor"]:
            return sorted(records, key=lambda record: record["id"])
        query["cursor"] = page["next_cursor"]


image_digests = []
for collection, field in ("inspections", "verdict"), ("events", "state"):
    for record in list_records(collection):
        image = client.get(record["image_url"]).raise_for_status().content
        image_digests.append(sha256(image).hexdigest())
        print(collection, record["id"], record[field], image_digests[-1])

file_digests = [
    sha256(path.read_bytes()).hexdigest() for path in Path("/data/evidence").glob("*/*")
]
if sorted(file_digests) != sorted(image_digests):
    sys.exit(f"{len(file_digests)} evidence files differ from {len(image_digests)} records' images")
