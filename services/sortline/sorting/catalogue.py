"""The classifier's labels: waste items, and subjects that are not waste."""

import logging
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Annotated

from pydantic import Field

from sortline.core.errors import ErrorCode, SortlineError
from sortline.core.text import normalize_text
from sortline.core.yaml_loader import LocalizedText, NormalizeId, PhraseList, StrictModel, read_yaml
from sortline.schemas.rules import Category, Id, Material

log = logging.getLogger(__name__)


class CatalogueEntry(StrictModel):
    name: LocalizedText
    aliases: PhraseList = []
    prompts: PhraseList = Field(min_length=1)


class Item(CatalogueEntry):
    material: Annotated[Material, NormalizeId]
    category: Annotated[Category | None, NormalizeId]
    advice: LocalizedText | None = None
    heap: bool = False
    looks_like: Id | None = None


class NotWaste(CatalogueEntry):
    backdrop: bool = False  # whether it is a common background of waste


class Catalogue(StrictModel):
    items: dict[Id, Item] = {}
    not_waste: dict[Id, NotWaste] = {}
    _added_keys_by_name: dict[str, list[str]] = {}  # of the entries that `merge_entries` added

    @property
    def entries(self) -> dict[str, CatalogueEntry]:
        return {**self.items, **self.not_waste}

    def get_declared_names(self, key: str) -> list[str]:
        """Return the key, names and aliases of the entry `key`, normalized."""
        entry = self.items.get(key) or self.not_waste[key]
        return [
            normalize_name(name) for name in (key, entry.name.en, entry.name.zh, *entry.aliases)
        ]

    def get_effective_names(self, key: str) -> list[str]:
        """Return the declared names of the entry `key` that no added entry overrides."""
        owners = self._added_keys_by_name
        return [name for name in self.get_declared_names(key) if key in owners.get(name, [key])]

    def group_keys_by_name(self) -> dict[str, list[str]]:
        """Return, for each declared name, the keys of the entries that declare it."""
        keys_by_name = defaultdict(list)
        for key in self.entries:
            for name in dict.fromkeys(self.get_declared_names(key)):
                keys_by_name[name].append(key)
        return dict(keys_by_name)

    def merge_entries(self, additions: Catalogue) -> Catalogue:
        """Return a copy with the entries of `additions`, which replace those with the same id."""
        added_entries = additions.entries
        catalogue = Catalogue(
            items={k: v for k, v in self.items.items() if k not in added_entries} | additions.items,
            not_waste={k: v for k, v in self.not_waste.items() if k not in added_entries}
            | additions.not_waste,
        )
        catalogue._added_keys_by_name = additions.group_keys_by_name()
        return catalogue

    def check_consistency(self) -> None:
        """Raise SortlineError for a duplicate or unknown id, and log each duplicate name."""
        if duplicates := self.items.keys() & self.not_waste.keys():
            raise SortlineError(
                ErrorCode.INVALID_FILE, f"{min(duplicates)} is under both items and not_waste."
            )
        for name, item in self.items.items():
            if item.looks_like and item.looks_like not in self.items:
                raise SortlineError(
                    ErrorCode.INVALID_FILE,
                    f"{name} looks like {item.looks_like}, which is not an item.",
                )
        for name, keys in self.group_keys_by_name().items():
            if len(keys) > 1:
                owners = ", ".join(key for key in keys if name in self.get_effective_names(key))
                message = "Catalogue entries %s share the name %r. It now refers to %s."
                log.warning(message, ", ".join(keys), name, owners)


def normalize_name(name: str) -> str:
    """Return `name` with case and width folded, and spaces for hyphens and underscores."""
    return " ".join(normalize_text(name).replace("-", " ").replace("_", " ").split())


@cache
def load_shipped_catalogue() -> Catalogue:
    """Return the built-in catalogue."""
    return read_yaml(Path(__file__).with_name("catalogue.yaml"), Catalogue)
