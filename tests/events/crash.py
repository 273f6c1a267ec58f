"""Kills each component with SIGKILL during incidents, and verifies every event and webhook.

The cameras are simulated, and the detector finds a coloured blob, so each incident is certain.

Usage: python -m tests.events.crash [--seed N]
"""

import argparse
import json
import random
import tempfile
import time
from collections import Counter
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from tests.events.deployment import CAMERA_PASSWORD, FOR_SECONDS, kill_component, start_deployment
from tests.events.peers import SECRET
from tests.support import wait_until

OUTAGE_SECONDS = 2
TIMEOUT_SECONDS = 90
# The gateway is last, because its start deletes the images that the other kills have orphaned.
KILLED_COMPONENTS = [
    ["watcher"],
    ["database"],
    ["receiver"],
    ["snapshot", "rtsp"],
    ["mediamtx"],
    ["gateway"],
]


class CrashTest:
    """Stages incidents at every camera of `deployment`, and counts what must result."""

    def __init__(self, deployment, seed=0):
        self._deployment, self._generator = deployment, random.Random(seed)
        self._incident_count, self._kill_counts = 0, Counter()

    def run_incident(self, *component_names):
        """Kill the components around the time at which an event opens, and again as it closes."""
        self._wait_for_cameras("online")
        self._incident_count += 1
        for scene, state in ("dirty", "open"), ("clean", "closed"):
            self._deployment.set_scene(scene)
            if component_names:
                time.sleep(self._generator.uniform(FOR_SECONDS, FOR_SECONDS + 0.8))
                self._kill_components(*component_names)
                time.sleep(OUTAGE_SECONDS)
                self._start_components(*component_names)
            self._wait_for_incident(state)
            if component_names and state == "open":  # a second event would open in this time
                self._wait_for_cameras("online")
                time.sleep(2 * FOR_SECONDS)

    def run_incident_without_database(self):
        """Begin and end an incident while the database is down, then kill the watcher too."""
        deployment, camera_count = self._deployment, len(self._deployment.camera_urls)
        self._wait_for_cameras("online")
        self._incident_count += 1
        self._kill_components("database")
        deployment.set_scene("dirty")
        wait_until(lambda: deployment.count_pending_writes() >= camera_count)
        deployment.set_scene("clean")
        wait_until(lambda: deployment.count_pending_writes() >= 2 * camera_count)
        self._kill_components("watcher")
        self._start_components("watcher", "database")
        self._wait_for_incident("closed")

    def run_camera_failure(self, scene, expected_reason):
        """Assert that the `silent` or `frozen` scene opens one `camera_offline` at each camera."""
        client, camera_ids = self._deployment.client, sorted(self._deployment.camera_urls)

        def list_open_events():
            return client.list_events(type="camera_offline", state="open").events

        self._wait_for_cameras("online")
        wait_until(lambda: not list_open_events())
        self._deployment.set_scene(scene)
        wait_until(lambda: len(list_open_events()) == len(camera_ids), TIMEOUT_SECONDS)
        self._wait_for_cameras("offline")
        actual = sorted((event.camera, event.reason) for event in list_open_events())
        assert actual == [(camera_id, expected_reason) for camera_id in camera_ids]
        self._deployment.set_scene("clean")
        wait_until(lambda: not list_open_events(), TIMEOUT_SECONDS)

    def verify_results(self):
        """Assert that each incident has one event, and each event both webhooks. Return counts."""
        deployment, client = self._deployment, self._deployment.client
        wait_until(lambda: not client.list_events(state="open").events, TIMEOUT_SECONDS)
        wait_until(lambda: not client.list_deliveries(state="pending").deliveries, TIMEOUT_SECONDS)
        events, messages = list(client.iterate_events()), deployment.read_messages()
        incidents = [event for event in events if event.type == "detection"]
        expected_counts = dict.fromkeys(deployment.camera_urls, self._incident_count)
        assert Counter(event.camera for event in incidents) == expected_counts
        assert all(client.get_event_image(event.id).startswith(b"\xff\xd8") for event in incidents)
        events.sort(key=lambda event: (event.camera, event.type, event.started_at))
        for earlier, later in pairwise(events):
            is_same_rule = (earlier.camera, earlier.type) == (later.camera, later.type)
            assert not is_same_rule or earlier.ended_at <= later.started_at

        assert {message["data"]["id"] for message in messages} == {event.id for event in events}
        for event in events:
            received = [message for message in messages if message["data"]["id"] == event.id]
            types = [message["type"] for message in received]
            assert set(types) == {"event.opened", "event.closed"}
            assert types == sorted(types, reverse=True)  # every opening precedes every closing
            assert len({message["webhook_id"] for message in received}) == 2
        for name in "watcher", "gateway":
            log = (deployment.directory / f"{name}.log").read_text()
            assert not any(text in log for text in ("Traceback", CAMERA_PASSWORD, SECRET)), log
        return {
            "kills": self._kill_counts,
            "incidents": sum(expected_counts.values()),
            "events": Counter(event.type for event in events),
            "webhooks": 2 * len(events),
            "repeated_webhooks": len(messages) - 2 * len(events),
        }

    def _kill_components(self, *names):
        self._kill_counts.update(names)
        for name in names:
            kill_component(self._deployment.components[name])

    def _start_components(self, *names):
        for name in names:
            self._deployment.components[name].start()

    def _wait_for_cameras(self, state):
        expected_states = [state] * len(self._deployment.camera_urls)
        list_cameras = self._deployment.client.list_cameras
        wait_until(
            lambda: [item.state for item in list_cameras()] == expected_states, TIMEOUT_SECONDS
        )

    def _wait_for_incident(self, state):
        """Wait until each camera has one event for each incident, the last one in `state`."""

        def has_expected_events(camera_id):
            events = self._deployment.client.list_events(camera=camera_id, type="detection").events
            assert len(events) <= self._incident_count, events
            return len(events) == self._incident_count and events[0].state == state

        camera_ids = self._deployment.camera_urls
        wait_until(lambda: all(map(has_expected_events, camera_ids)), TIMEOUT_SECONDS)


def measure_latency(deployment):
    """Return the longest time from the frame that opened an event to its first webhook."""
    return max(
        message["received_at"] - datetime.fromisoformat(message["data"]["opened_at"]).timestamp()
        for message in deployment.read_messages()
        if message["type"] == "event.opened"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="Determines the times of the kills.")
    seed, start_time = parser.parse_args().seed, time.monotonic()
    with (
        tempfile.TemporaryDirectory() as directory,
        start_deployment(Path(directory), True) as deployment,
    ):
        test = CrashTest(deployment, seed)
        test.run_incident()
        latency_seconds = measure_latency(deployment)
        test.run_camera_failure("silent", "unreachable")
        test.run_camera_failure("frozen", "frozen")
        test.run_incident_without_database()
        for component_names in KILLED_COMPONENTS:
            print("Killing", *component_names, flush=True)
            test.run_incident(*component_names)
        results = test.verify_results()
        evidence_directory = deployment.directory / "evidence"
        wait_until(lambda: len(list(evidence_directory.glob("*/*"))) == results["incidents"])
    results["latency_seconds_without_kills"] = round(latency_seconds, 2)
    print(json.dumps(results | {"duration_seconds": round(time.monotonic() - start_time)}))


if __name__ == "__main__":
    main()
