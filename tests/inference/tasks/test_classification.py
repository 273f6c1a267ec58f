from itertools import product

import pytest

from sortline.core.errors import SortlineError
from sortline.inference.tasks.classification import count_required_votes
from tests.classifiers import (
    BLACK,
    BLUE,
    GREEN,
    RED,
    create_colour_model,
    create_grid_image,
    predict_image,
)


@pytest.fixture(scope="module")
def colour_model(tmp_path_factory):
    return create_colour_model(tmp_path_factory.mktemp("store"))


@pytest.fixture(scope="module")
def water_model(tmp_path_factory):
    labels = ["bottle", "garbage", "ripple"]
    return create_colour_model(tmp_path_factory.mktemp("store"), labels, litter_labels=labels[:2])


def test_result_has_label_and_descending_scores(colour_model):
    result = predict_image(colour_model, create_grid_image([(20, 120, 60)]))
    assert (result["label"], result["confidence"]) == ("green", 0.6)
    assert list(result["scores"].items()) == [("green", 0.6), ("blue", 0.3), ("red", 0.1)]
    assert not {"litter", "reason", "tiles", "crops"} & result.keys()


def test_label_and_litter_are_null_when_image_is_unfamiliar(water_model):
    result = predict_image(water_model, create_grid_image([BLACK]))
    assert result["reason"] == "unfamiliar"
    assert [result[key] for key in ("label", "confidence", "litter")] == [None] * 3


@pytest.mark.parametrize(
    ("colour", "label", "litter"),
    [((70, 50, 80), "bottle", True), ((50, 40, 110), "ripple", False)],
)
def test_litter_depends_on_sum_of_litter_scores(water_model, colour, label, litter):
    result = predict_image(water_model, create_grid_image([colour]))
    assert (result["label"], result["litter"]) == (label, litter)


def test_tile_labels_are_row_major_and_majority_wins(colour_model):
    result = predict_image(colour_model, create_grid_image([RED, BLUE], [RED, RED]), tiles=2)
    assert result["tiles"] == [["red", "blue"], ["red", "red"]]
    assert result["shares"] == {"red": 0.75, "blue": 0.25}
    assert (result["label"], result["mixed"]) == ("red", False)


def test_vote_count_takes_precedence_over_mean_score(colour_model):
    reddish = (100, 0, 90)
    result = predict_image(
        colour_model, create_grid_image([reddish, reddish], [reddish, BLUE]), tiles=2
    )
    assert result["label"] == "red"
    assert result["scores"]["blue"] > result["scores"]["red"]


@pytest.mark.parametrize(
    ("top", "bottom", "label"), [((120, 80, 0), BLUE, "blue"), (RED, (0, 80, 120), "red")]
)
def test_mean_score_breaks_tied_vote(colour_model, top, bottom, label):
    result = predict_image(colour_model, create_grid_image([top, top], [bottom, bottom]), tiles=2)
    assert (result["label"], result["mixed"]) == (label, True)


def test_unfamiliar_tiles_are_excluded_from_vote(colour_model):
    result = predict_image(colour_model, create_grid_image([BLACK, BLACK], [GREEN, GREEN]), tiles=2)
    assert result["tiles"] == [[None, None], ["green", "green"]]
    assert (result["label"], result["shares"], result["mixed"]) == ("green", {"green": 0.5}, False)


@pytest.mark.parametrize("last_colour", [GREEN, BLACK])
def test_label_is_null_when_most_tiles_are_unfamiliar(colour_model, last_colour):
    result = predict_image(
        colour_model, create_grid_image([BLACK, BLACK], [BLACK, last_colour]), tiles=2
    )
    assert (result["label"], result["reason"]) == (None, "unfamiliar")


