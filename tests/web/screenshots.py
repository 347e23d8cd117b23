"""Photographs the demo for the README. Run it with `scripts/screenshots`."""

from playwright.sync_api import expect

from shepherd.demo import sample
from tests.harness import ROOT, Shepherd
from tests.web.browser import chromium, new_page, sign_in

IMAGES = ROOT / "docs" / "images"


def main():
    with Shepherd() as shepherd, chromium() as browser:
        client = shepherd.serve().client
        short = {"viewport": {"width": 1280, "height": 600}}
        desk = sign_in(new_page(browser, client, **short), client)
        phone = sign_in(new_page(browser, client, "phone", color_scheme="dark"), client)

        def photograph(page, name):
            assert str(shepherd.folder) not in page.locator("body").inner_text()
            page.mouse.move(0, 0)
            page.screenshot(path=IMAGES / f"{name}.png")
            print(f"docs/images/{name}.png")

        repo = sample.create_repo(shepherd)
        for name, prompt in sample.TASKS.items():
            client.create_session(repo, prompt, name=name, permission_mode="manual")
        expect(desk.get_by_role("article")).to_have_count(sample.REQUESTS)
        desk.get_by_text("Finished", exact=True).first.wait_for()
        desk.get_by_text("2 sub-agents").wait_for()
        photograph(desk, "needs-you")
        photograph(phone, "phone")

        desk.emulate_media(color_scheme="dark")
        desk.get_by_role("link", name="audit").click()
        desk.get_by_role("link", name="Sub-agents").click()
        expect(desk.locator(".bar.live")).to_have_count(1)
        photograph(desk, "sub-agents")
        desk.get_by_role("link", name="Timeline").click()
        desk.locator(".step").first.wait_for()
        photograph(desk, "timeline")


if __name__ == "__main__":
    main()
