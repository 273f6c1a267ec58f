import json


def test_gpu_steps_verify_responses_when_device_is_cpu(run_benchmarks, tmp_path):
    run_benchmarks("gpu", "yolov4", "--device=cpu", f"--out={tmp_path}")

    results = json.loads((tmp_path / "performance.json").read_text())
    assert list(results) == ["gpu/detector", "gpu/sort", "yolov4"]
    for name, result in results.items():
        sortline, *peers = summaries = result["workloads"][0]["competitors"]
        assert sortline["title"] == "Sortline" and peers[0]["title"].startswith("FastAPI")
        assert all(summary["agreed"] == summary["checked"] > 0 for summary in summaries)
        assert name == "yolov4" or all(summary["item_count"] > 0 for summary in summaries)
    # CPU results must not be reported as GPU results.
    assert "It has not been run on a GPU" in (tmp_path / "performance.md").read_text("utf-8")
