"""Expansion of `${VARIABLE}` in the values of a cameras file."""

import os
import re
from urllib.parse import quote, unquote_to_bytes

VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)\}", re.ASCII)
USERINFO = re.compile(r"[^/]*://([^/]*)@")


def expand_variables(text: str, encode_as_url: bool = False) -> str:
    """Return `text` with each `${NAME}` replaced from the environment. `$${NAME}` is literal.

    Args:
        encode_as_url: Percent-encode the values that are credentials or follow a `=`.

    Raises:
        ValueError: A variable is not set.
    """
    userinfo = USERINFO.match(text)

    def replace_variable(match: re.Match[str]) -> str:
        is_escaped, name = match.groups()
        if is_escaped:
            return match[0][1:]
        if (value := os.environ.get(name)) is None:
            raise ValueError(f"the environment variable {name} is not set")
        if encode_as_url and userinfo and userinfo.start(1) <= match.start() < userinfo.end(1):
            return quote(os.fsencode(value), safe=":")  # one variable may hold USER:PASSWORD
        if encode_as_url and text.endswith("=", 0, match.start()):
            return quote(os.fsencode(value), safe="")
        return value

    return VARIABLE.sub(replace_variable, text)


def expand_url(template: str) -> str:
    """Like `expand_variables`, and also percent-encode the delimiters in a literal password."""
    url = expand_variables(template, encode_as_url=True)
    if not (userinfo := USERINFO.match(url)):
        return url
    credentials = quote(unquote_to_bytes(os.fsencode(userinfo[1])), safe=":")
    return url[: userinfo.start(1)] + credentials + url[userinfo.end(1) :]
