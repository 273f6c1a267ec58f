"""Checks the rules of a cameras file against what a server provides."""

import logging
from datetime import UTC, datetime

from PIL import Image

from sortline.cameras.file import CamerasFile, Location
from sortline.cameras.frame import Frame
from sortline.cameras.rules.config import ContaminationRule, Rule
from sortline.cameras.rules.interfaces import Inference
from sortline.cameras.rules.validation import check_models
from sortline.core.errors import SortlineError
from sortline.schemas.sorting import SortOptions

log = logging.getLogger(__name__)

# Rules that differ only in other fields need the same of the server.
CHECKED_FIELDS = {"type", "model", "labels", "city", "bin"}


async def check_file_models(cameras_file: CamerasFile, inference: Inference) -> None:
    """Raise, with its line, for each rule whose model, label, city or bin the server lacks.

    If the server is unavailable, that is only logged, so that cameras are watched meanwhile.
    """
    locations_by_rule: dict[str, Location] = {}
    errors: dict[Location, str] = {}
    for camera_index, camera in enumerate(cameras_file.config.cameras):
        for rule_index, rule in enumerate(camera.rules):
            location = "cameras", camera_index, "rules", rule_index
            if (
                locations_by_rule.setdefault(rule.model_dump_json(include=CHECKED_FIELDS), location)
                != location
            ):
                continue
            try:
                await _check_rule(rule, inference)
            except SortlineError as error:
                if error.status in (401, 403):
                    raise
                if is_transient(error):
                    log.warning("The rules were not checked against the models: %s", error)
                    return cameras_file.raise_errors(errors)
                errors[location] = str(error).removesuffix(".")
    return cameras_file.raise_errors(errors)


def is_transient(error: SortlineError) -> bool:
    """Return whether a retry may succeed."""
    return error.status >= 500 or error.status in (408, 429)


async def _check_rule(rule: Rule, inference: Inference) -> None:
    await check_models([rule], inference)
    if isinstance(rule, ContaminationRule):
        # A sort resolves the city, the bin and both of its models, whatever the image shows.
        blank_frame = Frame.from_image(Image.new("RGB", (64, 64)), datetime.now(UTC))
        await inference.sort_image(blank_frame, SortOptions(city=rule.city, bin=rule.bin))
