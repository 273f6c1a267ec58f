from dataclasses import replace

import pytest

from benchmarks.workloads import (
    DETECTOR_1080P,
    ONE_ROW,
    SORT_3_ITEMS,
    SUITES,
    create_table_workload,
)


def create_workload(template, expected_response):
    workload = replace(template)
    workload.expected_responses = [expected_response]
    return workload


def create_detection_response(scored_boxes):
    detections = [{"box": box, "label": "waste", "score": score} for box, score in scored_boxes]
    return {"detections": detections}


def test_regression_response_matches_only_the_expected_values():
    workload = replace(ONE_ROW, input_count=2)
    expected, other_input_response = workload.expected_responses
    assert workload.matches_expected(0, expected)
    for response in other_input_response, {"predictions": []}, {"predictions": [{"value": None}]}:
        assert not workload.matches_expected(0, response)


def test_peer_predictions_are_equal_in_each_table_format_except_for_the_null():
    json_rows, csv_rows, null_rows = (
        create_table_workload("cotton-moisture", 5, file_format).expected_responses[0][
            "predictions"
        ]
        for file_format in ("JSON", "CSV", "JSON with a null")
    )
    assert csv_rows == json_rows and json_rows[2]["value"] > 0
    assert null_rows[2]["value"] is None and null_rows[3:] == json_rows[3:]


@pytest.mark.parametrize(
    ("scored_boxes", "is_match"),
    [
        ([([12, 10, 50, 52], 0.7), ([60, 60, 90, 90], 0.31)], True),
        ([], False),
        ([([40, 40, 80, 80], 0.9)], False),
        ([([10, 10, 50, 50], 0.9), ([60, 60, 90, 90], 0.9)], False),
    ],
)
def test_detection_response_matches_when_only_low_score_boxes_differ(scored_boxes, is_match):
    expected = create_detection_response([([10, 10, 50, 50], 0.9)])
    workload = create_workload(DETECTOR_1080P, expected)
    assert workload.matches_expected(0, create_detection_response(scored_boxes)) == is_match


def test_sort_response_mismatches_when_confident_item_changes_category():
    item = {"box": [10, 10, 50, 50], "score": 0.9, "category": "recyclable", "confidence": 0.95}
    workload = create_workload(SORT_3_ITEMS, {"items": [item]})
    assert workload.matches_expected(0, {"items": [item]})
    assert not workload.matches_expected(0, {"items": [item | {"category": "other"}]})


def test_classification_response_matches_when_label_score_is_within_tolerance():
    scores = {"ripple": 0.5, "reflection": 0.45, "bottle": 0.05}
    workload = create_workload(
        SUITES["water"][0], {"label": "ripple", "scores": scores, "familiarity": 1}
    )
    matches = [workload.matches_expected(0, {"label": label}) for label in (*scores, None)]
    assert matches == [True, True, False, False]