@pytest.mark.parametrize("last_colour", [BLUE, RED])
def test_litter_is_null_when_most_tiles_are_unfamiliar(tmp_path, last_colour):
    model = create_colour_model(tmp_path, litter_labels=["red"], min_familiarity=100)
    grey = (70, 70, 70)
    result = predict_image(model, create_grid_image([grey, grey], [grey, last_colour]), tiles=2)
    assert (result["warnings"], result["reason"], result["litter"]) == ([], "unfamiliar", None)


def test_litter_is_true_when_any_tile_has_litter(water_model):
    result = predict_image(water_model, create_grid_image([BLUE, BLUE], [BLUE, RED]), tiles=2)
    assert (result["label"], result["litter"]) == ("ripple", True)


def test_vote_stops_early_when_grid_is_false(colour_model):
    # The five tiles with even indices run first, and decide the vote.
    image = create_grid_image([RED, BLUE, RED], [BLUE, RED, BLUE], [RED, BLUE, RED])
    result = predict_image(colour_model, image, tiles=3, grid=False)
    assert result["label"] == "red" and result["confidence"] > 0.9
    assert not {"tiles", "shares", "mixed"} & result.keys()
    assert predict_image(colour_model, image, tiles=3, grid=True)["confidence"] < 0.6


def test_early_stopping_preserves_label_reason_and_litter(colour_model, water_model):
    for tile_colours in product([(210, 0, 9), (0, 20, 180), BLACK], repeat=4):
        for model in colour_model, water_model:
            full_result, early_result = (
                predict_image(
                    model, create_grid_image(tile_colours[:2], tile_colours[2:]), tiles=2, grid=grid
                )
                for grid in (True, False)
            )
            for key in "label", "reason", "litter":
                assert early_result.get(key) == full_result.get(key)


@pytest.mark.parametrize(
    ("labels", "expected_count"),
    [
        ([], 13),
        (["a"] * 13, 0),
        (["a"] * 12 + ["b"], 1),
        (["a"] * 7 + ["b"] * 6, 6),
        (["a"] * 9 + [None] * 12, 1),
        ([None] * 13, 0),
        (["a"] * 12 + ["b"] * 12 + [None], 0),
    ],
)
def test_count_required_votes_returns_minimum_to_decide(labels, expected_count):
    assert count_required_votes(labels, 25) == expected_count


def test_fixed_grid_covers_region_and_rejects_tiles_option(tmp_path):
    model, image = create_colour_model(tmp_path, tiles=2), create_grid_image([RED, GREEN, BLUE])
    assert predict_image(model, image, region="100,0,300,100")["tiles"] == [["green", "blue"]] * 2
    with pytest.raises(SortlineError, match="does not take tiles"):
        predict_image(model, image, tiles=3)


def test_crops_are_returned_in_box_order(colour_model):
    boxes = "210,10,900,90;10,10,90,90;120,20,180,80"
    result = predict_image(colour_model, create_grid_image([RED, BLACK, BLUE]), boxes=boxes)
    assert [crop["label"] for crop in result["crops"]] == ["blue", "red", None]
    assert result["crops"][0]["box"] == (210, 10, 300, 90)
    assert "label" not in result


def test_excluded_boxes_are_masked(colour_model):
    image, box = create_grid_image([RED, BLUE, BLUE, BLUE, BLUE, *[(0, 60, 0)] * 11]), "0,0,500,100"
    assert predict_image(colour_model, image)["label"] == "blue"
    result = predict_image(colour_model, image, boxes=box, exclude=box)
    assert (result["crops"][0]["label"], result["label"]) == ("blue", "green")


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"tiles": 2, "boxes": "0,0,9,9"}, "invalid_parameter"),
        ({"tiles": 2, "exclude": "0,0,9,9"}, "invalid_parameter"),
        ({"grid": False}, "invalid_parameter"),
        ({"boxes": "200,0,300,9"}, "box_outside_image"),
    ],
)
def test_invalid_options_raise_matching_error_code(colour_model, options, code):
    with pytest.raises(SortlineError) as error_info:
        predict_image(colour_model, create_grid_image([RED]), **options)
    assert error_info.value.code == code
