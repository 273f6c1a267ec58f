"""Loading of API keys: `NAME:KEY` entries, and YAML files that add scopes and sites.

Any text in the input may be a misplaced key, so errors identify entries by number alone.
"""

import hashlib
import logging
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import yaml
from pydantic import AfterValidator, Field, ValidationError

from sortline.core.access import Principal, Scope, normalize_site
from sortline.core.errors import ErrorCode, SortlineError
from sortline.core.yaml_loader import SYNTAX_HINT, StrictModel

log = logging.getLogger(__name__)

NAME_PATTERN = r"[\w.@-]+"
KEY_PATTERN = r"[!-~]+"
PLAIN_KEY_SCOPES = frozenset({Scope.INFER, Scope.RECORD, Scope.READ})
YAML_SUFFIXES = (".yaml", ".yml")


class ApiKey(NamedTuple):
    """A key's SHA-256 digest, the principal that it authenticates, and where it is defined."""

    principal: Principal
    digest: bytes
    location: str


def _validate_name(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise ValueError("expected letters, digits, or any of . @ _ -")
    return name


def _validate_key(key: str) -> str:
    if not re.fullmatch(KEY_PATTERN, key):
        raise ValueError("expected ASCII characters without spaces, in quotes")
    if key.startswith("${"):
        raise ValueError("expected the key itself, because variables are not expanded")
    return key


def _validate_site(site: str) -> str:
    if not (path := normalize_site(site)):
        raise ValueError("expected a site path. For every site, omit `sites`")
    return path


class KeyEntry(StrictModel):
    """One key of a YAML file. Without `sites`, it has access to every site."""

    name: Annotated[str, AfterValidator(_validate_name)]
    key: Annotated[str, AfterValidator(_validate_key)] = Field(repr=False)
    scopes: list[Scope] = Field(min_length=1)
    sites: list[Annotated[str, AfterValidator(_validate_site)]] | None = Field(None, min_length=1)


class KeysFile(StrictModel):
    """The content of a YAML keys file."""

    keys: list[KeyEntry] = Field(min_length=1)


class _LiteralLoader(yaml.CBaseLoader):
    """Reads every scalar as a string, so `007` is unchanged and a blank `sites:` is invalid."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            line_number = node.start_mark.line + 1
            raise ValueError(f"the mapping at line {line_number} has a field twice")
        return mapping


def load_api_keys(variable: str, path: Path | None) -> list[ApiKey]:
    """Return the keys in a comma-separated variable and in a plain or YAML file.

    A name owns the records that its keys create. It may have several keys, so that a key can be
    rotated without losing them, provided that their permissions are equal.

    Raises:
        SortlineError: An entry is malformed or conflicts with another, or the file has no key.
    """
    api_keys = _parse_plain_keys(variable.split(","), "SORTLINE_API_KEYS")
    api_keys += _read_keys_file(path) if path else []
    _check_conflicts(api_keys)
    api_keys = list({api_key.digest: api_key for api_key in api_keys}.values())
    for name, key_count in Counter(api_key.principal.name for api_key in api_keys).items():
        if key_count > 1:
            log.warning("%d keys have the name %s, and share its records.", key_count, name)
    return api_keys


def hash_key(key: str) -> bytes:
    """Return a digest of fixed length, so that a comparison does not reveal a key's length."""
    return hashlib.sha256(key.encode()).digest()


def _read_keys_file(path: Path) -> list[ApiKey]:
    try:
        text = path.read_text("utf-8-sig")
        if path.suffix.lower() in YAML_SUFFIXES:
            return _parse_yaml_keys(text, str(path))
        if api_keys := _parse_plain_keys(text.splitlines(), str(path)):
            return api_keys
        message = f"{path} contains no key."
    except OSError as error:
        message = f"{path} cannot be read: {error.strerror}."
    except UnicodeDecodeError:
        message = f"{path} is not encoded in UTF-8."
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        position = f" at line {mark.line + 1}" if mark else ""
        message = f"{path} is not valid YAML{position}. {SYNTAX_HINT}."
    except ValidationError as error:
        message = f"{path}: {'; '.join(map(_format_field_error, error.errors()[:5]))}."
    except ValueError as error:
        message = f"{path}: {error}."
    raise SortlineError(ErrorCode.INVALID_FILE, message)


def _parse_plain_keys(entries: Iterable[str], source: str) -> list[ApiKey]:
    api_keys = []
    for entry_number, entry in enumerate(map(str.strip, entries), 1):
        location = f"{source}: API key {entry_number}"
        if match := re.fullmatch(rf"({NAME_PATTERN})\s*:\s*({KEY_PATTERN})", entry):
            principal = Principal(match[1], PLAIN_KEY_SCOPES, own_records_only=True)
            api_keys.append(ApiKey(principal, hash_key(match[2]), location))
        elif entry and not entry.startswith("#"):
            message = f"{location} is not NAME:KEY, with a key of ASCII and no spaces."
            raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
    return api_keys


def _parse_yaml_keys(text: str, source: str) -> list[ApiKey]:
    if not isinstance(document := yaml.load(text, _LiteralLoader), dict):
        raise ValueError("expected `keys:` followed by a list")
    api_keys = []
    for entry_number, entry in enumerate(KeysFile.model_validate(document).keys, 1):
        sites = None if entry.sites is None else tuple(sorted(set(entry.sites)))
        principal = Principal(entry.name, frozenset(entry.scopes), sites)
        api_keys.append(ApiKey(principal, hash_key(entry.key), f"{source}: API key {entry_number}"))
    return api_keys


def _format_field_error(error: Mapping[str, Any]) -> str:
    location, reason = error["loc"], error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        location = location[:-1]
        field_names = ", ".join((KeyEntry if location else KeysFile).model_fields)
        reason = f"unknown field (expected {field_names})"
    elif error["type"] == "model_type":
        reason = "expected a mapping with name, key and scopes"
    if len(location) > 1:
        location = f"API key {location[1] + 1}", *location[2:3]
    return ": ".join([*location, reason])


def _check_conflicts(api_keys: Sequence[ApiKey]) -> None:
    """Reject entries whose order would determine a key's name, or that merge two identities."""
    keys_by_digest, keys_by_name = dict[bytes, ApiKey](), dict[str | None, ApiKey]()
    for api_key in api_keys:
        principal = api_key.principal
        for first_key, conflict in (
            (keys_by_digest.setdefault(api_key.digest, api_key), "key"),
            (keys_by_name.setdefault(principal.name, api_key), "name"),
        ):
            if first_key.principal != principal:
                raise SortlineError(
                    ErrorCode.INVALID_PARAMETER,
                    f"{api_key.location} has the same {conflict} as {first_key.location}. "
                    "A key must have one name, and a name one set of scopes and sites.",
                )
