import csv
from pathlib import Path

import pytest

from sortline.core.errors import SortlineError
from sortline.core.yaml_loader import read_yaml
from sortline.sorting import rules
from sortline.sorting.catalogue import Catalogue, load_shipped_catalogue
from sortline.sorting.rule_set import RuleSet
from sortline.sorting.rules import load_cities

CATALOGUE, CITIES = load_shipped_catalogue(), load_cities()
NATIONAL = (Path(rules.__file__).with_name("cities") / "national.yaml").read_text("utf-8")


def create_rule_set(*user_paths):
    rule_set = RuleSet(CATALOGUE, load_cities(user_paths), "national")
    rule_set.check_city_exceptions()
    return rule_set


@pytest.mark.parametrize(
    ("query", "city", "item", "category"),
    [
        ("易拉罐", "national", "drink-can", "recyclable"),
        ("Drink Can", "shanghai", "drink-can", "recyclable"),
        ("大棒骨", "shanghai", "large-bone", "other"),
        ("large bone", "beijing", "large-bone", "other"),
        ("大骨头", "shenzhen", "large-bone", "kitchen"),
        ("干电池", "beijing", "dry-battery", "other"),
        ("废旧电池", "shenzhen", "dry-battery", "hazardous"),
        ("used batteries", "national", "dry-battery", "hazardous"),
    ],
)
def test_look_up_applies_the_city_rules(query, city, item, category):
    best_match = create_rule_set().find_items(query, city)[0]
    assert (best_match.item, best_match.category) == (item, category)


def test_substring_of_a_word_does_not_match():
    assert create_rule_set().find_items("pentagon", "national") == []


def test_dry_cell_image_is_hazardous_in_beijing():
    rule = CITIES["beijing"].resolve_image_rule(CATALOGUE, "dry-battery")
    assert rule.category == "hazardous"
    assert "ordinary dry cells are other waste" in rule.advice.en


def test_shipped_exceptions_cite_a_url():
    sources = [
        city.sources[rule.source] for city in CITIES.values() for rule in city.exceptions.values()
    ]
    assert sources
    assert all(source.url.startswith("http") for source in sources)


def test_catalogue_covers_the_huawei_classes(data):
    with (data / "huawei44.tsv").open(encoding="utf-8") as file:
        expected_names = {row["name_zh"] for row in csv.DictReader(file, delimiter="\t")}
    assert len(expected_names) == 44
    assert expected_names <= {
        name for key in CATALOGUE.items for name in CATALOGUE.get_effective_names(key)
    }
    assert len(CATALOGUE.items) >= 120


def test_catalogue_names_are_unique():
    names = [name for key in CATALOGUE.entries for name in set(CATALOGUE.get_effective_names(key))]
    assert {name for name in names if names.count(name) > 1} == set()


@pytest.mark.parametrize("name", ["kitchen", "湿垃圾", "Wet waste", "household-food-waste"])
def test_bin_is_found_by_category_name_or_alias(name):
    assert CITIES["shanghai"].get_bin_category(name) == "kitchen"


def test_user_city_loads_with_bom_and_crlf(tmp_path):
    text = NATIONAL + "exceptions:\n  paper-cup: {category: recyclable, source: definitions}\n"
    (tmp_path / "Suzhou.YML").write_text(text, "utf-8-sig", newline="\r\n")
    rule_set = create_rule_set(tmp_path)
    assert (
        rule_set.find_items("paper cup", rule_set.resolve_city_name("SUZHOU"))[0].category
        == "recyclable"
    )
    assert rule_set.versions["suzhou"] != rule_set.versions["national"]


def test_city_file_keys_and_spaces_are_normalized(tmp_path):
    clean = "exceptions:\n  paper-cup: {category: recyclable, source: definitions}\n"
    unnormalized = (
        "Exceptions:\n\u3000\u3000Paper Cup:\xa0{Category: Recyclable, source: DEFINITIONS}\n"
    )
    (tmp_path / "clean.yaml").write_text(NATIONAL + clean, "utf-8")
    (tmp_path / "苏州.yaml").write_text(
        NATIONAL.replace("kitchen:", "Kitchen:") + unnormalized, "utf-8"
    )
    (tmp_path / "bare.yaml").write_text(NATIONAL + "exceptions:\n# none yet", "utf-8")
    (tmp_path / "._clean.yaml").write_bytes(b"\0\5")
    cities = create_rule_set(tmp_path).cities
    assert (cities["苏州"], cities["bare"]) == (cities["clean"], cities["national"])


