import os
from collections import Counter
from pathlib import Path
from unittest.mock import patch
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sortline.cameras.file import CamerasFile
from sortline.cameras.sharding import Shard
from sortline.core.errors import SortlineError

SECRET = "whsec_" + "a" * 32


def parse_config(text, directory=Path()):
    return CamerasFile(directory / "cameras.yaml", text.encode()).config


def get_error_lines(text):
    with pytest.raises(SortlineError) as error_info:
        parse_config(text)
    return str(error_info.value).splitlines()


def parse_url(url):
    (camera,) = parse_config(f"cameras:\n- id: a\n  url: {url}").cameras
    return urlsplit(camera.url.get_secret_value())


def test_file_parses_documented_example(monkeypatch):
    monkeypatch.setenv("WEBHOOK_SECRET", SECRET)
    monkeypatch.setenv("CAMERA_PASSWORD", "secret")
    page = (Path(__file__).parents[2] / "docs/cameras.md").read_text()
    config = parse_config(page.split("```yaml\n")[1].split("```")[0])
    assert config.webhooks[0].secret.get_secret_value() == SECRET
    description = config.cameras[0].create_description()
    assert description.rules == ["overflow", "dumping"]
    assert config.cameras[0].timezone == "Asia/Shanghai"
    assert "secret" not in description.model_dump_json() + repr(config.cameras)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.text(st.sampled_from("@:/#%?&=+ ${}[]\\\"'\n41a密"), min_size=1))
def test_variable_preserves_any_password(password):
    with patch.dict(os.environ, PASSWORD=password):
        url = parse_url("rtsp://viewer:${PASSWORD}@camera:554/a?password=${PASSWORD}&b=1")
    assert (url.hostname, url.port, unquote(url.password)) == ("camera", 554, password)
    assert parse_qs(url.query) == {"password": [password], "b": ["1"]}


@pytest.mark.parametrize(
    "template",
    [
        "${URL}",
        "HTTP://${CREDENTIALS}@${HOST}/a?b=1",
        "http://viewer:p@s#s@camera:81/a?b=1",
        "http://viewer:p%40s%23s@camera:81/a?b=1",
    ],
)
def test_url_forms_are_equivalent(monkeypatch, template):
    monkeypatch.setenv("URL", "http://viewer:p@s#s@camera:81/a?b=1")
    monkeypatch.setenv("CREDENTIALS", "viewer:p@s#s")
    monkeypatch.setenv("HOST", "camera:81")
    assert parse_url(template).geturl() == "http://viewer:p%40s%23s@camera:81/a?b=1"


def test_file_reports_line_of_each_error():
    lines = get_error_lines(
        """\
webhooks:
  - {url: "https://city.example/hook", secret: "${UNSET_SECRET}"}
cameras:
  - id: a
    url: rtsp://camera/a
    intervall: 5
    rules:
      - {type: overflow}
      - type: dumping
        for_seconds: -1
      - {type: smoke}
  - id: b
    masks:
      - [[0, 0], [2, 0], [1, 1]]
    rules:
      - {type: overflow}
      - {type: dumping, zone: kerb}
      - {type: overflow}
"""
    )
    expected_lines = [
        "2: webhooks[0].secret: the environment variable UNSET_SECRET is not set",
        "6: cameras[0].intervall: not a known name",
        "10: cameras[0].rules[1].for_seconds: ",
        "11: cameras[0].rules[2]: ",
        "12: cameras[1].url: Field required",
        "14: cameras[1].masks[0][1][0]: ",
        "17: cameras[1].rules[1]: the dumping rule names the zone 'kerb'",
        "18: cameras[1].rules[2]: the overflow rule is given twice",
    ]
    for line, expected_line in zip(lines, expected_lines, strict=True):
        assert line.startswith(f"cameras.yaml, line {expected_line}")


def test_file_rejects_duplicate_camera_id():
    (line,) = get_error_lines("cameras:\n" + "- {id: a, url: 'rtsp://camera/a'}\n" * 2)
    assert line == "cameras.yaml, line 3: cameras[1]: a is given twice."


@pytest.mark.parametrize(
    "entry",
    [
        "url: 'rtsp://viewer:hunter2/x@camera/a'",
        "url: 'rtsp://viewer:hunter2@camera:port/a'",
        "url: 'rtsp://viewer:hunter2@[camera/a'",
        "url: 'rtsp:/viewer:hunter2@camera/a'",
        "url: 'ftp://viewer:hunter2@camera/a'",
        "url: 'viewer:${PASSWORD}@camera/a'",
        "url: rtsp://viewer:${PASSWORD}@camera/a?b=hunter2",
        "url: ['rtsp://viewer:hunter2@camera/a']",
        "'rtsp://viewer:hunter2@camera/a': 1",
        "url: 'rtsp://camera/a', password: hunter2",
        "url: 'rtsp://camera/a', tls_ca: hunter2",
        "url: &a [*a]",
    ],
)
def test_file_errors_omit_credentials(monkeypatch, entry):
    monkeypatch.setenv("PASSWORD", "hunter2")
    assert "hunter2" not in "".join(get_error_lines(f"cameras:\n- {{id: a, {entry}}}"))


def test_file_resolves_video_path_zone_case_and_merge_keys(tmp_path):
    (tmp_path / "a #1.mp4").touch()
    text = """\
cameras:
  - &defaults
    id: 9
    url: "a #1.mp4"
    zones: {Kerb: [[0, 0], [1, 0], [1, 1]]}
    rules: [{type: dumping, zone: Kerb}]
  - {<<: *defaults, id: "$${literal}"}
"""
    cameras = parse_config(text, tmp_path).cameras
    assert [camera.id for camera in cameras] == ["9", "${literal}"]
    assert cameras[1].url.get_secret_value() == str(tmp_path / "a #1.mp4")
    assert cameras[1].rules[0].zone in cameras[1].zones


def test_shards_are_disjoint_balanced_and_stable():
    def assign_cameras(shard_count):
        return [
            [index for index in range(shard_count) if Shard(index, shard_count).contains(f"{n}")]
            for n in range(300)
        ]

    two_shards, three_shards = assign_cameras(2), assign_cameras(3)
    assert min(Counter(index for (index,) in three_shards).values()) > 80
    assert all(new in (old, [2]) for old, new in zip(two_shards, three_shards, strict=True))
