import random

import pytest

from sortline.core.errors import SortlineError
from sortline.schemas.inspections import AuditRequest
from sortline.sorting.review import audit_edited_result
from tests.inspections.support import create_sort_result, load_rule_set

MAYBE_BATTERY = {"fruit": 0.85, "button-cell": 0.15}
UNCERTAIN = {"fruit": 0.5, "drink-can": 0.45}


def apply_edits(result, *edits, **options):
    return audit_edited_result(AuditRequest(result=result, items=edits, **options), load_rule_set())


@pytest.mark.parametrize(
    ("items", "edit", "expected_verdict", "expected_reasons"),
    [
        (["fruit", "button-cell"], {"id": 1, "item": "bread"}, "pass", []),
        (["fruit", "button-cell"], {"id": 1, "remove": True}, "pass", []),
        (["fruit", "button-cell"], {"id": 1, "item": "hand"}, "pass", []),
        (["fruit", "button-cell"], {"id": 1, "item": "易拉罐"}, "fail", ["low_purity"]),
        (["fruit"], {"item": "button-cell", "box": [0, 50, 5, 55]}, "fail", ["hazardous_item"]),
        (["fruit"], {"id": 0, "remove": True}, "review", ["nothing_found"]),
        ([], {"item": "fruit", "box": [0, 0, 50, 50]}, "pass", []),
        (["fruit", UNCERTAIN], {"id": 1, "item": "fruit"}, "pass", []),
        (["fruit", UNCERTAIN], {"id": 0, "item": "bread"}, "review", ["unsure_items"]),
        (["fruit", MAYBE_BATTERY], {"id": 1, "item": "fruit"}, "pass", []),
        (["fruit", MAYBE_BATTERY], {"id": 0, "item": "bread"}, "review", ["possibly_hazardous"]),
        (["fruit", "closed-bag"], {"id": 1, "item": "leftovers"}, "pass", []),
        (["fruit"], {"id": 0, "item": "closed-bag"}, "review", ["closed_bag", "unsure_items"]),
    ],
)
def test_edit_recomputes_audit(items, edit, expected_verdict, expected_reasons):
    audit = apply_edits(create_sort_result(*items), edit).audit
    assert (audit.verdict, audit.reasons) == (expected_verdict, expected_reasons)


@pytest.mark.parametrize("reason", ["dark", "blurred", "truncated", "too_distant", "later_reason"])
def test_image_reason_prevents_pass_after_edits(reason):
    result = create_sort_result("fruit", "button-cell", review_reasons=[reason])
    audit = apply_edits(result, {"id": 0, "item": "fruit"}, {"id": 1, "remove": True}).audit
    assert (audit.verdict, audit.reasons) == ("review", [reason])


def test_unlisted_contaminant_prevents_pass_after_edits():
    result = create_sort_result("fruit", "drink-can", unlisted=[{"drink-can": 0.9}])
    assert apply_edits(result, {"id": 1, "item": "fruit"}).audit.reasons == ["unboxed_waste"]


def test_unlisted_hazard_prevents_pass_after_listed_hazard_is_removed():
    unlisted = [{"fruit": 0.85, "button-cell": 0.15}]
    result = create_sort_result("button-cell", "fruit", unlisted=unlisted)
    assert apply_edits(result, {"id": 0, "remove": True}).audit.verdict == "review"


def test_removing_hazard_reveals_possibly_hazardous_item():
    result = create_sort_result("button-cell", "fruit", MAYBE_BATTERY)
    assert "possibly_hazardous" not in result.audit.reasons
    audit = apply_edits(result, {"id": 0, "remove": True}).audit
    assert (audit.verdict, audit.reason_items) == ("review", {"possibly_hazardous": [1]})


def test_edited_audit_passes_only_when_audit_of_full_scores_passes():
    generator = random.Random(0)
    keys = ["fruit", "leftovers", "drink-can", "button-cell", "closed-bag", "mixed-waste"]
    pass_count = 0
    for _ in range(1500):
        items = []
        for _ in range(generator.randint(1, 5)):
            score = generator.choice([0.99, 0.99, 0.92, 0.85, 0.65, 0.5])
            first_key = generator.choice(["fruit"] * 6 + keys)
            items.append({generator.choice(keys): 1 - score} | {first_key: score})
        index, key = generator.randrange(len(items)), generator.choice(["fruit"] * 6 + keys)
        audit = apply_edits(create_sort_result(*items), {"id": index, "item": key}).audit
        items[index] = {key: 1}
        expected = create_sort_result(*items).audit
        assert audit.verdict in (expected.verdict, "review"), items
        assert (audit.verdict == "fail") == (expected.verdict == "fail"), items
        pass_count += audit.verdict == "pass"
    assert pass_count > 200


def test_item_ids_are_stable_across_removal_and_addition():
    edits = [{"id": 0, "remove": True}, {"id": 2, "remove": True}]
    addition = {"item": "pen", "box": [-5, 50, 20.5, 900]}
    edited = apply_edits(create_sort_result("fruit", "bread", "meat"), *edits, addition, addition)
    assert [(item.id, item.item, item.reviewed) for item in edited.items] == [
        (1, "bread", False),
        (3, "pen", True),
    ]
    assert edited.items[1].box == (0, 50, 21, 100)
    assert edited.audit.wrong_items == [1]


def test_box_identifies_item_when_id_is_from_another_sort():
    edited = apply_edits(
        create_sort_result("fruit", "bread"),
        {"id": 0, "item": "pen", "box": [41, 1, 80, 40]},
        {"id": 1, "item": "tape", "box": [300, 0, 340, 40]},
        {"id": 7, "remove": True, "box": [200, 0, 240, 40]},
    )
    assert [item.item for item in edited.items] == ["fruit", "pen", "tape"]


def test_min_purity_applies_to_edited_items():
    result, edit = create_sort_result("fruit", "fruit", "fruit"), {"id": 0, "item": "pen"}
    assert apply_edits(result, edit).audit.verdict == "fail"
    assert apply_edits(result, edit, min_purity=0.5).audit.verdict == "pass"


@pytest.mark.parametrize(
    ("edits", "expected_code"),
    [
        ([{"id": 1, "remove": True}], "unknown_item"),
        ([{"id": 0, "item": "no such item"}], "unknown_item"),
        ([{"id": 0, "remove": True}, {"id": 0, "item": "pen"}], "unknown_item"),
        ([{"item": "pen", "box": [500, 0, 600, 10]}], "box_outside_image"),
    ],
)
def test_invalid_edit_raises_error(edits, expected_code):
    with pytest.raises(SortlineError) as error:
        apply_edits(create_sort_result("fruit"), *edits)
    assert error.value.code == expected_code
