import json

from sortline import __version__
from sortline.artifacts.store import ModelStore
from tests.deploy.tools import CHART_DIRECTORY, run_program
from tests.support import ROOT


def load_services(*override_files):
    options = [f"--file={file}" for file in ("docker-compose.yml", *override_files)]
    options.append("--profile=cameras")
    config = json.loads(run_program("docker-compose", *options, "config", "--format=json"))
    return config["services"]


def test_every_shipped_model_has_service_backend_and_scrape_target():
    services = load_services()
    backends = services["gateway"]["environment"]["SORTLINE_BACKEND"].split()
    for name in ModelStore().list_models():
        assert services[name]["command"] == ["--model", name]
        assert f"{name}={name}:8001" in backends
        assert f"- {name}\n" in (ROOT / "deploy/prometheus.yaml").read_text()


def test_services_are_hardened_have_healthchecks_and_publish_only_on_loopback():
    for name, service in load_services().items():
        assert service["read_only"] and service["cap_drop"] == ["ALL"]
        assert name == "secrets" or service["healthcheck"]["test"]
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))


def test_inspections_are_stored_in_named_volumes_and_database_is_not_published():
    services = load_services()
    for name, variable in ("gateway", "SORTLINE_EVIDENCE"), ("postgresql", "PGDATA"):
        mounts = [mount for mount in services[name]["volumes"] if mount["type"] == "volume"]
        directories = tuple(mount["target"] for mount in mounts if not mount.get("read_only"))
        assert services[name]["environment"][variable].startswith(directories)
    assert "ports" not in services["postgresql"]


def test_watcher_shares_gateway_storage_and_mounts_no_client_key():
    gateway, watcher = map(load_services().get, ("gateway", "watcher"))
    for variable in "SORTLINE_EVIDENCE", "SORTLINE_DATABASE", "AWS_ACCESS_KEY_ID":
        assert watcher["environment"][variable] == gateway["environment"][variable]
    volumes = {mount["source"] for mount in watcher["volumes"] if mount["type"] == "volume"}
    assert volumes == {"watcher-key", "database-password", "evidence", "spool"}


def test_database_password_is_mounted_only_by_its_users():
    service_names = {
        name
        for name, service in load_services().items()
        if any(mount["source"] == "database-password" for mount in service["volumes"])
    }
    assert service_names == {"secrets", "gateway", "watcher", "postgresql"}


def test_gpu_override_applies_only_to_image_models():
    services = load_services("docker-compose.gpu.yml")
    gpu_services = {name for name, service in services.items() if service["image"].endswith("-gpu")}
    assert gpu_services == {
        "waste-detector",
        "station-detector",
        "waste-item",
        "water-surface",
        "aggregate-grade",
    }
    assert all(services[name]["environment"]["SORTLINE_DEVICE"] == "cuda" for name in gpu_services)


def test_image_tags_match_package_version():
    assert f'appVersion: "{__version__}"' in (CHART_DIRECTORY / "Chart.yaml").read_text()
    for file in "docker-compose.yml", "docker-compose.gpu.yml", "deploy/sort-job.yaml":
        assert f"sortline:{__version__}" in (ROOT / file).read_text()
