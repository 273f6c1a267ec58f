"""The settings of the server processes.

Each field is a `SORTLINE_*` environment variable and, unless it is a secret, a command-line option.
"""

import os
import re
import sys
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Any, Self

from pydantic import Field, SecretStr, ValidationInfo, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from sortline.core.errors import ErrorCode, SortlineError
from sortline.engine.devices import Device, PrecisionMode
from sortline.sorting.rules import DEFAULT_CITY

DEFAULT_GRPC_PORT = 8001


class LogFormat(StrEnum):
    """The format of log lines."""

    TEXT = "text"
    JSON = "json"


def create_list_field(description: str, metavar: str, default: Any = ()) -> Any:
    """Return a field for a repeatable option whose entries have the form `metavar`."""
    return Field(default, description=description, json_schema_extra={"metavar": metavar})


class ProcessSettings(BaseSettings):
    """The settings that a model server and a gateway share."""

    model_config = SettingsConfigDict(
        env_prefix="SORTLINE_",
        env_ignore_empty=True,
        enable_decoding=False,
        hide_input_in_errors=True,
        allow_inf_nan=False,
        frozen=True,
    )

    host: str = Field("127.0.0.1", description="The address to listen on.")
    port: int = Field(8000, ge=0, le=65535, description="The HTTP port; 0 selects a free one.")
    grpc_port: int | None = Field(
        None, ge=0, le=65535, description=f"The gRPC port; by default {DEFAULT_GRPC_PORT}."
    )
    tls_cert: Path | None = Field(None, description="Serve TLS with this PEM certificate chain.")
    tls_key: Path | None = Field(None, description="The private key of --tls-cert.")
    timeout: float = Field(60, ge=0.01, description="The request timeout, in seconds.")
    drain: float = Field(2, ge=0, description="Seconds to keep serving after SIGTERM.")
    workers: int | None = Field(
        None,
        ge=1,
        le=256,
        description="The number of processes, on Linux. By default it follows the CPUs and memory.",
    )
    log_format: LogFormat = Field(LogFormat.TEXT, description="json also logs each request.")

    api_keys: SecretStr = SecretStr("")
    api_keys_file: Path | None = Field(
        None,
        description="A file with a NAME:KEY on each line, or a .yaml file with scopes and sites.",
    )
    no_auth: bool = Field(False, description="Allow any --host without API keys.")
    allow_host: list[str] = create_list_field("Without API keys, accept this Host too.", "NAME")
    allow_origin: list[str] = create_list_field("Accept cross-origin requests from it.", "ORIGIN")
    rate_limit: list[str] = create_list_field("Requests per second for each key.", "[NAME=]N")

    redis: str | None = Field(None, description="A Redis URL for the cache and rate limits.")
    redis_password: SecretStr = SecretStr("")
    no_cache: bool = Field(False, description="Disable the response cache.")
    cache_seconds: int = Field(3600, ge=1, description="The time to live of a cached response.")
    canary: list[str] = create_list_field("Route traffic to a version.", "NAME=VERSION:SHARE")
    shadow: list[str] = create_list_field("Compare a version with the default.", "NAME=VERSION")

    city: str = Field(DEFAULT_CITY, description="The city whose sorting rules apply by default.")
    cities: list[Path] = create_list_field("A YAML file or directory of city rules.", "PATH")
    feedback: str | None = Field(
        None,
        description="A directory or fsspec URL for corrections, or `off`. "
        "By default the data directory; in a container, off.",
    )
    results: str | None = Field(
        None, description="Log each sort result to this directory or fsspec URL."
    )
    database: str | None = Field(
        None,
        description="For inspections: sqlite:///PATH, postgresql://…, or `off`. "
        "By default SQLite in the data directory; in a container, off.",
    )
    evidence: str | None = Field(
        None,
        description="A directory or fsspec URL for inspections' images. "
        "By default beside the SQLite file, or in the data directory.",
    )
    retention_days: float | None = Field(
        None, gt=0, le=36500, description="Delete images this many days after they were stored."
    )

    @field_validator("*", mode="before")
    @classmethod
    def _split_list_variable(cls, value: object, info: ValidationInfo) -> object:
        """A variable separates paths as PATH does, and other list entries with whitespace."""
        separators: dict[object, str | None] = {list[Path]: os.pathsep, list[str]: None}
        annotation = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, str) and annotation in separators:
            return value.split(separators[annotation])
        return value

    @field_validator("*")
    @classmethod
    def _check_paths_exist[Value](cls, value: Value) -> Value:
        for path in value if isinstance(value, list) else [value]:
            if isinstance(path, Path) and not path.exists():
                raise ValueError(f"{path} does not exist")
        return value

    @model_validator(mode="after")
    def _check_tls_pair(self) -> Self:
        if bool(self.tls_cert) != bool(self.tls_key):
            raise ValueError("--tls-cert and --tls-key must be given together")
        return self

    @field_validator("workers")
    @classmethod
    def _check_workers_supported(cls, worker_count: int | None) -> int | None:
        if (worker_count or 1) > 1 and sys.platform != "linux":
            raise ValueError("more than 1 requires Linux, which balances connections among them")
        return worker_count

    def get_grpc_port(self) -> int:
        """Return the gRPC port. By default, `--port 0` selects a free one for gRPC too."""
        return (self.port and DEFAULT_GRPC_PORT) if self.grpc_port is None else self.grpc_port

    def parse_rate_limits(self) -> dict[str, int]:
        """Return requests per second by key name. The empty name holds the default limit."""
        syntax = "N or NAME=N, a whole number of requests per second"
        entries = _parse_entries("rate-limit", self.rate_limit, syntax, r"(?:(.+)=)?([1-9][0-9]*)")
        return {key_name: int(rate) for key_name, rate in entries}

    def parse_canaries(self) -> dict[str, tuple[str, float]]:
        """Return the canary version and its share of the traffic, by model name."""
        syntax = "NAME=VERSION:SHARE, with a share from 0 to 1"
        pattern = r"([^=]+)=(.+):(0|0?\.[0-9]+|1(?:\.0*)?)"
        entries = _parse_entries("canary", self.canary, syntax, pattern)
        return {name: (version, float(share)) for name, version, share in entries}

    def parse_shadows(self) -> dict[str, str]:
        """Return the shadow version by model name."""
        return dict(_parse_entries("shadow", self.shadow, "NAME=VERSION"))


