"""The built-in water-surface classes, and which of them count as litter."""

import logging
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Annotated

import yaml
from pydantic import BaseModel, Field

from sortline.core.errors import ErrorCode, SortlineError

LitterClassNames = Annotated[
    str | None, Field(description="Additional litter classes, comma-separated.")
]

log = logging.getLogger(__name__)


class WaterClass(BaseModel):
    """One class in water_classes.yaml, which documents the fields."""

    names: list[str]
    prompts: list[str]
    litter: bool = False
    always: bool = False


class WaterClasses(BaseModel):
    """The contents of water_classes.yaml."""

    classes: dict[str, WaterClass]
    elsewhere: list[str]

    def find_class(self, name: str) -> WaterClass | None:
        """Return the class that has `name` as its key or alias, or None."""
        for key, water_class in self.classes.items():
            if normalize_class_name(name) in [normalize_class_name(key), *water_class.names]:
                return water_class
        return None

    def is_litter(self, name: str) -> bool:
        """Return whether `name` is a built-in litter class."""
        return bool((water_class := self.find_class(name)) and water_class.litter)


@cache
def load_water_classes() -> WaterClasses:
    """Return the built-in classes."""
    text = Path(__file__).with_suffix(".yaml").read_text("utf-8")
    return WaterClasses.model_validate(yaml.safe_load(text))


def normalize_class_name(name: str) -> str:
    """Return `name` case-folded, with spaces for underscores and hyphens."""
    return name.casefold().replace("_", " ").replace("-", " ")


def select_litter_labels(labels: Sequence[str], extra_names: LitterClassNames) -> list[str]:
    """Return the `labels` that are built-in litter classes or listed in `extra_names`.

    Raises:
        SortlineError: `extra_names` has a name that is not in `labels`.
    """
    extra_labels = {name.strip() for name in (extra_names or "").split(",")} - {""}
    if missing_labels := extra_labels - set(labels):
        message = (
            f"litter: there is no class {min(missing_labels)!r}. The classes: {', '.join(labels)}."
        )
        raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
    water_classes = load_water_classes()
    if not extra_labels and (
        unknown_labels := [label for label in labels if not water_classes.find_class(label)]
    ):
        log.warning(
            "Not counted as litter: %s. To change that, add --set litter=CLASS,CLASS.",
            ", ".join(unknown_labels),
        )
    return [label for label in labels if label in extra_labels or water_classes.is_litter(label)]
