import re
import sys
from pathlib import Path

from benchmarks import servers
from tests.support import wait_until


def test_baseline_step_writes_ratio_to_page(run_benchmarks, tmp_path):
    run_benchmarks("baseline/one-row", f"--baseline={sys.executable}", f"--out={tmp_path}")
    page = (tmp_path / "performance.md").read_text("utf-8")
    assert re.search(r"\| cotton-moisture, one row \| [^|]+ \| [^|]+ \| \d+% \|", page)


def test_baseline_interpreter_ignores_inherited_python_path(tmp_path, monkeypatch):
    (tmp_path / "sortline").mkdir()
    (tmp_path / "sortline/__init__.py").touch()
    (tmp_path / "sortline/__main__.py").write_text("print('from PYTHONPATH')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with (
        servers.start_model_server([], "--help") as current,
        servers.start_model_server([], "--help", python=Path(sys.executable)) as baseline,
    ):
        wait_until(lambda: current.read_log() and baseline.read_log())
        assert "from PYTHONPATH" in current.read_log()
        assert "from PYTHONPATH" not in baseline.read_log()
