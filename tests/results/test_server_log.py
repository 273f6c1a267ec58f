"""The results log as a server process writes it."""

import re
from datetime import datetime

import grpc
import pytest

from sortline.protocol.stubs import create_stub, get_message_class
from sortline.results.reader import ResultReader
from tests.cli.blobs import publish_blob_models
from tests.images import draw_scene, encode_can_image, encode_image
from tests.support import get_metric, start_server, wait_until

SortRequest = get_message_class("sortline.SortRequest")


@pytest.fixture(scope="module")
def server_options(tmp_path_factory):
    publish_blob_models(store := tmp_path_factory.mktemp("store"))
    return "--store", store, "--model=waste-detector", "--model=waste-item", "--drain=0"


def stop_server(server):
    server.process.terminate()
    return server.process.wait(60)


def post_sort(server, image, request_id, **parameters):
    headers = {"x-request-id": request_id}
    server.post("/v1/sort", content=image, params=parameters, headers=headers).raise_for_status()


def test_retries_count_once_across_replicas_and_protocols(server_options, tmp_path):
    for _ in range(2):
        with start_server(*server_options, "--results", tmp_path) as server:
            post_sort(server, encode_can_image(), "retried", site="retried")
            with grpc.insecure_channel(server.grpc) as channel:
                request = SortRequest(image=encode_can_image(), site="retried")
                create_stub(channel, "sortline.Sorting.Sort")(
                    request, metadata=[("x-request-id", "retried")]
                )
            for image in encode_can_image(), encode_can_image() + b"\0", encode_image(draw_scene()):
                post_sort(server, image, "batch", site="different images")
            for category in "kitchen", "other":
                post_sort(server, encode_can_image(), "batch", site="different bins", bin=category)
            for request_id in "first", "second":
                post_sort(server, encode_can_image(), request_id, site="different IDs")
            assert stop_server(server) == 0
    assert sorted(record.site for record in ResultReader([str(tmp_path)])) == [
        *["different IDs"] * 2,
        *["different bins"] * 2,
        *["different images"] * 3,
        "retried",
    ]


def test_frames_are_not_logged_and_loads_keep_site_and_time(server_options, tmp_path):
    timestamps = ["2026-05-01T08:30:00+08:00", "20260501T083000+0800", "20260501", "2026-W18-5"]
    with start_server(*server_options, "--results", tmp_path) as server:
        post_sort(server, encode_can_image(), "frame", bin="other", log="false")
        with grpc.insecure_channel(server.grpc) as channel:
            create_stub(channel, "sortline.Sorting.Sort")(
                SortRequest(image=encode_can_image(), log=False)
            )
            frames = [
                SortRequest(image=encode_can_image(), bin="other"),
                SortRequest(image=encode_can_image(), site="站9", taken_at=timestamps[0], log=True),
            ]
            responses = list(create_stub(channel, "sortline.Sorting.SortFrames")(iter(frames)))
            assert [response.WhichOneof("result") for response in responses] == ["sorted"] * 2
        for taken_at in timestamps[1:]:
            post_sort(server, encode_can_image(), "load", site="站9", taken_at=taken_at)
        assert get_metric(server, "sortline_audits_total") == 0
        assert stop_server(server) == 0
    actual_fields = [(record.site, record.taken_at) for record in ResultReader([str(tmp_path)])]
    assert actual_fields == [("站9", datetime.fromisoformat(taken_at)) for taken_at in timestamps]


def test_unwritten_results_are_counted_and_cause_nonzero_exit_status(server_options, tmp_path):
    resource = pytest.importorskip("resource")
    with start_server(*server_options, "--results", tmp_path) as server:
        # The limit causes a partial write, as a full disk does. The stderr file stays below it.
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (6000, 6000))
        for index in range(40):
            post_sort(server, encode_can_image(), f"load-{index}", site="x" * 200)
        wait_until(lambda: get_metric(server, "sortline_results_unwritten") > 0)
        assert "results are not yet written" in server.log()
        assert stop_server(server) == 1
        lost_count = int(re.search(r"(\d+) results were lost", server.log())[1])
    reader = ResultReader([str(tmp_path)])
    assert lost_count > 0 and len(list(reader)) + lost_count == 40 and reader.skipped_count == 0
