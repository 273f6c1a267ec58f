"""s3fs options for services that implement only part of the S3 protocol."""

import os
from functools import cache
from typing import Any

import fsspec


def get_s3_options() -> dict[str, Any]:
    """Return the options for SORTLINE_S3_PROVIDER. Raises ValueError if its value is unknown."""
    match os.environ.get("SORTLINE_S3_PROVIDER", "").lower():
        case "" | "s3":
            return {}
        case "oss":
            # Aliyun OSS rejects path-style URLs, and the aws-chunked uploads that checksums use.
            config = {
                "s3": {"addressing_style": "virtual"},
                "request_checksum_calculation": "when_required",
                "response_checksum_validation": "when_required",
            }
            user_config = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
            return {"config_kwargs": config | user_config, "session": _create_oss_session()}
        case provider:
            raise ValueError(f"SORTLINE_S3_PROVIDER must be s3 or oss, not {provider!r}")


@cache
def _create_oss_session() -> Any:
    from aiobotocore.session import AioSession  # part of the s3 extra

    session = AioSession()
    session.register("before-sign.s3", _replace_conditional_write_header)
    return session


def _replace_conditional_write_header(request: Any, **_: object) -> None:
    """OSS rejects `If-None-Match` on uploads, and has its own header for exclusive creation."""
    if request.headers.get("If-None-Match") == "*":
        del request.headers["If-None-Match"]
        request.headers["x-oss-forbid-overwrite"] = "true"
