import json

import yaml

from tests.deploy.chart import (
    PRODUCTION_VALUES,
    get_container,
    get_env,
    get_pod_spec,
    get_secret_reference,
    render_resources,
    run_helm_template,
)

CAMERAS_FILE = "# {{ .Release }} ${NAME}\ncameras:\n  - {id: a, site: 长宁区/站9}\n"
WATCHER = "StatefulSet", "sortline-watcher"


def render_with_cameras(cameras_file=CAMERAS_FILE, **values):
    defaults = {"evidence": {"volume": {"create": True}}, "cameras": {"file": cameras_file}}
    return render_resources(json.dumps(defaults | values))


def get_watcher_container(resources):
    return get_pod_spec(resources[WATCHER])["containers"][0]


def list_peers(rules, direction):
    """Return the (component or CIDR, port) pairs that NetworkPolicy `rules` allow. None is any."""
    return [
        (
            peer.get("ipBlock", {}).get("cidr")
            or peer.get("podSelector", {})
            .get("matchLabels", {})
            .get("app.kubernetes.io/component"),
            port.get("port"),
        )
        for rule in rules
        for peer in rule.get(direction, [{}])
        for port in rule.get("ports", [{}])
    ]


def test_watchers_are_not_deployed_without_cameras_file():
    resources = render_resources("{evidence: {url: 's3://e'}, cameras: null, watcher: null}")
    assert not [name for _, name in resources if "watcher" in name]
    assert "watcher-key" not in str(get_container(resources, "gateway"))


def test_cameras_file_is_mounted_verbatim_without_subpath():
    resources = render_with_cameras()
    assert resources["ConfigMap", "sortline-cameras"]["data"] == {"cameras.yaml": CAMERAS_FILE}
    watcher = get_watcher_container(resources)
    assert {"name": "cameras", "mountPath": "/etc/sortline/cameras"} in watcher["volumeMounts"]
    assert watcher["args"][:2] == ["watch", "/etc/sortline/cameras/cameras.yaml"]


def test_watcher_pod_is_unchanged_when_replicas_and_cameras_change():
    initial_spec = render_with_cameras()[WATCHER]["spec"]
    changed_spec = render_with_cameras("cameras: []", watcher={"replicas": 3})[WATCHER]["spec"]
    assert changed_spec == initial_spec | {"replicas": 3}


def test_peers_option_names_headless_service_of_ready_watchers():
    resources = render_with_cameras()
    service = resources["Service", "sortline-watcher"]["spec"]
    assert service["clusterIP"] == "None" and not service.get("publishNotReadyAddresses")
    assert service["selector"] == resources[WATCHER]["spec"]["selector"]["matchLabels"]
    arguments = get_watcher_container(resources)["args"]
    assert "--peers=sortline-watcher.city.svc.cluster.local." in arguments
    assert ("PodDisruptionBudget", "sortline-watcher") in resources


def test_gateway_accepts_watcher_key_and_exempts_it_from_rate_limit():
    resources = render_with_cameras(auth={"rateLimit": 5})
    gateway, watcher = get_container(resources, "gateway"), get_watcher_container(resources)
    secret_name, key = get_secret_reference(watcher, "SORTLINE_API_KEY")
    assert key in resources["Secret", secret_name]["data"]
    assert get_secret_reference(gateway, "WATCHER_KEY") == (secret_name, key)
    assert get_env(gateway)["SORTLINE_API_KEYS"] == "$(CLIENT_KEYS),sortline-watcher:$(WATCHER_KEY)"
    assert {"--rate-limit=5", "--rate-limit=sortline-watcher=1000000"} <= set(gateway["args"])


def test_watcher_uses_gateway_storage_and_alone_receives_camera_secrets():
    resources = render_resources(PRODUCTION_VALUES)
    gateway, watcher = get_container(resources, "gateway"), get_watcher_container(resources)
    assert get_env(watcher)["SORTLINE_EVIDENCE"] == get_env(gateway)["SORTLINE_EVIDENCE"]
    assert get_secret_reference(watcher, "SORTLINE_DATABASE") == ("postgresql", "database-url")
    assert [source["secretRef"]["name"] for source in watcher["envFrom"]] == ["s3", "cameras"]
    assert gateway["envFrom"] == [{"secretRef": {"name": "s3"}}]


def test_spool_is_persistent_unless_disabled():
    [claim] = render_with_cameras()[WATCHER]["spec"]["volumeClaimTemplates"]
    assert claim["metadata"] == {"name": "spool"}
    resources = render_with_cameras(cameras={"existingConfigMap": "a", "spool": {"create": False}})
    assert "volumeClaimTemplates" not in resources[WATCHER]["spec"]
    assert {"name": "spool", "emptyDir": {}} in get_pod_spec(resources[WATCHER])["volumes"]


def test_network_policies_allow_watcher_only_its_dependencies():
    resources = render_resources(PRODUCTION_VALUES)
    assert set(list_peers(resources["NetworkPolicy", WATCHER[1]]["spec"]["egress"], "to")) == {
        (None, 53),
        ("gateway", 8000),
        ("postgresql", 5432),
        ("10.20.0.0/16", None),
        ("10.30.0.8/32", None),
        ("10.40.0.0/24", None),
    }
    for policy_name, expected_ports in ("sortline", [5432]), ("sortline-gateway", [8000, 8001]):
        peers = list_peers(resources["NetworkPolicy", policy_name]["spec"]["ingress"], "from")
        assert [port for peer, port in peers if peer == "watcher"] == expected_ports


def test_egress_policy_is_rejected_when_it_would_block_external_storage():
    values = yaml.safe_load(PRODUCTION_VALUES.read_text())
    del values["networkPolicy"]["watcherEgress"]["storage"]
    assert "watcherEgress.storage" in run_helm_template(json.dumps(values), expect_failure=True)
