"""The catalogue and the cities' rules, checked against each other."""

import hashlib
from collections.abc import Mapping
from functools import cached_property

from sortline.core.errors import ErrorCode, SortlineError
from sortline.schemas.sorting import ListedItem
from sortline.sorting.catalogue import Catalogue
from sortline.sorting.category_resolver import CategoryResolver
from sortline.sorting.lookup import Match, NameIndex
from sortline.sorting.rules import City
from sortline.sorting.vocabulary import load_vocabulary


class RuleSet:
    """One catalogue with every city's rules. Raises SortlineError if either is invalid."""

    def __init__(self, catalogue: Catalogue, cities: Mapping[str, City], default_city: str) -> None:
        catalogue.check_consistency()
        self.catalogue, self.cities = catalogue, cities
        self.default_city = self.resolve_city_name(default_city)
        self.resolvers = {name: CategoryResolver(catalogue, city) for name, city in cities.items()}
        self.versions = {
            name: hashlib.sha256(
                (catalogue.model_dump_json() + city.model_dump_json()).encode()
            ).hexdigest()[:12]
            for name, city in cities.items()
        }
        self.item_keys_by_name = {
            name: key for key in catalogue.items for name in catalogue.get_declared_names(key)
        }

    @cached_property
    def name_index(self) -> NameIndex:
        """Built on the first look-up, so that start-up does not load the vocabulary."""
        return NameIndex(self.catalogue, load_vocabulary())

    def check_city_exceptions(self) -> None:
        """Raise SortlineError if a city's exception names an item outside the catalogue."""
        for name, city in self.cities.items():
            if unknown_keys := city.exceptions.keys() - self.catalogue.items.keys():
                message = (
                    f"The rules of {name} name {min(unknown_keys)}, which is not in the catalogue."
                )
                raise SortlineError(ErrorCode.INVALID_FILE, message)

    def resolve_city_name(self, requested_name: str | None) -> str:
        """Return the key of the city `requested_name`. Raises SortlineError if it is unknown."""
        if requested_name is None:
            return self.default_city
        for name, city in self.cities.items():
            if requested_name.casefold() in (name, city.title.zh, city.title.zh + "市"):
                return name
        message = f"Unknown city {requested_name!r}. Use one of: {', '.join(self.cities)}."
        raise SortlineError(ErrorCode.UNKNOWN_CITY, message)

    def find_items(self, query: str, city_name: str) -> list[ListedItem]:
        """Return the items that `query` names, or every item if it is blank."""
        if query.strip():
            matches = self.name_index.find_matches(query)
        else:
            matches = [Match(key, "exact") for key in self.catalogue.items]
        return [self._describe_match(match, self.cities[city_name]) for match in matches]

    def suggest_items(self, query: str, city_name: str) -> list[ListedItem]:
        """Return the catalogue items with a name that contains `query`, except its matches."""
        matched_keys = {match.key for match in self.name_index.find_matches(query)}
        return [
            self._describe_match(Match(key, "partial"), self.cities[city_name])
            for key in self.name_index.find_suggestions(query)
            if key not in matched_keys
        ]

    def _describe_match(self, match: Match, city: City) -> ListedItem:
        item = self.name_index.items[match.key]
        rule = city.apply_rules(match.key, item.category, item.advice)
        return ListedItem(
            item=match.key,
            name=item.name,
            material=item.material,
            aliases=item.aliases,
            bin_name=city.get_bin_name(rule.category),
            match=match.kind,
            in_catalogue=match.key in self.catalogue.items,
            **rule._asdict(),
        )
