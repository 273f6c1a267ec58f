import re

from sortline.artifacts.store import GRAPH_FILE, ModelStore
from sortline.schemas.responses import SortResponse
from tests.classifiers import publish_colour_model
from tests.images import encode_can_image
from tests.support import start_server, wait_until


def test_health_probes_report_live_and_ready(server):
    assert server.get("/healthz").json() == {"live": True}
    assert server.get("/readyz").json() == {"ready": True}


def test_model_metadata_includes_status_scores_and_data_sources(server):
    detector = server.get("/v1/models/waste-detector").json()
    assert detector in server.get("/v1/models").json()["models"]
    assert (detector["status"], detector["spec"]["labels"]) == ("ready", ["waste"])
    assert detector["device"] in ("cpu", "cuda")
    assert detector["scores"]["taco"]["metric"] == "AP50"
    assert all(re.search("CC BY|public domain", source["origin"]) for source in detector["data"])


def test_cities_route_lists_cities_with_bins(server):
    cities = {city["name"]: city for city in server.get("/v1/cities").json()["cities"]}
    assert cities.keys() == {"national", "shanghai", "beijing", "shenzhen"}
    assert cities["shanghai"]["bins"]["other"]["name"]["zh"] == "干垃圾"


def test_item_lookup_applies_city_rules(server):
    best_match = server.get("/v1/items", params={"q": "大骨头", "city": "上海"}).json()["items"][0]
    assert (best_match["item"], best_match["bin_name"]["zh"]) == ("large-bone", "干垃圾")
    assert best_match["source"]["url"]
    assert server.get("/v1/items", params={"query": "can"}).status_code == 422


def test_item_lookup_returns_match_kind_and_suggestions(server):
    response = server.get("/v1/items", params={"q": "农药塑料瓶"}).json()
    assert [(item["item"], item["match"]) for item in response["items"]] == [
        ("pesticide", "partial")
    ]
    response = server.get("/v1/items", params={"q": "易拉"}).json()
    assert (response["items"], response["suggestions"][0]["item"]) == ([], "drink-can")


def test_openapi_example_and_sort_response_match_schema(server):
    sort_operation = server.get("/openapi.json").json()["paths"]["/v1/sort"]["post"]
    assert {"city", "bin", "region", "site"} <= {
        parameter["name"] for parameter in sort_operation["parameters"]
    }
    content = sort_operation["responses"]["200"]["content"]["application/json"]
    assert content["schema"]["$ref"].endswith("SortResponse")
    response = server.post("/v1/sort?bin=kitchen", content=encode_can_image()).json()
    assert response.keys() == content["examples"]["sort"]["value"].keys()
    for document in response, content["examples"]["sort"]["value"]:
        assert (
            SortResponse.model_validate(document).model_dump(mode="json", exclude_unset=True)
            == document
        )


def test_items_come_from_default_version_when_canary_has_own_catalogue(tmp_path):
    artifact = publish_colour_model(tmp_path, ("drink-can", "dry-battery", "large-bone"))
    files = {GRAPH_FILE: (tmp_path / "colours/1" / GRAPH_FILE).read_bytes()}
    entry = {"name": {"en": "theremin", "zh": "特雷门琴"}, "prompts": ["a theremin"]}
    additions = {"items": {"theremin": entry | {"material": "other", "category": "recyclable"}}}
    for catalogue in {}, additions:
        spec = artifact.manifest.spec.model_copy(update={"catalogue": catalogue})
        manifest = artifact.manifest.model_copy(update={"name": "waste-item", "spec": spec})
        ModelStore(str(tmp_path)).publish(manifest, files)
    options = "--model=waste-item", "--pin=waste-item=1", "--canary=waste-item=2:1"
    with start_server("--store", tmp_path, *options) as client:

        def get_served_version():
            response = client.post("/v1/models/waste-item/predict", content=encode_can_image())
            return response.json()["version"]

        wait_until(lambda: get_served_version() == "2")
        assert client.get("/v1/items", params={"q": "theremin"}).json()["items"] == []
