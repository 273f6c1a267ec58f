"""A receiver of webhooks, as the cameras file describes it."""

import base64
import hashlib
from contextlib import suppress
from typing import Annotated

import httpx2
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr

MIN_SECRET_BYTES = 16


def _check_url(url: SecretStr) -> SecretStr:
    with suppress(httpx2.InvalidURL, ValueError):
        parsed_url = httpx2.URL(url.get_secret_value())
        is_http = parsed_url.scheme in ("http", "https")
        if is_http and parsed_url.host and (parsed_url.port or 0) < 2**16:
            return url
    raise ValueError("expected an http:// or https:// URL")


def _check_secret(secret: SecretStr) -> SecretStr:
    # The library ignores characters outside the alphabet, which would hide a mistyped secret.
    encoded_key = secret.get_secret_value().removeprefix("whsec_").rstrip("=")
    with suppress(ValueError):
        key = base64.b64decode(encoded_key + "=" * (-len(encoded_key) % 4), validate=True)
        if len(key) >= MIN_SECRET_BYTES:
            return secret
    raise ValueError(
        f"expected whsec_ and at least {MIN_SECRET_BYTES} bytes in base64, "
        "as from `echo whsec_$(openssl rand -base64 32)`"
    )


class WebhookReceiver(BaseModel):
    """An entry of `webhooks`. With a `name`, its pending deliveries survive a change of `url`."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", str_strip_whitespace=True, hide_input_in_errors=True
    )

    url: Annotated[SecretStr, AfterValidator(_check_url)]
    secret: Annotated[SecretStr, AfterValidator(_check_secret)]
    name: str | None = Field(None, pattern=r"^[\w.-]{1,100}$")

    @property
    def id(self) -> str:
        """The identifier in the database, the API, logs and metrics. It reveals only the host."""
        url = httpx2.URL(self.url.get_secret_value()).copy_with(userinfo=b"")
        return self.name or f"{url.host}-{hashlib.sha256(str(url).encode()).hexdigest()[:8]}"
