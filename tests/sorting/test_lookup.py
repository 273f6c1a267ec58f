import csv
import logging
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from sortline.sorting.catalogue import Catalogue, load_shipped_catalogue
from sortline.sorting.lookup import NameIndex
from sortline.sorting.rule_set import RuleSet
from sortline.sorting.rules import load_cities
from sortline.sorting.terms import parse_term
from sortline.sorting.vocabulary import load_vocabulary

CATALOGUE, CITIES, VOCABULARY = load_shipped_catalogue(), load_cities(), load_vocabulary()
RULE_SET = RuleSet(CATALOGUE, CITIES, "shanghai")


def find_items(query, rule_set=RULE_SET):
    return rule_set.find_items(query, "shanghai")


def create_rule_set(**additions):
    rule_set = RuleSet(
        CATALOGUE.merge_entries(Catalogue.model_validate(additions)), CITIES, "shanghai"
    )
    rule_set.check_city_exceptions()
    return rule_set


def create_item(en, zh, **fields):
    return {"name": {"en": en, "zh": zh}, "prompts": [en], **fields}


@pytest.mark.parametrize(
    ("queries", "expected_category"),
    [
        ("茶包,肉包,tea bag,Tea-Bags,麻辣香锅,排骨,白菜,西红柿,豆腐,包子,落叶,rice", "kitchen"),
        ("猪骨头,粽叶,比萨盒,milk tea cup,榴莲皮,火腿肠皮,咖啡胶囊,glasses", "other"),
        ("感冒药,油漆罐,卤素灯,锂电池是什么垃圾？,请问 药瓶 怎么扔", "hazardous"),
        ("易拉罐,ＰＥＴ瓶,wine glasses", "recyclable"),
    ],
)
def test_known_word_is_an_exact_match(queries, expected_category):
    for query in queries.split(","):
        (item,) = find_items(query)
        assert (item.category, item.match) == (expected_category, "exact"), query


@pytest.mark.parametrize(
    ("query", "expected_key"),
    [
        ("玻璃碗", "glassware"),
        ("不锈钢碗", "metal-ware"),
        ("陶瓷锅", "ceramic-ware"),
        ("glass plate", "glassware"),
        ("农药塑料瓶", "pesticide"),
        ("装过农药的玻璃瓶", "pesticide"),
        ("bottle of pesticide", "pesticide"),
        ("油漆铁桶", "paint-can"),
        ("药品纸盒", "expired-medicine"),
        ("dirty plastic bottle", "soiled-plastic"),
        ("沾油的纸袋", "soiled-paper"),
        ("脏衣服", "soiled-textile"),
        ("一次性塑料碗", "disposable-food-box"),
        ("碎玻璃杯", "broken-glass"),
        ("鼓包的充电宝", "rechargeable-battery"),
        ("青椒炒肉", "meat"),
        ("芒果皮", "fruit-peel"),
    ],
)
def test_qualifier_decides_the_item_and_the_match_is_partial(query, expected_key):
    assert [(item.item, item.match) for item in find_items(query)] == [(expected_key, "partial")]


@pytest.mark.parametrize(
    "query",
    [
        *["表情包", "背黑锅", "面包车", "猫", "塑料苹果", "仿真水果", "玩具沙发", "苹果和电池"],
        *["敌杀死塑料瓶", "特斯拉电池", "沾了油漆的衣服", "脏玻璃瓶", "炸鸡纸袋", "无汞温度计"],
        *["pentagon", "dead mouse", "poker chips", "fake apple", "lawn feed bottle"],
        *["???", "的", "旧", "是什么垃圾", "瓶" * 200],
    ],
)
def test_query_with_an_unknown_or_conflicting_part_has_no_match(query):
    assert find_items(query) == []


def test_ambiguous_word_returns_each_item_as_a_partial_match():
    items = find_items("饭盒")
    assert {item.category for item in items} == {"other", "recyclable"}
    assert {item.match for item in items} == {"partial"}


def test_contaminant_word_never_leaves_an_item_recyclable_or_kitchen():
    generator = random.Random(9)
    contaminants = [
        word for word, keys in VOCABULARY.words if {*keys} <= VOCABULARY.qualifiers.contaminants
    ]
    heads = [word for word, _ in VOCABULARY.words]
    categories = Counter(
        item.category
        for _ in range(5000)
        for item in find_items(f"{generator.choice(contaminants)} {generator.choice(heads)}")
    )
    assert categories["hazardous"] > 100
    assert categories["recyclable"] == categories["kitchen"] == 0


@pytest.mark.parametrize("container", ["瓶", "桶", "盒", "袋", "塑料瓶", "玻璃瓶", " bottle"])
def test_container_of_any_contaminant_is_hazardous(container):
    for word, keys in VOCABULARY.words:
        if {*keys} <= VOCABULARY.qualifiers.contaminants:
            assert [item.category for item in find_items(word + container)] == ["hazardous"], word


