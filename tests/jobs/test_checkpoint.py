from datetime import date, datetime

import pytest

from sortline.core.errors import SortlineError
from sortline.jobs.checkpoint import CheckpointWriter
from sortline.results.overwrite import OverwriteGuard

SETTINGS, FINGERPRINTS = {"city": "beijing"}, dict.fromkeys("abc", "1")


def open_checkpoint(output_path, settings=SETTINGS, fingerprints=FINGERPRINTS, force=False):
    return CheckpointWriter(output_path, settings, fingerprints, OverwriteGuard(force=force))


def create_result(key, seconds=0):
    return {"file": key, "seconds": seconds, "items": []}


def simulate_interrupted_run(output_path):
    """Complete `a` and `b`, and write one result of `c` without completing it."""
    with open_checkpoint(output_path) as checkpoint:
        for key in "abc":
            checkpoint.write_result(create_result(key))
            if key != "c":
                checkpoint.mark_completed(key)


def resume_run(output_path, fingerprints=FINGERPRINTS, **options):
    """Return each row's key, in upper case if it was reprocessed."""
    with open_checkpoint(output_path, fingerprints=fingerprints, **options) as checkpoint:
        for key in sorted(fingerprints.keys() - checkpoint.entries.keys()):
            checkpoint.write_result(create_result(key.upper()))
            checkpoint.mark_completed(key)
        return "".join(row["file"] for row in checkpoint.read_results())


@pytest.mark.parametrize("name", ["out.csv.rows", "out.csv.unfinished"])
def test_truncation_at_any_offset_loses_and_duplicates_no_row(tmp_path, name):
    outcomes = set()
    for size in range(200):
        simulate_interrupted_run(output_path := tmp_path / str(size) / "out.csv")
        (output_path.parent / name).write_bytes((output_path.parent / name).read_bytes()[:size])
        outcomes.add(resume_run(output_path))
    assert outcomes == {"ABC", "aBC", "abC"}


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_changed_input_is_reprocessed_and_deleted_input_is_dropped(tmp_path, name):
    simulate_interrupted_run(output_path := tmp_path / name)
    assert resume_run(output_path, {"a": "2", "b": "1", "c": "1"}) == "AbC"
    assert resume_run(output_path, {"a": "2", "c": "1"}) == "AC"


def test_results_edited_after_interruption_are_reprocessed(tmp_path):
    simulate_interrupted_run(output_path := tmp_path / "out.jsonl")
    output_path.write_bytes(output_path.read_bytes().replace(b'"b"', b'"x"'))
    assert resume_run(output_path) == "aBC"


def test_changed_settings_are_rejected_unless_forced(tmp_path):
    simulate_interrupted_run(output_path := tmp_path / "out.jsonl")
    with pytest.raises(SortlineError, match="city was 'beijing' and is now 'shanghai'"):
        resume_run(output_path, settings={"city": "shanghai"})
    assert output_path.read_text().count("\n") == 3
    assert resume_run(output_path, settings={"city": "shanghai"}, force=True) == "ABC"


def test_run_over_other_inputs_is_rejected(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a").touch()
    simulate_interrupted_run(output_path := tmp_path / "out.jsonl")
    with pytest.raises(SortlineError, match="other files"):
        resume_run(output_path, {"x": "1"})


def test_concurrent_run_with_same_output_is_rejected(tmp_path):
    first_run, second_run = (open_checkpoint(tmp_path / "out.jsonl") for _ in range(2))
    with first_run, pytest.raises(SortlineError, match="Another run"), second_run:
        pass


def test_dates_round_trip_when_output_is_xlsx(tmp_path):
    row = {"day": date(2026, 5, 1), "time": datetime(2026, 5, 1, 8, 30), "text": "2026-05-01"}
    with open_checkpoint(tmp_path / "out.xlsx") as checkpoint:
        checkpoint.write_result(row)
        checkpoint.mark_completed("a")
        assert list(checkpoint.read_results()) == [row]
