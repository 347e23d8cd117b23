"""A real Chromium on a real Shepherd, for the tests, the benchmark and the screenshots."""

import os
import shutil
import sys
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.harness import ROOT, refuse_in_quick_run

PATIENCE_MS = 60_000
SIZES = {
    "desk": {"viewport": {"width": 1360, "height": 820}},
    "phone": {"viewport": {"width": 390, "height": 780}, "is_mobile": True, "has_touch": True},
}
_NAMES = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
_FEATURES_OFF = (
    # Chromium draws its own address bar as pages, which costs a second for each profile.
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,PreloadTopChromeWebUI,"
    "InitialWebUI,WebUIReloadButton,SpareRendererForSitePerProcess,"
    # Playwright turns these off, but only the last such flag counts.
    "AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,HttpsUpgrades,"
    "HttpsFirstBalancedModeAutoEnable,LensOverlay,MediaRouter,PaintHolding,OptimizationHints,"
    "NetworkTimeServiceQuerying,AimEnabled,PreconnectToSearch,AvoidCorsURLLoaderRestartOnRedirect"
)
_BROKEN_WORDS = """() => {
  const [broken, range] = [[], new Range()];
  for (const box of document.querySelectorAll("button, .button, th, td")) {
    const texts = document.createTreeWalker(box, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
      for (const word of texts.currentNode.data.matchAll(/\\b[A-Za-z]{2,14}\\b/g)) {
        range.setStart(texts.currentNode, word.index);
        range.setEnd(texts.currentNode, word.index + word[0].length);
        const lines = new Set([...range.getClientRects()].map((part) => Math.round(part.top)));
        if (lines.size > 1) broken.push(word[0]);
      }
    }
  }
  return broken;
}"""

expect.set_options(timeout=PATIENCE_MS)


def executable():
    for name in filter(None, (os.environ.get("CHROMIUM"), *_NAMES)):
        if found := shutil.which(name):
            return found
    sys.exit("Chromium is missing. Install it (`sudo apt install chromium`) or set CHROMIUM.")


@contextmanager
def chromium():
    refuse_in_quick_run("Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=executable(),
            args=["--disable-gpu", "--disable-quic", f"--disable-features={_FEATURES_OFF}"],
        )
        yield browser
        browser.close()


def new_page(browser, client, size="desk", **options):
    """Return a blank page in a browser profile of its own."""
    context = browser.new_context(base_url=client.url, **SIZES[size] | options)
    context.set_default_timeout(PATIENCE_MS)
    return context.new_page()


def sign_in(page, client, path="/"):
    page.goto(f"{path}#code={client.call('POST', '/api/sign-in/links')['code']}")
    page.locator("main h1, main .empty").first.wait_for()
    return page


def card(page, name):
    return page.get_by_role("article", name=f"{name}:")


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def press_when_ready(page, control, key):
    """Press a card's key. Cards take no answer for a moment after they have moved."""
    expect(control).to_have_attribute("aria-disabled", "false")
    page.keyboard.press(key)


def asking(shepherd, name, tool="Bash", **tool_input):
    """Make a session with no agent behind it, which has a request open."""
    session = shepherd.client.create_external_session(name)
    shepherd.post_hook(session, "PermissionRequest", tool_name=tool, tool_input=tool_input)
    return session


def first_load(page):
    """Return the bytes of each response that the page has needed, as they were sent."""
    page.evaluate("async () => { await document.fonts.ready; await navigator.serviceWorker.ready }")
    entries = page.evaluate("performance.getEntries().map((entry) => entry.toJSON())")
    return {e["name"]: e["encodedBodySize"] for e in entries if "encodedBodySize" in e}


def serious_faults(page):
    """Return what axe-core rates serious or critical on the page as it stands."""
    if not page.evaluate("'axe' in window"):
        page.evaluate((ROOT / "web/node_modules/axe-core/axe.min.js").read_text())
    result = page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")
    return [
        f"{violation['id']}: {node['html'][:200]} {node['failureSummary']}"
        for violation in result["violations"]
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]


def check_layout(page):
    """Fail if the page scrolls sideways, or if a button or a table breaks a word."""
    too_wide = """[...document.querySelectorAll("html, dialog, .page, .panel, .home, .cards")]
        .filter(box => box.scrollWidth > box.clientWidth).map(box => box.className)"""
    assert page.evaluate(too_wide) == [], page.url
    assert page.evaluate(_BROKEN_WORDS) == [], page.url


def check_small_screens(page, *controls):
    """Check the layout on the smallest phone, both ways up, with the given controls in view."""
    before = page.viewport_size
    for width, height in ((320, 568), (568, 320)):
        page.set_viewport_size({"width": width, "height": height})
        for control in controls:
            expect(control).to_be_in_viewport(ratio=0.99)
        check_layout(page)
    page.set_viewport_size(before)


def check_view(page):
    """Fail if the layout is broken, or if axe-core finds something serious in either theme."""
    check_layout(page)
    for theme in ("dark", "light"):
        page.emulate_media(color_scheme=theme)
        faults = serious_faults(page)
        assert not faults, f"{page.url} in {theme}: {faults}"


if __name__ == "__main__":
    print(executable())
