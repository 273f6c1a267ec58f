"""The `default` recipe for station-detector: waste-detector's, as a fixed camera sees a scene."""

from sortline_training.datasets.boxes import LabelledImage
from sortline_training.detection.scenes import FIXED_CAMERA
from sortline_training.recipe import TrainingResult, TrainingRun
from sortline_training.recipes import detector


class Settings(detector.Settings):
    size: detector.InputSide = 416


def train(run: TrainingRun[LabelledImage], settings: Settings) -> TrainingResult:
    limit = "It expects an upright camera. A lone bag on the ground may be a `bag` or a `heap`."
    return detector.train(run, settings, "station-detector", FIXED_CAMERA, limit)
