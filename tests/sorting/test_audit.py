import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sortline.sorting.audit import DetectedItem, audit_load
from sortline.sorting.catalogue import load_shipped_catalogue
from sortline.sorting.category_resolver import CategoryResolver
from sortline.sorting.rules import load_cities

WHOLE, LARGE, SMALL = (0, 0, 100, 100), (0, 0, 50, 100), (60, 0, 70, 20)
SPLIT_SCORES = {"drink-bottle": 0.5, "plastic-bag": 0.5}

RESOLVER = CategoryResolver(load_shipped_catalogue(), load_cities()["national"])


def resolve_scores(scores):
    return RESOLVER.resolve_scores({scores: 1.0} if isinstance(scores, str) else scores)


def audit_items(bin_, *items, **options):
    return audit_load(
        [DetectedItem(box, resolve_scores(scores)) for box, scores in items], bin_, 0.9, **options
    )


def test_probabilities_are_summed_within_a_category():
    prediction = resolve_scores(
        {"plastic-cup": 0.3, "glass-jar": 0.25, "glassware": 0.24, "drink-can": 0.21}
    )
    assert (prediction.category, prediction.key) == ("recyclable", "glass-jar")
    assert prediction.confidence == pytest.approx(0.7)


def test_category_is_none_when_probability_is_split():
    assert resolve_scores(SPLIT_SCORES).category is None


def test_clean_load_passes():
    result = audit_items(
        "recyclable",
        (LARGE, "carton"),
        (SMALL, "drink-can"),
        unlisted_predictions=[resolve_scores({"ground": 0.99, "foam": 0.01})],
    )
    assert (result.verdict, result.purity, result.reasons) == ("pass", 1, [])


def test_purity_is_weighted_by_visible_area():
    result = audit_items("kitchen", (LARGE, "drink-bottle"), (WHOLE, "mixed-food-waste"))
    assert (result.verdict, result.purity, result.wrong_items) == ("fail", 0.5, [0])
    assert (
        audit_items("kitchen", (SMALL, "drink-bottle"), (WHOLE, "mixed-food-waste")).purity == 0.98
    )


def test_mixed_heap_fails_a_kitchen_audit():
    assert audit_items("kitchen", (SMALL, "fruit-peel"), (WHOLE, "mixed-waste")).verdict == "fail"


def test_hazardous_item_fails_every_other_bin():
    result = audit_items("recyclable", (LARGE, "carton"), (SMALL, "button-cell"))
    assert (result.verdict, result.hazardous, result.reasons) == ("fail", True, ["hazardous_item"])
    assert audit_items("hazardous", (SMALL, "button-cell")).verdict == "pass"


def test_small_uncertain_item_does_not_prevent_a_pass():
    assert audit_items("recyclable", (LARGE, "carton"), (SMALL, SPLIT_SCORES)).verdict == "pass"


@pytest.mark.parametrize(
    ("items", "options", "reason"),
    [
        ([], {}, "nothing_found"),
        ([(LARGE, "nappy"), (SMALL, "closed-bag")], {}, "closed_bag"),
        ([(WHOLE, "mixed-waste")], {}, "mixed_heap"),
        ([(SMALL, "nappy"), (LARGE, SPLIT_SCORES)], {}, "unsure_items"),
        ([(SMALL, "carton"), (LARGE, SPLIT_SCORES)], {}, "unsure_items"),
        ([(LARGE, {"nappy": 0.7, "carton": 0.3})], {}, "unsure_items"),
        ([(LARGE, {"lighter": 0.9, "dry-battery": 0.1})], {}, "possibly_hazardous"),
        (
            [(LARGE, "nappy")],
            {"unlisted_predictions": [resolve_scores("drink-can")]},
            "unboxed_waste",
        ),
        ([(LARGE, "nappy")], {"review_reasons": ["dark"]}, "dark"),
    ],
)
def test_verdict_is_review_with_the_expected_reason(items, options, reason):
    result = audit_items("other", *items, **options)
    assert (result.verdict, result.reasons) == ("review", [reason])


def test_reason_items_lists_the_item_indexes():
    result = audit_items(
        "kitchen", (LARGE, "carton"), (SMALL, "button-cell"), review_reasons=["dark"]
    )
    assert result.reason_items == {"hazardous_item": [1], "low_purity": [0, 1], "dark": []}


def test_purity_is_null_when_no_item_is_classified():
    assert audit_items("other").purity is None
    assert audit_items("other", (LARGE, SPLIT_SCORES)).purity is None


def test_whole_region_item_does_not_offset_a_wrong_item():
    items = [
        DetectedItem(WHOLE, resolve_scores("magazine"), score=None),
        DetectedItem(SMALL, resolve_scores("meat")),
    ]
    assert audit_load(items, "recyclable", 0.9).reasons == ["unboxed_waste"]


ITEM_KEYS = ["carton", "drink-can", "fruit-peel", "plastic-bag", "dry-battery", "closed-bag"]
CORNERS = st.tuples(*[st.integers(0, 60)] * 2, *[st.integers(1, 40)] * 2)
ITEM_LISTS = st.lists(
    st.tuples(
        CORNERS.map(lambda c: (c[0], c[1], c[0] + c[2], c[1] + c[3])),
        st.sampled_from([*ITEM_KEYS, "mixed-waste", SPLIT_SCORES]),
    ),
    max_size=6,
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from(["recyclable", "kitchen", "hazardous", "other"]), ITEM_LISTS)
def test_audit_invariants_hold_for_generated_loads(bin_, items):
    result, categories = (
        audit_items(bin_, *items),
        [resolve_scores(scores).category for _, scores in items],
    )
    assert result.wrong_items == [n for n, c in enumerate(categories) if c not in (bin_, None)]
    assert result.purity is None or 0 <= result.purity <= 1
    assert (result.verdict == "pass") == (not result.reasons)
    assert list(result.reason_items) == result.reasons
    assert all(indexes or not items for indexes in result.reason_items.values())
    if "hazardous" in categories and bin_ != "hazardous":
        assert result.verdict == "fail"
    if result.verdict == "pass":
        assert result.purity >= 0.9 and "closed-bag" not in [scores for _, scores in items]
    assert audit_items(bin_, *items, review_reasons=["dark"]).verdict != "pass"
