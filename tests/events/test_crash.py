from tests.events.crash import CrashTest
from tests.events.deployment import start_deployment


def test_incident_is_delivered_once_when_database_and_watcher_are_killed(tmp_path):
    with start_deployment(tmp_path, has_rtsp_camera=False) as deployment:
        test = CrashTest(deployment)
        test.run_incident_without_database()
        assert test.verify_results()["events"]["detection"] == 1
