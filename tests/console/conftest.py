"""Chromium, connected to a server that requires API keys, through a proxy that adds a prefix."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.proxy import PREFIX, start_proxy
from tests.console.support import INSECURE_HOST, enter_key, get_key, start_console_server
from tests.console.watcher import start_watcher
from tests.support import require_program

CHROMIUM_ARGUMENTS = [
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    # Each context would start two renderers that no page uses. This option replaces Playwright's
    # list, so it repeats the features of that list that affect navigation or use the network.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess,"
    "HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,PaintHolding,MediaRouter,OptimizationHints,"
    "NetworkTimeServiceQuerying,PreconnectToSearch,AimEnabled,DestroyProfileOnBrowserClose",
    f"--host-resolver-rules=MAP {INSECURE_HOST} 127.0.0.1",
]
TIMEOUT_MS = 60_000

expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture(scope="session")
def data_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("console")


@pytest.fixture(scope="session")
def server(weights, data_directory):
    """One server for each xdist worker, which alternates between files of different packages."""
    with start_console_server(data_directory) as client:
        yield client


@pytest.fixture
def watcher(server, data_directory, monkeypatch):
    """A `SimulatedWatcher` on the storage of `server`."""
    monkeypatch.setattr("sortline.events.backend.POLL_INTERVAL_SECONDS", 0.1)
    with start_watcher(data_directory) as watcher:
        yield watcher


@pytest.fixture
def proxy(server):
    with start_proxy(server) as proxy:
        yield proxy


@pytest.fixture(scope="package")
def browser():
    path = require_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_ARGUMENTS)


@pytest.fixture
def open_page(browser, proxy):
    """A function that opens `path` in a new context, and enters the key named `key_name`.

    The teardown asserts that no script failed, and that no request went to another origin.
    """
    contexts, errors, request_urls = [], [], []

    def open_page(path="/", key_name="supervisor", host=INSECURE_HOST, **device):
        contexts.append(context := browser.new_context(**{"locale": "en-GB"} | device))
        context.set_default_timeout(TIMEOUT_MS)
        context.on("weberror", lambda event: errors.append(event.error.stack))
        context.on("console", lambda log: "Security Policy" in log.text and errors.append(log.text))
        context.on("request", lambda request: request_urls.append(request.url))
        page = context.new_page()
        page.goto(f"http://{host}:{proxy.server_port}{PREFIX}{path}", wait_until="commit")
        if key_name:
            enter_key(page, get_key(key_name))
            expect(page.locator("dialog")).to_have_count(0)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not errors
    origins = {urlsplit(url).netloc for url in request_urls if url.startswith("http")}
    assert origins <= {f"{host}:{proxy.server_port}" for host in (INSECURE_HOST, "127.0.0.1")}
