import base64
import json
import re

import pytest
import typer
import yaml

from sortline import __version__
from sortline.artifacts.store import ModelStore
from sortline.cli.main import create_cli
from sortline.core.access import Scope
from tests.deploy.chart import (
    PRODUCTION_VALUES,
    get_container,
    get_env,
    get_pod_spec,
    get_secret_reference,
    render_resources,
    run_helm_template,
)
from tests.deploy.tools import CHART_DIRECTORY, run_program
from tests.support import ROOT

EVIDENCE_VOLUME = "evidence: {volume: {create: true}}"
VALUES_FILES = [
    CHART_DIRECTORY / "values.yaml",
    ROOT / "tests/deploy/small-cluster.yaml",
    *sorted(CHART_DIRECTORY.glob("examples/*.yaml")),
]


def assert_pod_is_hardened(resource):
    pod = get_pod_spec(resource)
    assert pod["securityContext"]["runAsNonRoot"]
    assert pod["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
    assert pod["enableServiceLinks"] is pod["automountServiceAccountToken"] is False
    [container] = pod["containers"]
    assert container["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }
    assert container["resources"]["limits"]["memory"]
    mount_names = {mount["name"] for mount in container.get("volumeMounts", [])}
    claims = [claim["metadata"] for claim in resource["spec"].get("volumeClaimTemplates", [])]
    assert mount_names == {volume["name"] for volume in pod.get("volumes", []) + claims}


def assert_options_exist(arguments):
    command = typer.main.get_command(create_cli()).commands[arguments[0]]
    declared_options = {name for parameter in command.params for name in parameter.opts}
    options = {argument.partition("=")[0] for argument in arguments if argument.startswith("--")}
    assert options <= declared_options


@pytest.mark.parametrize("values", VALUES_FILES, ids=lambda path: path.stem)
def test_values_file_renders_hardened_pods_with_valid_options(values):
    run_program("helm", "lint", "--strict", CHART_DIRECTORY, "-f", values)
    workloads = list(filter(get_pod_spec, render_resources(values).values()))
    assert len(workloads) >= 5
    for workload in workloads:
        assert_pod_is_hardened(workload)
        [container] = get_pod_spec(workload)["containers"]
        if "command" not in container:
            assert_options_exist(container["args"])


@pytest.mark.parametrize("values", VALUES_FILES, ids=lambda path: path.stem)
def test_arguments_do_not_expand_variables(values):
    for pod in filter(None, map(get_pod_spec, render_resources(values).values())):
        [container] = pod["containers"]
        arguments = str([container.get("command"), container.get("args")])
        assert not [name for name in get_env(container) if f"$({name})" in arguments]


def test_sort_job_is_hardened_and_has_one_completion_per_shard():
    job = yaml.safe_load((ROOT / "deploy/sort-job.yaml").read_text())
    [container] = get_pod_spec(job)["containers"]
    assert_pod_is_hardened(job)
    assert_options_exist(container["args"])
    assert get_env(container)["SHARDS"] == str(job["spec"]["completions"])


def test_every_shipped_model_has_headless_service_and_gateway_backend():
    resources = render_resources()
    for name in ModelStore().list_models():
        assert resources["Service", f"sortline-{name}"]["spec"]["clusterIP"] == "None"
        assert f"--model={name}" in get_container(resources, name)["args"]
        backend = f"--backend={name}=sortline-{name}.city.svc.cluster.local.:8001"
        assert backend in get_container(resources, "gateway")["args"]


def test_models_can_be_added_and_disabled():
    resources = render_resources("models: {Meter_2: {pin: 3}, water-surface: {enabled: false}}")
    arguments = get_container(resources, "meter-2")["args"]
    assert arguments[-2:] == ["--model=Meter_2", "--pin=Meter_2=3"]
    assert "--backend=Meter_2=sortline-meter-2." in str(get_container(resources, "gateway"))
    assert "water-surface" not in str(resources)


def test_colocated_models_request_one_gpu_without_surge():
    resources = render_resources(CHART_DIRECTORY / "examples/one-gpu.yaml")
    container = get_container(resources, "waste-item")
    assert str(resources).count("'nvidia.com/gpu': 1") == 1
    assert container["image"].endswith("-gpu") and "--device=cuda" in container["args"]
    assert sum(argument.startswith("--model=") for argument in container["args"]) == 5
    assert str(get_container(resources, "gateway")).count("=sortline-waste-item.") == 5
    strategy = resources["Deployment", "sortline-waste-item"]["spec"]["strategy"]
    assert strategy["rollingUpdate"]["maxSurge"] == 0


def test_worker_count_is_set_only_where_configured():
    resources = render_resources("gateway: {workers: 4}")
    assert get_env(get_container(resources, "gateway"))["SORTLINE_WORKERS"] == "4"
    assert "SORTLINE_WORKERS" not in get_env(get_container(resources, "waste-item"))


def test_model_overrides_true_default_with_false():
    resources = render_resources("{defaults: {gpu: true}, models: {cotton-moisture: {gpu: false}}}")
    for component, gpu_count in ("waste-item", 1), ("cotton-moisture", None), ("gateway", None):
        limits = get_container(resources, component)["resources"]["limits"]
        assert limits.get("nvidia.com/gpu") == gpu_count


@pytest.mark.parametrize(
    "scalar", ["2097152", "-1000000", "9007199254740991", "0", "0.00001", "1234567.5", "false"]
)
def test_env_values_and_job_arguments_render_as_written(scalar):
    job_argument = "1" if scalar == "false" else scalar  # The schema rejects boolean arguments.
    resources = render_resources(f"""
        defaults: {{env: {{VALUE: {scalar}}}}}
        store: {{url: s3://models}}
        training: {{jobs: {{a: {{args: [waste-item, --seed, {job_argument}], dataClaim: b}}}}}}
    """)
    [job] = [resource for (kind, _), resource in resources.items() if kind == "Job"]
    [trainer] = get_pod_spec(job)["containers"]
    assert trainer["args"] == ["train", "waste-item", "--seed", job_argument]
    assert get_env(trainer)["VALUE"] == scalar
    for component in "gateway", "waste-item":
        assert get_env(get_container(resources, component))["VALUE"] == scalar


def test_numeric_settings_render_without_exponent():
    values = """
        auth: {rateLimit: 1000000, existingSecret: keys}
        timeoutSeconds: 1000000
        redis: {cacheSeconds: 2592000}
        monitoring: {prometheusUrl: http://prometheus}
        defaults: {replicas: 1000000, drainSeconds: 1000000}
        gateway: {autoscaling: {metric: cpu, maxReplicas: 2000000, cpuPercent: 1000000}}
        models:
          waste-item:
            pin: 20270101
            shadow: 20270102
            canary: {version: 20270103, share: 0.00001}
            resources: {limits: {memory: 4294967296}}
            autoscaling: {metric: queue, maxReplicas: 2000000, queueDepth: 1000000}
    """
    assert not re.findall(r".*\de[+-]\d.*", run_helm_template(values))
    resources = render_resources(values)
    assert "--pin=waste-item=20270101" in get_container(resources, "waste-item")["args"]
    assert {
        "--rate-limit=1000000",
        "--shadow=waste-item=20270102",
        "--canary=waste-item=20270103:0.00001",
    } <= set(get_container(resources, "gateway")["args"])


@pytest.mark.parametrize("feedback", ["{}", "{url: s3://feedback, existingSecret: s3}"])
def test_gateway_receives_results_url_and_credentials(feedback):
    results = "{url: 's3://bucket/site #1', existingSecret: s3}"
    resources = render_resources(f"{{results: {results}, feedback: {feedback}}}")
    gateway = get_container(resources, "gateway")
    assert "--results=s3://bucket/site #1" in gateway["args"]
    assert gateway["envFrom"] == [{"secretRef": {"name": "s3"}}]
    assert "envFrom" not in get_container(resources, "waste-item")


def test_gateway_mounts_results_volume():
    resources = render_resources("results: {volume: {create: true}}")
    pod = get_pod_spec(resources["Deployment", "sortline-gateway"])
    [gateway] = pod["containers"]
    assert "--results=/data/results" in gateway["args"]
    assert {"name": "results-log", "mountPath": "/data/results"} in gateway["volumeMounts"]
    claim = {"claimName": "sortline-results"}
    assert {"name": "results-log", "persistentVolumeClaim": claim} in pod["volumes"]
    assert ("PersistentVolumeClaim", "sortline-results") in resources


# `helm upgrade --reuse-values` omits the values that the installed chart version did not have.
@pytest.mark.parametrize("values", ["{}", "results: null"])
def test_results_log_is_disabled_when_unset(values):
    assert "results" not in str(get_container(render_resources(values), "gateway"))


@pytest.mark.parametrize(
    "values",
    ["{}", "{evidence: null, database: null, auth: {scopedKeys: null, keysFileSecret: null}}"],
)
def test_inspections_are_disabled_and_need_no_volume_when_evidence_is_unset(values):
    resources = render_resources(values)
    assert get_env(get_container(resources, "gateway"))["SORTLINE_DATABASE"] == "off"
    assert not {kind for kind, _ in resources} & {"StatefulSet", "PersistentVolumeClaim"}


def test_evidence_volume_enables_bundled_postgresql_on_retained_claims():
    resources = render_resources("evidence: {volume: {create: true}, retentionDays: 30}")
    gateway = get_container(resources, "gateway")
    env = get_env(gateway)
    assert env["SORTLINE_DATABASE"] == "postgresql://sortline@sortline-postgresql:5432/sortline"
    assert env["SORTLINE_RETENTION_DAYS"] == "30"
    assert {"name": "evidence", "mountPath": env["SORTLINE_EVIDENCE"]} in gateway["volumeMounts"]
    [postgresql] = get_pod_spec(resources["StatefulSet", "sortline-postgresql"])["containers"]
    secret_name, key = get_secret_reference(postgresql, "PASSWORD")
    assert get_secret_reference(gateway, "PGPASSWORD") == (secret_name, key)
    assert key in resources["Secret", secret_name]["data"]
    for name in "sortline-evidence", "sortline-database":
        annotations = resources["PersistentVolumeClaim", name]["metadata"]["annotations"]
        assert annotations["helm.sh/resource-policy"] == "keep"
    assert "evidence" not in str(resources["Deployment", "sortline-waste-item"])


def test_postgresql_pod_is_unchanged_when_sortline_is_upgraded():
    upgrade = "\nimage: {tag: next}\ndefaults: {podAnnotations: {a: b}, env: {A: b}}"
    initial_template, upgraded_template = [
        render_resources(values)["StatefulSet", "sortline-postgresql"]["spec"]["template"]
        for values in (EVIDENCE_VOLUME, EVIDENCE_VOLUME + upgrade)
    ]
    assert upgraded_template == initial_template
    assert __version__ not in str(initial_template)


def test_network_policy_allows_only_gateway_to_reach_postgresql():
    rules = render_resources(EVIDENCE_VOLUME)["NetworkPolicy", "sortline"]["spec"]["ingress"]
    [[peer]] = [rule["from"] for rule in rules if {"port": 5432} in rule["ports"]]
    assert peer["podSelector"]["matchLabels"]["app.kubernetes.io/component"] == "gateway"


def test_external_database_url_is_read_from_secret():
    resources = render_resources(PRODUCTION_VALUES)
    gateway = get_container(resources, "gateway")
    assert get_secret_reference(gateway, "SORTLINE_DATABASE") == ("postgresql", "database-url")
    assert get_env(gateway)["SORTLINE_EVIDENCE"] == "s3://sortline/evidence"
    assert ("StatefulSet", "sortline-postgresql") not in resources
    assert "PersistentVolumeClaim" not in {kind for kind, _ in resources}


def test_scoped_keys_render_keys_file_that_only_gateway_mounts():
    permissions = {
        "supervisor": {"scopes": [str(scope) for scope in Scope]},
        "true": {"scopes": ["read"], "sites": ["长宁区/站9: #1"]},
    }
    resources = render_resources(json.dumps({"auth": {"scopedKeys": permissions}}))
    encoded_data = resources["Secret", "sortline-scoped-keys"]["data"]
    secret = {name: base64.b64decode(value).decode() for name, value in encoded_data.items()}
    assert yaml.safe_load(secret["keys.yaml"])["keys"] == [
        {"name": name, "key": secret[name], **fields} for name, fields in permissions.items()
    ]
    assert secret["supervisor"] != secret["true"]
    gateway = resources["Deployment", "sortline-gateway"]
    assert "sortline-scoped-keys" in str(get_pod_spec(gateway)["volumes"])
    assert "--api-keys-file=/etc/sortline/keys/keys.yaml" in str(gateway)
    assert "scoped-keys" not in str(resources["Deployment", "sortline-waste-item"])


def test_gateway_restarts_when_key_permissions_change():
    initial_metadata, changed_metadata = [
        render_resources(f"auth: {{scopedKeys: {{office: {{scopes: [{scope}]}}}}}}")[
            "Deployment", "sortline-gateway"
        ]["spec"]["template"]["metadata"]
        for scope in ("admin", "read")
    ]
    assert changed_metadata != initial_metadata


def test_secret_has_distinct_api_key_per_name():
    secret = render_resources("auth: {keys: [trucks, office]}")["Secret", "sortline"]["data"]
    pairs = base64.b64decode(secret["api-keys"]).decode().split(",")
    keys = dict(pair.split(":") for pair in pairs)
    assert list(keys) == ["trucks", "office"]
    assert len({key for key in keys.values() if len(key) >= 32}) == 2


def test_rendering_is_deterministic_with_existing_secret():
    assert run_helm_template(PRODUCTION_VALUES) == run_helm_template(PRODUCTION_VALUES)


def test_production_values_propagate_to_resources():
    resources = render_resources(PRODUCTION_VALUES)
    gateway = get_container(resources, "gateway")
    assert gateway["image"].startswith("registry.example.org/waste/sortline:")
    assert {"--canary=waste-item=1:0.1", "--shadow=waste-detector=1"} <= set(gateway["args"])
    assert ("Deployment", "sortline-redis") not in resources
    for kind, name in ("HorizontalPodAutoscaler", "gateway"), ("ScaledObject", "waste-item"):
        assert (kind, f"sortline-{name}") in resources
        assert "replicas" not in resources["Deployment", f"sortline-{name}"]["spec"]
    for kind in "ServiceMonitor", "PrometheusRule":
        assert resources[kind, "sortline"]["metadata"]["labels"]["release"] == "monitoring"
    for dashboard in resources["ConfigMap", "sortline-dashboards"]["data"].values():
        assert json.loads(dashboard)["panels"]


def test_production_example_uses_gateway_api_and_excludes_metrics():
    resources = render_resources(PRODUCTION_VALUES)
    assert "Ingress" not in {kind for kind, _ in resources}
    [http_rule] = resources["HTTPRoute", "sortline"]["spec"]["rules"]
    [grpc_rule] = resources["GRPCRoute", "sortline"]["spec"]["rules"]
    assert http_rule["backendRefs"] == [{"name": "sortline", "port": 8000}]
    assert grpc_rule["backendRefs"] == [{"name": "sortline", "port": 8001}]
    paths = [match["path"] for match in http_rule["matches"]]
    prefixes = tuple(path["value"] for path in paths if path["type"] == "PathPrefix")
    assert "/v1/sort".startswith(prefixes) and not "/metrics".startswith(prefixes)


def test_ingress_raises_body_limit_and_excludes_metrics():
    resources = render_resources("ingress: {http: {host: a.example.org}}")
    ingress = resources["Ingress", "sortline-http"]
    assert "32m" in ingress["metadata"]["annotations"].values()
    paths = ingress["spec"]["rules"][0]["http"]["paths"]
    prefixes = tuple(path["path"] for path in paths if path["pathType"] != "Exact")
    assert "/v1/sort".startswith(prefixes) and not "/metrics".startswith(prefixes)


def test_alerts_select_release_job_and_omit_disabled_rules(tmp_path):
    resources = render_resources("monitoring: {rules: {enabled: true, disabled: [SortlineSlow]}}")
    rules = json.dumps(resources["PrometheusRule", "sortline"]["spec"])
    assert "SortlineSlow" not in rules
    assert rules.count("job=") == rules.count('job=\\"city/sortline\\"') > 0
    (tmp_path / "rules.yaml").write_text(rules)
    run_program("promtool", "check", "rules", tmp_path / "rules.yaml")


@pytest.mark.parametrize(
    ("values", "expected_error"),
    [
        ("models: {waste-item: {replica: 2}}", "replica"),
        ("models: {waste-item: {canary: {version: 2, share: 10}}}", "share"),
        ("models: {waste-item: {runsIn: vision}}", "runsIn"),
        ("models: {waste-item: {autoscaling: {metric: queue}}}", "prometheusUrl"),
        ("gateway: {autoscaling: {metric: queue}}", "no queue"),
        ("gateway: {env: {INEXACT: 9007199254740993}}", "INEXACT"),
        ("redis: {url: 'redis://:password@cache'}", "url"),
        ("store: {url: 's3://models', volume: {create: true}}", "not both"),
        ("results: {url: 's3://results', volume: {create: true}}", "not both"),
        ("{results: {existingSecret: a}, feedback: {existingSecret: b}}", "same Secret"),
        ("{evidence: {existingSecret: a}, feedback: {existingSecret: b}}", "same Secret"),
        ("evidence: {url: 's3://evidence', volume: {create: true}}", "not both"),
        ("evidence: {url: /tmp/evidence}", "url"),
        ("evidence: {url: 'file:///tmp/evidence'}", "url"),
        ("evidence: {volume: {create: true, size: null}}", "--reset-then-reuse-values"),
        ("{evidence: {url: 's3://evidence'}, database: null}", "--reset-then-reuse-values"),
        ("{evidence: {url: 's3://e'}, database: {volume: {create: false}}}", "database.volume"),
        ("database: {existingSecret: postgresql}", "requires evidence"),
        ("gateway: {env: {SORTLINE_DATABASE: 'sqlite:////tmp/a.db'}}", "same durable storage"),
        ("defaults: {env: {SORTLINE_EVIDENCE: /tmp/evidence}}", "same durable storage"),
        ("auth: {scopedKeys: {a: {scopes: [write]}}}", "scopes"),
        ("auth: {scopedKeys: {a: {scopes: [read], sites: []}}}", "sites"),
        ("auth: {scopedKeys: {default: {scopes: [read]}}}", "both contain default"),
        ("auth: {scopedKeys: {a: {scopes: [read]}}, keysFileSecret: b}", "not both"),
        ("cameras: {file: 'cameras: []'}", "requires evidence"),
        ("{evidence: {url: 's3://e'}, cameras: {file: cameras.yaml}}", "--set-file"),
        ("{evidence: {url: 's3://e'}, cameras: {file: 'a: b', existingConfigMap: c}}", "not both"),
        ("{evidence: {url: 's3://e'}, cameras: {file: 'a: b', spool: null}}", "--reset-then-reuse"),
        ("watcher: {autoscaling: {metric: cpu}}", "autoscaling"),
        ("watcher: {env: {SORTLINE_EVIDENCE: /tmp/evidence}}", "same durable storage"),
        ("networkPolicy: {watcherEgress: {cameras: [{cidr: 10.0.0.0/8}]}}", "cidr"),
        ("routes: {http: {hostnames: [a.example.org]}}", "parentRefs"),
        ("training: {jobs: {a: {args: [waste-item], dataClaim: b}}}", "requires a model store"),
    ],
)
def test_invalid_values_fail_with_specific_error(values, expected_error):
    assert expected_error in run_helm_template(values, expect_failure=True)
