import pytest

from sortline.schemas.inference import Detection
from sortline.sorting.audit import DetectedItem
from sortline.sorting.catalogue import load_shipped_catalogue
from sortline.sorting.category_resolver import CategoryResolver
from sortline.sorting.rules import load_cities
from sortline.sorting.small_items import MAX_CANDIDATE_COUNT, select_candidates, select_items

REGION, CARTON = (0, 0, 1000, 1000), (0, 0, 400, 400)
ON_CARTON, BESIDE_CARTON = (100, 100, 150, 120), (500, 100, 550, 120)

RESOLVER = CategoryResolver(load_shipped_catalogue(), load_cities()["national"])


def create_item(box, scores, detector_score=0.5):
    return DetectedItem(box, RESOLVER.resolve_scores(scores), detector_score)


def test_candidates_are_small_new_and_limited_in_count():
    small = [(50 * index, 900, 50 * index + 20, 920) for index in range(12)]
    boxes = [(500, 0, 900, 400), BESIDE_CARTON, *small]
    detections = [Detection(box=box, label="waste", score=0.2) for box in boxes]
    selected = select_candidates(detections, [CARTON, BESIDE_CARTON], REGION)
    assert [detection.box for detection in selected] == small[:MAX_CANDIDATE_COUNT]


@pytest.mark.parametrize(
    ("box", "scores", "detector_score", "expected_categories"),
    [
        (ON_CARTON, {"button-cell": 1}, 0.2, ["hazardous"]),
        (ON_CARTON, {"button-cell": 0.5, "drink-can": 0.5}, 0.2, [None]),
        (ON_CARTON, {"button-cell": 0.2, "drink-can": 0.8}, 0.5, []),
        (ON_CARTON, {"receipt": 1}, 0.5, []),
        (BESIDE_CARTON, {"fruit-peel": 1}, 0.5, ["kitchen"]),
        (BESIDE_CARTON, {"fruit-peel": 1}, 0.2, []),
        (BESIDE_CARTON, {"fruit-peel": 0.3, "ground": 0.7}, 0.5, []),
    ],
)
def test_candidate_is_listed_once_when_above_the_thresholds(
    box, scores, detector_score, expected_categories
):
    candidate = create_item(box, scores, detector_score)
    items = select_items([candidate, candidate], [create_item(CARTON, {"carton": 1})])
    assert [item.prediction.category for item in items] == expected_categories
