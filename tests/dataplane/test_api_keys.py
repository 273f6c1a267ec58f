from itertools import permutations

import pytest

from sortline.core.access import Principal, Scope
from sortline.core.errors import SortlineError
from sortline.dataplane.api_keys import load_api_keys
from sortline.dataplane.auth import Authenticator

VALID_FIELDS = "name: east, key: secret, scopes: [read]"


@pytest.fixture
def keys_path(tmp_path):
    return tmp_path / "keys.yaml"


def get_principal(key, variable="", path=None):
    return Authenticator(load_api_keys(variable, path)).authenticate_client({"x-api-key": key})


def test_yaml_keys_have_scopes_and_normalized_sites_beside_plain_keys(keys_path):
    keys_path.write_text(
        "keys:\n"
        '  - {name: 东区, key: "a#b", scopes: [infer, read], sites: [长宁区／新华街道/, 007, no]}\n'
        "  - {name: supervisor, key: 0123, scopes: [admin]}\n",
        "utf-8-sig",
    )
    assert [get_principal(key, "truck:c", keys_path) for key in ("a#b", "0123", "c")] == [
        Principal("东区", {Scope.INFER, Scope.READ}, ("007", "no", "长宁区/新华街道")),
        Principal("supervisor", {Scope.ADMIN}),
        Principal("truck", {Scope.INFER, Scope.RECORD, Scope.READ}, own_records_only=True),
    ]


@pytest.mark.parametrize(
    ("entries", "expected_message"),
    [
        ("", "keys: List should have at least 1 item"),
        ("secret", "API key 1: expected a mapping"),
        ("{name: east, key: secret}", "API key 1: scopes: Field required"),
        ("{name: east, key: secret, scopes: []}", "scopes: List should have at least 1 item"),
        ("{name: east, key: a, scopes: [secret]}", "scopes: Input should be 'infer', 'record'"),
        ("{name: east, key:secret, scopes: [read]}", "unknown field (expected name, key, scopes"),
        ("{name: east, key: a,secret, scopes: [read]}", "API key 1: unknown field"),
        ("{name: east, key: a secret, scopes: [read]}", "key: expected ASCII"),
        ("{name: east, key: !secret , scopes: [read]}", "key: expected ASCII"),
        ("{name: east, key: [secret], scopes: [read]}", "key: Input should be a valid string"),
        ("{name: east, key: '${secret}', scopes: [read]}", "variables are not expanded"),
        ("{name: east, key: *secret, scopes: [read]}", "not valid YAML at line 1"),
        ("{name: east, key: 'secret, scopes: [read]}", "not valid YAML"),
        ("{name: 'east:secret', key: a, scopes: [read]}", "name: expected letters"),
        ("{[secret]: a}", "not valid YAML"),
        ("{VALID, site: [a]}", "unknown field"),
        ("{VALID, sites: }", "sites: Input should be a valid list"),
        ("{VALID, sites: null}", "sites: Input should be a valid list"),
        ("{VALID, sites: []}", "sites: List should have at least 1 item"),
        ("{VALID, sites: [/]}", "sites: expected a site path"),
        ("{VALID, sites: [a], sites: [b]}", "line 1 has a field twice"),
        ("{VALID}, {name: west, key: secret, scopes: [read]}", "API key 2 has the same key as"),
        ("{VALID}, {name: east, key: a, scopes: [admin]}", "API key 2 has the same name as"),
        ("{name: truck, key: secret, scopes: [read]}", "same name as SORTLINE_API_KEYS: API key 1"),
    ],
)
def test_invalid_yaml_entry_is_reported_without_its_key(keys_path, entries, expected_message):
    keys_path.write_text(f"keys: [{entries.replace('VALID', VALID_FIELDS)}]")
    with pytest.raises(SortlineError) as error_info:
        load_api_keys("truck:c", keys_path)
    assert expected_message in str(error_info.value)
    assert "secret" not in str(error_info.value).replace(str(keys_path), "")
    assert error_info.value.__context__ is None


@pytest.mark.parametrize(
    ("file_name", "content", "expected_message"),
    [
        ("keys.yaml", b"", "expected `keys:`"),
        ("keys.YML", b"east:secret", "expected `keys:`"),
        ("keys.yaml", b"east: secret\nsecret: east", "keys: Field required; unknown field"),
        ("keys.yaml", b"keys: \0secret", "not valid YAML"),
        ("keys.txt", "东区:secret".encode("gb18030"), "not encoded in UTF-8"),
        ("keys.txt", b"# secret", "contains no key"),
        ("keys.txt", b"east:a\nsecret", "API key 2 is not NAME:KEY"),
    ],
)
def test_invalid_file_is_reported_without_its_key(tmp_path, file_name, content, expected_message):
    (tmp_path / file_name).write_bytes(content)
    with pytest.raises(SortlineError, match=expected_message) as error_info:
        load_api_keys("", tmp_path / file_name)
    assert "secret" not in str(error_info.value)


def test_plain_key_name_is_independent_of_entry_order():
    for entries in permutations(["east:a", "west:b", "north:c"]):
        names = [get_principal(key, ",".join(entries)).name for key in "abc"]
        assert names == ["east", "west", "north"]
    with pytest.raises(SortlineError, match="API key 2 has the same key"):
        load_api_keys("east:a,west:a", None)


def test_rotated_key_has_same_principal_and_is_logged(caplog):
    assert get_principal("old", "east:old,east:new") == get_principal("new", "east:new")
    assert caplog.messages == ["2 keys have the name east, and share its records."]
