"""Send requests to the Compose stack, then run each alert and dashboard query on its Prometheus."""

import json
import os
import re
import sys
import time
from pathlib import Path

import httpx2

prometheus = httpx2.Client(base_url="http://prometheus:9090/api/v1")
gateway = httpx2.Client(
    base_url=os.environ["URL"],
    headers={"X-API-Key": os.environ["API_KEYS"].partition(":")[2]},
    timeout=90,
)
OPTIONAL_PANELS = (
    "GPU memory",
    "Shadow",
    "Retries",
    "Reviews",
    "Hazardous finds by",
    "Cameras without",
)
OUT_OF_RANGE_CSV = "temperature_c,humidity_pct,resistance_ohm,staple,picking\n90,65,1e8,fine,hand"


def send_requests():
    image = Path(os.environ["PHOTO"]).read_bytes()
    for bin_name in "kitchen", "recyclable":
        gateway.post("/v1/sort", params={"bin": bin_name}, content=image).raise_for_status()
    gateway.post("/v1/inspections", params={"bin": "kitchen"}, content=image).raise_for_status()
    table = {"content": OUT_OF_RANGE_CSV, "headers": {"Content-Type": "text/csv"}}
    gateway.post("/v1/models/cotton-moisture/predict?version=demo", **table).raise_for_status()


def run_query(expression):
    response = prometheus.get("/query", params={"query": expression}).json()
    assert response["status"] == "success", (expression, response)
    return response["data"]["result"]


for _ in range(9):  # 45 s covers three scrape intervals.
    send_requests()
    time.sleep(5)
assert len(run_query("up == 1")) == 2 + len(os.environ["MODELS"].split()), run_query("up")
print("Scraped:", *sorted(target["metric"]["component"] for target in run_query("up == 1")))

for rule in prometheus.get("/rules").json()["data"]["groups"][0]["rules"]:
    print(f"{rule['name']}: {rule['health']}, {rule['state']}")
    assert rule["health"] == "ok", rule

for dashboard_path in sorted(Path(sys.argv[1]).glob("*.json")):
    for panel in json.loads(dashboard_path.read_text())["panels"]:
        for target in panel["targets"]:
            expression = re.sub(r"\$__\w+", "5m", target["expr"]).replace("$job", "sortline")
            series = run_query(expression)
            print(f"{len(series):3} series: {panel['title']}")
            assert series or panel["title"].startswith(OPTIONAL_PANELS), expression
