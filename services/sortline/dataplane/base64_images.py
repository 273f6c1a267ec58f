"""Images that are sent as base64 text."""

import binascii
import re

from sortline.core.errors import ErrorCode, SortlineError

UPLOAD_HINT = (
    'Send the image as the body, as the form field `image`, or as JSON {"image": "<base64>"}.'
)


def decode_base64_image(text: object) -> bytes:
    """Decode standard or URL-safe base64, or a data URL. Padding and whitespace are optional.

    Raises:
        SortlineError: `text` is not a base64 string.
    """
    if not isinstance(text, str):
        message = f"`image` must be a string. {UPLOAD_HINT}"
        raise SortlineError(ErrorCode.INVALID_BASE64, message, 400)
    if re.match(r"\s*\w{2,10}://", text):
        message = f"The server does not fetch URLs. {UPLOAD_HINT}"
        raise SortlineError(ErrorCode.URL_NOT_FETCHED, message)
    encoded = re.sub(r"^\s*data:[^,]{0,200},", "", text).encode(errors="replace")
    encoded = encoded.translate(bytes.maketrans(b"-_", b"+/"), b" \t\r\n").rstrip(b"=")
    try:
        return binascii.a2b_base64(encoded + b"=" * (-len(encoded) % 4), strict_mode=True)
    except binascii.Error as error:
        message = f"`image` is not valid base64: {error}. {UPLOAD_HINT}"
        raise SortlineError(ErrorCode.INVALID_BASE64, message, 400) from None
