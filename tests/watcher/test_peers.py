import asyncio
import socket

from sortline.cameras.sharding import select_owner
from sortline.watcher.peers import PeerGroup

CAMERA_IDS = {f"camera-{index}" for index in range(100)}
OWN_ADDRESS, PEER_ADDRESS = "127.0.0.1", "127.0.0.2"
OWN_SHARE = {
    camera_id
    for camera_id in CAMERA_IDS
    if select_owner(camera_id, [OWN_ADDRESS, PEER_ADDRESS]) == OWN_ADDRESS
}


def list_owned_cameras(monkeypatch, group, addresses):
    """Return the IDs that `group` owns after a lookup that gives `addresses`, or fails if empty."""

    def resolve_host(host, port, **options):
        if not addresses:
            raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")
        families = [socket.AF_INET6 if ":" in address else socket.AF_INET for address in addresses]
        return [
            (family, socket.SOCK_DGRAM, 0, "", (address, port))
            for family, address in zip(families, addresses, strict=True)
        ]

    monkeypatch.setattr(socket, "getaddrinfo", resolve_host)
    asyncio.run(group.refresh_addresses())
    return set(filter(group.owns_camera, CAMERA_IDS))


def test_cameras_move_when_peer_joins_and_return_when_it_leaves(monkeypatch):
    group = PeerGroup("watchers")
    assert 30 < len(OWN_SHARE) < 70
    assert list_owned_cameras(monkeypatch, group, [OWN_ADDRESS]) == CAMERA_IDS
    assert list_owned_cameras(monkeypatch, group, [PEER_ADDRESS, OWN_ADDRESS]) == OWN_SHARE
    assert list_owned_cameras(monkeypatch, group, [OWN_ADDRESS]) == CAMERA_IDS


def test_watcher_owns_its_share_when_absent_from_dns(monkeypatch):
    assert list_owned_cameras(monkeypatch, PeerGroup("watchers"), [PEER_ADDRESS]) == OWN_SHARE


def test_dual_stack_watcher_is_one_member(monkeypatch):
    addresses = ["::1", OWN_ADDRESS]
    assert list_owned_cameras(monkeypatch, PeerGroup("watchers"), addresses) == CAMERA_IDS


def test_assignment_is_unchanged_and_failure_logged_once_when_lookup_fails(monkeypatch, caplog):
    group = PeerGroup("watchers")
    assert list_owned_cameras(monkeypatch, group, []) == CAMERA_IDS
    list_owned_cameras(monkeypatch, group, [OWN_ADDRESS, PEER_ADDRESS])
    caplog.clear()
    for _ in range(2):
        assert list_owned_cameras(monkeypatch, group, []) == OWN_SHARE
    assert caplog.text.count("DNS lookup of --peers watchers failed") == 1