class ServerSettings(ProcessSettings):
    """The settings of `sortline serve`."""

    model: list[str] = create_list_field("Serve only this model; repeat for more.", "NAME")
    pin: list[str] = create_list_field("Serve this version as the default.", "NAME=VERSION")
    device: Device = Field(Device.AUTO, description="The device that runs the models.")
    precision: PrecisionMode = Field(
        PrecisionMode.AUTO,
        description="auto is INT8 on a CPU and FP16 on a GPU, where a version has them.",
    )
    store: str | None = Field(
        None,
        description="The model store: a directory or fsspec URL. By default the data directory.",
    )
    cameras: Path | None = Field(None, description="Watch the cameras of this YAML file.")
    spool: str | None = Field(
        None,
        description="The directory in which events wait while the database is unavailable. "
        "By default in the user's state directory.",
    )

    def parse_pinned_versions(self) -> dict[str, str]:
        """Return the pinned version by model name."""
        return dict(_parse_entries("pin", self.pin, "NAME=VERSION"))


class GatewaySettings(ProcessSettings):
    """The settings of `sortline gateway`."""

    backend: list[str] = create_list_field(
        "A model server; repeat for more.", "NAME=HOST:GRPC_PORT", default=...
    )
    backend_ca: Path | None = Field(
        None, description="Connect to the model servers over TLS, trusting this PEM file."
    )
    backend_key: SecretStr = SecretStr("")

    def parse_backends(self) -> list[tuple[str, str]]:
        """Return a (model name, address) pair for each backend."""
        return _parse_entries("backend", self.backend, "NAME=HOST:GRPC_PORT")

    def parse_backend_key(self) -> str | None:
        """Return the API key for the model servers, if one is set."""
        key = self.backend_key.get_secret_value().strip()
        if not re.fullmatch(r"[!-~]*", key):
            message = "SORTLINE_BACKEND_KEY must be ASCII, with no spaces."
            raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
        return key or None


def _parse_entries(
    option: str, entries: Iterable[str], syntax: str, pattern: str = r"([^=]+)=(.+)"
) -> list[Any]:
    """Return the tuple of `pattern`'s groups for each entry. The error message quotes `syntax`."""
    groups = []
    for entry in entries:
        if not (match := re.fullmatch(pattern, entry)):
            message = f"--{option} takes {syntax}. Got {entry!r}."
            raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
        groups.append(match.groups(default=""))
    return groups
