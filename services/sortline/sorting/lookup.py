"""Finds the items that a typed name refers to."""

import logging
import re
from typing import NamedTuple

from sortline.schemas.sorting import MatchKind
from sortline.sorting.catalogue import Catalogue, Item, normalize_name
from sortline.sorting.compounds import CompoundResolver
from sortline.sorting.terms import Term, add_plurals, parse_term
from sortline.sorting.vocabulary import ExtraItem, Vocabulary

log = logging.getLogger(__name__)


class Match(NamedTuple):
    key: str
    kind: MatchKind


class NameIndex:
    """The catalogue's names and the vocabulary's words. The catalogue takes precedence."""

    def __init__(self, catalogue: Catalogue, vocabulary: Vocabulary) -> None:
        extra_items = {
            k: v for k, v in vocabulary.extra_items.items() if k not in catalogue.entries
        }
        self.items: dict[str, Item | ExtraItem] = {**catalogue.items, **extra_items}
        self._catalogue_names = [
            (key, name) for key in catalogue.items for name in catalogue.get_effective_names(key)
        ]
        keys_by_term: dict[Term, list[str]] = {}
        for key, term in dict.fromkeys((k, parse_term(name)) for k, name in self._catalogue_names):
            keys_by_term.setdefault(term, []).append(key)
        extra_names = [
            (name, [key])
            for key, item in extra_items.items()
            for name in (item.name.en, item.name.zh)
        ]
        for word, word_keys in (*extra_names, *vocabulary.words):
            # A user's `not_waste` entry can replace the item that a word names.
            if keys := [key for key in word_keys if key in self.items]:
                owners = keys_by_term.setdefault(parse_term(word), keys)
                if owners != keys:
                    message = "Look-up word %r of %s is also a name of %s, which takes precedence."
                    log.warning(message, word, ", ".join(keys), ", ".join(owners))
        self._keys_by_term = add_plurals(keys_by_term)
        self._resolver = CompoundResolver(self.items, self._keys_by_term, vocabulary.qualifiers)
        question = "|".join(map(re.escape, vocabulary.qualifiers.question_words))
        self._question_pattern = re.compile(rf"^(?:{question})|(?:{question})+\W*$")

    def find_matches(self, query: str) -> list[Match]:
        """Return the items that `query` names. A match is exact if it is a name of one item."""
        noun_phrase = self._question_pattern.sub("", normalize_name(query))
        for text in query, noun_phrase, noun_phrase.replace("的", ""):
            if keys := self._keys_by_term.get(parse_term(text)):
                return [Match(key, "exact" if len(keys) == 1 else "partial") for key in keys]
        keys = self._resolver.resolve_term(parse_term(noun_phrase))
        return [Match(key, "partial") for key in keys]

    def find_related_keys(self, query: str) -> list[str]:
        """Return the keys of the catalogue items that `query` names or is part of a name of."""
        keys = [match.key for match in self.find_matches(query)] + self.find_suggestions(query)
        return [key for key in dict.fromkeys(keys) if isinstance(self.items[key], Item)]

    def find_suggestions(self, query: str) -> list[str]:
        """Return the keys of catalogue items with a name that contains `query`, shortest first."""
        text = normalize_name(query)
        names = [(key, name) for key, name in self._catalogue_names if text and text in name]
        return list(dict.fromkeys(key for key, _ in sorted(names, key=lambda pair: len(pair[1]))))
