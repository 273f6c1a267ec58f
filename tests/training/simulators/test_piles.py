import numpy as np

from sortline_training.datasets.dataset import ReadOptions
from sortline_training.datasets.image_folder import read_image_folder
from sortline_training.simulators import piles


def test_piles_are_marked_simulated_and_grain_size_decreases_by_grade(tmp_path):
    piles.write_dataset(tmp_path / "piles", 6, 0, None)
    dataset = read_image_folder(tmp_path / "piles", ReadOptions())
    assert dataset.simulated and dataset.classes == sorted(piles.GRADES)

    def compute_autocorrelation(image):
        grey = np.asarray(image.load_image().convert("L"), float)
        return np.corrcoef(grey[:, 3:].ravel(), grey[:, :-3].ravel())[0, 1]

    autocorrelations = {image.label: compute_autocorrelation(image) for image in dataset.train}
    resolved_grades = list(piles.GRADES)[:-1]  # a grain of powder is smaller than a pixel
    assert sorted(resolved_grades, key=autocorrelations.get, reverse=True) == resolved_grades
