"""Reading of a cameras file, with the line of each error."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import yaml
from pydantic import ValidationError

from sortline.cameras.config import CamerasConfig
from sortline.cameras.variables import expand_url, expand_variables
from sortline.core.errors import ErrorCode, SortlineError, format_validation_errors
from sortline.core.text import normalize_text
from sortline.core.yaml_loader import parse_yaml, replace_unicode_spaces

type Location = tuple[str | int, ...]  # keys and list indices, from the root of the document

MAX_REPORTED_ERRORS = 20


class CamerasFile:
    """One version of the cameras file at `path`, which is read unless `content` is given.

    Raises:
        SortlineError: It is unreadable or invalid. The message quotes no URL or secret.
    """

    def __init__(self, path: Path, content: bytes | None = None) -> None:
        self.path = path
        self.content = content = _read_content(path) if content is None else content
        errors: dict[Location, str] = {}
        try:
            document = _expand_document(parse_yaml(content), (), errors)
        except (ValueError, TypeError, RecursionError) as error:  # an alias can contain itself
            hint = ". Inside {…} or […], quote a value that has a ${VARIABLE}" * (b"${" in content)
            raise SortlineError(ErrorCode.INVALID_FILE, f"{path}: {error}{hint}.") from None
        try:
            self.config = CamerasConfig.model_validate(document, context=path.absolute().parent)
        except ValidationError as error:
            for details in error.errors():
                reason = format_validation_errors([{**details, "loc": ()}]).removesuffix(".")
                location = details["loc"]
                if location[2:3] == ("rules",):  # Pydantic inserts the rule's type after its index
                    location = location[:4] + location[5:]
                errors.setdefault(location, reason)
        self.raise_errors(errors)

    def raise_errors(self, errors: Mapping[Location, str]) -> None:
        """Raise `invalid_file` with the line and the reason of each of `errors`, if any."""
        located_errors = sorted(
            (*self._locate_field(location), errors[location]) for location in errors
        )
        lines = [
            f"{self.path}, line {line_number}: {field}: {reason}."
            for line_number, field, reason in located_errors[:MAX_REPORTED_ERRORS]
        ]
        if len(errors) > MAX_REPORTED_ERRORS:
            lines.append(f"There are {len(errors) - MAX_REPORTED_ERRORS} more errors.")
        if lines:
            raise SortlineError(ErrorCode.INVALID_FILE, "\n".join(lines))

    @cached_property
    def _root_node(self) -> yaml.Node:
        return cast(yaml.Node, yaml.compose(replace_unicode_spaces(self.content), yaml.CSafeLoader))

    def _locate_field(self, location: Location) -> tuple[int, str]:
        """Return the line of the deepest part of `location` that exists, and its field path."""
        node = self._root_node
        line_index, field = node.start_mark.line, ""
        for part in location:
            # An unknown key may be a fragment of a password that YAML split at a comma.
            is_name = isinstance(part, str) and re.fullmatch(r"[\w -]{1,100}", part)
            field += f"[{part}]" if isinstance(part, int) else f".{part}" if is_name else ".…"
            if isinstance(node, yaml.SequenceNode) and part in range(len(node.value)):
                node = node.value[part]
                line_index = node.start_mark.line
            elif isinstance(node, yaml.MappingNode):
                for key_node, value_node in node.value:
                    if normalize_text(str(key_node.value)) == str(part):
                        node, line_index = value_node, key_node.start_mark.line
        return line_index + 1, field.removeprefix(".")


def _read_content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        message = f"{path} cannot be read: {error.strerror}."
        raise SortlineError(ErrorCode.INVALID_FILE, message) from None


def _expand_document(value: Any, location: Location, errors: dict[Location, str]) -> Any:
    """Return `value` with its variables expanded, and add those that are not set to `errors`."""
    if isinstance(value, dict):
        return {
            key: _expand_document(item, (*location, key), errors) for key, item in value.items()
        }
    if isinstance(value, list):
        return [_expand_document(item, (*location, n), errors) for n, item in enumerate(value)]
    if not isinstance(value, str):
        return value
    try:
        return expand_url(value) if location[-1] == "url" else expand_variables(value)
    except ValueError as error:
        errors[location] = str(error)
        return value