@pytest.mark.parametrize(
    "query", ["沙发", "旧床垫", "装修垃圾", "碎瓷砖", "冰箱", "wooden wardrobe"]
)
def test_bulky_and_renovation_waste_has_no_bin(query):
    (item,) = find_items(query)
    assert (item.category, item.bin_name, item.in_catalogue) == (None, None, False)
    assert item.advice.en.startswith("No bin takes it")


def test_name_that_contains_the_query_is_only_a_suggestion():
    assert find_items("易拉") == []
    assert [item.item for item in RULE_SET.suggest_items("易拉", "shanghai")] == ["drink-can"]
    suggested_keys = {item.item for item in RULE_SET.suggest_items("电池", "shanghai")}
    assert suggested_keys == {"rechargeable-battery", "button-cell", "lead-acid-battery"}


def test_every_catalogue_name_is_an_exact_match_of_its_item():
    for key in CATALOGUE.items:
        for name in CATALOGUE.get_effective_names(key):
            assert [(item.item, item.match) for item in find_items(name)] == [(key, "exact")]
    assert [item.item for item in find_items("")] == list(CATALOGUE.items)


def test_shipped_vocabulary_has_no_collision_or_undefined_key(caplog):
    with caplog.at_level(logging.WARNING):
        index = NameIndex(CATALOGUE, VOCABULARY)
    assert caplog.messages == []
    assert len({parse_term(word) for word, _ in VOCABULARY.words}) > 2000
    assert not VOCABULARY.extra_items.keys() & CATALOGUE.entries.keys()
    qualifiers = VOCABULARY.qualifiers
    referenced_keys = set().union(
        *(keys for _, keys in VOCABULARY.words),
        *(entry.items.values() for entry in (*qualifiers.materials, *qualifiers.conditions)),
        *qualifiers.plant_scraps.items(),
        qualifiers.contaminants,
        qualifiers.packaging,
        qualifiers.greasy_foods,
        qualifiers.generic_items,
    )
    assert referenced_keys - index.items.keys() == {None}


def test_user_item_takes_precedence_in_a_name_collision_and_the_collision_is_logged(caplog):
    item = create_item("comb", "梳子", aliases=["沙发"], material="metal", category="recyclable")
    with caplog.at_level(logging.WARNING):
        rule_set = create_rule_set(items={"steel-comb": item})
        for query in "梳子", "comb", "旧梳子", "沙发":
            assert [item.item for item in find_items(query, rule_set)] == ["steel-comb"]
    assert rule_set.item_keys_by_name["梳子"] == "steel-comb"
    assert "梳子" not in rule_set.catalogue.get_effective_names("comb")
    assert "comb, steel-comb share the name '梳子'. It now refers to steel-comb" in caplog.text
    assert "'沙发' of bulky-waste is also a name of steel-comb" in caplog.text


def test_user_entry_takes_precedence_in_a_key_collision():
    rule_set = create_rule_set(
        items={"bulky-waste": create_item("bulky", "大件", material="other", category="other")},
        not_waste={key: create_item(key, key) for key in ("glue", "soiled-paper", "glassware")},
    )
    (item,) = find_items("沙发", rule_set)
    assert (item.category, item.in_catalogue) == ("other", True)
    for query in "万能胶", "脏报纸", "玻璃碗", "脏玻璃碗":
        assert find_items(query, rule_set) == []


def test_vocabulary_words_are_not_detector_labels():
    assert RULE_SET.item_keys_by_name["battery"] == "dry-battery"
    assert not {"sofa", "bottle", "白菜", "bulky waste"} & RULE_SET.item_keys_by_name.keys()


def test_creating_a_rule_set_does_not_load_the_vocabulary():
    script = """
from sortline.sorting import catalogue, rule_set, rules, vocabulary
rule_set.RuleSet(catalogue.load_shipped_catalogue(), rules.load_cities(), "national")
assert vocabulary.load_vocabulary.cache_info().misses == 0
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("file_name", "min_correct_count", "max_wrong_count"),
    [("development.tsv", 560, 0), ("held-out.tsv", 130, 1)],
)
def test_query_list_accuracy(file_name, min_correct_count, max_wrong_count):
    """Both lists are model-labelled for Shanghai. Never add words from held-out.tsv."""
    counts = Counter()
    with (Path(__file__).with_name("queries") / file_name).open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            items = find_items(row["query"])
            is_correct = items and (items[0].category or "no-bin") == row["expected"]
            counts["right" if is_correct else "wrong" if items else "none"] += 1
    print(file_name, dict(counts))
    assert counts["right"] >= min_correct_count
    assert counts["wrong"] <= max_wrong_count
