"""A server with a key for each combination of scopes and sites, and records at similar sites.

The expected permissions are computed here from lists of segments, without `sortline.core.access`.
"""

import io
import json
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import combinations, count, product

import yaml
from PIL import Image

from tests.cli.blobs import create_image, publish_blob_models
from tests.support import start_server

SCOPES = "infer", "record", "read", "review", "admin"
IMAGE_HEIGHT, MIN_IMAGE_WIDTH, IMAGE_WIDTH_STEP = 96, 104, 8

# The segments of each spelling of a site.
SITES = {
    "east": ("east",),
    "east/1": ("east", "1"),
    " east ／1/": ("east", "1"),
    "east/10": ("east", "10"),
    "east/../west": ("east", "..", "west"),
    "eastern": ("eastern",),
    "east-1": ("east-1",),
    "east.1": ("east.1",),  # the code point before "/"
    "east0": ("east0",),  # the code point after "/"
    "East": ("East",),
    "ｅａｓｔ": ("ｅａｓｔ",),
    "east%": ("east%",),
    "e_st": ("e_st",),
    "%": ("%",),
    "east\\": ("east\\",),
    "west": ("west",),
    "west/east": ("west", "east"),
    "caf\u00e9": ("caf\u00e9",),
    "cafe\u0301/1": ("caf\u00e9", "1"),
    "cafe": ("cafe",),
    "长宁区/新华街道": ("长宁区", "新华街道"),
    "长宁区/新华街道/𠀀": ("长宁区", "新华街道", "𠀀"),
    "长宁区/新华": ("长宁区", "新华"),
    "None": ("None",),
    None: (),
}
KEY_SITES = [
    None,
    ("east", "east/1"),
    ("west", "cafe\u0301/1", "长宁区/新华街道"),
    *((site,) for site in SITES if site),
]


def is_within(site, root):
    return SITES[site][: len(SITES[root])] == SITES[root]


@dataclass(frozen=True)
class Key:
    name: str
    scopes: tuple = ("infer", "record", "read")
    sites: tuple | None = None
    is_plain: bool = False

    @property
    def secret(self):
        return f"secret-of-{self.name}"

    @property
    def headers(self):
        return {"x-api-key": self.secret}

    def can_access_site(self, site):
        return self.sites is None or any(is_within(site, root) for root in self.sites)

    def can_access_record(self, record):
        return record.owner == self if self.is_plain else self.can_access_site(record.site)


ROOT_KEY = Key("root", SCOPES)
PLAIN_KEYS = [Key(name, is_plain=True) for name in ("truck-1", "Truck-1", "truck_1", "None")]
SCOPE_SETS = [scopes for size in range(1, 6) for scopes in combinations(SCOPES, size)]
YAML_KEYS = {
    (scopes, sites): Key(f"key-{index}", scopes, sites)
    for index, (scopes, sites) in enumerate(product(SCOPE_SETS, KEY_SITES))
}


@dataclass
class Record:
    """An inspection and a correction. The width of their image is unique."""

    index: int
    site: str | None
    owner: Key
    id: str = ""
    correction_id: str = ""

    @property
    def image_width(self):
        return MIN_IMAGE_WIDTH + IMAGE_WIDTH_STEP * self.index

    @property
    def marker(self):
        return f"<marker-{self.index}>"

    def build_upload(self, **query):
        """Return the arguments of a request with the record's image and site."""
        buffer = io.BytesIO()
        create_image("dry-cell", size=(self.image_width, IMAGE_HEIGHT)).save(buffer, "JPEG")
        site_query = {"site": self.site} if self.site else {}
        return {"content": buffer.getvalue(), "params": query | site_query}

    def build_inspection_request(self, key):
        """Return the arguments of the request that created the inspection, sent with `key`."""
        headers = key.headers | {"idempotency-key": f"record-{self.index}"}
        metadata = json.dumps({"truck": self.marker})
        return self.build_upload(bin="kitchen", metadata=metadata) | {"headers": headers}


class District:
    """A running server, and the records that it stores."""

    def __init__(self, server):
        self.server, indexes = server, count()
        self.records = [Record(next(indexes), site, ROOT_KEY) for site in SITES]
        for key, site in product(PLAIN_KEYS[:2], ["east/1", None]):
            self.records.append(Record(next(indexes), site, key))
        for record in self.records:
            self.create_inspection(record)
            self.create_correction(record)

    def create_inspection(self, record):
        request = record.build_inspection_request(record.owner)
        response = self.server.post("/v1/inspections", **request)
        assert response.status_code == 201, response.text
        record.id = response.json()["id"]

    def create_correction(self, record):
        request = record.build_upload(item="foil") | {"headers": record.owner.headers}
        response = self.server.post("/v1/feedback", **request)
        record.correction_id = response.raise_for_status().json()["id"]

    def list_visible_records(self, key, site=None):
        """Return the records that `key` may access at or below `site`."""
        records = filter(key.can_access_record, self.records)
        return [record for record in records if is_within(record.site, site)]


def get_image_width(data):
    """Return the width of the uploaded image that `data` is a possibly resized copy of."""
    width, height = Image.open(io.BytesIO(data)).size
    return IMAGE_WIDTH_STEP * round(width / height * IMAGE_HEIGHT / IMAGE_WIDTH_STEP)


@contextmanager
def start_keyed_server(directory, *options):
    """Yield a client of a server with all the keys, and with storage in `directory`."""
    publish_blob_models(directory / "store")
    entries = [
        {"name": key.name, "key": key.secret, "scopes": list(key.scopes)}
        | ({"sites": list(key.sites)} if key.sites else {})
        for key in (ROOT_KEY, *YAML_KEYS.values())
    ]
    (directory / "keys.yaml").write_text(yaml.dump({"keys": entries}, Dumper=yaml.CSafeDumper))
    with start_server(
        *("--model=waste-detector", "--model=waste-item", "--drain=0", *options),
        *(f"--{name}={directory / name}" for name in ("store", "feedback", "evidence", "results")),
        f"--api-keys-file={directory / 'keys.yaml'}",
        env={"SORTLINE_API_KEYS": ",".join(f"{key.name}:{key.secret}" for key in PLAIN_KEYS)},
    ) as server:
        yield server
