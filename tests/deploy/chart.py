"""Render the chart, and look up parts of its resources."""

import yaml

from tests.deploy.tools import CHART_DIRECTORY, run_program

PRODUCTION_VALUES = CHART_DIRECTORY / "examples/production.yaml"


def run_helm_template(values, expect_failure=False):
    """Run `helm template` with `values`, which is YAML text or a path."""
    text = values if isinstance(values, str) else values.read_text()
    arguments = ["template", "sortline", CHART_DIRECTORY, "-n", "city", "-f-"]
    return run_program("helm", *arguments, stdin=text, expect_failure=expect_failure)


def render_resources(values="{}"):
    """Return the rendered resources by (kind, name)."""
    documents = list(filter(None, yaml.safe_load_all(run_helm_template(values))))
    resources = {
        (document["kind"], document["metadata"]["name"]): document for document in documents
    }
    assert len(resources) == len(documents)
    return resources


def get_pod_spec(resource):
    spec = resource.get("spec", {})
    return spec if resource["kind"] == "Pod" else spec.get("template", {}).get("spec")


def get_container(resources, component):
    return get_pod_spec(resources["Deployment", f"sortline-{component}"])["containers"][0]


def get_env(container):
    return {variable["name"]: variable.get("value") for variable in container["env"]}


def get_secret_reference(container, name):
    """Return the Secret's name and key from which variable `name` is read."""
    [variable] = [variable for variable in container["env"] if variable["name"] == name]
    reference = variable["valueFrom"]["secretKeyRef"]
    return reference["name"], reference["key"]
