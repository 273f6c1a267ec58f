"""The commands in the READMEs, and the relative links in all docs."""

import json
import re
import shlex
import subprocess

import pytest

from tests.support import ROOT, parse_json_lines, require_program, run_cli

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
SAMPLE_MATERIALS = {"metal", "glass", "food", "battery"}


def parse_commands(page="README.md"):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)
    return [shlex.split(line, comments=True) for block in blocks for line in block.splitlines()]


def test_both_readmes_list_identical_commands():
    assert parse_commands("README.zh.md") == parse_commands()
    programs = {arguments[0].removeprefix(".venv/bin/") for arguments in parse_commands()}
    assert programs == {"make", "curl", "pip", "sortline"}


def test_make_targets_run_server_and_tests():
    make = require_program("make")
    dry_run_outputs = [
        subprocess.check_output([make, "--dry-run", *arguments[1:]], cwd=ROOT, text=True)
        for arguments in parse_commands()
        if arguments[0] == "make"
    ]
    assert "sortline serve" in dry_run_outputs[0] and "pytest" in dry_run_outputs[1]


def test_readme_camera_command_matches_command_that_sample_prints(tmp_path):
    commands = parse_commands()
    (index,) = [n for n, arguments in enumerate(commands) if arguments[0].startswith(".venv")]
    result = run_cli(*commands[index][1:], cwd=tmp_path)
    assert f"sortline serve {commands[index + 1][-1].removeprefix('ARGS=')}\n" in result.stderr


def test_readme_curl_command_sorts_sample_image(server):
    (arguments,) = [arguments for arguments in parse_commands() if arguments[0] == "curl"]
    arguments = [
        argument.replace("localhost:8000", server.base_url.netloc.decode())
        for argument in arguments
    ]
    output = subprocess.check_output(
        [require_program("curl"), *arguments[1:], "--noproxy", "*"], cwd=ROOT
    )
    assert {item["material"] for item in json.loads(output)["items"]} == SAMPLE_MATERIALS


def test_readme_cli_commands_sort_sample_image_without_server(weights, tmp_path):
    *_, result = [
        run_cli(*arguments[1:], cwd=tmp_path)
        for arguments in parse_commands()
        if arguments[0] == "sortline"
    ]
    assert {item["material"] for item in parse_json_lines(result)[0]["items"]} == SAMPLE_MATERIALS
    assert (tmp_path / "sorted/sample.sorted.jpg").exists()


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve_to_existing_file_and_anchor(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in list_anchors(target)), (path, anchor)
