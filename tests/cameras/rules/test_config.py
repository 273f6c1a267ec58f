from datetime import datetime

import pytest
from pydantic import TypeAdapter, ValidationError

from sortline.cameras.rules.config import Polygon, Rule, check_rules

parse_rule = TypeAdapter(Rule).validate_python


@pytest.mark.parametrize(
    ("hours", "expected_hours"),
    [
        ("09:00-12:00", [9, 10, 11]),
        ("22:00-02:00", [0, 1, 22, 23]),
        ("22:00-24:00", [22, 23]),
        ("23:00-00:00", [23]),
        ("7：00-8：00，18:00 - 19:30", [7, 18, 19]),
    ],
)
def test_hours_include_start_and_exclude_end(hours, expected_hours):
    rule = parse_rule({"type": "dumping", "hours": hours})
    actual_hours = [hour for hour in range(24) if rule.is_scheduled(datetime(2026, 6, 1, hour))]
    assert actual_hours == expected_hours


@pytest.mark.parametrize(
    "settings",
    [
        {"hours": "9-18"},
        {"hours": "09:00-25:00"},
        {"hours": "09:00-09:00"},
        {"for_seconds": -1},
        {"for_seconds": float("nan")},
        {"min_score": 0},
        {"for_second": 5},
        {"type": "detection", "model": "people", "labels": []},
        {"type": "contamination"},
    ],
)
def test_invalid_rule_is_rejected(settings):
    with pytest.raises(ValidationError):
        parse_rule({"type": "dumping"} | settings)


@pytest.mark.parametrize("points", [[(0, 0), (0.5, 0.5), (1, 1)], [(0, 0), (1920, 0), (0, 1080)]])
def test_polygon_is_rejected_when_degenerate_or_in_pixels(points):
    with pytest.raises(ValidationError):
        TypeAdapter(Polygon).validate_python(points)


def test_rule_key_ignores_durations_and_label_order():
    rule = {"type": "detection", "model": "people", "labels": ["a", "b"]}
    edited_rule = rule | {"labels": ["b", "a"], "for_seconds": 1, "hours": "09:00-10:00"}
    assert parse_rule(rule).key == parse_rule(edited_rule).key
    assert parse_rule(rule).key != parse_rule(rule | {"zone": "kerb"}).key


def test_check_rules_rejects_unknown_zone_and_unnamed_duplicate():
    rule = parse_rule({"type": "dumping", "zone": "kerb"})
    with pytest.raises(ValueError, match="the zones are: gate"):
        check_rules([rule], {"gate": []})
    with pytest.raises(ValueError, match="different name"):
        check_rules([rule, rule], {"kerb": []})
    check_rules([rule, rule.model_copy(update={"name": "night"})], {"kerb": []})
