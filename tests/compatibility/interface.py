"""List the names in Sortline's public interfaces, one string each, so that sets can be compared."""

import ast
import json
import re

import grpc
import yaml
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from prometheus_client.parser import text_string_to_metric_families

from tests.support import run_cli


def list_schema_fields(schema, document, path, ancestors=()):
    """Yield each field's path, type and enum values. The names of `$ref` targets are ignored."""
    if not isinstance(schema, dict):
        return
    if (reference := schema.get("$ref")) and reference not in ancestors:
        target = document
        for key in reference.split("/")[1:]:
            target = target[key]
        yield from list_schema_fields(target, document, path, (*ancestors, reference))
    types = schema.get("type", [])
    yield from (f"{path}: {name}" for name in (types if isinstance(types, list) else [types]))
    values = [schema["const"]] if "const" in schema else schema.get("enum", [])
    yield from (f"{path} = {value}" for value in values)

    children = [(f"{path}.{name}", child) for name, child in schema.get("properties", {}).items()]
    yield from (child_path for child_path, _ in children)
    children += [
        (f"{path}[]", schema.get("items")),
        (f"{path}.*", schema.get("additionalProperties")),
    ]
    children += [(f"{path}[]", child) for child in schema.get("prefixItems", [])]
    children += [
        (path, child) for key in ("anyOf", "oneOf", "allOf") for child in schema.get(key, [])
    ]
    for child_path, child in children:
        yield from list_schema_fields(child, document, child_path, ancestors)


def list_openapi_names(document):
    """Yield each route, and the fields of its parameters, body and responses."""
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            yield route
            for parameter in operation.get("parameters", []):
                name = f"{route} {parameter['in']} {parameter['name']}"
                yield name
                yield from list_schema_fields(parameter.get("schema"), document, name)
            messages = {"request": operation.get("requestBody", {})} | operation["responses"]
            for status, message in messages.items():
                for media_type, content in message.get("content", {}).items():
                    name = f"{route} {status} {media_type}"
                    yield name
                    yield from list_schema_fields(content.get("schema"), document, f"{name} $")


def list_cli_names(*command):
    """Yield each command, option and option's variable that `--help` shows."""
    name = " ".join(["sortline", *command])
    yield name
    help_text = run_cli(*command, "--help", env={"COLUMNS": "1000", "TERM": "dumb"}).stdout
    options_text, _, commands_text = help_text.partition("─ Commands ─")
    for option, description in re.findall(r"^│[ *]+(--[\w-]+)(.*)", options_text, re.M):
        yield f"{name} {option}"
        for variable in re.findall(r"env var: (\w+)", description):
            yield f"{name} {option} {variable}"
    for subcommand in re.findall(r"^│ ([\w-]+)", commands_text, re.M):
        yield from list_cli_names(*command, subcommand)


def list_metric_names(server):
    """Yield each metric with its type, and the labels of those that have samples."""
    for family in text_string_to_metric_families(server.get("/metrics").text):
        if family.name.startswith("sortline_"):
            yield f"{family.name}: {family.type}"
            for sample in family.samples:
                yield from (f"{family.name} {label}" for label in sample.labels)


def list_grpc_names(server):
    """Yield each method, and the number and type of each field of its messages."""

    def list_fields(message, path):
        for field in message.fields:
            name = f"{path}.{field.name}"
            yield f"{name} = {field.number}, type {field.type}{', repeated' * field.is_repeated}"
            if field.message_type:
                yield from list_fields(field.message_type, name)

    with grpc.insecure_channel(server.grpc, [("grpc.enable_http_proxy", 0)]) as channel:
        database = ProtoReflectionDescriptorDatabase(channel)
        pool = DescriptorPool(database)
        for service in database.get_services():
            yield service
            if service.startswith("grpc."):  # gRPC defines the messages of health and reflection
                continue
            for method in pool.FindServiceByName(service).methods:
                yield method.full_name + " (stream)" * method.server_streaming
                yield from list_fields(method.input_type, f"{method.full_name} request")
                yield from list_fields(method.output_type, f"{method.full_name} response")


def list_helm_names(source_root):
    """Yield the keys of values.yaml, and the fields that its schema accepts."""

    def list_keys(values, path):
        for key, value in values.items():
            yield f"{path}.{key}"
            if isinstance(value, dict):
                yield from list_keys(value, f"{path}.{key}")

    chart = source_root / "helm/sortline"
    yield from list_keys(yaml.safe_load((chart / "values.yaml").read_bytes()), "values")
    schema = json.loads((chart / "values.schema.json").read_bytes())
    yield from list_schema_fields(schema, schema, "schema")


def walk_source(source_root):
    for package in "services", "training":
        for path in (source_root / package).rglob("*.py"):
            yield from ast.walk(ast.parse(path.read_bytes()))


def collect_string_literals(source_root):
    """Return all string literals, which include variables that no `--help` text lists."""
    return {
        node.value
        for node in walk_source(source_root)
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    }


def collect_interface(server, source_root):
    """Return the public names by interface.

    `server` must have handled `responses.REQUESTS`, so that its metrics have samples.
    """
    return {
        "cli": set(list_cli_names()),
        "grpc": set(list_grpc_names(server)),
        "helm": set(list_helm_names(source_root)),
        "metrics": set(list_metric_names(server)),
    }
