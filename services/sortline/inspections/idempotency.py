"""The digests that identify a retried request."""

import hashlib

import orjson

from sortline.core.access import Principal
from sortline.core.errors import ErrorCode, SortlineError
from sortline.schemas.inspections import InspectionOptions

MAX_IDEMPOTENCY_KEY_LENGTH = 255


def hash_idempotency_key(key: str, principal: Principal) -> str:
    """Return a digest of `key` that is specific to `principal`. Raises 422 for an invalid key."""
    if not 0 < len(key) <= MAX_IDEMPOTENCY_KEY_LENGTH:
        message = f"Idempotency-Key must have 1 to {MAX_IDEMPOTENCY_KEY_LENGTH} characters."
        raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
    return hashlib.sha256(orjson.dumps([principal.name, key])).hexdigest()[:32]


def hash_request(image: bytes, options: InspectionOptions) -> str:
    """Return a digest that is equal for a request and its retries, in any body encoding."""
    names = set(InspectionOptions.model_fields)
    # Defaults are omitted, so that a release that adds an option computes the same digest.
    values = options.model_dump(mode="json", include=names, exclude_defaults=True)
    digest = hashlib.sha256(orjson.dumps(values, option=orjson.OPT_SORT_KEYS))
    digest.update(image)
    return digest.hexdigest()[:32]
