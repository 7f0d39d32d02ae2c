import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = "--disable-quic --disable-background-networking --disable-component-update --disable-sync"
# Without a GPU, drawing takes both cores. So the canvas stays blank until a test sets `isDrawn`.
DRAW_ON_DEMAND = """
const context = WebGL2RenderingContext.prototype;
for (const name of Object.keys(context).filter((own) => /^(draw[AE]|clear$)/.test(own))) {
  const draw = context[name];
  context[name] = function (...values) { if (window.isDrawn) draw.apply(this, values) };
}
window.requestAnimationFrame = (then) => setTimeout(() => then(performance.now()), 50);
window.cancelAnimationFrame = clearTimeout;
"""


@pytest.fixture(scope="session")
def browsing():
    """Open a page of the viewer, and check that it asks no other address for anything."""

    @contextmanager
    def opened(address):
        if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
            pytest.skip("needs chromium on the PATH")
        with sync_playwright() as playwright:
            chromium = playwright.chromium.launch(
                executable_path=browser, args=[*QUIET.split(), "--enable-unsafe-swiftshader"]
            )
            page = chromium.new_page(
                viewport={"width": 800, "height": 760}, device_scale_factor=0.5
            )
            page.add_init_script(DRAW_ON_DEMAND)
            requested = []
            page.on("request", lambda request: requested.append(request.url))
            page.goto(address)
            page.locator("#answer").wait_for()
            page.add_style_tag(content=".mantine-Notifications-root { display: none }")
            expect.set_options(timeout=60_000)
            yield page
            assert not [url for url in requested if not url.startswith((address, "blob:", "data:"))]

    return opened