def test_catalogue_file_keys_and_values_are_normalized(tmp_path):
    (file := tmp_path / "items.yaml").write_text(
        "Items:\n  Toy_Guitar:\n    name: {EN: guitar, ZH: 吉他}\n"
        "    aliases: [木吉他，电吉他、502]\n"
        "    material: Plastic\n    category: ＯＴＨＥＲ\n    prompts: a guitar\n    advice:\n",
        "utf-8",
    )
    assert read_yaml(file, Catalogue).items["toy-guitar"].model_dump(exclude_defaults=True) == {
        "name": {"en": "guitar", "zh": "吉他"},
        "aliases": ["木吉他", "电吉他", "502"],
        "prompts": ["a guitar"],
        "material": "plastic",
        "category": "other",
    }
    file.write_text("# items:")
    with pytest.raises(SortlineError, match="it is empty"):
        read_yaml(file, Catalogue)


def test_unquoted_colour_error_suggests_quotes(tmp_path):
    (tmp_path / "a.yaml").write_text("bins:\n  other:\n    colour: #888888\n")
    with pytest.raises(SortlineError, match=r"bins\.other: colour is missing.*in quotes"):
        create_rule_set(tmp_path)


@pytest.mark.parametrize(
    ("addition", "cause"),
    [
        ("exceptions: {paper-cop: {category: other, source: definitions}}", "paper-cop"),
        ("exceptions: {paper-cup: {category: other, source: hearsay}}", "hearsay"),
        ("exceptions: {paper-cup: {category: wet, source: definitions}}", "paper-cup.category"),
        ("exeptions: {}", "exeptions"),
        ("min_purity: 0.5\nmin_purity: 0.6", "min_purity is given twice"),
        ("min_purity: [", "line"),
        ("min_purity: 0.5\nMin_Purity: 0.6", "min_purity is given twice"),
        ("exceptions:\n\tpaper-cup: {}", "line.*indent with spaces"),
    ],
)
def test_invalid_city_file_error_names_the_cause(tmp_path, addition, cause):
    (tmp_path / "suzhou.yaml").write_text(NATIONAL + addition, "utf-8")
    with pytest.raises(SortlineError, match=cause):
        create_rule_set(tmp_path)


@pytest.mark.parametrize("city_name", CITIES)
def test_battery_image_is_hazardous_in_every_city(city_name):
    resolver = create_rule_set().resolvers[city_name]
    keys = [key for key, item in CATALOGUE.items.items() if item.material == "battery"]
    assert {resolver.resolve_scores({key: 0.9}).category for key in keys} == {"hazardous"}


def test_shanghai_rules_for_batteries_and_lamps():
    shanghai = CITIES["shanghai"]
    dry_cell = shanghai.resolve_rule(CATALOGUE, "dry-battery")
    assert (dry_cell.category, dry_cell.source) == ("other", shanghai.sources["city-guide"])
    for key in "rechargeable-battery", "lead-acid-battery", "button-cell", "halogen-lamp":
        assert shanghai.resolve_rule(CATALOGUE, key).category == "hazardous"


def test_advice_names_only_the_bins_of_its_city(tmp_path):
    renamed = (
        NATIONAL.replace("垃圾}", "桶}").replace("可回收物}", "蓝桶}").replace(" waste,", " bin,")
    )
    exception = "exceptions: {dry-battery: {category: other, source: definitions}}"
    (tmp_path / "renamed.yaml").write_text(renamed + exception, "utf-8")
    rule_set = create_rule_set(tmp_path)

    def get_bin_names(city):
        return {name.lower() for bin_ in city.bins.values() for _, name in bin_.name}

    all_names = set().union(*map(get_bin_names, rule_set.cities.values()))
    for city in rule_set.cities.values():
        resolved_rules = [city.resolve_image_rule(CATALOGUE, key) for key in CATALOGUE.items] + [
            city.apply_rules(key, item.category, item.advice)
            for key, item in rule_set.name_index.items.items()
        ]
        text = " ".join(rule.advice.en + rule.advice.zh for rule in resolved_rules).lower()
        assert "{" not in text
        assert {name for name in all_names if name in text} == get_bin_names(city)
