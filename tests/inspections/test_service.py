import asyncio
import stat
from datetime import UTC, datetime, timedelta

import fsspec
import pytest

from sortline.core.access import ANONYMOUS, Principal, Scope
from sortline.core.errors import SortlineError
from sortline.schemas.inspections import InspectionQuery, ReviewRequest
from sortline.sorting.feedback import parse_feedback
from tests.inspections.support import (
    assert_error,
    encode_image,
    list_files,
    open_service,
    record_items,
)

EAST = Principal("east", frozenset(Scope), ("east",))
WEST = Principal("west", frozenset(Scope), ("west",))


async def list_inspections(service, **filters):
    return (await service.list_inspections(InspectionQuery(**filters), ANONYMOUS)).inspections


async def review_inspection(service, inspection, *edits, principal=ANONYMOUS, **fields):
    request = ReviewRequest(items=edits, **fields)
    return await service.review_inspection(inspection.id, request, principal)


def read_corrections(tmp_path):
    paths = list_files(tmp_path / "feedback/corrections")
    return [parse_feedback(path.read_bytes()) for path in paths]


async def test_record_is_readable_with_private_image(service, tmp_path):
    options = {"site": " east／站9/", "taken_at": "2026-05-01T08:30", "timezone": "Asia/Shanghai"}
    inspection, is_new = await record_items(
        service, "fruit", principal=EAST, metadata={"车": "沪A1"}, **options
    )
    assert is_new
    assert (inspection.site, inspection.created_by) == ("east/站9", "east")
    assert inspection.taken_at == datetime(2026, 5, 1, 0, 30, tzinfo=UTC)
    assert (inspection.verdict, inspection.metadata) == ("pass", {"车": "沪A1"})
    assert await service.get_inspection(inspection.id, EAST) == inspection
    assert await service.read_image(inspection.id, EAST) == (encode_image(), "image/jpeg")
    [path] = list_files(tmp_path / "evidence")
    assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


async def test_concurrent_duplicates_create_one_record(service, database_url, tmp_path):
    async with open_service(database_url, tmp_path) as other_gateway:
        results = await asyncio.gather(
            *(record_items(gateway, "fruit", key="k") for gateway in [service, other_gateway] * 6)
        )
    assert sum(is_new for _, is_new in results) == 1
    assert [inspection for inspection, _ in results] == await list_inspections(service) * 12
    assert len(list_files(tmp_path / "evidence")) == 1


async def test_idempotency_key_is_bound_to_request_and_principal(service):
    first = await record_items(service, principal=EAST, key="k", site="east", metadata={"a": "1"})
    retry = await record_items(service, principal=EAST, key="k", site="east/", metadata={"a": "1"})
    assert retry == (first.inspection, False)
    with assert_error(409, "idempotency_conflict"):
        await record_items(service, principal=EAST, key="k", site="east", metadata={"a": "2"})
    assert (await record_items(service, principal=WEST, key="k", site="west")).is_new


async def test_delete_keeps_image_of_other_record_with_same_image(service, tmp_path):
    (first, _), (second, _) = await record_items(service), await record_items(service)
    assert (await service.delete_inspection(first.id, ANONYMOUS)).image_deleted
    assert await list_inspections(service) == [second]
    assert (await service.read_image(second.id, ANONYMOUS))[0] == encode_image()
    assert len(list_files(tmp_path / "evidence")) == 1
    with assert_error(404, "unknown_inspection"):
        await service.delete_inspection(first.id, ANONYMOUS)


async def test_record_outside_key_sites_is_not_found(service):
    inspection, _ = await record_items(service, "fruit", site="east/1")
    for operation in service.get_inspection, service.read_image, service.delete_inspection:
        with assert_error(404, "unknown_inspection"):
            await operation(inspection.id, WEST)
    with assert_error(404, "unknown_inspection"):
        await review_inspection(service, inspection, principal=WEST, verdict="fail", note="x")
    with assert_error(403, "forbidden_site"):
        await record_items(service, principal=WEST, site="east")
    assert await list_inspections(service) == [inspection]


async def test_recording_with_review_requires_review_scope_only_for_verdict(service, tmp_path):
    inspector = Principal("inspector", frozenset({Scope.RECORD}))
    with assert_error(403, "missing_scope"):
        await record_items(service, principal=inspector, review={"verdict": "pass", "note": "x"})
    review = {"items": [{"id": 0, "item": "fruit"}]}
    inspection, _ = await record_items(service, "button-cell", principal=inspector, review=review)
    assert (inspection.verdict, inspection.original.audit.verdict) == ("pass", "fail")
    assert [correction.created_by for correction in read_corrections(tmp_path)] == ["inspector"]


