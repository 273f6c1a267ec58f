"""Authentication by API key."""

import hmac
from collections.abc import Iterable, Mapping

from sortline.core.access import ANONYMOUS, Principal
from sortline.core.errors import ErrorCode, SortlineError
from sortline.dataplane.api_keys import ApiKey, hash_key


class Authenticator:
    """Maps credentials to a principal. Without `api_keys`, every client is `ANONYMOUS`."""

    def __init__(self, api_keys: Iterable[ApiKey]) -> None:
        self._api_keys = list(api_keys)

    def authenticate_client(self, headers: Mapping[str, str]) -> Principal:
        """Return the principal for the key in `headers` (lower-case names), or raise 401."""
        if not self._api_keys:
            return ANONYMOUS
        scheme, _, token = headers.get("authorization", "").partition(" ")
        bearer_token = token.strip() if scheme.lower() == "bearer" else ""
        digest = hash_key(headers.get("x-api-key") or bearer_token)
        matches = [key for key in self._api_keys if hmac.compare_digest(key.digest, digest)]
        if not matches:
            message = "Send a valid key, as `Authorization: Bearer KEY` or `X-API-Key: KEY`."
            raise SortlineError(ErrorCode.UNAUTHORIZED, message, 401)
        return matches[0].principal
