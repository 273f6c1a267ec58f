import numpy as np
from PIL import Image

from sortline.schemas.manifest import ClassifySpec
from sortline_training.datasets.classification_augmentation import ClassificationAugmenter
from sortline_training.datasets.dataset import ReadOptions
from sortline_training.datasets.image_folder import read_image_folder
from tests.classifiers import save_class_images


def create_striped_image(width, level):
    row = np.where(np.arange(128) // width % 2, level, 30).astype(np.uint8)
    return Image.fromarray(np.tile(row, (128, 1)))


def test_batches_are_balanced_deterministic_and_not_rescaled(tmp_path):
    classes = {
        "fine": [create_striped_image(4, 150 + index) for index in range(9)],
        "coarse": [create_striped_image(16, 150)],
    }
    images = read_image_folder(save_class_images(tmp_path, classes), ReadOptions()).train
    augmenter = ClassificationAugmenter(
        images, ClassifySpec(labels=list(classes), size=(64, 64), tiles=2)
    )
    views, labels = augmenter.sample_batch(40, np.random.default_rng(0))

    assert views.shape == (40, 64, 64, 3) and labels.sum() == 20
    rows = views[:, 0, :, 1]
    edges = np.diff(rows > rows.mean(1, keepdims=True)).sum(1)
    assert edges.tolist() == np.where(labels, 3, 15).tolist()
    assert len(np.unique(rows.max(1))) > 10
    assert (augmenter.sample_batch(40, np.random.default_rng(0)).views == views).all()