async def test_review_updates_filters_and_keeps_original(service):
    inspection, _ = await record_items(service, "fruit", "button-cell", site="east")
    assert await list_inspections(service, verdict="fail", hazardous=True) == [inspection]
    edit = {"id": 1, "item": "bread"}
    reviewed = await review_inspection(service, inspection, edit, principal=EAST)
    assert (reviewed.verdict, reviewed.review.created_by) == ("pass", "east")
    assert (reviewed.original.items, reviewed.original.audit) == (
        inspection.items,
        inspection.audit,
    )
    assert await list_inspections(service, verdict="pass", hazardous=False) == [reviewed]
    assert await list_inspections(service, verdict="fail") == []


async def test_overruling_verdict_remains_until_edit_adds_evidence(service):
    inspection, _ = await record_items(service, "fruit", "drink-can")
    addition = {"item": "button-cell", "box": [0, 50, 9, 59]}
    for edits, fields, expected_verdict in [
        ([], {"verdict": "pass", "note": "The can is outside the bin."}, "pass"),
        ([{"id": 0, "item": "bread"}], {}, "pass"),
        ([addition], {}, "fail"),
        ([], {"verdict": "fail", "note": "More is hidden below."}, "fail"),
        ([{"id": 1, "remove": True}, {"id": 2, "remove": True}], {}, "fail"),
    ]:
        inspection = await review_inspection(service, inspection, *edits, **fields)
        assert inspection.verdict == expected_verdict
    assert (inspection.audit.verdict, len(inspection.reviews)) == ("pass", 5)


async def test_concurrent_reviews_are_all_applied(service, database_url, tmp_path):
    inspection, _ = await record_items(service, *["drink-can"] * 8)
    edits = [{"id": index, "remove": True} for index in range(4)]
    edits += [{"id": index, "item": "fruit"} for index in range(4, 8)]
    edits += [{"item": "bread", "box": [left, 50, left + 9, 59]} for left in (0, 20)]
    async with open_service(database_url, tmp_path) as other_gateway:
        gateways = [service, other_gateway] * 5
        await asyncio.gather(
            *map(review_inspection, gateways, [inspection] * 10, edits, strict=True)
        )
    reviewed = await service.get_inspection(inspection.id, ANONYMOUS)
    assert [item.id for item in reviewed.items] == [4, 5, 6, 7, 8, 9]
    assert (reviewed.verdict, len(reviewed.reviews)) == ("pass", 10)


async def test_invalid_review_changes_nothing(service):
    inspection, _ = await record_items(service, "fruit")
    with pytest.raises(SortlineError):
        await review_inspection(
            service, inspection, {"id": 0, "item": "pen"}, {"id": 5, "item": "pen"}
        )
    assert await list_inspections(service) == [inspection]


async def test_corrections_follow_latest_edit_and_are_deleted_with_record(service, tmp_path):
    inspection, _ = await record_items(service, "fruit", "bread", site="east")
    await review_inspection(service, inspection, {"id": 0, "item": "pen"}, {"id": 1, "item": "pen"})
    await review_inspection(
        service, inspection, {"id": 0, "remove": True}, {"id": 1, "item": "hand"}
    )
    [correction] = read_corrections(tmp_path)
    assert (correction.item, correction.predicted, correction.site) == ("hand", "bread", "east")
    assert correction.box == inspection.items[1].box
    assert (tmp_path / "feedback" / correction.photo).read_bytes() == encode_image()
    await service.delete_inspection(inspection.id, ANONYMOUS)
    assert list_files(tmp_path / "feedback") == []


async def test_review_is_stored_when_corrections_storage_fails(service, tmp_path):
    (tmp_path / "feedback").touch()
    inspection, _ = await record_items(service, "fruit")
    reviewed = await review_inspection(service, inspection, {"id": 0, "item": "pen"})
    assert await list_inspections(service, verdict="fail") == [reviewed]


async def test_retention_deletes_only_images_stored_before_period(service, tmp_path):
    expired, _ = await record_items(service, "fruit")
    await asyncio.sleep(1)
    backdated, _ = await record_items(service, "fruit", taken_at="2001-01-01")
    midpoint = expired.created_at + (backdated.created_at - expired.created_at) / 2
    await service.expire_images(datetime.now(UTC) - midpoint)
    await service.evidence.sweep_files(timedelta(minutes=1))
    assert [record.image_url for record in await list_inspections(service)] == [
        None,
        backdated.image_url,
    ]
    assert len(list_files(tmp_path / "evidence")) == 1
    with assert_error(404, "image_expired"):
        await service.read_image(expired.id, ANONYMOUS)


async def test_evidence_in_s3_is_stored_and_deleted(runner, s3_url, tmp_path):
    filesystem, prefix = fsspec.url_to_fs(s3_url, use_listings_cache=False)
    filesystem.mkdir(prefix.partition("/")[0])
    async with open_service(f"sqlite:///{tmp_path}/sortline.db", s3_url) as service:
        inspection, _ = await record_items(service, "fruit")
        assert (await service.read_image(inspection.id, ANONYMOUS))[0] == encode_image()
        assert len(filesystem.find(prefix)) == 1
        assert (await service.delete_inspection(inspection.id, ANONYMOUS)).image_deleted
    assert filesystem.find(prefix) == []
