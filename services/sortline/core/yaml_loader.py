"""Loading and validation of hand-edited YAML files."""

import re
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from sortline.core.errors import ErrorCode, SortlineError, format_validation_errors
from sortline.core.text import normalize_text

SYNTAX_HINT = (
    "Save it as UTF-8, indent with spaces, and put an ASCII colon and a space after each key"
)


class StrictModel(BaseModel):
    """A frozen model that rejects unknown keys, so that a misspelt key is not silently ignored."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class LocalizedText(StrictModel):
    """A string in English and in Chinese."""

    en: str
    zh: str


def _normalize_id(value: object) -> object:
    if not isinstance(value, str):
        return value
    return re.sub(r"[\s_]+", "-", normalize_text(value).strip())


def _split_phrases(value: object) -> object:
    """Split at Chinese commas, which YAML does not treat as separators."""
    items = value if isinstance(value, list) else [value]
    parts = (re.split(r"\s*[，、]\s*", item) if isinstance(item, str) else [item] for item in items)
    return [phrase for phrases in parts for phrase in phrases if phrase != ""]


NormalizeId = BeforeValidator(_normalize_id)  # `Paper Cup` becomes paper-cup
PhraseList = Annotated[list[str], BeforeValidator(_split_phrases)]


class _NormalizingLoader(yaml.CSafeLoader):
    """Case-folds keys, rejects duplicate keys, and omits keys that have no value."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:  # type: ignore[type-arg]
        seen_keys = set()
        for key, _ in node.value:
            key.value = normalize_text(str(key.value))
            if (normalized_key := _normalize_id(key.value)) in seen_keys:
                raise ValueError(f"{key.value} is given twice (line {key.start_mark.line + 1})")
            seen_keys.add(normalized_key)
        node.value = [(key, value) for key, value in node.value if value.value != "" or value.style]
        return super().construct_mapping(node, deep)


def replace_unicode_spaces(data: bytes) -> bytes:
    """Replace the spaces of text pasted from a web page, which are not whitespace in YAML."""
    return re.sub("\xa0|\u3000".encode(), b" ", data)


def parse_yaml(data: bytes) -> Any:
    """Return the mapping in `data`. Raises ValueError if it is invalid or not a mapping."""
    try:
        document = yaml.load(replace_unicode_spaces(data), _NormalizingLoader)
    except yaml.YAMLError as error:
        reason = " ".join(str(error).replace('in "<byte string>",', "at").split())
        raise ValueError(f"it is not valid YAML ({reason}). {SYNTAX_HINT}") from None
    if not isinstance(document, dict):
        raise ValueError(f"it has no keys. {SYNTAX_HINT}" if document else "it is empty")
    return document


def read_yaml[Model: StrictModel](path: Path, model_type: type[Model]) -> Model:
    """Return the file at `path`, validated as `model_type`. Raises `invalid_file`."""
    try:
        return model_type.model_validate(parse_yaml(path.read_bytes()))
    except ValidationError as error:
        message = f"{path}: {format_validation_errors(error.errors())}"
    except ValueError as error:
        message = f"{path}: {error}."
    except OSError as error:
        message = f"{path} cannot be read: {error.strerror}."
    raise SortlineError(ErrorCode.INVALID_FILE, message)
