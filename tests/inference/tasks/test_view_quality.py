import numpy as np
import pytest
from PIL import Image, ImageFilter

from sortline.inference.requests import InferenceRequest
from sortline.inference.tasks.classification import ClassificationTask
from sortline.inference.tasks.view_quality import get_view_warnings
from sortline.inputs.images import SourceImage
from sortline.schemas.inference import InferenceOptions
from tests.classifiers import publish_colour_model
from tests.images import encode_image

REQUEST_OPTIONS = [
    {},
    {"tiles": 2},
    {"tiles": 3, "grid": False},
    {"region": "0,0,300,300"},
    {"exclude": "0,0,100,100"},
    {"boxes": "20,20,220,220;200,200,400,400"},
    {"boxes": "20,20,220,220", "exclude": "20,20,220,220"},
]


def create_gain_filter(gain):
    return lambda image: image.point(lambda level: min(255, round(level * gain)))


def create_blur_filter(relative_sigma):
    return lambda image: image.filter(ImageFilter.GaussianBlur(relative_sigma * image.width))


def simulate_night(image):
    dark = create_gain_filter(0.15)(image)
    dark.paste((255, 230, 170), (0, 0, image.width // 8, image.height // 8))
    return dark


DEGRADATIONS = [
    (create_gain_filter(0), "dark"),
    (create_gain_filter(0.2), "dark"),
    (simulate_night, "dark"),
    (create_blur_filter(0.025), "blurred"),
    (create_blur_filter(0.07), "blurred"),
    (lambda image: Image.new("RGB", image.size, (90, 110, 120)), "blurred"),
    (lambda image: image.point(lambda level: min(255, level + 220)), "overexposed"),
]


def create_texture():
    cells = np.random.default_rng(0).integers(60, 200, (28, 28, 3), np.uint8)
    return Image.fromarray(cells.repeat(16, 0).repeat(16, 1))


@pytest.fixture(scope="module")
def classify_image(tmp_path_factory):
    """Run the task at SigLIP's input size, with fixed model outputs that predict `water`."""
    manifest = publish_colour_model(tmp_path_factory.mktemp("store"), ["bottle", "water"]).manifest

    def run_task(image, litter_labels=("bottle",), **options):
        spec = manifest.spec.model_copy(update={"size": (224, 224), "litter_labels": litter_labels})
        step = ClassificationTask(manifest, spec).prepare(
            InferenceRequest(encode_image(image, "PNG"), InferenceOptions(**options))
        )
        output = {"scores": np.array([[0.08, 0.92]]), "familiarity": np.array([100])}
        while hasattr(step, "finish"):
            step = step.finish([output] * len(step.inputs))
        return step.model_dump(exclude_unset=True)

    return run_task


def get_litter_values(result):
    return {
        prediction["litter"]
        for prediction in [result, *result.get("crops", [])]
        if "litter" in prediction
    }


@pytest.mark.parametrize("options", REQUEST_OPTIONS)
def test_litter_is_null_only_when_image_is_degraded(classify_image, options):
    result = classify_image(create_texture(), **options)
    assert (result["warnings"], get_litter_values(result)) == ([], {False})
    for degrade, expected_warning in DEGRADATIONS:
        result = classify_image(degrade(create_texture()), **options)
        assert (result["warnings"], get_litter_values(result)) == ([expected_warning], {None})
        assert result.get("label") is None


@pytest.mark.parametrize("options", REQUEST_OPTIONS)
def test_classifier_warns_and_keeps_label_when_it_has_no_litter_labels(classify_image, options):
    result = classify_image(create_gain_filter(0.1)(create_texture()), litter_labels=(), **options)
    assert result["warnings"] == ["dark"]
    assert result.get("crops", [result])[0]["label"] == "water"


def test_thumbnail_gets_too_small_warning_and_null_litter(classify_image):
    result = classify_image(create_texture().resize((16, 16)))
    assert (result["warnings"], result["litter"]) == (["too_small"], None)


def test_featureless_crop_is_classified_and_dark_crop_is_rejected(classify_image):
    image = create_texture()
    image.paste((90, 110, 120), (0, 0, 224, 224))
    image.paste((5, 5, 5), (224, 0, 448, 224))
    result = classify_image(image, boxes="40,40,180,180;260,40,400,180")
    assert [(crop["warnings"], crop["litter"]) for crop in result["crops"]] == [
        ([], False),
        (["dark"], None),
    ]
    assert classify_image(image, tiles=2)["tiles"] == [["water", None], ["water", "water"]]


def test_real_water_images_are_accepted_and_degraded_copies_are_rejected(data):
    def measure_rejection_rate(pattern, degrade):
        warnings = []
        for path in sorted(data.glob(pattern))[:170]:
            image = SourceImage(encode_image(degrade(Image.open(path).convert("RGB"))))
            box = image.clip_box(None)
            warnings += get_view_warnings(
                box, image.crop_and_resize([box], (224, 224)), [box], True
            )
        return np.mean([warning is not None for warning in warnings])

    for pattern in "water-bank/*/*", "river-bottles/train/images/*0.*":
        assert measure_rejection_rate(pattern, lambda image: image) < 0.01
    for pattern in "water-bank/bottle/*", "river-bottles/train/images/*50.*":
        for degrade in (
            create_gain_filter(0.2),
            simulate_night,
            create_blur_filter(0.025),
            create_blur_filter(0.07),
        ):
            assert measure_rejection_rate(pattern, degrade) > 0.9
