"""Sort results and an `InspectionService` that need no model."""

import asyncio
import io
from contextlib import asynccontextmanager, contextmanager
from functools import cache

import pytest
from PIL import Image

from sortline.core.access import ANONYMOUS
from sortline.core.errors import SortlineError
from sortline.inspections.locations import StorageLocations
from sortline.inspections.service import InspectionService
from sortline.schemas.inspections import InspectionOptions
from sortline.schemas.sorting import SortResult
from sortline.sorting.audit import DetectedItem, audit_load
from sortline.sorting.catalogue import load_shipped_catalogue
from sortline.sorting.rule_set import RuleSet
from sortline.sorting.rules import load_cities
from sortline.sorting.sorter import create_sorted_item

IMAGE_SIZE = 400, 100


@cache
def load_rule_set():
    return RuleSet(load_shipped_catalogue(), load_cities(), "national")


def encode_image(image=None, image_format="JPEG", **options):
    """Return the file of a Pillow image; by default, of a grey one of `IMAGE_SIZE`."""
    output = io.BytesIO()
    (image or Image.new("RGB", IMAGE_SIZE, "grey")).save(output, image_format, **options)
    return output.getvalue()


def create_sort_result(*items, target_bin="kitchen", review_reasons=(), unlisted=()):
    """Return a result with a row of equal boxes. An item is a key, or its scores by key."""
    rule_set = load_rule_set()
    resolve_scores = rule_set.resolvers["national"].resolve_scores
    detections = [
        DetectedItem(
            (40 * index, 0, 40 * index + 40, 40),
            resolve_scores({item: 0.99} if isinstance(item, str) else item),
        )
        for index, item in enumerate(items)
    ]
    unlisted_predictions = [resolve_scores(scores) for scores in unlisted]
    return SortResult(
        city="national",
        image={"width": IMAGE_SIZE[0], "height": IMAGE_SIZE[1]},
        models={"waste-detector": "1"},
        rules_version="1",
        warnings=[],
        items=[create_sorted_item(item, rule_set.cities["national"]) for item in detections],
        truncated="truncated" in review_reasons,
        audit=target_bin
        and audit_load(detections, target_bin, 0.9, unlisted_predictions, review_reasons),
    )


@asynccontextmanager
async def open_service(database_url, directory):
    """Yield a service that stores evidence and corrections under `directory`."""

    async def get_rule_set():
        return load_rule_set()

    locations = StorageLocations(database_url, f"{directory}/evidence", f"{directory}/feedback")
    service = InspectionService(locations, get_rule_set)
    try:
        yield service
    finally:
        await service.close()


async def record_items(service, *items, principal=ANONYMOUS, key=None, gate=None, **options):
    """Record an inspection of `items`. Its sort completes when the event `gate` is set."""

    async def sort_image(image, options):
        await (gate.wait() if gate else asyncio.sleep(0))
        return create_sort_result(*items, target_bin=options.bin)

    options = InspectionOptions(**{"bin": "kitchen"} | options)
    return await service.record_inspection(encode_image(), options, principal, sort_image, key)


@contextmanager
def assert_error(expected_status, expected_code):
    """Assert that the block raises a SortlineError with this status and code."""
    with pytest.raises(SortlineError) as error:
        yield error
    assert (error.value.status, error.value.code) == (expected_status, expected_code)


def list_files(directory):
    """Return the files under `directory`, recursively."""
    return sorted(path for path in directory.rglob("*") if path.is_file())
