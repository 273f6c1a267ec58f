from benchmarks import report

PERCENTILES = {"p50": 1, "p99": 2, "count": 100}
RUN_METADATA = {"machine": "a test machine", "processor": "a CPU", "seconds": 2, "rounds": 3}


def create_summary(title, role, rate, **overrides):
    return {
        "title": title,
        "role": role,
        "rate": rate,
        "rates": [rate],
        "latency": PERCENTILES,
        "cpu_ms": 5,
        "megabytes": 100,
        "item_count": 2,
        "checked": 8,
        "agreed": 8,
    } | overrides


def create_result(*summaries, **overrides):
    workload = {"title": "Images", "target": 2, "versions": {}, "bytes": 9}
    return {"workloads": [workload | {"competitors": summaries}]} | overrides


def render_page(results, directory):
    report.write_report({name: RUN_METADATA | step for name, step in results.items()}, directory)
    return (directory / report.PAGE_FILE).read_text("utf-8")


def test_page_reports_slower_result_failures_and_mismatched_responses(tmp_path):
    comparison = create_result(
        create_summary("Sortline", "sortline", 50),
        create_summary("mosec", "like_for_like", 200, stage_ms={"decode": 1, "graph": 3}),
        create_summary("mosec", "peer", 100, agreed=7),
        create_summary("KServe", "peer", 10),
        {"title": "Triton", "role": "peer", "failure": "process exited"},
    )
    page = render_page({"compare/a": comparison, "latency": {"failure": "no response"}}, tmp_path)

    assert "| Images | 2× the best peer | 0.50× | **missed** | a CPU |" in page
    assert "decode + graph | 0.25×; 1.25× | **missed** | a CPU |" in page
    assert "| 50 | 100, mosec | 0.50× | 200, mosec | 0.25× | 1.00 + 3.0 | 5.0 (1.25×) |" in page
    assert "| Triton | Failed: `process exited` |" in page and "| 7 of 8 |" in page
    assert "**`latency` failed**: no response." in page and "a test machine" in page
    assert ">failed</text>" in (tmp_path / report.CHART_FILE).read_text("utf-8")
    assert len(list(report.list_errors(comparison))) == 2


def test_audit_target_compares_cpu_time_per_listed_item(tmp_path):
    baseline = create_summary("Baseline", "sortline", 1, cpu_ms=400, item_count=2)
    current = create_summary("Current", "sortline", 1, cpu_ms=400, item_count=5)
    page = render_page({"audit": create_result(baseline, current)}, tmp_path)
    assert "listed item | 0.40× | met | a CPU |" in page
    assert "| Current | 5.0 | 400 | 80 |" in page


def test_baseline_table_divides_current_by_baseline_and_shows_failures(tmp_path):
    baseline = create_summary("Baseline", "sortline", 100, rates=[100, 100, 80], cpu_ms=20)
    current = create_summary("Current", "sortline", 90, cpu_ms=22)
    results = {
        "baseline/a": create_result(baseline, current),
        "baseline/b": create_result(baseline, {"failure": "process exited"}),
    }
    page = render_page(results, tmp_path)
    assert "| Images | 100 (80–100) | 90 (90–90) | 90% | 20 to 22 |" in page
    assert "| Images | failed |" in page


def test_overload_target_is_missed_when_only_rejections_are_slow(tmp_path):
    result = {"title": "Images", "peak": 100, "offered": 1000, "goodput": 95, "megabytes": [1]}
    result["rejection"] = PERCENTILES | {"p99": 150}
    assert "| 95%; 150 ms | **missed** |" in render_page({"overload/a": result}, tmp_path)


def test_gpu_result_replaces_notice_when_device_is_cuda(tmp_path):
    summaries = create_summary("Sortline", "sortline", 300), create_summary("FastAPI", "peer", 100)
    result = create_result(*summaries, device="cuda", processor="a GPU")
    page = render_page({"gpu/detector": result}, tmp_path)
    assert "| 3.00× | met | a GPU |" in page and "not been run on a GPU" not in page
