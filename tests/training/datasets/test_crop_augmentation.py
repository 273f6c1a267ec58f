import numpy as np
import pytest
from PIL import Image, ImageDraw

from sortline.sorting.catalogue import load_shipped_catalogue
from sortline_training.datasets.boxes import BoxDataset, LabelledImage
from sortline_training.datasets.crop_augmentation import CropAugmenter
from sortline_training.datasets.crops import BACKGROUND_LABEL, Crop
from sortline_training.recipes.items_crops import LabelMasks

SIZE = (64, 64)
BOX, UNLABELLED_BOX = (30, 30, 90, 90), (190, 150, 250, 210)
RED, GREEN, BLUE, GREY = (230, 20, 20), (20, 230, 20), (20, 20, 230), (60, 60, 60)


def create_labelled_image(path, background, size=(320, 240), scale=1, unlabelled=False):
    image = Image.new("RGB", (size[0] * scale, size[1] * scale), background)
    box = [edge * scale for edge in BOX]
    ImageDraw.Draw(image).ellipse(box, fill=RED)
    if unlabelled:
        ImageDraw.Draw(image).rectangle(UNLABELLED_BOX, fill=GREEN)
    image.save(path)
    return LabelledImage(path, image.size, "0" * 64, frozenset(), np.array([[*box, 0]], "f4"))


def measure_channel_fraction(view, channel):
    """Return the fraction of pixels in which `channel` is well above both others."""
    pixels = view.astype(int)
    return (pixels[..., channel] > np.delete(pixels, channel, 2).max(2) + 60).mean()


def generate_crops(image, pool, seeds, is_partly_labelled=False):
    return [
        crop
        for seed in seeds
        for crop in CropAugmenter([pool], SIZE, seed).generate_crops(
            image, False, is_partly_labelled
        )
    ]


@pytest.mark.parametrize("scale", [1, 6])
def test_object_is_pasted_on_background_of_another_image(tmp_path, scale):
    image = create_labelled_image(tmp_path / "belt.jpg", GREY, scale=scale)
    water = create_labelled_image(tmp_path / "water.png", BLUE)
    crops = generate_crops(image, [water], range(6))
    assert all(
        measure_channel_fraction(crop.view, 0) > 0.05 for crop in crops if crop.kind == "jittered"
    )
    pasted = [crop for crop in crops if crop.kind == "pasted"]
    assert len(pasted) == 6
    assert all(measure_channel_fraction(crop.view, 0) > 0.05 and crop.label == 0 for crop in pasted)
    assert np.mean([measure_channel_fraction(crop.view, 2) for crop in pasted]) > 0.2


def test_crops_depend_only_on_seed(tmp_path):
    image = create_labelled_image(tmp_path / "belt.png", GREY)
    first, second, other = (
        b"".join(crop.view.tobytes() for crop in generate_crops(image, [image], [seed]))
        for seed in (1, 1, 2)
    )
    assert first == second != other


def test_unlabelled_object_is_not_background_when_dataset_is_partly_labelled(tmp_path):
    image = create_labelled_image(tmp_path / "belt.png", GREY, unlabelled=True)
    crops = generate_crops(image, [], range(40), is_partly_labelled=True)
    backgrounds = [crop for crop in crops if crop.kind in ("background", "painted")]
    assert {crop.kind for crop in backgrounds} == {"background", "painted"}
    assert all(
        measure_channel_fraction(crop.view, 0) + measure_channel_fraction(crop.view, 1) == 0
        for crop in backgrounds
    )
    unlabelled = [crop for crop in crops if crop.kind == "unlabelled"]
    assert len(unlabelled) == 40
    assert all(measure_channel_fraction(crop.view, 1) > 0.5 for crop in unlabelled)


def test_label_mask_depends_on_crop_kind():
    catalogue = load_shipped_catalogue()
    masks = LabelMasks(BoxDataset("belt", [], classes=["can", "battery"]), catalogue)

    def get_labels(label, kind):
        allowed = masks.get_allowed(Crop(np.zeros((1, 1, 3), np.uint8), label, kind))
        return set(np.array(list(catalogue.entries))[allowed])

    assert get_labels(0, "pasted") == {"drink-can", "metal-food-can"}
    assert get_labels(BACKGROUND_LABEL, "painted") == set(catalogue.not_waste)
    assert get_labels(1, "tile") == get_labels(1, "object") > {"dry-battery"}
    assert {"drink-can", "carton"} < get_labels(0, "tile")
    assert not {"ground", "aerosol-can"} & get_labels(0, "tile")
    assert {"ground", "plastic-film"} < get_labels(BACKGROUND_LABEL, "unlabelled")
    assert "drink-can" not in get_labels(BACKGROUND_LABEL, "unlabelled")
