"""The console's API keys and test images, and actions on its pages."""

import json
import re

from PIL import Image
from playwright.sync_api import expect

from tests.images import encode_image
from tests.support import start_server

# Chromium resolves this name to 127.0.0.1. Unlike that address, it is not a secure context.
INSECURE_HOST = "district.test"
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
CHINESE_PHONE = PHONE | {"locale": "zh-CN", "timezone_id": "Asia/Shanghai"}
KEY_GRANTS = {
    "inspector": {"scopes": ["infer", "record"]},
    "contractor": {"scopes": ["infer", "record", "read"], "sites": ["East"]},
    "viewer": {"scopes": ["read"]},
    "supervisor": {"scopes": ["infer", "record", "read", "review", "admin"]},
}
BLACK_IMAGE = encode_image(Image.new("RGB", (640, 480)))  # its verdict is always `review`


def get_key(key_name):
    return f"secret-of-the-{key_name}"


def get_headers(key_name):
    return {"X-API-Key": get_key(key_name)}


def start_console_server(directory, *arguments):
    """Start a server that has `KEY_GRANTS`, and that stores its data in `directory`."""
    keys = [{"name": name, "key": get_key(name), **grant} for name, grant in KEY_GRANTS.items()]
    (keys_path := directory / "keys.yaml").write_text(json.dumps({"keys": keys}))
    return start_server(
        f"--api-keys-file={keys_path}",
        f"--database=sqlite:///{directory / 'sortline.db'}",
        f"--evidence={directory / 'evidence'}",
        f"--feedback={directory / 'feedback'}",
        *arguments,
    )


def create_inspection(server, site, image=BLACK_IMAGE, **parameters):
    parameters = {"site": site, "bin": "kitchen", **parameters}
    response = server.post(
        "/v1/inspections", params=parameters, content=image, headers=get_headers("supervisor")
    )
    assert response.status_code == 201, response.text
    return response.json()


def list_inspections(server, site):
    headers = get_headers("supervisor")
    return server.get("/v1/inspections", params={"site": site}, headers=headers).json()[
        "inspections"
    ]


def enter_key(page, key):
    page.locator("[name=key]").fill(key)
    page.keyboard.press("Enter")


def create_file(content, name="image.jpg"):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def upload_image(page, content):
    page.locator("[name=image]").set_input_files(create_file(content))


def sort_image(page, content):
    """Upload `content` on the inspection page, wait for its result, and return the response."""
    with page.expect_response(re.compile("v1/sort")) as response:
        upload_image(page, content)
    expect(page.locator(".toolbar button").first).to_be_visible()
    return response.value.json()


def select_bin(page, category):
    page.locator(f"[name=bin][value='{category}']").check()


def select_entry(page, item_key):
    """Search for `item_key` in the open item picker, and select it."""
    page.locator("dialog [type=search]").fill(item_key.replace("-", " "))
    page.locator(f".choices [value={item_key}]").click()


def add_item(page, item_key):
    """Draw a box in the image's top left corner, and label it `item_key`."""
    page.locator(".toolbar button").first.click()
    frame = page.locator(".viewer .frame").bounding_box()
    page.mouse.move(frame["x"] + frame["width"] / 10, frame["y"] + frame["height"] / 10)
    page.mouse.down()
    page.mouse.move(frame["x"] - 10, frame["y"] - 10)
    page.mouse.up()
    select_entry(page, item_key)


def save_inspection(page):
    page.locator(".action-bar .grow").click()
    expect(page.locator(".drop-zone")).to_be_visible()


def override_response(page, url_pattern, **fields):
    """Replace `fields` in the real response, for states that no fixed image guarantees."""

    def fulfill_route(route):
        response = route.fetch(url=route.request.url.replace(INSECURE_HOST, "127.0.0.1"))
        route.fulfill(json=response.json() | fields)

    page.route(re.compile(url_pattern), fulfill_route)


def trigger_poll(page):
    """Make each live view poll now, as it does when its tab becomes visible."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def assert_no_horizontal_overflow(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
