"""Text normalization."""

import unicodedata


def normalize_text(text: str) -> str:
    """Return `text` in NFKC form and case-folded, so that `ＰＥＴ` equals `pet`."""
    return unicodedata.normalize("NFKC", text).casefold()
