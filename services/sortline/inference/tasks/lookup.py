"""The `Task` implementation for each value of a manifest's `spec.task`."""

from sortline.inference.tasks.base import Task
from sortline.inference.tasks.classification import ClassificationTask
from sortline.inference.tasks.detection import DetectionTask
from sortline.inference.tasks.regression import RegressionTask
from sortline.schemas.manifest import Manifest

TASK_CLASSES: dict[str, type[Task]] = {
    "detect": DetectionTask,
    "classify": ClassificationTask,
    "regress": RegressionTask,
}


def get_task_class(manifest: Manifest) -> type[Task]:
    """Return the task class, which is enough to read `codec` and `cacheable`."""
    return TASK_CLASSES[manifest.spec.task]


def create_task(manifest: Manifest) -> Task:
    """Return the task of the model version that `manifest` describes."""
    return get_task_class(manifest)(manifest, manifest.spec)
