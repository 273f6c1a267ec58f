"""Record the installed release's interfaces, and its responses to the fixtures. See README.md."""

import json
import re
import sys
import tempfile
from pathlib import Path

from sortline.core.errors import ErrorCode
from tests.compatibility import interface, responses


def list_error_codes(source_root):
    """Yield the error codes that `ErrorCode` defines or that the docs' tables list."""
    yield from map(str, ErrorCode)
    literals = interface.collect_string_literals(source_root)
    for page in "api.md", "console.md":
        text = (source_root / "docs" / page).read_text("utf-8")
        for cell in re.findall(r"^\| \d{3}[^|]*\|([^|]*)", text, re.M):
            yield from literals.intersection(re.findall(r"`([a-z_]+)`", cell))


def write_json(path, value):
    path.write_text(json.dumps(value, ensure_ascii=False, indent=1) + "\n", "utf-8")


def main(fixtures, source_root, directory):
    with responses.serve_store_copy(fixtures, directory) as server:
        http_responses = responses.collect_responses(server, fixtures)
        write_json(fixtures / "openapi.json", server.get("/openapi.json").json())
        names = interface.collect_interface(server, source_root)
    write_json(
        fixtures / "answers.json",
        {
            "http": http_responses,
            "report": responses.collect_report_rows(fixtures, directory),
            "corrections": responses.evaluate_corrections(fixtures, directory),
        },
    )

    literals = interface.collect_string_literals(source_root)
    names["error-codes"] = set(list_error_codes(source_root))
    names["variables"] = {text for text in literals if re.fullmatch(r"SORTLINE_\w+", text)}
    # Includes those that a server without Redis does not export.
    names["metric-names"] = {text for text in literals if re.fullmatch(r"sortline_\w+", text)}
    names["metric-names"].discard("sortline_training")
    (fixtures / "interface").mkdir(exist_ok=True)
    for kind, lines in names.items():
        (fixtures / f"interface/{kind}.txt").write_text("\n".join(sorted(lines)) + "\n", "utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(sys.argv[1]), Path(sys.argv[2]), Path(temporary_directory))
