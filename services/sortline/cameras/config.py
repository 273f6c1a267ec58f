"""The schema of a cameras file."""

import re
import ssl
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import httpx2
from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from sortline.cameras.rules.config import MAX_SECONDS, Polygon, Rule, Text, check_rules
from sortline.core.text import normalize_text
from sortline.core.yaml_loader import StrictModel
from sortline.events.receivers import WebhookReceiver
from sortline.schemas.cameras import CameraDescription
from sortline.schemas.inspections import SitePath
from sortline.schemas.periods import TimeZoneName

DEFAULT_FROZEN_SECONDS = 600
URL_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*)://", re.IGNORECASE)
SOURCE_KINDS: dict[str, Literal["snapshot", "stream"]] = {
    "http": "snapshot",
    "https": "snapshot",
    "rtsp": "stream",
    "rtsps": "stream",
}


def _check_camera_id(camera_id: str) -> str:
    if camera_id in (".", "..") or "/" in camera_id or not camera_id.isprintable():
        raise ValueError("expected printable characters other than /")
    return camera_id


def _resolve_file(path: str | Path, info: ValidationInfo) -> Path:
    """Return the absolute `path`, which is relative to the directory in the validation context."""
    with suppress(OSError, RuntimeError):  # the latter for an unknown ~user
        path = Path(info.context or "", Path(path).expanduser()).absolute()
        if path.is_file():
            return path
    # The path is not quoted, because it may be a mistyped URL with a password.
    raise ValueError("no such file; a relative path starts at the cameras file's directory")


def _resolve_url(secret_url: SecretStr, info: ValidationInfo) -> SecretStr:
    """Return a valid URL with its scheme in lower case, or the absolute path of a video."""
    url = secret_url.get_secret_value().strip()
    if not (scheme := URL_SCHEME.match(url)) or scheme[1].lower() == "file":
        try:
            return SecretStr(str(_resolve_file(url[scheme.end() :] if scheme else url, info)))
        except ValueError as error:
            raise ValueError(f"expected rtsp://, http(s):// or a video file: {error}") from None
    if scheme[1].lower() not in SOURCE_KINDS:
        raise ValueError("expected rtsp://, rtsps://, http://, https:// or a video file")
    with suppress(ValueError, httpx2.InvalidURL):  # their messages quote parts of the URL
        if urlsplit(url).port != 0 and httpx2.URL(url).host:
            return SecretStr(scheme[0].lower() + url[scheme.end() :])
    raise ValueError("the host or port is invalid. If the password has a /, use a ${VARIABLE}")


def _check_certificates(path: Path) -> Path:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except OSError:
        raise ValueError("expected a readable file of PEM certificates") from None
    return path


CertificatePath = Annotated[
    Path, AfterValidator(_resolve_file), AfterValidator(_check_certificates)
]


class CameraConfig(StrictModel):
    """An entry of `cameras`. docs/cameras.md describes the fields."""

    model_config = ConfigDict(allow_inf_nan=False, hide_input_in_errors=True)

    id: Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_check_camera_id)]
    site: SitePath | None = None
    url: Annotated[SecretStr, AfterValidator(_resolve_url)]
    interval_seconds: float = Field(10, ge=0.02, le=24 * 3600)
    timeout_seconds: float = Field(10, ge=0.1, le=300)
    frozen_seconds: float | None = Field(None, gt=0, le=MAX_SECONDS)
    timezone: TimeZoneName | None = None
    tls_ca: CertificatePath | None = None
    tls_verify: bool = True
    zones: dict[Text, Polygon] = {}
    masks: list[Polygon] = []
    rules: list[Rule] = []

    @field_validator("rules")
    @classmethod
    def _check_rules(cls, rules: list[Any], info: ValidationInfo) -> list[Any]:
        """Case-fold each `zone`, as the YAML loader does to the keys of `zones`."""
        rules = [
            rule.model_copy(update={"zone": normalize_text(zone)})
            if (zone := getattr(rule, "zone", None))
            else rule
            for rule in rules
        ]
        if "zones" not in info.data:  # it is invalid, and already reported
            return rules
        errors = {}
        for index, rule in enumerate(rules):
            same_rules = [other for other in rules[: index + 1] if other.key == rule.key]
            try:
                check_rules(same_rules, info.data["zones"])
            except ValueError as error:
                errors[index] = str(error)
        _raise_item_errors(errors)
        return rules

    @property
    def source_kind(self) -> Literal["snapshot", "stream", "file"]:
        return SOURCE_KINDS.get(self.url.get_secret_value().partition("://")[0], "file")

    def get_frozen_seconds(self) -> float | None:
        """Return `frozen_seconds` or its default. By default a video file is never frozen."""
        return self.frozen_seconds or (
            None if self.source_kind == "file" else DEFAULT_FROZEN_SECONDS
        )

    def create_description(self) -> CameraDescription:
        """Return the fields that the API shows, which exclude the URL."""
        fields = {name: getattr(self, name) for name in CameraDescription.model_fields}
        rule_types = [rule.type for rule in self.rules]
        return CameraDescription.model_validate(fields | {"rules": rule_types})


class CamerasConfig(StrictModel):
    """A cameras file. Validate it with the file's directory as the context."""

    model_config = ConfigDict(hide_input_in_errors=True)

    timezone: TimeZoneName | None = None
    webhooks: list[WebhookReceiver] = []
    cameras: list[CameraConfig] = []

    @field_validator("webhooks", "cameras")
    @classmethod
    def _check_unique_ids[Entries: Sequence[WebhookReceiver | CameraConfig]](
        cls, entries: Entries
    ) -> Entries:
        ids = [entry.id for entry in entries]
        repeated_indices = [
            index for index, entry in enumerate(entries) if ids.index(entry.id) < index
        ]
        _raise_item_errors({index: f"{ids[index]} is given twice" for index in repeated_indices})
        return entries

    @field_validator("cameras")
    @classmethod
    def _inherit_timezone(
        cls, cameras: list[CameraConfig], info: ValidationInfo
    ) -> list[CameraConfig]:
        return [
            camera.model_copy(update={"timezone": camera.timezone or info.data.get("timezone")})
            for camera in cameras
        ]


def _raise_item_errors(messages: dict[int, str]) -> None:
    """Raise an error for each list index in `messages`, so that it is reported with its line."""
    if messages:
        raise ValidationError.from_exception_data(
            "items",
            [
                {"type": "value_error", "loc": (index,), "input": None, "ctx": {"error": message}}
                for index, message in messages.items()
            ],
        )
