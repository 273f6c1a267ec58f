import json

from sortline.results.reader import ResultReader
from tests.support import ROOT

FORMAT_1_LOG = ROOT / "tests/compatibility/0.1.0/results"


def read_format_1_lines():
    paths = sorted(FORMAT_1_LOG.rglob("*.jsonl"))
    return [line for path in paths for line in path.read_bytes().splitlines()]


def add_unknown_fields(value):
    """Return the JSON `value` with an extra field in every object that has fixed fields."""
    if isinstance(value, list):
        return [add_unknown_fields(element) for element in value]
    if not isinstance(value, dict):
        return value
    return {"added_later": 1} | {
        name: field if name in ("models", "reason_items") else add_unknown_fields(field)
        for name, field in value.items()
    }


def test_reader_parses_every_record_of_format_1_log():
    reader = ResultReader([str(FORMAT_1_LOG)])
    assert len(list(reader)) == len(read_format_1_lines()) > 0 and reader.skipped_count == 0


def test_reader_accepts_fields_and_reasons_from_newer_version(tmp_path):
    document = next(filter(lambda record: record["audit"], map(json.loads, read_format_1_lines())))
    document["audit"]["reasons"].append("added_reason")
    (tmp_path / "a.jsonl").write_text(json.dumps(add_unknown_fields(document)))
    (record,) = ResultReader([str(tmp_path)])
    assert record.audit.reasons[-1] == "added_reason"
    assert [item.item for item in record.items] == [item["item"] for item in document["items"]]
