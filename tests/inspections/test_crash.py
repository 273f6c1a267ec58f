from tests.inspections.crash import run_crash_test


def test_acknowledged_inspections_survive_sigkill(database_url, tmp_path):
    counts = run_crash_test(database_url, tmp_path, kill_count=2)
    assert counts["records"] == counts["image_files"] >= 20
    assert counts["interrupted_requests"] > 0
