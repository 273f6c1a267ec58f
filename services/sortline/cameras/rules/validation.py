"""Checks a camera's rules against the models that a server has."""

from collections.abc import Iterable

from sortline.cameras.rules import water
from sortline.cameras.rules.conditions import DumpingCondition, OverflowCondition, check_labels
from sortline.cameras.rules.config import (
    DetectionRule,
    DetectorRule,
    Rule,
    WaterLitterRule,
)
from sortline.cameras.rules.detections import get_detect_spec
from sortline.cameras.rules.interfaces import Inference

REQUIRED_LABELS = {"overflow": OverflowCondition.labels, "dumping": DumpingCondition.labels}


async def check_models(rules: Iterable[Rule], inference: Inference) -> None:
    """Raise `SortlineError` if one of `rules` needs a model or a label that `inference` lacks."""
    for rule in rules:
        if isinstance(rule, DetectorRule):
            labels = (
                rule.labels if isinstance(rule, DetectionRule) else REQUIRED_LABELS.get(rule.type)
            )
            check_labels(rule.model, await get_detect_spec(inference, rule.model), labels or ())
        if isinstance(rule, WaterLitterRule):
            await inference.get_manifest(water.CLASSIFIER)
