"""Simulated inspections and events: a year of records at 200 sites."""

import random
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import asyncpg
import orjson
from sqlalchemy import func, insert, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.schema import CreateIndex, DropIndex

from sortline.database.engine import Database
from sortline.database.events import EventRepository
from sortline.database.models import Base, EventRow, InspectionRow
from sortline.schemas.events import Observation
from sortline.schemas.transitions import EventOpening

START, DURATION = datetime(2025, 1, 1, tzinfo=UTC), timedelta(days=365)
YEAR = {"since": "2025-01-01", "until": "2026-01-01", "timezone": "Asia/Shanghai"}
SITES = [f"长宁区/街道{street}/站{station}" for street in range(10) for station in range(20)]
# Only the oldest records have these, so a scan in time order would read the whole table.
CLOSED_SITE, RETIRED_KEY = SITES[-1], "retired"
CAMERA_SITES = SITES[::20]
MAIN_KEY = "contractor"
OUTCOME_WEIGHTS = {
    ("pass", False): 70,
    ("fail", False): 17,
    ("fail", True): 3,
    ("review", False): 10,
}
COLUMNS = (
    "id", "site", "taken_at", "created_at", "created_by", "verdict", "hazardous", "bin", "purity",
    "min_purity", "review_count", "image_path", "document",
)  # fmt: skip
ITEM = {
    "item": "fruit-peel",
    "name": {"en": "Fruit peel", "zh": "果皮"},
    "material": "food",
    "category": "kitchen",
    "bin_name": {"en": "Kitchen waste", "zh": "厨余垃圾"},
    "advice": {"en": "Take off any packaging first.", "zh": "请去除包装后投放。"},
    "box": [100, 200, 900, 1200],
    "confidence": 0.97,
}
DOCUMENT = {
    "city": "national",
    "image": {"width": 3264, "height": 2448},
    "models": {"waste-detector": "1", "waste-item": "1"},
    "rules_version": "simulated",
    "warnings": [],
    "items": [ITEM | {"id": index} for index in range(3)],
    "truncated": False,
    "request_id": "simulated",
    "metadata": {},
    "min_purity": 0.9,
    "review": None,
    "reviews": [],
    "original": None,
}


async def load_records(database: Database, record_count: int) -> None:
    """Insert `record_count` records, unless an earlier run has. Raises ValueError for others."""
    is_simulated = InspectionRow.taken_at.between(START, START + DURATION)
    async with database.begin_read() as connection:
        has_records = await connection.scalar(select(InspectionRow.id).limit(1))
        simulated_count = await connection.scalar(select(func.count()).where(is_simulated))
    if simulated_count == record_count:
        return
    if has_records:
        raise ValueError(f"{database.url} must be empty, or have the records of an earlier run")

    # Building the indexes afterwards is several times faster than maintaining them.
    indexes = Base.metadata.tables["inspections"].indexes
    dialect = sqlite.dialect() if database.url.sqlite_path else postgresql.dialect()
    drop_script = ";".join(str(DropIndex(index).compile(dialect=dialect)) for index in indexes)
    create_script = ";".join(str(CreateIndex(index).compile(dialect=dialect)) for index in indexes)
    if path := database.url.sqlite_path:
        await database.close()
        with closing(sqlite3.connect(path)) as file:
            file.executescript(f"PRAGMA journal_mode = OFF; {drop_script}")
            statement = (
                f"INSERT INTO inspections {COLUMNS} VALUES ({', '.join('?' * len(COLUMNS))})"
            )
            file.executemany(statement, generate_rows(record_count, _format_sqlite_time))
            file.executescript(f"{create_script}; PRAGMA journal_mode = WAL")
        return
    server = await asyncpg.connect(database.url.connection_string)
    await server.execute(drop_script)
    rows = generate_rows(record_count, lambda time: time)
    await server.copy_records_to_table("inspections", records=rows, columns=COLUMNS)
    await server.execute(create_script)
    await server.execute("VACUUM ANALYZE inspections")  # as autovacuum does
    await server.close()


async def load_events(database: Database, event_count: int) -> None:
    """Store one closed event for each camera, and copy those until there are `event_count`."""
    repository, box = EventRepository(database), {"box": ITEM["box"], "label": "bag", "score": 0.9}
    for index, site in enumerate(CAMERA_SITES):
        observation = Observation(
            type="dumping",
            camera=f"camera-{index}",
            site=site,
            started_at=START,
            opened_at=START,
            boxes=[box],
        )
        opening = EventOpening(id=f"{index:032x}", rule_key="dumping", observation=observation)
        await repository.open_event(opening, ended_at=START + timedelta(minutes=10))
    async with database.begin_write() as connection:
        templates, rows = (await connection.execute(select(EventRow))).mappings().all(), []
        for index in range(len(CAMERA_SITES), event_count):
            template, offset = (
                templates[index % len(CAMERA_SITES)],
                DURATION * (index / event_count),
            )
            times = {name: template[name] + offset for name in ("started_at", "ended_at")}
            rows.append({**template, **times, "id": f"{index:032x}"})
        await connection.execute(insert(EventRow), rows)


def generate_rows(
    record_count: int, convert_time: Callable[[datetime], object]
) -> Iterator[tuple[object, ...]]:
    """Yield the values of `COLUMNS` for each record, in time order."""
    generator = random.Random(0)
    outcomes = generator.choices(list(OUTCOME_WEIGHTS), OUTCOME_WEIGHTS.values(), k=record_count)
    for index, (verdict, is_hazardous) in enumerate(outcomes):
        is_old = index < record_count // 20
        record_id, time = f"{index:032x}", START + DURATION * (index / record_count)
        site = generator.choice(SITES if is_old else SITES[:-1])
        key_name = RETIRED_KEY if is_old and index % 2 else MAIN_KEY
        audit = {"bin": "kitchen", "verdict": verdict, "purity": 0.9, "hazardous": is_hazardous}
        document = DOCUMENT | {
            "id": record_id,
            "site": site,
            "taken_at": time,
            "created_at": time,
            "created_by": key_name,
            "verdict": verdict,
            "audit": audit | {"wrong_items": [], "reasons": []},
        }
        stored_time = convert_time(time)
        yield (
            record_id, site, stored_time, stored_time, key_name, verdict, is_hazardous, "kitchen",
            0.9, 0.9, 0, f"simulated/{record_id}.jpeg", orjson.dumps(document).decode(),
        )  # fmt: skip


def write_results_log(path: Path, record_count: int) -> None:
    """Write `record_count` records to `path`, as the JSON lines that `sortline report` reads."""
    lines = (row[COLUMNS.index("document")] for row in generate_rows(record_count, str))
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _format_sqlite_time(time: datetime) -> str:
    return time.isoformat(" ", "microseconds").removesuffix("+00:00")
